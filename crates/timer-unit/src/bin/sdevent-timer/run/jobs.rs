//! Starts the command, and reaps it and every orphan that falls to this process.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use rustix::process::{self, Pid, WaitId, WaitIdOptions, WaitOptions};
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
    is_terminating: bool,
    /// The groups of terminated jobs. A shell dies at once, while what it ran is still tidying up.
    remnants: Vec<Pid>,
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
            is_terminating: false,
            remnants: Vec::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty() && self.remnants.is_empty()
    }

    /// Starts a run for `timer`, whose `Unit=` is `target`. Returns whether it could.
    pub(super) fn start(&mut self, timer: &str, target: &str, job: Job) -> bool {
        let mut command = Command::new(&self.program);
        command
            .args(&self.arguments)
            .env("TRIGGER_TIMER", timer)
            .env("TRIGGER_TARGET", target)
            .stdin(Stdio::null())
            // In a group of its own, a script and its children get each signal, and only once.
            .process_group(0);
        // Whoever started this program may have blocked the signals that it passes on.
        sdevent::unblock_signals_in(&mut command);
        let spawned = command.spawn();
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

    /// Reaps every child that has ended, and returns the timers whose jobs were among them.
    ///
    /// The loop's child sources cannot serve here: waiting for any orphan would rob them.
    pub(super) fn reap(&mut self) -> Vec<String> {
        let mut timers = Vec::new();
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            let Some(Running { timer, since, .. }) = self.running.remove(&pid) else {
                continue;
            };
            let status = ExitStatus::from_raw(status.as_raw());
            let result = match status.success() {
                true => "finished",
                false => "failed",
            };
            let seconds = since.elapsed().as_secs_f64();
            log(
                &timer,
                format_args!("{result} after {seconds:.3}s, {status}"),
            );
            if self.is_terminating && has_child_in(pid) {
                log(&timer, format_args!("waiting for the rest of group {pid}"));
                self.remnants.push(pid);
            }
            timers.push(timer);
        }
        self.remnants.retain(|&group| has_child_in(group));
        timers
    }

    pub(super) fn pass_on(&mut self, signal: sdevent::Signal) {
        // Shells make background processes ignore the other signals, so those might never end.
        self.is_terminating |= signal == sdevent::Signal::TERM;
        let signal = process::Signal::from_named_raw(signal.as_raw());
        // A stopped job acts on nothing until it is continued.
        for signal in signal.into_iter().chain([process::Signal::CONT]) {
            for &pid in self.running.keys().chain(&self.remnants) {
                let sent = match process::getpgid(Some(pid)) {
                    // The job has left its group.
                    Ok(group) if group != pid => process::kill_process(pid, signal),
                    _ => process::kill_process_group(pid, signal),
                };
                if let Err(error) = sent {
                    let warning = format_args!("warning: cannot signal process {pid}: {error}");
                    log("sdevent-timer", warning);
                }
            }
        }
        for (pid, Running { timer, .. }) in &self.running {
            log(timer, format_args!("waiting for process {pid} to end"));
        }
    }
}

fn has_child_in(group: Pid) -> bool {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    process::waitid(WaitId::Pgid(Some(group)), only_look).is_ok()
}

fn can_be_found(program: &Path) -> bool {
    if program.components().count() > 1 {
        return program.exists();
    }
    let in_any = |path| env::split_paths(&path).any(|folder| folder.join(program).exists());
    env::var_os("PATH").is_none_or(in_any)
}
