//! The command on a disk whose `fsync` never returns.

use crate::sandbox::{Daemon, Sandbox};

#[test]
fn a_stamps_fsync_holds_up_neither_a_timer_nor_a_stop() {
    let sandbox = Sandbox::with_job("OnCalendar=*:*:0/0.1; Persistent=yes", "ExecStart=true");
    sandbox.write(
        "slow.c",
        "#include <unistd.h>\nint fsync(int fd) { write(2, \"fsync\\n\", 6); for (;;) pause(); }",
    );
    let compiled = sandbox
        .program("cc")
        .args(["-shared", "-fPIC", "-o", "slow.so", "slow.c"])
        .status();
    assert!(compiled.unwrap().success());

    let mut command = sandbox.command(&["run", "--state-dir=state", "."]);
    command.env("LD_PRELOAD", sandbox.path("slow.so"));
    let mut daemon = Daemon::start(command);
    daemon.expect("fsync");
    (0..2).for_each(|_| drop(daemon.expect("finished after")));
    daemon.stop();
    assert!(sandbox.read("state/a.timer.stamp").contains("last-elapse"));
}
