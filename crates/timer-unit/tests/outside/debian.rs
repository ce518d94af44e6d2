//! The timers under `SDEVENT_DEBIAN_ROOT`, with their services. No command of theirs is run.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// All that a real unit may be warned of. An unknown key, for one, is not among them.
const EXPECTED: [&str; 7] = [
    "has no effect",
    "starts only under `--without-sandbox`",
    // The packages are unpacked and not installed.
    "cannot find the command",
    "there is no such user",
    "there is no group",
    "the environment file",
    "lacks the privilege",
];

fn timers_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(Result::unwrap);
    let timers = entries.flat_map(|entry| match (entry.path(), entry.file_type().unwrap()) {
        (path, kind) if kind.is_dir() => timers_in(&path),
        (path, kind) if kind.is_file() && path.extension().is_some_and(|it| it == "timer") => {
            vec![path]
        }
        _ => Vec::new(),
    });
    timers.collect()
}

#[test]
fn debians_timers_load_with_their_services() {
    let root = env::var_os("SDEVENT_DEBIAN_ROOT").expect("run `cargo xtask timer-units`");
    let (timers, mut sandboxed, mut surprises) = (timers_in(root.as_ref()), 0, Vec::new());
    for timer in &timers {
        // `--unit-path` makes a missing service an error.
        let output = Command::new(env!("CARGO_BIN_EXE_sdevent-timer"))
            .args(["check", "--unit-path"])
            .arg(timer.parent().unwrap())
            .arg(timer.to_str().unwrap().replace("@.timer", "@15-main.timer"))
            .output()
            .unwrap();
        let problems = String::from_utf8(output.stderr).unwrap();
        sandboxed += usize::from(problems.contains(EXPECTED[1]));
        let is_expected = |line: &&str| {
            line.contains(": warning: ") && EXPECTED.iter().any(|text| line.contains(text))
        };
        surprises.extend(
            problems
                .lines()
                .filter(|line| !is_expected(line))
                .map(str::to_owned),
        );
        surprises.extend((!output.status.success()).then(|| format!("{} fails", timer.display())));
    }
    println!(
        "{} of Debian's pairs load; {sandboxed} need --without-sandbox",
        timers.len()
    );
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
    assert!(timers.len() >= 10 && sandboxed > 0);
}
