//! A folder of unit files, and the command running in it.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) const ONCE: &str = "OnActiveSec=0; RemainAfterElapse=no";
pub(crate) const FAR_OFF: &str = "OnCalendar=2199-1-1";
/// A command that writes `ready`, and runs until the file `released` appears or the sandbox goes.
pub(crate) const UNTIL_RELEASED: &str =
    "ExecStart=sh -c 'echo ready; while test -e %y -a ! -e %Y/released; do sleep 0.01; done'";

pub(crate) struct Sandbox(TempDir);

#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A sandbox whose `a.timer` has these lines.
    pub(crate) fn with_unit(lines: &str) -> Self {
        let sandbox = Self::new();
        sandbox.write_unit("a.timer", lines);
        sandbox
    }

    /// A sandbox with `a.timer` and `a.service`.
    pub(crate) fn with_job(timer: &str, service: &str) -> Self {
        let sandbox = Self::with_unit(timer);
        sandbox.write_service("a.service", service);
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes an exact unit with these `[Timer]` lines, separated by `; `.
    pub(crate) fn write_unit(&self, name: &str, lines: &str) {
        let text = format!("[Timer]\n{}\nAccuracySec=1us\n", lines.replace("; ", "\n"));
        self.write(name, &text);
    }

    /// Writes a `Type=oneshot` service with these further lines.
    pub(crate) fn write_service(&self, name: &str, lines: &str) {
        self.write(name, &format!("[Service]\nType=oneshot\n{lines}\n"));
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.new_path(name), text).unwrap();
    }

    pub(crate) fn link(&self, target: &str, name: &str) {
        std::os::unix::fs::symlink(target, self.new_path(name)).unwrap();
    }

    fn new_path(&self, name: &str) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.path(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, name: &str) {
        let start = Instant::now();
        while !self.path(name).exists() {
            assert!(start.elapsed() < PATIENCE, "{name} has not appeared");
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Runs all its timers with their services, and returns once `a.timer` is set.
    pub(crate) fn run(&self, options: &[&str]) -> Daemon {
        let mut daemon = Daemon::start(self.command(&[&["run", "."], options].concat()));
        while !daemon.expect("a.timer: ").contains("a.timer: n") {}
        daemon
    }

    pub(crate) fn list(&self) -> Vec<serde_json::Value> {
        serde_json::from_str(&self.finish(&["list", "--json"]).stdout).unwrap()
    }

    /// `program`, with the sandbox for its folder and home, in UTC.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env("HOME", self.0.path())
            .env("TZ", "UTC");
        command.env_remove("XDG_STATE_HOME");
        command
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_sdevent-timer"));
        command.args(arguments);
        command
    }

    pub(crate) fn finish(&self, arguments: &[&str]) -> Finished {
        finish(&mut self.command(arguments))
    }

    /// Runs `a.timer` with a shell script for its job.
    pub(crate) fn run_script(&self, script: &str) -> Daemon {
        Daemon::start(self.command(&["run", "a.timer", "--", "sh", "-c", script]))
    }
}

pub(crate) fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    Finished {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// The lines of `log` that jobs wrote, without their labels.
pub(crate) fn job_lines(log: &str) -> Vec<String> {
    let text = |line: &str| Some(line.split_once("]: ")?.1.to_owned());
    log.lines().filter_map(text).collect()
}

/// A running command, whose two outputs are read as one.
pub(crate) struct Daemon {
    child: Child,
    lines: Receiver<String>,
    log: String,
}

impl Daemon {
    pub(crate) fn start(command: Command) -> Self {
        let (reader, writer) = io::pipe().unwrap();
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(reader)
                .lines()
                .try_for_each(|line| sender.send(line.unwrap()))
        });
        let mut daemon = Self::start_unread(command, writer);
        daemon.lines = lines;
        daemon
    }

    /// Leaves the reading of its outputs to the caller.
    pub(crate) fn start_unread(mut command: Command, output: io::PipeWriter) -> Self {
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone().unwrap())
            .stderr(output);
        Self {
            child: command.spawn().unwrap(),
            lines: mpsc::channel().1,
            log: String::new(),
        }
    }

    pub(crate) fn resident_kilobytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let mut words = status
            .split_whitespace()
            .skip_while(|&word| word != "VmRSS:");
        words.nth(1).unwrap().parse().unwrap()
    }

    fn next_line(&mut self) -> Option<String> {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => Some(line).inspect(|line| self.log += &format!("{line}\n")),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("nothing more after:\n{}", self.log),
        }
    }

    /// Reads up to the next line that contains `text`, and returns it.
    #[track_caller]
    pub(crate) fn expect(&mut self, text: &str) -> String {
        let found = std::iter::from_fn(|| self.next_line())
            .take(1000)
            .find(|line| line.contains(text));
        found.unwrap_or_else(|| panic!("no {text:?} in:\n{}", self.log))
    }

    pub(crate) fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Waits for it and its jobs to end, and returns its status and all that they wrote.
    pub(crate) fn wait(&mut self) -> (ExitStatus, String) {
        while self.next_line().is_some() {}
        (self.child.wait().unwrap(), self.log.clone())
    }

    /// Ends it with SIGTERM, and returns all that it and its jobs wrote.
    #[track_caller]
    pub(crate) fn stop(&mut self) -> String {
        let (status, log) = self.signal(Signal::TERM).wait();
        assert!(status.success(), "{status}:\n{log}");
        log
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
