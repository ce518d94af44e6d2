//! The runner's timers, as sources on the loop.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use jiff::Timestamp;
use sdevent::{LoopHandle, Source};

use super::catalog::Entry;
use super::event::{self, Event, Listener};
use super::history::{History, LastRun};
use super::task::Task;
use crate::control::messages::TimerRow;
use crate::log::Log;
use crate::schedule::Moment;
use crate::source::kind::{begin_extra_run, next_due};
use crate::source::{Job, Scheduler, UnitSource, UnitState};
use crate::span::TimeSpan;
use crate::timer::TimerUnit;
use crate::unit_file::diagnostic::{LoadError, Severity};

pub(super) struct Timer {
    pub(super) unit: TimerUnit,
    pub(super) task: Rc<Task>,
    /// There is none if a condition is not met, or once the runner is stopping.
    source: Option<UnitSource>,
    last_run: Option<LastRun>,
    overrun_alarm: Option<Source>,
}

impl Timer {
    fn state(&self) -> Option<UnitState> {
        self.source.as_ref().map(|source| source.state())
    }

    fn is_done(&self) -> bool {
        self.state()
            .map_or(!self.unit.settings.remain_after_elapse, |state| {
                state == UnitState::Unloaded
            })
    }
}

pub(super) struct Timers<S> {
    pub(super) by_name: BTreeMap<String, Timer>,
    /// The names of each service's timers.
    by_service: HashMap<String, Vec<String>>,
    /// Why each timer that did not load at the last reading did not.
    pub(super) failures: BTreeMap<String, LoadError>,
    pub(super) scheduler: Scheduler<S>,
    pub(super) history: Option<History>,
    /// An assertion has kept a timer from starting.
    pub(super) has_failed: bool,
    log: Log,
}

impl<S: Listener> Timers<S> {
    pub(super) fn new(scheduler: Scheduler<S>, log: Log) -> Self {
        Self {
            by_name: BTreeMap::new(),
            by_service: HashMap::new(),
            failures: BTreeMap::new(),
            scheduler,
            history: None,
            has_failed: false,
            log,
        }
    }

    /// Starts a timer, or gives one that is there its new files. `now` is the same for a whole batch.
    pub(super) fn put(
        &mut self,
        Entry { unit, task }: Entry,
        now: Moment,
        is_running: bool,
    ) -> sdevent::Result<()> {
        let name = unit.name().to_owned();
        // A trigger that is past may yet be caught up on, and the log says if nothing is to come.
        let found = unit.check(now.wall, &self.scheduler.zone());
        let found = found
            .iter()
            .filter(|problem| problem.severity() == Severity::Warning);
        self.log
            .problems(&name, unit.warnings().iter().chain(found));
        self.log.problems(&task.service.name, &task.problems);

        let (old_unit, old_source, last_run, overrun_alarm) = match self.take(&name) {
            Some(old) => (Some(old.unit), old.source, old.last_run, old.overrun_alarm),
            None => {
                let history = self.history.as_ref().filter(|_| !is_running);
                (
                    None,
                    None,
                    history.and_then(|history| history.recall(&name, &self.log)),
                    None,
                )
            }
        };
        let source = match old_unit
            .zip(old_source)
            .filter(|(old, _)| old.conditions == unit.conditions || unit.conditions.test().is_ok())
        {
            Some((_, source)) if source.state() != UnitState::Unloaded => {
                source.reload(unit.clone()).map(|()| Some(source))?
            }
            // Starting it again would repeat its run.
            Some((old, source)) if old.triggers() == unit.triggers() => Some(source),
            _ => self.start(&unit, now)?,
        };
        self.by_service
            .entry(task.service.name.clone())
            .or_default()
            .push(name.clone());
        self.by_name.insert(
            name,
            Timer {
                unit,
                task,
                source,
                last_run,
                overrun_alarm,
            },
        );
        Ok(())
    }

    fn start(&mut self, unit: &TimerUnit, now: Moment) -> sdevent::Result<Option<UnitSource>> {
        let timer = unit.name().to_owned();
        if let Err(unmet) = unit.conditions.test() {
            let say = if unmet.is_assertion {
                Log::error
            } else {
                Log::info
            };
            say(&self.log, &timer, format!("not started, since {unmet}"));
            self.has_failed |= unmet.is_assertion;
            return Ok(None);
        }
        let builder = self.scheduler.unit_from(unit.clone(), now);
        let source = builder.attach(move |listener, _, job| {
            listener.hear(Event::Elapsed {
                timer: timer.clone(),
                job,
            });
            Ok(())
        });
        source.map(Some)
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Timer> {
        let timer = self.by_name.remove(name)?;
        let service = &timer.task.service.name;
        let siblings = self.by_service.get_mut(service)?;
        siblings.retain(|other| other != name);
        if siblings.is_empty() {
            self.by_service.remove(service);
        }
        Some(timer)
    }

    /// Whether reading its files again has brought nothing new.
    pub(super) fn is_current(&self, entry: &Entry) -> bool {
        self.by_name.get(entry.unit.name()).is_some_and(|timer| {
            let has_same_verdict = timer.source.is_some() || entry.unit.conditions.test().is_err();
            timer.unit == entry.unit && timer.task == entry.task && has_same_verdict
        })
    }

    /// The timer that `name` means: its own name or its service's, with or without the ending.
    pub(super) fn find(&self, name: &str) -> Option<&Timer> {
        let of_service = |service: &str| self.by_name.get(self.by_service.get(service)?.first()?);
        (self.by_name.get(name).or_else(|| of_service(name)))
            .or_else(|| self.by_name.get(&format!("{name}.timer")))
            .or_else(|| of_service(&format!("{name}.service")))
    }

    pub(super) fn of_service(&self, service: &str) -> Vec<String> {
        self.by_service.get(service).cloned().unwrap_or_default()
    }

    /// Tells the timers of `service` of a run that none of them asked for.
    pub(super) fn begin_extra_run(&self, service: &str) -> Option<Job> {
        let mut timers = self
            .by_service
            .get(service)?
            .iter()
            .filter_map(|name| self.by_name.get(name));
        timers.find_map(|timer| begin_extra_run(timer.source.as_ref()?))
    }

    pub(super) fn record_run(&mut self, name: &str, last_run: &LastRun) {
        self.history
            .as_ref()
            .inspect(|history| history.record(name, last_run, &self.log));
        if let Some(timer) = self.by_name.get_mut(name) {
            (timer.last_run, timer.overrun_alarm) = (Some(last_run.clone()), None);
        }
    }

    /// Arranges to hear of it if the job of this timer is still running at its next time.
    pub(super) fn watch_for_overrun(&mut self, ev: &LoopHandle<S>, name: &str) {
        let Some(timer) = self.by_name.get_mut(name) else {
            return;
        };
        timer.overrun_alarm = timer.source.as_ref().and_then(next_due).and_then(|due| {
            let wait = TimeSpan::from_micros(
                due.duration_since(Timestamp::now()).as_micros().max(0) as u64,
            );
            event::after(
                ev,
                wait,
                Event::Overrun {
                    timer: name.to_owned(),
                },
            )
            .ok()?
        });
    }

    pub(super) fn log_overrun(&self, name: &str) {
        let Some(Timer { unit, .. }) = self.by_name.get(name) else {
            return;
        };
        let then = match unit.settings.defer_reactivation {
            true => "is skipped",
            false => "waits for it to end",
        };
        self.log.warn(
            name,
            format_args!(
                "{} is still running, so the run that is now due {then}",
                unit.settings.unit
            ),
        );
    }

    pub(super) fn stop(&mut self) {
        self.by_name
            .values_mut()
            .for_each(|timer| (timer.source, timer.overrun_alarm) = (None, None));
    }

    /// Whether there are timers, and each has `RemainAfterElapse=no` and nothing left to do.
    pub(super) fn are_all_done(&self) -> bool {
        !self.by_name.is_empty() && self.by_name.values().all(Timer::is_done)
    }

    pub(super) fn log_next_elapse(&self, name: &str) {
        let Some(source) = self
            .by_name
            .get(name)
            .and_then(|timer| timer.source.as_ref())
        else {
            return;
        };
        match (source.state(), source.next_elapse()) {
            (_, Some(time)) => {
                let local = time.to_zoned_datetime(self.scheduler.zone());
                self.log.info(
                    name,
                    format_args!("next run at {}", local.strftime("%a %F %T %Z")),
                );
            }
            (UnitState::Running, None) => {}
            (UnitState::Waiting, None) => self.log.info(name, "no run is scheduled"),
            (UnitState::Elapsed, None) => self.log.info(name, "will never run again"),
            (UnitState::Unloaded, None) => self.log.info(name, "unloaded"),
        }
    }

    pub(super) fn rows(&self, is_running: impl Fn(&str) -> bool) -> Vec<TimerRow> {
        let row = |(name, timer): (&String, &Timer)| {
            let (service, last) = (timer.task.service.name.clone(), timer.last_run.as_ref());
            let running = is_running(&service);
            let state = match timer.state() {
                _ if running => "running",
                Some(UnitState::Waiting | UnitState::Running) => "waiting",
                Some(UnitState::Elapsed | UnitState::Unloaded) => "elapsed",
                None => "inactive",
            };
            TimerRow {
                timer: name.clone(),
                service,
                state: state.to_owned(),
                running,
                next: timer
                    .source
                    .as_ref()
                    .and_then(|source| source.next_elapse().or_else(|| next_due(source))),
                last: last.map(|last| last.started),
                result: last.and_then(|last| last.result.clone()),
                status: last.and_then(|last| last.status),
                duration: last.and_then(|last| last.duration),
            }
        };
        self.by_name.iter().map(row).collect()
    }
}
