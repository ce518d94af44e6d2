//! The programs and commands that must be watched from outside.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use anyhow::Result;
use rustix::process::Signal;
use sdevent_examples::Running;
use sdevent_tests::{CProgram, Library, in_checkout, stdout_of};

#[test]
fn the_ported_daemon_works_in_c_and_in_rust() -> Result<()> {
    let c = CProgram::new(["tests/released/programs/pulse.c"]).flags(["-Wno-unused-parameter"]);
    let c = c.link(&Library::under_test()?)?;
    for mut command in [
        c.command(),
        Command::new(env!("CARGO_BIN_EXE_released-pulse")),
    ] {
        let folder = tempfile::tempdir()?;
        let socket = folder.path().join("socket");
        let daemon = Running::start(command.arg(&socket).arg("20"))?;
        daemon.expect("silent after 0 beats")?;
        UnixDatagram::unbound()?.send_to(b"beat", &socket)?;
        daemon.expect("silent after 1 beats")?;
        daemon.signal(Signal::USR1)?;
        assert_eq!(daemon.expect("")?, "1 beats");
        daemon.signal(Signal::INT)?;
        daemon.succeed()?;
        assert!(!socket.exists(), "the exit source did not run");
    }
    Ok(())
}

#[test]
fn c_and_rust_share_a_loop() -> Result<()> {
    let printed = stdout_of(&mut Command::new(env!("CARGO_BIN_EXE_released-mixed")))?;
    let turns = "Rust: halfway\nC: uploaded\nRust: done\n";
    assert_eq!(printed, format!("C's loop\n{turns}Rust's loop\n{turns}"));
    Ok(())
}

#[test]
fn the_timer_command_prints_what_its_page_showed() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let unit = "[Timer]\nOnCalendar=Mon..Fri 03:00 Europe/Berlin\nPersistent=yes\n";
    fs::write(folder.path().join("backup.timer"), unit)?;
    let timer = |arguments: &str| {
        // With the workspace's manifest, it is the build that `cargo test` has made.
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "run",
            "--quiet",
            "--bin",
            "sdevent-timer",
            "--manifest-path",
        ]);
        cargo.arg(in_checkout("Cargo.toml")).arg("--");
        stdout_of(cargo.args(arguments.split(' ')).current_dir(&folder))
    };
    assert_eq!(timer("check backup.timer")?, "backup.timer: ok\n");
    assert_eq!(
        timer("next --from 2025-01-03T00:00:00Z --count 2 --utc backup.timer")?,
        "2025-01-03T02:00:00Z\n2025-01-06T02:00:00Z\n"
    );
    Ok(())
}
