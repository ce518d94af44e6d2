//! The runs in progress. A service has at most one, whoever asks for it.

use std::collections::HashMap;
use std::rc::Rc;

use rustix::process::Pid;
use sdevent::{Monotonic, Realtime};

use super::context::Context;
use super::event::Listener;
use super::groups;
use super::history::LastRun;
use super::outcome::Outcome;
use super::run::Run;
use super::task::Task;
use super::timers::Timers;
use crate::control::messages::Reply;
use crate::control::server::Client;
use crate::service::unit::Kind;
use crate::source::Job;
use crate::unit_file::name::Name;

pub(super) struct Runs<S> {
    pub(super) cx: Context<S>,
    pub(super) timers: Timers<S>,
    /// Each with the timers whose last run it is.
    by_service: HashMap<String, (Run, Vec<String>)>,
    pub(super) has_failed: bool,
    pub(super) is_stopping: bool,
    /// Any grace is over, so nothing would stop a run that started now.
    pub(super) is_ending_jobs: bool,
}

impl<S: Listener> Runs<S> {
    pub(super) fn new(cx: Context<S>, timers: Timers<S>) -> Self {
        Self {
            cx,
            timers,
            by_service: HashMap::new(),
            has_failed: false,
            is_stopping: false,
            is_ending_jobs: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_service.is_empty()
    }

    pub(super) fn is_running(&self, service: &str) -> bool {
        self.by_service.contains_key(service)
    }

    pub(super) fn timer_elapsed(&mut self, name: &str, job: Job) {
        let Some(task) = self
            .timers
            .by_name
            .get(name)
            .map(|timer| timer.task.clone())
        else {
            return;
        };
        let mut variables = trigger_variables(name, &task);
        let (wall, steady) = (
            self.cx.ev.read_clock::<Realtime>(),
            self.cx.ev.read_clock::<Monotonic>(),
        );
        variables.extend([
            ("TRIGGER_UNIT".into(), name.into()),
            (
                "TRIGGER_TIMER_REALTIME_USEC".into(),
                wall.as_micros().to_string(),
            ),
            (
                "TRIGGER_TIMER_MONOTONIC_USEC".into(),
                steady.as_micros().to_string(),
            ),
        ]);
        self.start(&task, name, variables, Some(job));
        self.advance(&task.service.name);
    }

    /// Serves the command `start`.
    pub(super) fn start_now(&mut self, name: &str, wait: bool, client: Client) {
        let Some((timer, task)) = self
            .timers
            .find(name)
            .map(|timer| (timer.unit.name().to_owned(), timer.task.clone()))
        else {
            let failures = &self.timers.failures;
            let failure = failures
                .get(name)
                .or_else(|| failures.get(&format!("{}.timer", Name::service(name).stem)));
            let refusal = |error| Reply::Refused(format!("{name} did not load:\n{error}"));
            return client.reply(failure.map_or(Reply::NoSuchJob, refusal));
        };
        if self.is_stopping {
            return client.reply(Reply::Refused("the runner is stopping".into()));
        }
        let job = task.service.name.clone();
        let was_running = self.is_running(&job);
        if !was_running {
            self.cx.log.info(&timer, "starting its job on request");
        }
        let run = self.start(&task, &timer, trigger_variables(&timer, &task), None);
        match (wait, was_running) {
            (true, _) => run.waiters.push(client),
            (false, true) => client.reply(Reply::AlreadyRunning { job }),
            (false, false) => client.reply(Reply::Started { job }),
        }
        self.advance(&task.service.name);
    }

    /// The run of `task`, which is new unless one is in progress. `cause` is the unit that asks.
    fn start(
        &mut self,
        task: &Rc<Task>,
        cause: &str,
        variables: Vec<(String, String)>,
        job: Option<Job>,
    ) -> &mut Run {
        let service = &task.service.name;
        let (run, _) = self.by_service.entry(service.clone()).or_insert_with(|| {
            // One command serves all timers, so only the timer tells its runs apart.
            let label = if task.service.kind == Kind::PlainCommand {
                cause
            } else {
                service
            };
            let mut run = Run::new(task.clone(), label.to_owned(), variables);
            run.job = self.timers.begin_extra_run(service);
            let timers = self.timers.of_service(service);
            for timer in &timers {
                self.timers
                    .record_run(timer, &LastRun::in_progress(run.started));
                self.timers.watch_for_overrun(&self.cx.ev, timer);
            }
            (run, timers)
        });
        run.job = job.or(run.job.take());
        run
    }

    pub(super) fn reap(&mut self) {
        let ended: Vec<_> = groups::reap().collect();
        let mut services = Vec::new();
        // Groups that have emptied go first, before a new process can take one's number.
        for (service, (run, _)) in &mut self.by_service {
            services.extend(
                run.attempt
                    .crew
                    .forget_empty_groups()
                    .then(|| service.clone()),
            );
        }
        for (pid, ending) in ended {
            if let Some(service) = self.cx.owners.remove(&pid)
                && let Some((run, _)) = self.by_service.get_mut(&service)
            {
                run.attempt.process_ended(&self.cx, pid, ending);
                services.push(service);
            }
        }
        services.iter().for_each(|service| self.advance(service));
    }

    pub(super) fn read_reports_of(&mut self, pid: Pid) {
        if let Some(service) = self.cx.owners.get(&pid).cloned() {
            self.change(&service, |run, cx| run.attempt.crew.read_reports(&cx.log));
        }
    }

    pub(super) fn change(&mut self, service: &str, change: impl FnOnce(&mut Run, &Context<S>)) {
        if let Some((run, _)) = self.by_service.get_mut(service) {
            change(run, &self.cx);
        }
        self.advance(service);
    }

    pub(super) fn change_all(&mut self, change: impl Fn(&mut Run, &Context<S>)) {
        for service in self.by_service.keys().cloned().collect::<Vec<_>>() {
            self.change(&service, &change);
        }
    }

    fn advance(&mut self, service: &str) {
        let is_over = self
            .by_service
            .get_mut(service)
            .is_some_and(|(run, _)| run.advance(&mut self.cx));
        if is_over && let Some((run, timers)) = self.by_service.remove(service) {
            self.finish(run, &timers);
        }
    }

    fn finish(&mut self, mut run: Run, timers: &[String]) {
        let ((result, status), service) = (run.result(), &run.task.service.name);
        self.has_failed |= status != 0;
        let last_run = LastRun {
            result: Some(result.to_owned()),
            status: Some(status),
            duration: Some(run.since.elapsed().as_micros() as f64 / 1e6),
            ..LastRun::in_progress(run.started)
        };
        if run.is_cut_off {
            self.cx
                .log
                .warn(&run.label, "the stop has cut this run off");
        }
        run.job = None;
        for timer in timers {
            self.timers.record_run(timer, &last_run);
            self.timers.log_next_elapse(timer);
        }
        for waiter in run.waiters.drain(..) {
            let cut_off = if run.is_cut_off {
                "cut off by the runner's stop, and "
            } else {
                ""
            };
            let summary = format!("{cut_off}{}", run.attempt.summary());
            waiter.reply(Reply::Ended {
                job: service.clone(),
                summary,
                status,
            });
        }
        let handlers: &[_] = match &run.attempt.outcome {
            _ if run.is_cut_off => &[],
            Outcome::Success => &run.task.on_success,
            // As in systemd, an unmet assertion leaves the service as it was.
            Outcome::Skipped(_) | Outcome::Declined(_) | Outcome::Refuted(_) => &[],
            _ => &run.task.on_failure,
        };
        for handler in handlers {
            if self.is_ending_jobs {
                let name = &handler.service.name;
                self.cx
                    .log
                    .warn(name, "not started, since the runner is stopping");
                continue;
            }
            self.start(handler, service, run.variables_for_handler(), None);
            if self.is_stopping {
                self.change(&handler.service.name, |run, _| run.forbid_restart());
            }
            self.advance(&handler.service.name);
        }
    }
}

fn trigger_variables(timer: &str, task: &Task) -> Vec<(String, String)> {
    vec![
        ("TRIGGER_TIMER".into(), timer.into()),
        ("TRIGGER_TARGET".into(), task.service.name.clone()),
    ]
}
