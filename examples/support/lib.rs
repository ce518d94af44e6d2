//! What the tests of the examples share: building an example, and watching it run.

mod running;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub use running::{PATIENCE, Running};

/// Makes the manual's code run as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    mod readme {}
    #[doc = include_str!("../../docs/guide.md")]
    mod guide {}
    #[doc = include_str!("../../docs/building-blocks.md")]
    mod building_blocks {}
    #[doc = include_str!("../../docs/kinds.md")]
    mod kinds {}
    #[doc = include_str!("../../docs/tasks.md")]
    mod tasks {}
    #[doc = include_str!("../../docs/testing.md")]
    mod testing {}
    #[doc = include_str!("../../docs/timer-service.md")]
    mod timer_service {}
}

/// A command that runs a fresh debug build of the example `name`.
pub fn example(name: &str) -> Result<Command> {
    Ok(unmanaged(Command::new(build(name)?)))
}

/// Like [`example`], started by the program and arguments in `wrapper`.
pub fn wrapped_example(mut wrapper: Command, name: &str) -> Result<Command> {
    wrapper.arg(build(name)?);
    Ok(unmanaged(wrapper))
}

/// Runs `command` to a successful end and returns the lines that it printed.
pub fn lines_of(command: &mut Command) -> Result<Vec<String>> {
    Running::start(command)?.succeed()
}

/// Keeps an example from talking to whatever service manager runs the tests.
fn unmanaged(mut command: Command) -> Command {
    for variable in [
        "LISTEN_FDS",
        "NOTIFY_SOCKET",
        "WATCHDOG_PID",
        "WATCHDOG_USEC",
    ] {
        command.env_remove(variable);
    }
    command
}

/// Cargo builds examples for some test commands only, so the test asks for it.
fn build(name: &str) -> Result<PathBuf> {
    let test = env::current_exe()?;
    let target = test.ancestors().nth(3).context("not in a build folder")?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--example", name, "--target-dir"]);
    cargo.arg(target);
    if cfg!(feature = "glib") {
        cargo.arg("--features=sdevent-examples/glib");
    }
    if cfg!(feature = "systemd") {
        cargo.arg("--features=sdevent-examples/systemd");
    }
    // From the top, dependencies get the features that `cargo test` built them with.
    let top = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    let output = cargo.current_dir(top).output()?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{name} does not build:\n{messages}"
    );
    Ok(target.join("debug/examples").join(name))
}
