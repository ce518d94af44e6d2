//! `sdevent-timer run` with a command. Tests wait for lines of the log, never for a length of time.

use std::fs;
use std::os::unix::fs::symlink;

use rustix::process::Signal;

use crate::sandbox::{Daemon, ONCE, Sandbox, finish};

#[test]
fn the_command_gets_its_arguments_untouched() {
    let arguments = [
        "run",
        "a.timer",
        "--",
        "printf",
        "[%s]",
        "$HOME; *",
        "",
        "--state-dir",
    ];
    let result = Sandbox::with_unit(ONCE).finish(&arguments);
    assert_eq!(
        (result.code, &*result.stdout),
        (0, "[$HOME; *][][--state-dir]")
    );
}

#[test]
fn a_run_that_is_due_does_not_wait_out_its_accuracy() {
    let sandbox = Sandbox::new();
    fs::write(
        sandbox.path("a.timer"),
        "[Timer]\nOnActiveSec=0\nAccuracySec=1d",
    )
    .unwrap();
    let mut daemon = sandbox.run_script("true");
    daemon.expect("finished after");
    daemon.stop();
}

#[test]
fn each_unit_passes_its_name() {
    let sandbox = Sandbox::with_unit(ONCE);
    sandbox.write_unit("b.timer", &format!("{ONCE}; Unit=other.service"));
    let script = "echo $TRIGGER_TIMER $TRIGGER_TARGET";
    let result = sandbox.finish(&["run", "a.timer", "./b.timer", "--", "sh", "-c", script]);
    let mut lines: Vec<_> = result.stdout.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["a.timer a.service", "b.timer other.service"]);
}

#[test]
fn starts_and_results_are_logged_and_failures_do_not_stop_the_timer() {
    let sandbox = Sandbox::with_unit("OnCalendar=*:*:0/0.05");
    let mut daemon =
        sandbox.run_script("mkdir one 2>&- && exit 3; mkdir two 2>&- && kill -9 $$; true");
    for result in ["exit status: 3", "SIGKILL", "finished after"] {
        daemon.expect("a.timer: started process");
        daemon.expect(result);
    }
    daemon.stop();
}

#[test]
fn a_missing_command_is_reported_at_once_and_at_each_elapse() {
    let sandbox = Sandbox::with_unit("OnActiveSec=0; OnUnitInactiveSec=10ms");
    let mut daemon = Daemon::start(sandbox.command(&["run", "a.timer", "--", "no-such-command"]));
    daemon.expect("cannot find the command");
    daemon.expect("failed to start");
    daemon.expect("failed to start");
    daemon.stop();
}

#[test]
fn runs_never_overlap() {
    let sandbox = Sandbox::with_unit("OnCalendar=*:*:0/0.01");
    let mut daemon = sandbox.run_script("mkdir lock || echo overlap; sleep 0.05; rmdir lock");
    (0..3).for_each(|_| drop(daemon.expect("finished after")));
    assert!(!daemon.stop().contains("overlap"));
}

#[test]
fn one_bad_unit_starts_nothing() {
    let sandbox = Sandbox::with_unit(ONCE);
    sandbox.write_unit("b.timer", "OnCalendar=0 3 * * *");
    for (other, cause) in [
        ("b.timer", "b.timer:2: error"),
        ("./a.timer", "two units are called"),
    ] {
        let result = sandbox.finish(&["run", "a.timer", other, "--", "echo", "ran"]);
        assert!(result.code == 1 && result.stdout.is_empty(), "{result:?}");
        assert!(result.stderr.contains(cause), "{result:?}");
    }
    assert_eq!(sandbox.finish(&["run"]).code, 2);
}

#[test]
fn sigterm_reaches_the_job_and_its_children_and_is_waited_out() {
    let sandbox = Sandbox::with_unit("OnActiveSec=0; OnUnitInactiveSec=0");
    let script =
        "trap 'sleep 0.1; echo tidied; exit 0' TERM; sh -c 'echo ready; exec sleep 60' & wait";
    let mut daemon = sandbox.run_script(script);
    daemon.expect("ready");
    // The log ends only when `sleep`, which holds the pipe, has ended too.
    let log = daemon.stop();
    let (_, after) = log.split_once("tidied").expect(&log);
    assert!(
        after.contains("finished after") && log.matches("started process").count() == 1,
        "{log}"
    );
}

#[test]
fn sigterm_waits_for_what_a_shell_leaves_tidying_up() {
    let sandbox = Sandbox::with_unit("OnActiveSec=0");
    fs::write(sandbox.path("busy"), "").unwrap();
    let backup = "trap : TERM; echo ready; while test -e busy; do sleep 0.01; done";
    let mut daemon = sandbox.run_script(&format!("sh -c '{backup}'; true"));
    daemon.expect("ready");
    daemon.signal(Signal::TERM).expect("failed after");
    // Only a command that is still there can answer.
    daemon.signal(Signal::TERM).expect("stopping on SIGTERM");
    fs::remove_file(sandbox.path("busy")).unwrap();
    assert!(daemon.wait().0.success());
}

#[test]
fn sigint_does_not_wait_for_background_processes_that_ignore_it() {
    let sandbox = Sandbox::with_unit("OnActiveSec=0");
    let background = "echo ready; exec >&- 2>&-; while test -e $PWD/a.timer; do sleep 0.01; done";
    let mut daemon = sandbox.run_script(&format!("({background}) & wait"));
    daemon.expect("ready");
    assert!(daemon.signal(Signal::INT).wait().0.success());
}

#[test]
fn sigterm_reaches_the_job_although_it_was_inherited_blocked() {
    let sandbox = Sandbox::with_unit("OnActiveSec=0");
    let mut command = sandbox.program("env");
    command.args(["--block-signal=TERM", env!("CARGO_BIN_EXE_sdevent-timer")]);
    command.args(["run", "a.timer", "--", "sleep", "60"]);
    let mut daemon = Daemon::start(command);
    daemon.expect("started process");
    assert!(daemon.stop().contains("SIGTERM)"));
}

#[test]
fn sigterm_ends_a_stopped_job() {
    let sandbox = Sandbox::with_unit("OnActiveSec=0");
    let mut daemon = sandbox.run_script("(kill -STOP $$; echo ready); sleep 60");
    daemon.expect("ready");
    assert!(daemon.stop().contains("SIGTERM)"));
}

#[test]
fn sighup_takes_changes_and_repeats_nothing() {
    let lines = "OnBootSec=0; OnActiveSec=0; OnCalendar=2199-1-1; Persistent=yes";
    let sandbox = Sandbox::with_unit(lines);
    let mut daemon = sandbox.run_script("true");
    daemon.expect("finished after");
    daemon.signal(Signal::HUP).expect("a.timer: reloaded");
    assert!(daemon.expect("next run at").contains("2199-01-01"));

    sandbox.write_unit("a.timer", "OnCalendar=nonsense");
    daemon.signal(Signal::HUP).expect("the old version stays");
    assert!(daemon.expect("next run at").contains("2199-01-01"));

    sandbox.write_unit("a.timer", &lines.replace("2199", "2198"));
    assert!(
        daemon
            .signal(Signal::HUP)
            .expect("next run at")
            .contains("2198-01-01")
    );
    assert_eq!(daemon.stop().matches("started process").count(), 1);
}

#[test]
fn sighup_restarts_an_unloaded_unit_only_if_its_triggers_changed() {
    let sandbox = Sandbox::with_unit(ONCE);
    sandbox.write_unit("b.timer", "OnCalendar=2199-1-1");
    let mut daemon = Daemon::start(sandbox.command(&["run", "a.timer", "b.timer", "--", "true"]));
    daemon.expect("a.timer: unloaded");
    daemon.signal(Signal::HUP).expect("b.timer: reloaded");
    sandbox.write_unit("a.timer", "OnActiveSec=1us");
    daemon
        .signal(Signal::HUP)
        .expect("a.timer: will never run again");
    assert_eq!(daemon.stop().matches("started process").count(), 2);
}

#[test]
fn a_stamp_in_the_state_folder_is_caught_up_on_once() {
    let sandbox = Sandbox::with_unit("OnCalendar=2001-1-1; Persistent=yes; RemainAfterElapse=no");
    for (folder, option, xdg) in [
        (
            ".local/state/sdevent-timer",
            None,
            "relative/so/ignored".into(),
        ),
        ("xdg/sdevent-timer", None, sandbox.path("xdg")),
        ("mine", Some("--state-dir=mine"), sandbox.path("xdg")),
    ] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
        let stamp = "sdevent-timer stamp 1\nlast-elapse 2000-01-01T00:00:00Z\n";
        fs::write(sandbox.path(folder).join("a.timer.stamp"), stamp).unwrap();
        let mut command = sandbox.command(&["run"]);
        command
            .args(option)
            .args(["a.timer", "--", "echo", "ran"])
            .env("XDG_STATE_HOME", xdg);
        assert_eq!(finish(&mut command).stdout, "ran\n", "{folder}");
        assert_eq!(finish(&mut command).stdout, "", "{folder}");
    }
}

#[test]
fn a_change_to_the_zone_file_is_noticed() {
    let sandbox = Sandbox::with_unit("OnTimezoneChange=yes; OnCalendar=2199-1-1");
    let (link, file) = (sandbox.path("localtime"), sandbox.path("two"));
    fs::write(sandbox.path("one"), zone_file(1, "ONE")).unwrap();
    fs::write(&file, zone_file(2, "TWO")).unwrap();
    symlink("one", &link).unwrap();
    let mut command = sandbox.command(&["run", "a.timer", "--", "true"]);
    command.env("TZ", format!(":{}", link.display()));
    let mut daemon = Daemon::start(command);
    daemon.expect("2199-01-01 00:00:00 ONE");

    symlink("two", sandbox.path("new")).unwrap();
    fs::rename(sandbox.path("new"), &link).unwrap();
    daemon.expect("2199-01-01 00:00:00 TWO");
    fs::write(&file, zone_file(3, "TRI")).unwrap();
    daemon.expect("2199-01-01 00:00:00 TRI");
    assert_eq!(daemon.stop().matches("started process").count(), 2);
}

#[test]
fn tz_need_not_name_a_zone_that_the_system_has() {
    let sandbox = Sandbox::with_unit("OnCalendar=2199-1-1");
    fs::create_dir(sandbox.path("zones")).unwrap();
    fs::write(sandbox.path("zones/One"), zone_file(1, "ONE")).unwrap();
    for (tz, abbreviation) in [("US/Eastern", "EST"), (":Japan", "JST"), (":", "UTC")] {
        let mut command = sandbox.command(&["run", "a.timer", "--", "true"]);
        command.env("TZDIR", sandbox.path("zones")).env("TZ", tz);
        Daemon::start(command).expect(&format!("00:00:00 {abbreviation}"));
    }
}

/// A TZif file of version 1 with a single offset.
fn zone_file(hours: u32, abbreviation: &str) -> Vec<u8> {
    let counts_and_offset = [0, 0, 0, 0, 1, 4, hours * 3600]
        .map(u32::to_be_bytes)
        .concat();
    [
        b"TZif",
        &[0; 16][..],
        &counts_and_offset,
        &[0, 0],
        abbreviation.as_bytes(),
        &[0],
    ]
    .concat()
}

#[test]
fn wake_system_runs_with_or_without_the_privilege() {
    let result = Sandbox::with_unit(&format!("{ONCE}; WakeSystem=yes"))
        .finish(&["run", "a.timer", "--", "echo", "ran"]);
    assert_eq!((result.code, &*result.stdout), (0, "ran\n"), "{result:?}");
}

#[test]
fn children_that_it_did_not_start_are_reaped() {
    let sandbox = Sandbox::with_unit(ONCE);
    // A zombie still takes signals, so the job ends only once the stranger is reaped.
    let job = "kill $1; while kill -0 $1 2>&-; do sleep 0.01; done";
    let mut shell = sandbox.program("sh");
    let script = r#"sleep 60 & exec "$0" run a.timer -- sh -c "$1" job $!"#;
    shell.args(["-c", script, env!("CARGO_BIN_EXE_sdevent-timer"), job]);
    let (status, log) = Daemon::start(shell).wait();
    assert!(status.success() && log.contains("finished after"), "{log}");
}

#[test]
fn a_failed_last_run_gives_a_failed_status() {
    let result = Sandbox::with_unit(ONCE).finish(&["run", "a.timer", "--", "false"]);
    assert_eq!(result.code, 1);
}

#[test]
fn timers_run_without_a_usable_state_folder() {
    let arguments = [
        "run",
        "--state-dir=/dev/null/a",
        "a.timer",
        "--",
        "echo",
        "ran",
    ];
    let result = Sandbox::with_unit(ONCE).finish(&arguments);
    assert_eq!((result.code, &*result.stdout), (0, "ran\n"));
    assert!(
        result.stderr.contains("cannot use the state folder"),
        "{result:?}"
    );
}
