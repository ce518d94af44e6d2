//! The units of one scheduler, and what happens to them.
//!
//! The warning hook is user code and may remove any unit, so a key is looked up afresh after it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sdevent::kind::{Any, Control};
use sdevent::{Error, LoopHandle, Source};
use slab::Slab;

use super::alarm::Alarm;
use super::clocks;
use super::entry::{Entry, HeldRun, Run, UnitState};
use super::shared_jobs::SharedJobs;
use crate::schedule::{Jitter, JobTimes, Moment, Origins, Schedule};
use crate::state::folder::{self, StateFolder};
use crate::state::stamp::Stamp;
use crate::state::writer::PATIENCE;
use crate::timer::TimerUnit;
use crate::warnings::Warnings;

pub(super) struct Registry {
    pub(super) ev: LoopHandle,
    pub(super) state: StateFolder,
    pub(super) warnings: Warnings,
    pub(super) watches: RefCell<Watches>,
    pub(super) zone: RefCell<TimeZone>,
    origins: Origins,
    units: RefCell<Units>,
}

/// The sources that serve all units.
#[derive(Default)]
pub(super) struct Watches {
    pub(super) clock: Option<Source>,
    pub(super) zone: Vec<Source>,
    pub(super) zone_settling: Option<Source>,
    pub(super) stamps: Option<Source>,
}

#[derive(Default)]
struct Units {
    entries: Slab<Entry>,
    jobs: SharedJobs,
    /// The entries with a held run, by the name of their unit.
    held: HashMap<String, usize>,
}

impl Registry {
    pub(super) fn new(ev: LoopHandle, zone: TimeZone) -> Self {
        Self {
            origins: clocks::origins(&ev),
            ev,
            state: StateFolder::new(),
            warnings: Warnings::default(),
            watches: RefCell::default(),
            zone: zone.into(),
            units: RefCell::default(),
        }
    }

    pub(super) fn now(&self) -> Moment {
        clocks::now(&self.ev)
    }

    /// Adds an entry that does nothing until it is [armed](Self::arm), and returns its key.
    pub(super) fn add(&self, unit: TimerUnit, now: Moment, source: Control<Any>) -> usize {
        let load = || self.state.load_stamp(unit.name(), now.wall, &self.warnings);
        let stamp = unit.keeps_stamp().then(load).flatten();
        let jitter = self.jitter(&unit);
        let mut schedule = Schedule::new(unit, now, self.origins, jitter);
        stamp.inspect(|stamp| schedule.resume_from(stamp.served_until));

        let Units { entries, jobs, .. } = &mut *self.units.borrow_mut();
        let name = &schedule.unit().settings.unit;
        let job = jobs.join(name, entries.vacant_key(), JobTimes::default());
        entries.insert(Entry::new(schedule, job, Alarm::new(source)))
    }

    fn jitter(&self, unit: &TimerUnit) -> Jitter {
        Jitter::new(unit, || self.state.identity(&self.warnings))
    }

    pub(super) fn remove(&self, key: usize) {
        let held = self.take_held(key);
        let entry = self.units.borrow_mut().entries.remove(key);
        self.units.borrow_mut().jobs.leave(entry.job, key);
        if let Some(held) = held {
            self.state.save_stamp(
                entry.schedule.unit().name(),
                held.earlier_stamp,
                &self.warnings,
            );
            self.end_run(held.run);
        }
    }

    pub(super) fn reload(&self, key: usize, unit: TimerUnit) -> sdevent::Result<()> {
        let (now, jitter) = (self.now(), self.jitter(&unit));
        let had_stamp = self.with_entry(key, |entry| {
            let old = entry.schedule.unit();
            let had_stamp = old.keeps_stamp() && old.name() == unit.name();
            entry.schedule.replace(unit, now, self.origins, jitter);
            had_stamp
        });
        if had_stamp == Some(false) {
            self.save_stamp(key, |_| Stamp::at(now.wall));
        }
        self.arm(key).map(|()| self.unload_if_spent(key))
    }

    /// The unit's source is ready. Returns the run for its handler, unless that has to wait.
    pub(super) fn elapse(&self, key: usize) -> Option<Run> {
        if let Some(held) = self.take_held(key) {
            self.rearm(key);
            return Some(held.run);
        }
        let now = self.now();
        let earlier_stamp = self.with_entry(key, |entry| {
            Stamp::at(entry.schedule.served_until(now.wall))
        })?;
        let run = self.begin_run(key, now)?;
        if !self.serve(key, now) {
            self.serve_due_timers(run, now);
            return Some(run);
        }
        {
            let Units { entries, held, .. } = &mut *self.units.borrow_mut();
            let entry = &mut entries[key];
            let until = entry.schedule.steady(now) + PATIENCE.as_micros() as u64;
            entry.held = Some(Box::new(HeldRun {
                run,
                until,
                earlier_stamp,
            }));
            held.insert(entry.schedule.unit().name().to_owned(), key);
        }
        self.serve_due_timers(run, now);
        None
    }

    /// Begins a run that no timer has asked for, unless the job is running.
    pub(super) fn begin_extra_run(&self, key: usize) -> Option<Run> {
        let now = self.now();
        let run = self.begin_run(key, now)?;
        self.serve_due_timers(run, now);
        Some(run)
    }

    fn begin_run(&self, key: usize, now: Moment) -> Option<Run> {
        let Units { entries, jobs, .. } = &mut *self.units.borrow_mut();
        let job = entries.get(key)?.job;
        if std::mem::replace(&mut jobs[job].is_running, true) {
            return None;
        }
        jobs[job].times.started = Some(now);
        Some(Run {
            job,
            started: now.wall,
        })
    }

    /// Lets `run` count for each of its job's timers that is due, and disarms them all.
    fn serve_due_timers(&self, run: Run, now: Moment) {
        let timers = self.units.borrow().jobs[run.job].timers.clone();
        for key in timers {
            if self.with_entry(key, |entry| entry.is_due(now)) == Some(true) {
                self.serve(key, now);
            }
            self.rearm(key);
        }
    }

    /// Records an elapse. Returns whether its stamp is still on the way to the disk.
    fn serve(&self, key: usize, now: Moment) -> bool {
        self.with_entry(key, |entry| entry.elapse(now, &self.zone.borrow()));
        self.save_stamp(key, |schedule| stamp_of(schedule, now))
    }

    pub(super) fn end_run(&self, run: Run) {
        let now = self.now();
        let timers = {
            let jobs = &mut self.units.borrow_mut().jobs;
            (jobs[run.job].is_running, jobs[run.job].times.ended) = (false, Some(now));
            let timers = jobs[run.job].timers.clone();
            jobs.forget_if_unused(run.job);
            timers
        };
        for key in timers {
            let skip = |entry: &mut Entry| entry.schedule.job_ended(now.wall, &self.zone.borrow());
            if self.with_entry(key, skip) == Some(true) {
                self.save_stamp(key, |schedule| stamp_of(schedule, now));
            }
            self.rearm(key);
        }
    }

    /// Returns whether the stamp is still on the way to the disk.
    fn save_stamp(&self, key: usize, stamp: impl FnOnce(&Schedule) -> Stamp) -> bool {
        let due = self.with_entry(key, |Entry { schedule, .. }| {
            let unit = schedule.unit();
            unit.keeps_stamp()
                .then(|| (unit.name().to_owned(), stamp(schedule)))
        });
        due.flatten()
            .is_some_and(|(name, stamp)| self.state.save_stamp(&name, stamp, &self.warnings))
    }

    /// The thread that writes stamps is done with the one at `path`.
    pub(super) fn stamp_written(&self, path: &Path, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            folder::warn_of_stamp(path, &error, &self.warnings);
        }
        let key = self
            .units
            .borrow()
            .held
            .get(folder::timer_of(path))
            .copied();
        let is_latest = self
            .state
            .writer
            .get()
            .is_some_and(|writer| writer.unwritten(path).is_none());
        if let Some(key) = key.filter(|_| is_latest) {
            self.with_entry(key, |entry| entry.held.as_mut().map(|held| held.until = 0));
            self.rearm(key);
        }
    }

    fn take_held(&self, key: usize) -> Option<Box<HeldRun>> {
        let Units { entries, held, .. } = &mut *self.units.borrow_mut();
        let entry = entries.get_mut(key)?;
        entry
            .held
            .take()
            .inspect(|_| _ = held.remove(entry.schedule.unit().name()))
    }

    pub(super) fn set_zone(&self, new: TimeZone) {
        let old = self.zone.replace(new.clone());
        if old != new {
            self.change_all(|schedule| schedule.zone_changed(&old, &new));
        }
    }

    pub(super) fn change_all(&self, change: impl Fn(&mut Schedule)) {
        let keys: Vec<_> = self
            .units
            .borrow()
            .entries
            .iter()
            .map(|(key, _)| key)
            .collect();
        for key in keys {
            self.with_entry(key, |entry| change(&mut entry.schedule));
            self.rearm(key);
        }
    }

    /// Arms a unit where nobody is there to take an error.
    fn rearm(&self, key: usize) {
        match self.arm(key) {
            Ok(()) => self.unload_if_spent(key),
            // The unit or its loop has ended, so there is nothing to arm for.
            Err(Error::Stale | Error::LoopDropped | Error::Finished | Error::Forked) => {}
            Err(error) => self.warn(key, format_args!("cannot set its timer: {error}")),
        }
    }

    /// Makes the unit's alarm match its schedule.
    pub(super) fn arm(&self, key: usize) -> sdevent::Result<()> {
        let refusal = {
            let (Units { entries, jobs, .. }, now) = (&mut *self.units.borrow_mut(), self.now());
            let entry = entries.get_mut(key).ok_or(Error::Stale)?;
            entry.plan(key, jobs, now, &self.zone.borrow());
            entry.set_alarm(now)?
        };
        if let Some(refusal) = refusal {
            self.warn(key, format_args!("it cannot wake the system: {refusal}"));
        }
        Ok(())
    }

    /// Removes the source of a unit with `RemainAfterElapse=no` that has nothing left to do.
    pub(super) fn unload_if_spent(&self, key: usize) {
        let spent = {
            let Units { entries, jobs, .. } = &*self.units.borrow();
            let is_spent = |entry: &&Entry| {
                !entry.schedule.unit().settings.remain_after_elapse
                    && entry.state(jobs) == UnitState::Elapsed
            };
            entries
                .get(key)
                .filter(is_spent)
                .map(|entry| entry.alarm.source.clone())
        };
        spent.inspect(|source| source.remove());
    }

    pub(super) fn is_ready(&self, key: usize) -> bool {
        self.units.borrow().entries[key].is_ready(self.now())
    }

    pub(super) fn state_of(&self, key: usize) -> UnitState {
        let units = self.units.borrow();
        units.entries[key].state(&units.jobs)
    }

    pub(super) fn next_elapse(&self, key: usize) -> Option<Timestamp> {
        self.units.borrow().entries[key].next_elapse(self.now())
    }

    /// When the unit would elapse next if its job were not running.
    pub(super) fn next_due(&self, key: usize) -> Option<Timestamp> {
        let (Units { entries, jobs, .. }, now) = (&mut *self.units.borrow_mut(), self.now());
        let Entry { schedule, job, .. } = &mut entries[key];
        let times = JobTimes {
            ended: None,
            ..jobs[*job].times
        };
        schedule
            .deadlines(now, times, &self.zone.borrow())
            .earliest(now.wall, schedule.steady(now))
    }

    pub(super) fn with_entry<T>(
        &self,
        key: usize,
        action: impl FnOnce(&mut Entry) -> T,
    ) -> Option<T> {
        self.units.borrow_mut().entries.get_mut(key).map(action)
    }

    fn warn(&self, key: usize, message: std::fmt::Arguments<'_>) {
        if let Some(name) = self.with_entry(key, |entry| entry.schedule.unit().name().to_owned()) {
            self.warnings.warn(&name, message);
        }
    }
}

fn stamp_of(schedule: &Schedule, now: Moment) -> Stamp {
    Stamp {
        last_elapse: now.wall,
        served_until: schedule.served_until(now.wall),
    }
}
