//! One pass through a service's commands, after `systemd.service(5)`.
//!
//! ```text
//! ExecCondition, ExecStartPre, ExecStart, ExecStartPost, ExecStop    a failure skips the rest
//! end whatever is left
//! ExecStopPost
//! end whatever is left
//! ```

use std::borrow::Cow;
use std::rc::Rc;
use std::time::Instant;

use rustix::process::Pid;
use sdevent::{Signal, Source};

use super::context::Context;
use super::crew::Crew;
use super::event::{self, Event, Listener};
use super::outcome::{Outcome, Summary};
use super::process::Process;
use crate::launch::order::{Order, Stage};
use crate::log::Level;
use crate::service::ending::Ending;
use crate::service::unit::{Kind, Service, Step};
use crate::span::TimeSpan;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The next command to start is this one of this step.
    Commands(Step, usize),
    /// `ExecStart=` is in the background, and its `ExecStartPost=` are done.
    Running,
    /// What is left has been asked to end.
    Ending {
        is_last: bool,
    },
    Over,
}

pub(super) struct Attempt {
    service: Rc<Service>,
    /// Its name in the log.
    label: String,
    variables: Vec<(String, String)>,
    pub(super) id: String,
    pub(super) crew: Crew,
    phase: Phase,
    deadline: Option<Source>,
    since: Instant,
    pub(super) outcome: Outcome,
    /// How `ExecStart=` ended.
    pub(super) main: Option<Ending>,
    is_announced: bool,
}

impl Attempt {
    pub(super) fn new(
        service: Rc<Service>,
        label: String,
        mut variables: Vec<(String, String)>,
    ) -> Self {
        let id = format!("{:032x}", fastrand::u128(..));
        variables.push(("INVOCATION_ID".into(), id.clone()));
        let (phase, outcome) = match service.conditions.test() {
            Ok(()) => (Phase::Commands(Step::Condition, 0), Outcome::Success),
            Err(unmet) if unmet.is_assertion => (
                Phase::Ending { is_last: true },
                Outcome::Refuted(unmet.to_string()),
            ),
            Err(unmet) => (
                Phase::Ending { is_last: true },
                Outcome::Skipped(unmet.to_string()),
            ),
        };
        Self {
            crew: Crew::new(label.clone(), service.kill_mode),
            service,
            label,
            variables,
            id,
            phase,
            deadline: None,
            since: Instant::now(),
            outcome,
            main: None,
            is_announced: false,
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.phase == Phase::Over
    }

    /// Goes on as far as it can without waiting.
    pub(super) fn advance<S: Listener>(&mut self, cx: &mut Context<S>) {
        loop {
            match self.phase {
                Phase::Commands(..)
                    if self
                        .crew
                        .processes()
                        .any(|process| self.is_waited_for(process)) =>
                {
                    return;
                }
                Phase::Commands(Step::StopPost, index)
                    if index < self.service.commands(Step::StopPost).len() =>
                {
                    self.start(cx, Step::StopPost, index);
                }
                Phase::Commands(Step::StopPost, _) => {
                    self.end_all(cx, true, self.service.kill_signal)
                }
                Phase::Commands(..) | Phase::Running if self.must_give_up() => {
                    self.end_all(cx, false, self.service.kill_signal)
                }
                Phase::Commands(step, index) if index < self.service.commands(step).len() => {
                    self.start(cx, step, index)
                }
                Phase::Commands(Step::Condition, _) => {
                    self.phase = Phase::Commands(Step::StartPre, 0)
                }
                Phase::Commands(Step::StartPre, _) => self.phase = Phase::Commands(Step::Start, 0),
                Phase::Commands(Step::Start, _) => self.phase = Phase::Commands(Step::StartPost, 0),
                Phase::Commands(Step::StartPost, _) => {
                    self.phase = Phase::Running;
                    self.set_deadline(cx, self.service.longest_run);
                }
                Phase::Running if self.crew.has_processes() => return,
                Phase::Running => self.phase = Phase::Commands(Step::Stop, 0),
                Phase::Commands(Step::Stop, _) => self.end_all(cx, false, self.service.kill_signal),
                Phase::Ending { is_last } => {
                    if self.crew.has_processes() || !self.crew.drain_output() {
                        return;
                    }
                    let is_last = is_last || self.service.commands(Step::StopPost).is_empty();
                    if is_last {
                        self.announce(cx);
                    }
                    if self.crew.has_leftovers(&cx.log) {
                        return;
                    }
                    self.deadline = None;
                    self.phase = if is_last {
                        Phase::Over
                    } else {
                        Phase::Commands(Step::StopPost, 0)
                    };
                }
                Phase::Over => return,
            }
        }
    }

    fn is_waited_for(&self, process: &Process) -> bool {
        match (process.step, self.service.kind) {
            (Step::Start, Kind::Simple) => false,
            (Step::Start, Kind::Exec) => !process.has_executed(),
            _ => true,
        }
    }

    /// A failure skips the commands that are left. Running out of time still has `ExecStop=`.
    fn must_give_up(&self) -> bool {
        !matches!(
            (&self.outcome, self.phase),
            (Outcome::Success, _) | (Outcome::TimedOut, Phase::Commands(Step::Stop, _))
        )
    }

    fn start<S: Listener>(&mut self, cx: &mut Context<S>, step: Step, index: usize) {
        self.phase = Phase::Commands(step, index + 1);
        let mut variables = self.variables.clone();
        variables.extend(
            self.crew
                .processes()
                .map(|main| ("MAINPID".into(), main.pid.to_string())),
        );
        if step >= Step::Stop {
            variables.extend(self.outcome.variables("", self.main));
        }
        let service = self.service.clone();
        let order = Order {
            command: Cow::Borrowed(&service.commands(step)[index]),
            settings: (service.kind != Kind::PlainCommand)
                .then_some(Cow::Borrowed(&service.process)),
            variables,
            open_files: cx.open_files,
        };
        match Process::start(cx, &self.label, step, &order) {
            Ok(process) => {
                let pid = process.pid;
                match step {
                    Step::Start => cx
                        .log
                        .info(&self.label, format_args!("started process {pid}")),
                    _ => cx.log.info(
                        &self.label,
                        format_args!("running `{}=` as process {pid}", step.key()),
                    ),
                }
                cx.owners.insert(pid, service.name.clone());
                self.crew.add(process);
                self.set_deadline(cx, service.timeout(step));
            }
            Err(error) => {
                cx.log
                    .error(&self.label, format_args!("failed to start: {error}"));
                self.fail(step, Outcome::NoResources);
            }
        }
    }

    pub(super) fn process_ended<S: Listener>(&mut self, cx: &Context<S>, pid: Pid, ending: Ending) {
        let Some(process) = self.crew.take_ended(&cx.log, pid) else {
            return;
        };
        let (step, failed_stage) = (process.step, process.failure.map(|failure| failure.stage));
        if failed_stage == Some(Stage::Environment) {
            return self.fail(step, Outcome::NoResources);
        }
        if step == Step::Start {
            self.main = Some(ending);
        }
        // `-` pardons a command's failure, but not a user that could not be had.
        let is_pardoned =
            process.may_fail && !matches!(failed_stage, Some(Stage::User | Stage::Group));
        match (step, ending) {
            _ if self.service.is_success(step, ending) => {}
            _ if is_pardoned => cx.log.info(
                &self.label,
                format_args!("process {pid} ended with {ending}, which `-` allows"),
            ),
            (Step::Condition, Ending::Exited(1..=254)) if failed_stage.is_none() => {
                self.fail(step, Outcome::Declined(ending))
            }
            _ => self.fail(step, Outcome::Failed(ending)),
        }
    }

    /// The first failure is the run's, and any skips the rest of its step.
    fn fail(&mut self, step: Step, outcome: Outcome) {
        if self.outcome == Outcome::Success {
            self.outcome = outcome;
        }
        if matches!(self.phase, Phase::Commands(current, _) if current == step) {
            self.phase = Phase::Commands(step, usize::MAX);
        }
    }

    pub(super) fn deadline_passed<S: Listener>(&mut self, cx: &Context<S>) {
        let signal = self.service.kill_signal;
        if self.crew.has_processes() && self.outcome == Outcome::Success {
            self.outcome = Outcome::TimedOut;
        }
        match self.phase {
            Phase::Ending { .. } => self.crew.kill(&cx.log),
            Phase::Running => {
                cx.log.warn(
                    &self.label,
                    "`RuntimeMaxSec=` is over, so it is being stopped",
                );
                self.phase = Phase::Commands(Step::Stop, 0);
            }
            Phase::Commands(step, _) => {
                cx.log.warn(
                    &self.label,
                    format_args!("`{}=` has timed out, so it is being stopped", step.key()),
                );
                self.end_all(cx, step == Step::StopPost, signal);
            }
            Phase::Over => {}
        }
    }

    /// Stops it for the runner's sake, which `received` has asked to end.
    pub(super) fn stop<S: Listener>(&mut self, cx: &Context<S>, received: Signal) {
        match self.phase {
            Phase::Running => self.phase = Phase::Commands(Step::Stop, 0),
            Phase::Commands(..) if self.service.kind == Kind::PlainCommand => {
                self.end_all(cx, true, received);
                // It has no file in which to ask for more time, so only a second signal kills it.
                self.deadline = None;
            }
            Phase::Commands(step, _) if step < Step::Stop => {
                self.end_all(cx, false, self.service.kill_signal)
            }
            _ => {}
        }
    }

    pub(super) fn kill<S: Listener>(&mut self, cx: &Context<S>) {
        self.phase = Phase::Ending { is_last: true };
        self.crew.kill(&cx.log);
    }

    /// Whether its work is still to do, as opposed to its tidying up.
    pub(super) fn is_working(&self) -> bool {
        matches!(self.phase, Phase::Running)
            || matches!(self.phase, Phase::Commands(step, _) if step < Step::Stop)
    }

    fn end_all<S: Listener>(&mut self, cx: &Context<S>, is_last: bool, signal: Signal) {
        self.phase = Phase::Ending { is_last };
        self.crew.ask_to_end(&cx.log, signal);
        self.set_deadline(cx, self.service.stop_timeout);
    }

    fn set_deadline<S: Listener>(&mut self, cx: &Context<S>, wait: TimeSpan) {
        let service = self.service.name.clone();
        let timer = event::after(&cx.ev, wait, Event::Deadline { service });
        self.deadline = timer
            .inspect_err(|error| {
                cx.log
                    .error(&self.label, format_args!("cannot set its timeout: {error}"))
            })
            .ok()
            .flatten();
    }

    fn announce<S>(&mut self, cx: &Context<S>) {
        if !std::mem::replace(&mut self.is_announced, true) {
            let (summary, outcome) = (self.summary(), &self.outcome);
            let level = if outcome.is_failure() {
                Level::Error
            } else {
                Level::Info
            };
            cx.log.end_of_run(
                level,
                &self.label,
                outcome.word(),
                summary.seconds,
                &summary,
            );
        }
    }

    pub(super) fn summary(&self) -> Summary<'_> {
        Summary {
            outcome: &self.outcome,
            main: self.main,
            seconds: self.since.elapsed().as_micros() as f64 / 1e6,
        }
    }
}
