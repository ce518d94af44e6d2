//! The processes of one attempt at a job: its commands, and what those leave in their groups.

use rustix::process::Pid;
use sdevent::Signal;

use super::groups;
use super::output::Output;
use super::process::Process;
use crate::log::Log;
use crate::service::unit::{KillMode, Step};

pub(super) struct Crew {
    /// The job's name in the log.
    label: String,
    kill_mode: KillMode,
    /// At most `ExecStart=` and one other.
    processes: Vec<Process>,
    /// The groups whose leaders have ended, and that still have members.
    leftovers: Vec<Pid>,
    /// The streams of ended processes that the log has had no room for.
    unread: Vec<Output>,
    /// What leftovers get, once the job has been asked to end.
    parting_signal: Option<Signal>,
    has_logged_leftovers: bool,
}

impl Crew {
    pub(super) fn new(label: String, kill_mode: KillMode) -> Self {
        Self {
            label,
            kill_mode,
            processes: Vec::new(),
            leftovers: Vec::new(),
            unread: Vec::new(),
            parting_signal: None,
            has_logged_leftovers: false,
        }
    }

    pub(super) fn add(&mut self, process: Process) {
        self.parting_signal = None;
        self.processes.push(process);
    }

    pub(super) fn processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter()
    }

    pub(super) fn has_processes(&self) -> bool {
        !self.processes.is_empty()
    }

    pub(super) fn read_reports(&mut self, log: &Log) {
        self.processes
            .iter_mut()
            .for_each(|process| process.read_reports(log, &self.label));
    }

    /// Takes out a process that has been reaped, and logs its last words.
    pub(super) fn take_ended(&mut self, log: &Log, pid: Pid) -> Option<Process> {
        let mut process = self.processes.remove(
            self.processes
                .iter()
                .position(|process| process.pid == pid)?,
        );
        process.read_reports(log, &self.label);
        process.outputs.iter().for_each(Output::mark_end);
        self.unread.append(&mut process.outputs);
        self.drain_output();

        if self.kill_mode != KillMode::Process && groups::has_child_in(pid) {
            self.leftovers.push(pid);
            let signal = match self.parting_signal {
                // What only prepares for the job may leave nothing running beside it.
                _ if process.step < Step::Start => Some(Signal::KILL),
                Some(_) if self.kill_mode == KillMode::Mixed => Some(Signal::KILL),
                // Shells make what they put in the background ignore these.
                Some(Signal::INT | Signal::QUIT) => Some(Signal::TERM),
                _ => None,
            };
            signal
                .inspect(|&signal| self.report(log, pid, groups::signal_group(pid, signal, true)));
        }
        Some(process)
    }

    /// Returns whether all that ended processes wrote is in the log.
    pub(super) fn drain_output(&mut self) -> bool {
        self.unread.retain(|output| !output.drain());
        self.unread.is_empty()
    }

    /// Returns whether there were any.
    pub(super) fn forget_empty_groups(&mut self) -> bool {
        self.leftovers
            .extract_if(.., |group| !groups::has_child_in(*group))
            .count()
            > 0
    }

    pub(super) fn has_leftovers(&mut self, log: &Log) -> bool {
        if let Some(group) = self
            .leftovers
            .first()
            .filter(|_| !self.has_logged_leftovers)
        {
            log.info(
                &self.label,
                format_args!("ending what is left of group {group}"),
            );
            self.has_logged_leftovers = true;
        }
        !self.leftovers.is_empty()
    }

    pub(super) fn ask_to_end(&mut self, log: &Log, signal: Signal) {
        self.parting_signal = Some(signal);
        match self.kill_mode {
            KillMode::Group => self.signal(log, signal, true, signal),
            KillMode::Mixed | KillMode::Process => self.signal(log, signal, false, Signal::KILL),
        }
    }

    pub(super) fn kill(&mut self, log: &Log) {
        if self.has_processes() || !self.leftovers.is_empty() {
            log.warn(&self.label, "it has not ended, so it is being killed");
        }
        self.parting_signal = Some(Signal::KILL);
        self.signal(
            log,
            Signal::KILL,
            self.kill_mode != KillMode::Process,
            Signal::KILL,
        );
    }

    fn signal(&self, log: &Log, for_commands: Signal, with_groups: bool, for_leftovers: Signal) {
        for &Process { pid, .. } in &self.processes {
            let sent = match with_groups {
                true => groups::signal_group(pid, for_commands, false),
                false => groups::signal_process(pid, for_commands),
            };
            self.report(log, pid, sent);
        }
        for &group in &self.leftovers {
            self.report(log, group, groups::signal_group(group, for_leftovers, true));
        }
    }

    fn report(&self, log: &Log, pid: Pid, sent: rustix::io::Result<()>) {
        if let Err(error) = sent {
            log.warn(
                &self.label,
                format_args!("cannot signal process {pid}: {error}"),
            );
        }
    }
}
