//! A unit that is running on a loop.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use sdevent::{Accuracy, ClockId, Error};

use super::alarm::{Alarm, Deadline};
use super::shared_jobs::{JobKey, SharedJobs};
use crate::schedule::{Deadlines, Moment, Schedule};
use crate::span::TimeSpan;
use crate::state::stamp::Stamp;

/// What a unit is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnitState {
    /// It is waiting for a time or an event.
    Waiting,
    /// Its [`Job`](crate::Job) has not ended.
    Running,
    /// It cannot elapse again, unless the clock is set back or the unit is reloaded.
    Elapsed,
    /// It has left the loop, as one with `RemainAfterElapse=no` does when it has elapsed, or one
    /// whose condition is not met does at once.
    Unloaded,
}

/// A run of a job that has begun.
#[derive(Debug, Clone, Copy)]
pub(super) struct Run {
    pub(super) job: JobKey,
    pub(super) started: Timestamp,
}

/// A run whose handler waits for the stamp to reach the disk.
pub(super) struct HeldRun {
    pub(super) run: Run,
    /// When to wait no longer, on the unit's steady clock.
    pub(super) until: u64,
    /// What to put back, should the unit be stopped before its handler has run.
    pub(super) earlier_stamp: Stamp,
}

pub(super) struct Entry {
    pub(super) schedule: Schedule,
    pub(super) job: JobKey,
    pub(super) alarm: Alarm,
    pub(super) held: Option<Box<HeldRun>>,
    deadlines: Deadlines,
}

impl Entry {
    pub(super) fn new(schedule: Schedule, job: JobKey, alarm: Alarm) -> Self {
        Self {
            schedule,
            job,
            alarm,
            held: None,
            deadlines: Deadlines::default(),
        }
    }

    /// Works out when it elapses next. `key` is its own.
    pub(super) fn plan(&mut self, key: usize, jobs: &mut SharedJobs, now: Moment, zone: &TimeZone) {
        let (job, name) = (&jobs[self.job], &self.schedule.unit().settings.unit);
        // After a reload with another `Unit=`, a run in progress still counts.
        if !job.is_running && job.name != *name {
            let times = job.times;
            jobs.leave(self.job, key);
            self.job = jobs.join(name, key, times);
        }
        self.deadlines = match &jobs[self.job] {
            job if job.is_running => Deadlines::default(),
            job => self.schedule.deadlines(now, job.times, zone),
        };
    }

    pub(super) fn elapse(&mut self, now: Moment, zone: &TimeZone) {
        self.schedule.elapse(now, zone);
        self.deadlines = Deadlines::default();
    }

    pub(super) fn is_due(&self, now: Moment) -> bool {
        self.deadlines.wall.is_some_and(|due| due <= now.wall)
            || self
                .deadlines
                .steady
                .is_some_and(|due| due <= self.schedule.steady(now))
    }

    pub(super) fn next_elapse(&self, now: Moment) -> Option<Timestamp> {
        self.deadlines.earliest(now.wall, self.schedule.steady(now))
    }

    pub(super) fn state(&self, jobs: &SharedJobs) -> UnitState {
        if jobs[self.job].is_running {
            UnitState::Running
        } else if self.deadlines.has_any() || self.schedule.awaits_an_event() {
            UnitState::Waiting
        } else {
            UnitState::Elapsed
        }
    }

    /// Whether its source has something to do: a run is due, or a held one need wait no longer.
    pub(super) fn is_ready(&self, now: Moment) -> bool {
        self.is_due(now)
            || self
                .held
                .as_ref()
                .is_some_and(|held| held.until <= self.schedule.steady(now))
    }

    /// Makes its alarm match the plan. If that has just had to do without waking the system, it
    /// returns why.
    pub(super) fn set_alarm(&mut self, now: Moment) -> sdevent::Result<Option<Error>> {
        let (wall_clock, steady_clock) = match self.schedule.unit().settings.wake_system {
            true => (ClockId::RealtimeAlarm, ClockId::BoottimeAlarm),
            false => (ClockId::Realtime, ClockId::Monotonic),
        };
        // If it is due the loop is awake, so waiting would save nothing.
        let is_exact = self.is_due(now) || self.held.is_some();
        let deadline = |clock, micros, slack: TimeSpan| {
            let accuracy = match is_exact {
                true => Accuracy::EXACT,
                // The loop takes no endless accuracy.
                false => Accuracy::from_micros(slack.as_micros().clamp(1, u64::MAX - 1)),
            };
            Deadline {
                clock,
                micros,
                accuracy,
            }
        };
        let plan = self.deadlines;
        let wall = plan
            .wall
            .map(|due| due.as_microsecond().max(0).unsigned_abs());
        let steady = self.held.as_ref().map(|held| held.until).or(plan.steady);
        self.alarm.set([
            wall.map(|due| deadline(wall_clock, due, plan.wall_slack)),
            steady.map(|due| deadline(steady_clock, due, plan.steady_slack)),
        ])
    }
}
