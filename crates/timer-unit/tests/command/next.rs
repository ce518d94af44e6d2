//! `sdevent-timer next`.

use crate::sandbox::{Daemon, Finished, Sandbox, finish};

fn next(sandbox: &Sandbox, zone: &str, arguments: &[&str]) -> Finished {
    let mut command = sandbox.command(&[
        "next",
        "--from",
        "2025-03-29T13:00:00+01:00",
        "--count",
        "2",
    ]);
    finish(command.args(arguments).env("TZ", zone))
}

#[test]
fn utc_prints_only_times_or_never() {
    for (expression, expected) in [
        ("02:30", "2025-03-30T01:00:00Z\n2025-03-31T00:30:00Z\n"),
        ("2030-1-1 0:0:0.5 UTC", "2030-01-01T00:00:00.5Z\n"),
        ("*-02-30", "never\n"),
    ] {
        let result = next(&Sandbox::new(), "Europe/Berlin", &["--utc", expression]);
        assert_eq!(
            (result.code, &*result.stdout, &*result.stderr),
            (0, expected, "")
        );
    }
}

#[test]
fn by_default_it_shows_the_normalised_form_and_local_times() {
    let expected = "\
*-*-* 02:30:00

Sun 2025-03-30 03:00:00 CEST  in 13h
Mon 2025-03-31 02:30:00 CEST  in 1d 12h 30min
";
    assert_eq!(
        next(&Sandbox::new(), "Europe/Berlin", &["2:30"]).stdout,
        expected
    );
}

#[test]
fn a_unit_shows_all_its_triggers_and_keeps_warnings_apart() {
    let sandbox =
        Sandbox::with_unit("OnCalendar=daily; OnActiveSec=1h; RandomizedDelaySec=1h; Odd=1");
    let result = next(&sandbox, "UTC", &["--utc", "a.timer"]);
    assert_eq!(
        result.stdout,
        "2025-03-29T13:00:00Z\n2025-03-30T00:00:00Z\n"
    );
    assert!(
        result.stderr.starts_with("a.timer:5: warning"),
        "{result:?}"
    );
}

#[test]
fn the_local_zone_may_be_named_by_its_abbreviation() {
    let result = next(&Sandbox::new(), "Asia/Tokyo", &["--utc", "9:00 JST"]);
    assert!(
        result.stdout.starts_with("2025-03-30T00:00:00Z"),
        "{result:?}"
    );
}

#[test]
fn bad_input_fails_with_its_cause_on_stderr() {
    for (zone, argument, code, cause) in [
        ("UTC", "*:*/5", 1, "write `*:0/5`"),
        ("UTC", "", 2, "a value is required"),
        (
            "UTC",
            "missing.timer",
            1,
            "missing.timer: error: cannot read it",
        ),
        (
            "Europe/Berln",
            "daily",
            1,
            "TZ=Europe/Berln names no time zone",
        ),
        ("UTC", "--frobnicate", 2, "unexpected argument"),
    ] {
        let result = next(&Sandbox::new(), zone, &["--utc", argument]);
        assert_eq!((result.code, &*result.stdout), (code, ""), "{result:?}");
        assert!(result.stderr.contains(cause), "{result:?}");
    }
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let mut shell = Sandbox::new().program("sh");
    let script = r#"("$0" next --utc --count 999999999 '*:*:*'; echo "status $?" >&2) | head -n 1"#;
    shell
        .current_dir("/")
        .args(["-c", script, env!("CARGO_BIN_EXE_sdevent-timer")]);
    let (_, log) = Daemon::start(shell).wait();
    assert!(
        log.contains("status 0") && log.lines().count() == 2,
        "{log}"
    );
}
