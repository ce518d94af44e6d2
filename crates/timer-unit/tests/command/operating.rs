//! `list` and `start`, second runners, and stopping.

use std::fs;

use rustix::process::Signal;

use crate::sandbox::{Daemon, FAR_OFF, Sandbox, UNTIL_RELEASED, job_lines};

#[test]
fn list_shows_the_next_and_last_run_even_after_a_restart() {
    let sandbox = Sandbox::with_job(
        FAR_OFF,
        &format!("{UNTIL_RELEASED}\nExecStart=sh -c 'exit 3'"),
    );
    let mut daemon = sandbox.run(&[]);
    let row = &sandbox.list()[0];
    assert_eq!(
        (&row["timer"], &row["service"]),
        (&"a.timer".into(), &"a.service".into())
    );
    assert!(
        row["next"] == "2199-01-01T00:00:00Z" && row["last"].is_null() && row["running"] == false,
        "{row}"
    );

    assert_eq!(sandbox.finish(&["start", "a"]).code, 0);
    assert!(
        sandbox
            .finish(&["start", "a.service"])
            .stderr
            .contains("already running")
    );
    let row = &sandbox.list()[0];
    assert!(
        row["running"] == true && row["last"].is_string() && row["result"].is_null(),
        "{row}"
    );

    sandbox.write("released", "");
    daemon.expect("failed after");
    daemon.stop();
    let _daemon = sandbox.run(&[]);
    let row = &sandbox.list()[0];
    assert!(
        row["result"] == "exit-code" && row["status"] == 3 && row["duration"].is_f64(),
        "{row}"
    );
    let table = sandbox.finish(&["list"]).stdout;
    assert!(
        table.starts_with("NEXT")
            && table.contains("Tue 2199-01-01 00:00:00 UTC")
            && table.contains("exit-code 3  waiting  a.timer"),
        "{table}"
    );
}

#[test]
fn start_with_wait_tells_how_the_job_ended() {
    for (lines, code) in [
        ("ExecStart=true", 0),
        ("ExecStart=sh -c 'exit 42'", 42),
        ("ExecStart=sh -c 'kill -9 $$$$'", 137),
        ("ExecStart=sleep 60\nTimeoutSec=20ms", 124),
        ("ExecCondition=false\nExecStart=false", 0),
    ] {
        let sandbox = Sandbox::with_job(FAR_OFF, lines);
        let _daemon = sandbox.run(&[]);
        assert_eq!(
            sandbox.finish(&["start", "--wait", "a.timer"]).code,
            code,
            "{lines}"
        );
    }
}

#[test]
fn a_run_on_request_counts_for_an_interval() {
    let sandbox = Sandbox::with_job("OnUnitInactiveSec=1y", "ExecStart=true");
    let _daemon = sandbox.run(&[]);
    assert!(sandbox.list()[0]["next"].is_null());
    sandbox.finish(&["start", "--wait", "a"]);
    assert!(sandbox.list()[0]["next"].is_string());
}

#[test]
fn a_request_that_cannot_be_served_says_why() {
    let sandbox = Sandbox::with_job(FAR_OFF, "ExecStart=true");
    let refusal = |arguments: &[&str]| {
        Some(sandbox.finish(arguments))
            .filter(|it| it.code == 1)
            .unwrap()
            .stderr
    };
    assert!(refusal(&["list"]).contains("no runner is using"));
    sandbox.write_unit("c.timer", "OnCalendar=nonsense");
    let mut daemon = sandbox.run(&[]);
    assert!(refusal(&["start", "b"]).contains("no timer or service is called `b`"));
    assert!(refusal(&["start", "c"]).contains("c.timer:2: error"));
    daemon.signal(Signal::KILL).wait();
    assert!(refusal(&["start", "a"]).contains("no runner is using"));
}

#[test]
fn a_state_folder_may_have_a_long_path() {
    let (sandbox, state) = (
        Sandbox::with_job(FAR_OFF, "ExecStart=true"),
        format!("--state-dir={}", "x".repeat(200)),
    );
    let _daemon = sandbox.run(&[&state]);
    assert_eq!(sandbox.finish(&["start", &state, "--wait", "a"]).code, 0);
}

#[test]
fn a_second_runner_is_refused_only_for_the_same_timers() {
    let sandbox = Sandbox::with_job(FAR_OFF, "ExecStart=true");
    let mut first = sandbox.run(&[]);
    let second = sandbox.finish(&["run", "a.timer", "--", "true"]);
    assert!(
        second.code == 1 && second.stderr.contains("already runs a.timer"),
        "{second:?}"
    );

    sandbox.write_unit("b.timer", FAR_OFF);
    sandbox.write_service("b.service", "ExecStart=true");
    let mut other = Daemon::start(sandbox.command(&["run", "b.timer"]));
    other.expect("next run at");
    first.signal(Signal::HUP).expect("already runs b.timer");
    assert_eq!(sandbox.list().len(), 2);
    assert_eq!(sandbox.finish(&["start", "--wait", "b"]).code, 0);

    first.signal(Signal::KILL).wait();
    other.stop();
    sandbox.run(&[]).stop();
}

#[test]
fn a_job_that_is_still_running_at_its_next_time_is_logged() {
    let sandbox = Sandbox::with_job("OnCalendar=*:*:0/0.05", "ExecStart=sleep 60");
    let mut daemon = sandbox.run(&[]);
    daemon.expect("a.timer: warning: a.service is still running");
    daemon.stop();
}

/// A runner whose job has started, and runs until the file `released` appears.
fn busy(sandbox: &Sandbox, options: &[&str]) -> Daemon {
    let mut daemon = sandbox.run(options);
    daemon.expect("]: ready");
    daemon
}

#[test]
fn grace_lets_a_job_finish_and_starts_no_other() {
    let sandbox = Sandbox::with_job(
        "OnActiveSec=0; OnUnitInactiveSec=0",
        &format!("{UNTIL_RELEASED}\nExecStart=echo done"),
    );
    let mut daemon = busy(&sandbox, &["--grace", "1h"]);
    daemon.signal(Signal::TERM).expect("running jobs have 1h");
    assert!(
        sandbox
            .finish(&["start", "a"])
            .stderr
            .contains("is stopping")
    );
    sandbox.write("released", "");
    let (status, log) = daemon.wait();
    assert!(
        status.success() && job_lines(&log) == ["ready", "done"],
        "{log}"
    );
    assert!(!sandbox.run(&[]).stop().contains("cut off"));
}

#[test]
fn a_run_that_was_cut_off_is_reported_once_at_the_next_start() {
    let term = Signal::TERM;
    for (options, signals, sign) in [
        (&[][..], &[term][..], "(SIGTERM)"),
        (&["--grace=20ms"], &[term], "(SIGTERM)"),
        (&["--grace=1h"], &[term, Signal::INT], "(SIGKILL)"),
        (&[], &[Signal::KILL], ""),
    ] {
        let sandbox = Sandbox::with_job("OnActiveSec=0", UNTIL_RELEASED);
        let mut daemon = busy(&sandbox, options);
        sandbox.wait_for(".local/state/sdevent-timer/a.timer.last-run");
        signals.iter().for_each(|&signal| _ = daemon.signal(signal));
        assert!(daemon.wait().1.contains(sign), "{options:?}");

        sandbox.write_unit("a.timer", FAR_OFF);
        let mut daemon = sandbox.run(&[]);
        assert_eq!(sandbox.list()[0]["result"], "cut-off");
        assert!(daemon.stop().contains("was cut off"), "{options:?}");
        assert!(
            !sandbox.run(&[]).stop().contains("was cut off"),
            "{options:?}"
        );
    }
}

#[test]
fn a_job_that_ignores_the_stop_is_killed_after_its_timeout_and_tidied_up() {
    let lines = "ExecStart=sh -c 'trap \"\" TERM; echo ready; sleep 60'\nTimeoutStopSec=2s\nExecStopPost=echo ${SERVICE_RESULT}";
    let sandbox = Sandbox::with_job("OnActiveSec=0", lines);
    assert_eq!(job_lines(&busy(&sandbox, &[]).stop()), ["ready", "timeout"]);
}

#[test]
fn a_handler_starts_during_the_grace_but_not_once_jobs_are_being_stopped() {
    for (options, is_started) in [(&[][..], false), (&["--grace=1h"], true)] {
        let tidy_up = UNTIL_RELEASED.replace("ExecStart", "ExecStopPost");
        let lines = format!("ExecStart=false\n{tidy_up}\n[Unit]\nOnFailure=b.service");
        let sandbox = Sandbox::with_job("OnActiveSec=0", &lines);
        sandbox.write_service("b.service", "ExecStart=true");
        let mut daemon = busy(&sandbox, options);
        daemon.signal(Signal::TERM).expect("stopping on");
        sandbox.write("released", "");
        let log = daemon.wait().1;
        assert_eq!(log.contains("b.service: started"), is_started, "{log}");
        assert_eq!(log.contains("b.service: warning"), !is_started, "{log}");
    }
}

#[test]
fn a_job_is_told_to_end_when_its_runner_is_killed() {
    let trap = "sh -c 'trap \"touch %Y/told; exit\" TERM; ";
    let sandbox = Sandbox::with_job("OnActiveSec=0", &UNTIL_RELEASED.replace("sh -c '", trap));
    busy(&sandbox, &[]).signal(Signal::KILL).wait();
    sandbox.wait_for("told");
}

#[test]
fn sigusr1_does_not_end_the_runner() {
    let sandbox = Sandbox::with_job(FAR_OFF, "ExecStart=true");
    let mut daemon = sandbox.run(&[]);
    daemon.signal(Signal::USR1).expect("ignoring SIGUSR1");
    daemon.stop();
}

#[test]
fn a_stop_does_not_wait_for_a_restart() {
    let sandbox = Sandbox::with_job(
        "OnActiveSec=0",
        "ExecStart=false\nRestart=on-failure\nRestartSec=1h",
    );
    let mut daemon = sandbox.run(&["--grace=1h"]);
    daemon.expect("restarting in 1h");
    daemon.stop();
}

#[test]
fn a_stamp_is_written_before_its_run() {
    let lines = "OnCalendar=2001-1-1; Persistent=yes; RemainAfterElapse=no";
    let sandbox = Sandbox::with_job(lines, "ExecStart=cat %Y/state/a.timer.stamp");
    sandbox.write(
        "state/a.timer.stamp",
        "sdevent-timer stamp 1\nlast-elapse 2000-01-01T00:00:00Z\n",
    );
    let result = sandbox.finish(&["run", "--state-dir=state", "."]);
    assert_eq!(
        job_lines(&result.stdout),
        Vec::from_iter(sandbox.read("state/a.timer.stamp").lines())
    );
    assert!(!result.stdout.contains("2000-"), "{result:?}");
    assert_eq!(
        fs::read_dir(sandbox.path("state/runners")).unwrap().count(),
        1
    );
}
