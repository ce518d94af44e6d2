//! The command as in a container, in namespaces made with `unshare`.

use std::{env, fs};

use sdevent_timer_unit::jiff::Timestamp;

use crate::sandbox::{Finished, ONCE, Sandbox, finish, job_lines};

/// Runs `script` as process 1 and root of new namespaces, with the command for its `$0`.
fn in_container(sandbox: &Sandbox, script: &str) -> Finished {
    let mut command = sandbox.program("timeout");
    command.args(
        "--signal=KILL 30 unshare --map-root-user --pid --kill-child --mount-proc --uts sh -c"
            .split(' '),
    );
    let result = finish(
        command
            .args([script, env!("CARGO_BIN_EXE_sdevent-timer")])
            .env_remove("TZ"),
    );
    assert_eq!(result.code, 0, "{result:?}");
    result
}

/// Runs `script` as the job of a unit with this trigger, and returns what it wrote.
fn run_as_init(trigger: &str, script: &str) -> String {
    let sandbox = Sandbox::with_unit(trigger);
    sandbox.write("job", script);
    in_container(&sandbox, "exec $0 run a.timer -- sh job").stdout
}

#[test]
fn it_reaps_orphans_and_obeys_sigterm() {
    let script = "
        orphans=$(for n in 1 2 3 4 5; do sleep 0.1 >&- & echo $!; done)
        for pid in $orphans; do while kill -0 $pid 2>&-; do sleep 0.01; done; done
        trap 'echo terminated by $PPID; exit' TERM
        kill -TERM $PPID
        while sleep 0.01; do :; done";
    assert_eq!(run_as_init("OnActiveSec=0", script), "terminated by 1\n");
}

#[test]
fn boot_is_its_own_start() {
    // Counted from the machine's boot, both times would be past and make one run.
    let trigger = "OnBootSec=0\nOnBootSec=2s\nRemainAfterElapse=no";
    assert_eq!(run_as_init(trigger, "echo ran"), "ran\nran\n");
}

#[test]
fn under_another_init_boot_is_the_containers_start() {
    let sandbox = Sandbox::with_unit("OnBootSec=15min");
    let script =
        "date +%s; sleep 3; $0 run a.timer -- true 2>&- & until $0 list --json; do sleep 0.1; done";
    let output = in_container(&sandbox, script).stdout;
    let (start, rows) = output.split_once('\n').unwrap();
    let rows: serde_json::Value = serde_json::from_str(rows).unwrap();
    let next: Timestamp = rows[0]["next"].as_str().unwrap().parse().unwrap();
    let wait = next.as_second() - start.parse::<i64>().unwrap();
    assert!((890..=901).contains(&wait), "{output}");
}

#[test]
fn tz_may_name_the_zone_file_of_an_image_without_one() {
    let script = "mount -t tmpfs none /etc && TZ=:/etc/localtime $0 next --utc 2199-1-1";
    assert_eq!(
        in_container(&Sandbox::new(), script).stdout,
        "2199-01-01T00:00:00Z\n"
    );
}

#[test]
fn a_zone_mounted_over_the_file_that_localtime_links_to_counts() {
    let script =
        "mkdir zoneinfo && cp /usr/share/zoneinfo/UTC zoneinfo && mount -t tmpfs none /etc &&
        ln -s $PWD/zoneinfo/UTC /etc/localtime &&
        mount --bind /usr/share/zoneinfo/Asia/Tokyo /etc/localtime && $0 next --utc 2199-1-1";
    assert_eq!(
        in_container(&Sandbox::new(), script).stdout,
        "2198-12-31T15:00:00Z\n"
    );
}

#[test]
fn an_offset_outlasts_a_new_host_name_only_through_the_state_folder() {
    let sandbox = Sandbox::with_unit("OnCalendar=2199-1-1; RandomizedOffsetSec=100d");
    let next_run = |host: &str, state: &str| {
        let script = format!(
            "mount -t tmpfs none /etc; hostname {host}
            $0 run --state-dir {state} a.timer -- true & until $0 list --state-dir {state} --json; do sleep 0.1; done"
        );
        in_container(&sandbox, &script).stdout
    };
    let first = next_run("one", "kept");
    assert_eq!(next_run("two", "kept"), first);
    assert_ne!(next_run("two", "fresh"), first);
}

#[test]
fn the_static_build_runs_in_an_empty_root() {
    let program = env::var_os("SDEVENT_STATIC_TIMER").expect("run `cargo xtask timer-units`");
    let sandbox = Sandbox::new();
    sandbox.write_unit(
        "units/a.timer",
        &format!("{ONCE}; OnCalendar=2001-1-1 Asia/Tokyo; Persistent=yes"),
    );
    // The only program that there is to run is the command itself.
    sandbox.write_service(
        "units/a.service",
        "User=root\nStateDirectory=a\nExecStart=/sdevent-timer list --state-dir /state",
    );
    fs::copy(program, sandbox.path("sdevent-timer")).unwrap();
    let script = "exec env -i $(which chroot) . /sdevent-timer run --state-dir /state /units";
    let result = in_container(&sandbox, &format!("PATH=$PATH:/usr/sbin; {script}"));
    assert!(
        job_lines(&result.stdout)[1].ends_with("running  a.timer  a.service"),
        "{result:?}"
    );
    assert!(!result.stderr.contains("warning"), "{result:?}");
    assert!(sandbox.path("state/a.timer.stamp").exists() && sandbox.path("var/lib/a").is_dir());
}
