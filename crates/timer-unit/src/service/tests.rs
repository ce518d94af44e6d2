//! Services and environment files, as people write them and as they get damaged.

#[path = "../../tests/generate/damage.rs"]
mod damage;

use fastrand::Rng;

use self::damage::{damaged, scale};
use super::command_line::Environment;
use super::ending::Ending;
use super::unit::{Service, Step};
use crate::syntax::environment_file::EnvironmentFile;
use crate::unit_file::diagnostic::Severity;

const FULL: &str = include_str!("../../tests/data/full.service");
const VARIABLES: &str = "# A comment\nPLAIN = two  words \nSINGLE='a \\ \"b\"\nc'\n\
    DOUBLE=\"a \\\" \\$ \\x\\\nb\"\nJOINED=a\\\nb\\ \nINNER=a'b'\nEMPTY=\n";

fn with_lines(lines: &str) -> Result<Service, String> {
    let text = format!("[Service]\nType=oneshot\nExecStart=true\n{lines}");
    Service::parse("a-b@c\\x2dd-e.service", text.as_bytes()).map_err(|error| error.to_string())
}

fn expanded(service: &Service, step: Step) -> Vec<Vec<String>> {
    let variables = service.process.environment.iter();
    let environment: Environment = variables
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let words = |words: Vec<std::ffi::OsString>| {
        words
            .iter()
            .map(|word| word.display().to_string())
            .collect()
    };
    service
        .commands(step)
        .iter()
        .map(|command| words(command.expand(&environment)))
        .collect()
}

#[test]
fn a_command_line_is_split_and_expanded_without_a_shell() {
    let cases: [(&str, &[&str]); 12] = [
        (
            r#"a "b c" 'd "e"' --f="g h"i """#,
            &["a", "b c", "d \"e\"", "--f=g hi", ""],
        ),
        (
            r"\t\x41\101\u00e9\s\\ \. \x00",
            &["\tAAé \\", r"\.", r"\x00"],
        ),
        (r"* ~ `a` a;b \; ';'", &["*", "~", "`a`", "a;b", ";", ";"]),
        (
            "$TWO ${TWO} x${TWO}y",
            &["two", "two", "two two", "xtwo twoy"],
        ),
        ("$QUOTED ${QUOTED}", &["a b", "c", "'a b' c"]),
        ("$NONE ${NONE} a$TWO", &["", "a$TWO"]),
        (
            "$$TWO $${TWO} ${TWO:-x} ${TWO",
            &["$TWO", "${TWO}", "${TWO:-x}", "${TWO"],
        ),
        ("${DOLLAR} $DOLLAR", &["${TWO}", "${TWO}"]),
        ("%i %I %p %P %j", &[r"c\x2dd-e", "c-d/e", "a-b", "a/b", "b"]),
        ("%f %N", &["/c-d/e", r"a-b@c\x2dd-e"]),
        ("%% 100% 5%.", &["%", "100%", "5%."]),
        ("'a\\\n  b'", &["a   b"]),
    ];
    for (line, expected) in cases {
        let lines = format!(
            "Environment='TWO=two two' \"QUOTED='a b' c\" DOLLAR=${{TWO}}\nExecStop=echo {line}"
        );
        assert_eq!(
            expanded(&with_lines(&lines).unwrap(), Step::Stop)[0][1..],
            *expected,
            "{line}"
        );
    }
}

#[test]
fn prefixes_combine_in_any_order() {
    let service = with_lines("ExecStop=:@-/bin/sh name $A ; +a ; !a ; !!a").unwrap();
    assert_eq!(expanded(&service, Step::Stop)[0], ["name", "$A"]);
    let flags = service
        .commands(Step::Stop)
        .iter()
        .map(|it| (it.may_fail, it.keeps_user, it.is_unrestricted));
    let expected = [
        (true, false, false),
        (false, true, true),
        (false, true, false),
        (false, false, false),
    ];
    assert_eq!(Vec::from_iter(flags), expected);
}

#[test]
fn a_bad_value_is_an_error_with_its_cause() {
    for (line, cause) in [
        ("ExecStart=echo 'a", "the ' in `'a` is not closed"),
        ("ExecStart=./backup", "path is relative"),
        ("ExecStart=$TOOL a", "cannot be a variable"),
        ("ExecStart=~/backup", "`%h` is the home folder"),
        ("ExecStart=date +%F", "write `%%`"),
        ("ExecStart=@/bin/sh", "needs a name"),
        ("ExecStart=", "has no command"),
        ("Type=simple\nExecStart=true", "need `Type=oneshot`"),
        ("Type=forking", "in the foreground"),
        ("Type=oneshot # once", "write just `oneshot`"),
        ("Environment=A=b c", "write `\"NAME=a b\"`"),
        ("EnvironmentFile=.env", "must start with `/`"),
        ("StateDirectory=../etc", "without `..`"),
        ("Nice=20", "from -20 to 19"),
        ("UMask=099", "no octal mode"),
        ("LimitNOFILE=2:1", "above the hard one"),
        ("SuccessExitStatus=256", "neither a status"),
        ("StandardInput=tty", "reads `null` or `file:PATH`"),
        ("user=nobody", "did you mean `User=`?"),
        ("[Install]\nUser=nobody", "ignored outside `[Service]`"),
        ("[Unit]\nProtectHome=yes", "ignored outside `[Service]`"),
        (
            "[Unit]\nConditionPathExist=/a",
            "did you mean `ConditionPathExists=`?",
        ),
        ("[Unit]\nConditionACPower=maybe", "no boolean"),
    ] {
        let error = with_lines(line).unwrap_err();
        assert!(
            error.contains("error: ") && error.contains(cause),
            "{line}: {error}"
        );
    }
}

#[test]
fn what_has_no_effect_is_named() {
    for (line, warning) in [
        (
            "[Unit]\nAfter=network.target",
            "`After=` has no effect here",
        ),
        ("ConditionPathExists=/a", "ignored outside `[Unit]`"),
        ("MemoryMax=1G", "`MemoryMax=` has no effect here"),
        (
            "RemainAfterExit=yes",
            "`RemainAfterExit=` has no effect here",
        ),
        ("Restart=always", "acts as `on-failure`"),
        ("ExecStrat=a", "did you mean `ExecStart=`?"),
        ("ExecStop=a > b", "`>` is passed as an argument"),
        ("ExecStop=ls $HOME/a", "`$HOME/a` is left out"),
        ("TimeoutSec=", "any earlier value stays"),
        ("[Socket]\nA=b", "the section `Socket` is ignored"),
    ] {
        let warnings = with_lines(line).unwrap().warnings;
        assert!(
            matches!(&warnings[..], [only] if only.message().contains(warning)),
            "{line}: {warnings:?}"
        );
    }
}

#[test]
fn only_a_sandbox_key_that_is_in_force_counts() {
    for (lines, is_sandboxed) in [
        ("PrivateTmp=yes", true),
        ("PrivateTmp=yes\nPrivateTmp=no", false),
        ("PrivateTmp=yes\nPrivateTmp=", true),
        ("ProtectHome=read-only", true),
        ("ProtectSomethingNew=yes", true),
        ("ReadOnlyPaths=/a\nReadOnlyPaths=", false),
        ("CapabilityBoundingSet=", true),
        ("RestrictAddressFamilies=none", true),
        ("NoNewPrivileges=yes", false),
    ] {
        assert_eq!(
            with_lines(lines).unwrap().sandbox.is_empty(),
            !is_sandboxed,
            "{lines}"
        );
    }
}

#[test]
fn a_service_reads_the_same_however_it_was_saved() {
    let clean = Service::parse("a@b.service", FULL.as_bytes()).unwrap();
    assert_eq!(clean.warnings, []);
    assert_eq!(
        clean.successes[..2],
        [Ending::Exited(3), Ending::Exited(75)]
    );
    assert_eq!(
        expanded(&clean, Step::Start),
        [&["echo", "hello", "world", "b", "Aé"][..], &["echo", ";"]]
    );
    let utf16 = format!("\u{feff}{FULL}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let texts = [
        FULL.replace('\n', "\r\n"),
        FULL.replace('\n', " \r\t"),
        format!("\u{feff}{FULL}"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(Service::parse("a@b.service", &bytes).as_ref(), Ok(&clean));
    }
    let latin = |line: &[u8]| Service::parse("a@b.service", &[FULL.as_bytes(), line].concat());
    assert!(
        latin(b"ExecStop=rm caf\xe9")
            .unwrap_err()
            .to_string()
            .contains("not UTF-8")
    );
}

#[test]
fn an_environment_file_is_read_as_systemd_reads_it() {
    let expected = [
        ("PLAIN", "two  words"),
        ("SINGLE", "a \\ \"b\"\nc"),
        ("DOUBLE", "a \" $ \\xb"),
        ("JOINED", "ab "),
        ("INNER", "a'b'"),
        ("EMPTY", ""),
    ];
    for text in [
        VARIABLES.to_owned(),
        VARIABLES.replace('\n', "\r\n"),
        VARIABLES.trim_end().to_owned(),
    ] {
        let file = EnvironmentFile::parse(&text).unwrap();
        assert_eq!(
            file.variables,
            expected.map(|(name, value)| (name.into(), value.into()))
        );
        assert_eq!(file.warnings, []);
    }
}

#[test]
fn slips_in_an_environment_file_are_named_without_their_values() {
    let file =
        EnvironmentFile::parse("A='1\n2'\nexport B=secret\nsecret\nC=secret # note").unwrap();
    let warnings: Vec<_> = file.warnings.iter().map(ToString::to_string).collect();
    let expected = [
        "line 3: `export B` is no variable name, and is ignored; leave out `export`",
        "line 4: it has no `=`, and is ignored",
        "line 5: what follows `#` is part of `C`; a comment needs a line of its own",
    ];
    assert_eq!(warnings, expected);
    for (text, error) in [
        ("A=1\nB=\"secret\nC=3", "line 2: the quote after `B`"),
        ("A=caf\u{fffd}", "not UTF-8"),
    ] {
        assert!(
            EnvironmentFile::parse(text)
                .unwrap_err()
                .to_string()
                .contains(error)
        );
    }
}

const SCRAPS: [&str; 28] = [
    "\"",
    "'",
    "\\",
    "\\x",
    "\\u12",
    "\\U0011",
    "\\777",
    "\\\n",
    "\n",
    "\r",
    " ",
    " ; ",
    "=",
    "$",
    "${",
    "}",
    "%",
    "%I",
    "%y",
    "-",
    "@",
    ":",
    "/",
    "é",
    "\u{feff}",
    "\0",
    "18446744073709551616",
    "[",
];

#[test]
fn damaged_services_are_refused_with_an_error_or_work() {
    let (rng, mut accepted) = (&mut Rng::with_seed(6), 0);
    let lines: Vec<_> = FULL.lines().collect();
    for _ in 0..2000 * scale() {
        // One line at a time, or the first error would hide what lies behind it.
        let target = rng.usize(..lines.len());
        let text = lines
            .iter()
            .enumerate()
            .map(|(index, line)| match index == target {
                true => damaged(rng, line, &SCRAPS) + "\n",
                false => format!("{line}\n"),
            });
        let text: String = text.collect();
        let name = if rng.u8(..8) == 0 {
            damaged(rng, "a-b@c\\x2dd.service", &SCRAPS)
        } else {
            "a@b.service".into()
        };
        match Service::parse(&name, text.as_bytes()) {
            Ok(service) => {
                accepted += 1;
                assert!(!expanded(&service, Step::Start).is_empty(), "{text:?}");
                let words = Step::ALL
                    .into_iter()
                    .flat_map(|step| expanded(&service, step))
                    .flatten();
                assert!(!String::from_iter(words).contains('\0'), "{text:?}");
                let sent = serde_json::to_string(&service.process).unwrap();
                assert_eq!(
                    serde_json::from_str(&sent).ok().as_ref(),
                    Some(&service.process),
                    "{text:?}"
                );
                let _ = service.conditions.test();
            }
            Err(error) => {
                let worst = error
                    .diagnostics()
                    .iter()
                    .map(|problem| problem.severity())
                    .max();
                assert_eq!(worst, Some(Severity::Error), "{text:?}");
            }
        }
    }
    assert!(accepted > 500, "only {accepted} got past the parser");
}

#[test]
fn damaged_environment_files_are_refused_or_survive_quoting() {
    let (rng, mut accepted) = (&mut Rng::with_seed(7), 0);
    for _ in 0..10_000 * scale() {
        let text = damaged(rng, VARIABLES, &SCRAPS);
        let Ok(file) = EnvironmentFile::parse(&text) else {
            continue;
        };
        accepted += 1;
        let quoted = |(name, value): &(String, String)| {
            format!(
                "{name}=\"{}\"\n",
                value.replace('\\', r"\\").replace('"', "\\\"")
            )
        };
        let again = EnvironmentFile::parse(&String::from_iter(file.variables.iter().map(quoted)));
        assert_eq!(again.unwrap().variables, file.variables, "{text:?}");
    }
    assert!(accepted > 2000, "only {accepted} got past the parser");
}
