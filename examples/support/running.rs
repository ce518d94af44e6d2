//! A program under test, and what it prints.

use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use wait_timeout::ChildExt;

/// Long enough that only a hang reaches it, however busy the machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A program whose stdout and stderr are read as one. Dropping it kills its process group.
#[derive(Debug)]
pub struct Running {
    child: Child,
    lines: Receiver<String>,
}

impl Running {
    /// Starts `command`.
    pub fn start(command: &mut Command) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let child = command.process_group(0).spawn();
        // The command must let go of the pipe, or it never ends.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let child = child.with_context(|| format!("cannot start {command:?}"))?;

        let (sender, lines) = mpsc::channel();
        let mut printed = BufReader::new(reader).lines().map_while(io::Result::ok);
        thread::spawn(move || printed.try_for_each(|line| sender.send(line)));
        Ok(Self { child, lines })
    }

    /// The process id.
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Sends `signal` to the program alone.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(self.pid(), signal)?)
    }

    /// Skips to the next line that contains `text`, and returns what follows `text` in it.
    pub fn expect(&self, text: &str) -> Result<String> {
        let mut skipped = Vec::new();
        loop {
            let line = self.lines.recv_timeout(PATIENCE);
            let line = line.with_context(|| format!("no {text:?} in {skipped:#?}"))?;
            if let Some((_, rest)) = line.split_once(text) {
                return Ok(rest.to_owned());
            }
            skipped.push(line);
        }
    }

    /// Waits for the end, and returns the status and the lines that were not read yet.
    pub fn finish(mut self) -> Result<(ExitStatus, Vec<String>)> {
        let status = self.child.wait_timeout(PATIENCE)?;
        self.kill_group();
        let lines = self.lines.iter().collect();
        let status = status.with_context(|| format!("it hung after {lines:#?}"))?;
        Ok((status, lines))
    }

    /// Like [`finish`](Self::finish), for a program that must exit with 0.
    pub fn succeed(self) -> Result<Vec<String>> {
        let (status, lines) = self.finish()?;
        ensure!(status.success(), "it ended with {status} after {lines:#?}");
        Ok(lines)
    }

    fn kill_group(&self) {
        // This fails if the group is empty, as it usually is.
        _ = kill_process_group(self.pid(), Signal::KILL);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.kill_group();
            _ = self.child.wait();
        }
    }
}
