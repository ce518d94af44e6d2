//! Running a program that may hang, crash or leave children behind.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::NamedTempFile;
use wait_timeout::ChildExt;

/// Long enough that only a hang reaches it, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(300);

/// Runs `command` and collects its output. A program still running after `limit` dies of SIGKILL,
/// and so does whatever it leaves behind in its process group.
pub fn output_within(command: &mut Command, limit: Duration) -> Result<Output> {
    // Files, since a pipe would fill up or be held open by a stray child.
    let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
    let mut child = command
        .stdin(Stdio::null())
        .stdout(stdout.reopen()?)
        .stderr(stderr.reopen()?)
        .process_group(0)
        .spawn()
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    child.wait_timeout(limit)?;
    // This fails if the group is empty, as it usually is.
    kill_process_group(Pid::from_child(&child), Signal::KILL).ok();
    Ok(Output {
        status: child.wait()?,
        stdout: fs::read(stdout)?,
        stderr: fs::read(stderr)?,
    })
}

/// Runs `command` and returns what it printed. If it fails or hangs, the error holds all its output.
pub fn stdout_of(command: &mut Command) -> Result<String> {
    let Output {
        status,
        stdout,
        stderr,
    } = output_within(command, PATIENCE)?;
    let (stdout, stderr) = (
        String::from_utf8_lossy(&stdout),
        String::from_utf8_lossy(&stderr),
    );
    ensure!(
        status.success(),
        "{command:?} ended with {status}\n{stdout}{stderr}"
    );
    Ok(stdout.into_owned())
}
