//! The log, and jobs' output in it.

use std::io::{self, Read};

use serde_json::Value;

use crate::sandbox::{Daemon, ONCE, Sandbox, job_lines};

#[test]
fn each_line_is_labelled_with_its_unit_and_none_is_lost() {
    let sandbox = Sandbox::with_job(
        ONCE,
        r"ExecStart=sh -c 'echo oops >&2; seq 50000; head -c 200000 /dev/zero; printf \\\\nend'",
    );
    let result = sandbox.finish(&["run", "."]);
    assert!(
        result
            .stdout
            .lines()
            .all(|line| line.contains(" a.service["))
    );
    let lines = job_lines(&result.stdout);
    assert!(
        lines[..50_000]
            .iter()
            .cloned()
            .eq((1..=50_000).map(|number| number.to_string()))
    );
    assert_eq!(lines[50_000..].concat(), "\0".repeat(200_000) + "end");
    assert_eq!(job_lines(&result.stderr), ["oops"]);
}

#[test]
fn in_json_every_line_is_an_object() {
    let sandbox = Sandbox::with_job(
        ONCE,
        r#"SyslogIdentifier=tag
        Colour=red
        ExecStart=sh -c 'printf "\\"\\377\\n"; exit 3'"#,
    );
    sandbox.write_unit("bad.timer", "OnCalendar=}{");
    let result = sandbox.finish(&["run", "--log-format=json", "."]);
    let parse = |text: &str| {
        Vec::<Value>::from_iter(text.lines().map(|line| serde_json::from_str(line).unwrap()))
    };
    let [output] = &parse(&result.stdout)[..] else {
        panic!("{result:?}")
    };
    for (field, value) in [
        ("unit", "a.service"),
        ("identifier", "tag"),
        ("stream", "stdout"),
        ("message", "\"\u{fffd}"),
    ] {
        assert_eq!(output[field], value);
    }
    let log = parse(&result.stderr);
    assert!(
        log.iter()
            .all(|line| line["time"].is_string() && line["unit"].is_string())
    );
    assert!(
        log.iter()
            .any(|line| line["result"] == "exit-code" && line["level"] == "error")
    );
    assert!(
        log.iter().any(|line| line["file"] == "./bad.timer:2"),
        "{log:?}"
    );
}

#[test]
fn a_commands_output_is_labelled_on_request() {
    let result = Sandbox::with_unit(ONCE).finish(&[
        "run",
        "--log-format=text",
        "a.timer",
        "--",
        "echo",
        "ran",
    ]);
    assert!(
        result.stdout.contains(" a.timer[") && job_lines(&result.stdout) == ["ran"],
        "{result:?}"
    );
}

#[test]
fn a_stalled_reader_holds_up_only_the_jobs_that_write() {
    let sandbox = Sandbox::with_job("OnActiveSec=0", "ExecStart=yes");
    sandbox.write_unit("quiet.timer", "OnActiveSec=0; OnUnitInactiveSec=10ms");
    sandbox.write_service(
        "quiet.service",
        "WorkingDirectory=%Y\nExecStart=sh -c 'echo >> runs; touch $$(wc -l < runs)'",
    );
    let (_unread, writer) = io::pipe().unwrap();
    let mut daemon = Daemon::start_unread(sandbox.command(&["run", "."]), writer);
    sandbox.wait_for("30");
    assert_eq!(sandbox.finish(&["start", "--wait", "quiet"]).code, 0);
    // An unchecked `yes` would have filled gigabytes by now.
    assert!(daemon.resident_kilobytes() < 50_000);
    daemon.stop();
}

#[test]
fn a_reader_that_comes_back_gets_every_line() {
    let sandbox = Sandbox::with_job(ONCE, "ExecStart=seq 30000");
    sandbox.write_unit("b.timer", "OnActiveSec=200ms; RemainAfterElapse=no");
    sandbox.write_service("b.service", "ExecStart=touch %Y/later");
    let (mut reader, writer) = io::pipe().unwrap();
    let _daemon = Daemon::start_unread(sandbox.command(&["run", "."]), writer);
    sandbox.wait_for("later");
    let mut log = String::new();
    reader.read_to_string(&mut log).unwrap();
    assert_eq!(job_lines(&log).len(), 30_000);
}

#[test]
fn jobs_go_on_when_the_reader_has_gone() {
    let sandbox = Sandbox::with_job(ONCE, "ExecStart=seq 100000\nExecStart=touch %Y/done");
    let mut daemon = Daemon::start_unread(sandbox.command(&["run", "."]), io::pipe().unwrap().1);
    sandbox.wait_for("done");
    assert!(daemon.wait().0.success());
}
