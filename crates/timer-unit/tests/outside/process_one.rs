//! The command as in a container, in namespaces made with `unshare`.

use std::fs;
use std::process::Command;

/// Runs `script` as the job of a unit with this trigger, and returns what it wrote.
fn run_as_init(trigger: &str, script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let unit = folder.path().join("a.timer");
    fs::write(&unit, format!("[Timer]\nAccuracySec=1us\n{trigger}\n")).unwrap();
    let output = Command::new("timeout")
        .args([
            "--signal=KILL",
            "30",
            "unshare",
            "--map-root-user",
            "--pid",
            "--kill-child",
        ])
        .args([env!("CARGO_BIN_EXE_sdevent-timer"), "run"])
        .arg(unit)
        .args(["--", "sh", "-c", script])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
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
fn tz_may_name_the_zone_file_of_an_image_without_one() {
    let script = "mount -t tmpfs none /etc && exec \"$0\" next --utc 2199-1-1";
    let output = Command::new("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", script])
        .arg(env!("CARGO_BIN_EXE_sdevent-timer"))
        .env("TZ", ":/etc/localtime")
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"2199-01-01T00:00:00Z\n", "{output:?}");
}
