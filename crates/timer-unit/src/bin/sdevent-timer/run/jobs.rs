//! Starts the command, and reaps it and every orphan that falls to this process.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use rustix::process::{self, Pid, WaitOptions};
use sdevent_timer_unit::Job;

use super::log::log;

struct Running {
    timer: String,
    since: Instant,
    /// Keeps the timer from elapsing.
    _job: Job,
}

pub(super) struct Jobs {
    program: OsString,
    arguments: Vec<OsString>,
    running: HashMap<Pid, Running>,
}

impl Jobs {
    pub(super) fn new(mut command: Vec<OsString>) -> Self {
        let program = command.remove(0);
        // Say so now, not at three in the morning. It may yet be installed, so go on.
        if !can_be_found(Path::new(&program)) {
            log(
                "sdevent-timer",
                format_args!("warning: cannot find the command {program:?}"),
            );
        }
        Self {
            program,
            arguments: command,
            running: HashMap::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// Starts a run for `timer`, whose `Unit=` is `target`. Returns whether it could.
    pub(super) fn start(&mut self, timer: &str, target: &str, job: Job) -> bool {
        let spawned = Command::new(&self.program)
            .args(&self.arguments)
            .env("TRIGGER_TIMER", timer)
            .env("TRIGGER_TARGET", target)
            .stdin(Stdio::null())
            // In a group of its own, a script and its children get each signal, and only once.
            .process_group(0)
            .spawn();
        match &spawned {
            Ok(child) => {
                log(timer, format_args!("started process {}", child.id()));
                let (timer, since) = (timer.to_owned(), Instant::now());
                self.running.insert(
                    Pid::from_child(child),
                    Running {
                        timer,
                        since,
                        _job: job,
                    },
                );
            }
            Err(error) => log(
                timer,
                format_args!("failed to start {:?}: {error}", self.program),
            ),
        }
        spawned.is_ok()
    }

    /// Reaps children until one is a job, and returns its timer's name.
    ///
    /// The loop's child sources cannot serve here: waiting for any orphan would rob them.
    pub(super) fn reap_next(&mut self) -> Option<String> {
        loop {
            let (pid, status) = process::wait(WaitOptions::NOHANG).ok()??;
            if let Some(Running { timer, since, .. }) = self.running.remove(&pid) {
                let status = ExitStatus::from_raw(status.as_raw());
                let result = if status.success() {
                    "finished"
                } else {
                    "failed"
                };
                let seconds = since.elapsed().as_secs_f64();
                log(
                    &timer,
                    format_args!("{result} after {seconds:.3}s, {status}"),
                );
                return Some(timer);
            }
        }
    }

    pub(super) fn pass_on(&self, signal: sdevent::Signal) {
        let signal = process::Signal::from_named_raw(signal.as_raw());
        for (&pid, Running { timer, .. }) in &self.running {
            // A stopped job acts on nothing until it is continued.
            for signal in signal.into_iter().chain([process::Signal::CONT]) {
                // The job may have left its group.
                let sent = match process::getpgid(Some(pid)) {
                    Ok(group) if group == pid => process::kill_process_group(pid, signal),
                    _ => process::kill_process(pid, signal),
                };
                if let Err(error) = sent {
                    log(
                        timer,
                        format_args!("warning: cannot signal the job: {error}"),
                    );
                }
            }
            log(timer, format_args!("waiting for process {pid} to end"));
        }
    }
}

fn can_be_found(program: &Path) -> bool {
    if program.components().count() > 1 {
        return program.exists();
    }
    let in_any = |path| env::split_paths(&path).any(|folder| folder.join(program).exists());
    env::var_os("PATH").is_none_or(in_any)
}
