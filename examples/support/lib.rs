//! What the tests of the examples share: building an example, and watching it run.

mod running;

use std::env;
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub use running::{PATIENCE, Running};

/// A command that runs a fresh debug build of the example `name`.
///
/// Cargo builds examples for some test commands only, so the test asks for it.
pub fn example(name: &str) -> Result<Command> {
    let test = env::current_exe()?;
    let target = test.ancestors().nth(3).context("not in a build folder")?;
    let output = Command::new(env!("CARGO"))
        .args(["build", "--example", name, "--target-dir"])
        .arg(target)
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .output()?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{name} does not build:\n{messages}"
    );
    Ok(Command::new(target.join("debug/examples").join(name)))
}

/// Runs `command` to a successful end and returns the lines that it printed.
pub fn lines_of(command: &mut Command) -> Result<Vec<String>> {
    Running::start(command)?.succeed()
}
