//! One run of a job: an attempt, and any more that `Restart=` asks for.

use std::rc::Rc;
use std::time::Instant;

use jiff::Timestamp;
use sdevent::{Signal, Source};

use super::attempt::Attempt;
use super::context::Context;
use super::event::{self, Event, Listener};
use super::history::CUT_OFF;
use super::outcome::Outcome;
use super::task::Task;
use crate::control::server::Client;
use crate::launch::folders::remove_runtime_folders;
use crate::service::unit::KeepRuntimeFolders;
use crate::source::Job;

pub(super) struct Run {
    pub(super) task: Rc<Task>,
    pub(super) label: String,
    pub(super) attempt: Attempt,
    pub(super) started: Timestamp,
    pub(super) since: Instant,
    /// Keeps the job's timers from elapsing.
    pub(super) job: Option<Job>,
    /// Those who ran `start --wait`.
    pub(super) waiters: Vec<Client>,
    /// The runner's stop kept it from doing its work.
    pub(super) is_cut_off: bool,
    variables: Vec<(String, String)>,
    recent_attempts: Vec<Instant>,
    /// The wait for the next attempt, which has no timer if it has no end.
    rest: Option<Option<Source>>,
    may_restart: bool,
}

impl Run {
    pub(super) fn new(task: Rc<Task>, label: String, variables: Vec<(String, String)>) -> Self {
        let since = Instant::now();
        Self {
            attempt: Attempt::new(task.service.clone(), label.clone(), variables.clone()),
            task,
            label,
            started: Timestamp::now(),
            since,
            job: None,
            waiters: Vec::new(),
            is_cut_off: false,
            variables,
            recent_attempts: vec![since],
            rest: None,
            may_restart: true,
        }
    }

    /// Goes on as far as it can without waiting, and returns whether it is over.
    pub(super) fn advance<S: Listener>(&mut self, cx: &mut Context<S>) -> bool {
        self.attempt.advance(cx);
        if !self.attempt.is_over() || self.rest.is_some() {
            return false;
        }
        let service = self.task.service.clone();
        let is_over = !self.plan_restart(cx);
        let is_kept = match service.keeps_runtime_folders {
            _ if matches!(
                self.attempt.outcome,
                Outcome::Skipped(_) | Outcome::Refuted(_)
            ) =>
            {
                true
            }
            KeepRuntimeFolders::Never => false,
            KeepRuntimeFolders::ForRestart => !is_over,
            KeepRuntimeFolders::Always => true,
        };
        if !is_kept && let Err(error) = remove_runtime_folders(&service.process) {
            cx.log.warn(
                &self.label,
                format_args!("cannot remove its runtime folder: {error}"),
            );
        }
        is_over
    }

    fn plan_restart<S: Listener>(&mut self, cx: &Context<S>) -> bool {
        let service = &self.task.service;
        let restart = &service.restart;
        if !self.may_restart || !self.attempt.outcome.calls_for(restart, self.attempt.main) {
            return false;
        }
        let (delay, interval) = (restart.delay.as_duration(), restart.interval.as_duration());
        self.recent_attempts
            .retain(|start| start.elapsed() + delay < interval);
        if restart.burst > 0 && self.recent_attempts.len() >= restart.burst {
            let (burst, interval) = (restart.burst, restart.interval);
            cx.log.warn(
                &self.label,
                format_args!("not restarted, after {burst} attempts within {interval}"),
            );
            return false;
        }
        cx.log
            .info(&self.label, format_args!("restarting in {}", restart.delay));
        let timer = event::after(
            &cx.ev,
            restart.delay,
            Event::Deadline {
                service: service.name.clone(),
            },
        );
        self.rest = timer
            .inspect_err(|error| {
                cx.log
                    .error(&self.label, format_args!("cannot restart: {error}"))
            })
            .ok();
        self.rest.is_some()
    }

    pub(super) fn deadline_passed<S: Listener>(&mut self, cx: &Context<S>) {
        if self.rest.take().is_none() {
            return self.attempt.deadline_passed(cx);
        }
        self.recent_attempts.push(Instant::now());
        self.attempt = Attempt::new(
            self.task.service.clone(),
            self.label.clone(),
            self.variables.clone(),
        );
    }

    /// Lets the attempt in progress be the last.
    pub(super) fn forbid_restart(&mut self) {
        (self.may_restart, self.rest) = (false, None);
    }

    pub(super) fn stop<S: Listener>(&mut self, cx: &Context<S>, received: Signal) {
        self.is_cut_off |= self.attempt.is_working();
        self.attempt.stop(cx, received);
    }

    pub(super) fn kill<S: Listener>(&mut self, cx: &Context<S>) {
        self.is_cut_off |= self.attempt.is_working();
        self.attempt.kill(cx);
    }

    /// The word for how it went, and the status for `start --wait`.
    pub(super) fn result(&self) -> (&'static str, u8) {
        let outcome = &self.attempt.outcome;
        match self.is_cut_off {
            true => (CUT_OFF, outcome.status().max(1)),
            false => (outcome.word(), outcome.status()),
        }
    }

    /// What an `OnFailure=` or `OnSuccess=` service is told of it.
    pub(super) fn variables_for_handler(&self) -> Vec<(String, String)> {
        let mut variables = self
            .attempt
            .outcome
            .variables("MONITOR_", self.attempt.main);
        variables.push(("MONITOR_UNIT".into(), self.task.service.name.clone()));
        variables.push(("MONITOR_INVOCATION_ID".into(), self.attempt.id.clone()));
        variables
    }
}
