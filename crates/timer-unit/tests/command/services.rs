//! `sdevent-timer run` without a command: each timer starts its service.
//!
//! What needs root, such as `User=`, is compared with systemd in the virtual machine.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::sandbox::{Daemon, ONCE, Sandbox, finish, job_lines};

/// Runs a service with these lines once, and returns the runner's status, the job's output and the log.
fn run_once(lines: &str) -> (i32, Vec<String>, String) {
    let result = Sandbox::with_job(ONCE, lines).finish(&["run", "."]);
    (result.code, job_lines(&result.stdout), result.stderr)
}

const REPORT: &str = "ExecStopPost=echo ${SERVICE_RESULT} ${EXIT_CODE} ${EXIT_STATUS}";

#[test]
fn commands_run_in_their_order_until_one_fails() {
    let all = "ExecStopPost=echo stop-post\nExecStop=echo stop\nExecStartPost=echo post\nExecStart=echo 1\nExecStart=echo 2\nExecStartPre=echo pre\nExecCondition=echo condition";
    for (lines, code, output) in [
        (all, 0, "condition, pre, 1, 2, post, stop, stop-post"),
        ("ExecStart=-false\nExecStart=echo next", 0, "next"),
        (
            "ExecStart=sh -c 'exit 3'\nExecStart=echo no\nExecStartPost=echo no\nExecStop=echo no\nREPORT",
            1,
            "exit-code exited 3",
        ),
        (
            "ExecStart=sh -c 'exit 3'\nSuccessExitStatus=3\nREPORT",
            0,
            "success exited 3",
        ),
        (
            "ExecStart=sh -c 'kill $$$$'\nREPORT",
            1,
            "signal killed TERM",
        ),
        (
            "Type=simple\nExecStart=sh -c 'kill $$$$'\nREPORT",
            0,
            "success killed TERM",
        ),
        (
            "ExecStartPre=false\nExecStart=echo no\nREPORT",
            1,
            "exit-code  ",
        ),
        (
            "ExecCondition=false\nExecStart=echo no\nREPORT",
            0,
            "exec-condition  ",
        ),
        ("ExecCondition=sh -c 'exit 255'\nExecStart=echo no", 1, ""),
        (
            "Type=exec\nExecStart=/no/such\nExecStartPost=echo no\nREPORT",
            1,
            "exit-code exited 203",
        ),
        (
            "Type=exec\nExecStart=sleep 60\nExecStartPost=sh -c 'kill $MAINPID'\nREPORT",
            0,
            "success killed TERM",
        ),
        (
            "ExecStart=true\nExecStopPost=false\nExecStopPost=echo no",
            1,
            "",
        ),
        (
            "ExecStart=sleep 60\nTimeoutStartSec=50ms\nREPORT",
            1,
            "timeout killed TERM",
        ),
        (
            "Type=simple\nExecStart=sleep 60\nRuntimeMaxSec=50ms\nREPORT",
            1,
            "timeout killed TERM",
        ),
        (
            "ExecStart=echo no\n[Unit]\nConditionPathExists=/no/such",
            0,
            "",
        ),
        (
            "ExecStart=echo no\n[Unit]\nAssertPathExists=/no/such",
            1,
            "",
        ),
        (
            "ExecStart=echo yes\n[Unit]\nConditionPathExists=|/no/such\nConditionPathIsDirectory=|/",
            0,
            "yes",
        ),
    ] {
        let (actual_code, lines_out, log) = run_once(&lines.replace("REPORT", REPORT));
        assert_eq!(
            (actual_code, &*lines_out.join(", ")),
            (code, output),
            "{lines}\n{log}"
        );
    }
}

#[test]
fn the_environment_is_the_runners_then_the_units_then_its_files() {
    let sandbox = Sandbox::with_job(
        ONCE,
        "Environment=B=unit C=unit\nEnvironmentFile=%Y/*.env\nEnvironmentFile=-/no/such\nUnsetEnvironment=D\n\
         ExecStartPre=sh -c 'echo E=late > %Y/2.env'\nExecStart=echo ${A} ${B} ${C} ${D}. ${E} ${TRIGGER_UNIT} ${NOTIFY_SOCKET}.",
    );
    sandbox.write("1.env", "C='from a file'\r\n");
    let inherited = ["A", "B", "C", "D", "NOTIFY_SOCKET"].map(|name| (name, "runner"));
    let result = finish(sandbox.command(&["run", "a.timer"]).envs(inherited));
    assert_eq!(
        job_lines(&result.stdout),
        ["runner unit from a file . late a.timer ."],
        "{result:?}"
    );
}

#[test]
fn what_keeps_a_job_from_starting_is_named() {
    for (line, cause) in [
        (
            "EnvironmentFile=/no/such.env",
            "the environment file /no/such.env: No such file",
        ),
        ("WorkingDirectory=/no/such", "cannot enter /no/such"),
        (
            "StandardOutput=file:/no/such/out",
            "cannot open /no/such/out",
        ),
        (
            "ExecStartPre=no-such-program",
            "cannot find the command no-such-program",
        ),
    ] {
        let (code, output, log) = run_once(&format!("{line}\nExecStart=echo no"));
        assert!(
            code == 1 && output.is_empty() && log.contains(&format!("failed to start: {cause}")),
            "{log}"
        );
    }
}

#[test]
fn a_file_without_an_interpreter_line_is_not_given_to_a_shell() {
    let sandbox = Sandbox::with_job(ONCE, "ExecStart=%Y/script");
    sandbox.write("script", "echo ran\n");
    fs::set_permissions(sandbox.path("script"), fs::Permissions::from_mode(0o755)).unwrap();
    let result = sandbox.finish(&["run", "."]);
    assert!(
        result.stdout.is_empty() && result.stderr.contains("status: 203"),
        "{result:?}"
    );
}

#[test]
fn a_process_gets_its_folder_umask_priorities_and_limits() {
    let (_, output, log) = run_once(
        "WorkingDirectory=/dev\nUMask=0027\nNice=19\nCPUSchedulingPolicy=batch\nIOSchedulingClass=idle\n\
         LimitNOFILE=50:60\nNoNewPrivileges=yes\n\
         ExecStart=sh -c 'pwd; umask; ulimit -Sn; ulimit -Hn; ionice; cut -d\" \" -f19,41 /proc/self/stat; grep NoNew /proc/self/status'",
    );
    assert_eq!(
        output,
        ["/dev", "0027", "50", "60", "idle", "19 3", "NoNewPrivs:\t1"],
        "{log}"
    );
}

#[test]
fn a_job_inherits_no_ignored_or_blocked_signal_and_no_raised_limit() {
    let job = [
        "grep",
        "-hE",
        "^Sig(Blk|Ign)|open files",
        "/proc/self/status",
        "/proc/self/limits",
    ];
    let sandbox = Sandbox::with_job(ONCE, &format!("ExecStart='{}'", job.join("' '")));
    for command in [&[][..], &job] {
        let mut launcher = sandbox.program("sh");
        launcher.args([
            "-c",
            "ulimit -Sn 99; exec env --ignore-signal --block-signal \"$@\"",
            "sh",
        ]);
        launcher.args([env!("CARGO_BIN_EXE_sdevent-timer"), "run", "a.timer", "--"]);
        let result = finish(launcher.args(command));
        assert_eq!(
            result.stdout.matches(":\t0000000000000000\n").count(),
            2,
            "{result:?}"
        );
        assert!(result.stdout.contains(" 99 "), "{result:?}");
    }
}

#[test]
fn a_service_inherits_no_other_descriptor() {
    let sandbox = Sandbox::with_job(ONCE, "ExecStart=sh -c 'ls /proc/$$$$/fd; true'");
    let mut launcher = sandbox.program("sh");
    launcher.args([
        "-c",
        "exec \"$0\" run . 7</dev/null",
        env!("CARGO_BIN_EXE_sdevent-timer"),
    ]);
    assert_eq!(job_lines(&finish(&mut launcher).stdout), ["0", "1", "2"]);
}

#[test]
fn output_goes_where_the_service_says() {
    for (lines, in_log, in_file) in [
        ("StandardOutput=append:%Y/out", "", "earlier\nout\nerr\n"),
        (
            "StandardOutput=truncate:%Y/out\nStandardError=journal",
            "err",
            "out\n",
        ),
        ("StandardOutput=null", "", "earlier\n"),
        ("StandardError=file:%Y/out", "out", "err\nier\n"),
    ] {
        let sandbox = Sandbox::with_job(
            ONCE,
            &format!("{lines}\nExecStart=sh -c 'echo out; echo err >&2'"),
        );
        sandbox.write("out", "earlier\n");
        let result = sandbox.finish(&["run", "."]);
        assert_eq!(
            job_lines(&(result.stdout + &result.stderr)).join(" "),
            in_log,
            "{lines}"
        );
        assert_eq!(sandbox.read("out"), in_file, "{lines}");
    }
}

#[test]
fn a_failed_job_is_restarted_within_its_limit_and_then_reported() {
    let sandbox = Sandbox::with_job(
        ONCE,
        "ExecStart=sh -c 'echo try; exit 7'\nRestart=on-failure\nRestartSec=1ms\n\
         [Unit]\nStartLimitBurst=3\nStartLimitIntervalSec=1h",
    );
    // It applies to the handler too, which must not set off itself.
    sandbox.write("service.d/all.conf", "[Unit]\nOnFailure=tell@%N.service");
    sandbox.write_service(
        "tell@.service",
        "ExecStart=sh -c 'echo %i $MONITOR_UNIT $MONITOR_EXIT_STATUS; false'",
    );
    let result = sandbox.finish(&["run", "."]);
    assert_eq!(
        (result.code, job_lines(&result.stdout).join(", ")),
        (1, "try, try, try, a a.service 7".into())
    );
}

#[test]
fn a_restart_that_succeeds_is_no_failure() {
    let (code, output, _) = run_once(
        "WorkingDirectory=%Y\nExecStart=sh -c 'echo try; ! mkdir tried 2>&-'\nRestart=on-failure\n[Unit]\nOnFailure=missing.service",
    );
    assert_eq!((code, output.len()), (0, 2));
}

#[test]
fn a_service_never_gets_more_power_than_it_asks_for() {
    for (line, cause, code_when_waived) in [
        (
            "ProtectSystem=strict",
            "starts only under `--without-sandbox`",
            0,
        ),
        ("User=no-such-user", "there is no such user", 1),
        ("User=4294967295", "there is no such user", 1),
        ("Group=no-such-group", "there is no group", 1),
    ] {
        let sandbox = Sandbox::with_job(ONCE, &format!("{line}\nExecStart=echo ran"));
        let result = sandbox.finish(&["run", "."]);
        assert!(
            result.code == 1 && result.stdout.is_empty() && result.stderr.contains(cause),
            "{result:?}"
        );
        let result = sandbox.finish(&["run", "--without-sandbox", "."]);
        assert_eq!(
            (result.code, result.stdout.is_empty()),
            (code_when_waived, code_when_waived == 1)
        );
    }
}

#[test]
fn a_job_of_any_user_may_open_its_output_by_name() {
    let (_, modes, log) = run_once("ExecStart=stat -L -c %%a /dev/stdout /dev/stderr");
    assert_eq!(modes, ["622", "622"], "{log}");
}

#[test]
fn a_format_for_date_that_specifiers_would_spoil_is_pointed_out() {
    for (line, is_spoilt) in [
        ("date +%Y-%m-%d", true),
        ("sh -c 'echo $(date -u +\"%H\")'", true),
        ("date +%%Y", false),
        ("echo update +%n", false),
    ] {
        let (_, _, log) = run_once(&format!("ExecStart={line}"));
        assert_eq!(log.contains("write `%%`"), is_spoilt, "{log}");
    }
}

#[test]
fn what_a_job_leaves_in_its_group_is_ended_with_it() {
    for trap in ["", "trap \"\" TERM;"] {
        let lines = format!("TimeoutStopSec=100ms\nExecStart=sh -c '{trap} sleep 60 & echo $!'");
        let (code, output, log) = run_once(&lines);
        assert!(
            code == 0 && !fs::exists(format!("/proc/{}", output[0])).unwrap(),
            "{log}"
        );
    }
}

#[test]
fn in_a_folder_a_bad_unit_is_reported_and_the_others_run() {
    let sandbox = Sandbox::with_job(ONCE, "ExecStart=echo ran");
    sandbox.write_unit("bad.timer", "OnCalendar=0 3 * * *");
    sandbox.write_unit("lonely.timer", ONCE);
    sandbox.write_unit("template@.timer", ONCE);
    sandbox.write("masked.timer", "");
    assert!(
        sandbox
            .program("mkfifo")
            .arg("fifo.timer")
            .status()
            .unwrap()
            .success()
    );
    let result = sandbox.finish(&["run", "."]);
    assert_eq!((result.code, job_lines(&result.stdout).len()), (0, 1));
    for report in [
        "bad.timer:2: error",
        "lonely.service: error: there is no such unit",
        "is masked",
        "no plain file",
    ] {
        assert!(result.stderr.contains(report), "{result:?}");
    }
    assert!(!result.stderr.contains("template"), "{result:?}");
}

#[test]
fn services_and_drop_ins_are_found_in_order_of_precedence() {
    let sandbox = Sandbox::new();
    sandbox.write_unit("lib/a.timer", ONCE);
    sandbox.link("../../lib/a.timer", "etc/timers.target.wants/a.timer");
    let service = "Environment=ONE=none\nExecStart=echo FOLDER ${ONE} ${TWO}";
    for folder in ["run", "lib"] {
        sandbox.write_service(
            &format!("{folder}/a.service"),
            &service.replace("FOLDER", folder),
        );
    }
    for (file, line) in [
        ("etc/service.d/1.conf", "ONE=general"),
        ("lib/a.service.d/1.conf", "ONE=specific"),
        ("lib/a.service.d/2.conf", "TWO=lib"),
        ("etc/a.service.d/2.conf", "TWO=etc"),
    ] {
        sandbox.write(file, &format!("[Service]\nEnvironment={line}"));
    }
    for (arguments, expected) in [
        ("etc/timers.target.wants", "lib specific etc"),
        (
            "etc/timers.target.wants --unit-path run",
            "run specific etc",
        ),
        ("lib --unit-path run", "lib specific lib"),
        (
            "lib --unit-path etc --unit-path run --unit-path ./lib",
            "run specific etc",
        ),
    ] {
        let result = finish(sandbox.command(&["run"]).args(arguments.split(' ')));
        assert_eq!(
            job_lines(&result.stdout),
            [expected],
            "{arguments}: {result:?}"
        );
    }
}

#[test]
fn instances_have_a_job_each_and_timers_of_one_unit_share_a_run() {
    let sandbox = Sandbox::new();
    sandbox.write_unit(
        "t@.timer",
        "OnActiveSec=20ms; RemainAfterElapse=no; Unit=job@.service",
    );
    sandbox.write_unit(
        "other.timer",
        "OnActiveSec=20ms; RemainAfterElapse=no; Unit=job@x.service",
    );
    sandbox.write_service("job@.service", "ExecStart=echo %i");
    let mut output = job_lines(
        &sandbox
            .finish(&["run", "t@x.timer", "t@y.timer", "other.timer"])
            .stdout,
    );
    output.sort();
    assert_eq!(output, ["x", "y"]);
}

#[test]
fn a_timers_own_condition_holds_it_back_until_a_reload_finds_it_met() {
    let sandbox = Sandbox::with_job("OnActiveSec=0", "ExecStart=echo ran");
    sandbox.write("a.timer.d/if.conf", "[Unit]\nConditionPathExists=%Y/ready");
    let mut daemon = Daemon::start(sandbox.command(&["run", "."]));
    daemon.expect("not started, since `ConditionPathExists=");
    assert_eq!(sandbox.list()[0]["state"], "inactive");
    sandbox.write("ready", "");
    daemon
        .signal(rustix::process::Signal::HUP)
        .expect("finished after");
    assert_eq!(job_lines(&daemon.stop()), ["ran"]);
}
