//! The schedule of a unit that has been started.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::jitter::Jitter;
use super::progress::CalendarProgress;
use super::times::{Deadlines, JobTimes, Moment, Origins};
use crate::calendar::Calendar;
use crate::span::TimeSpan;
use crate::timer::{Origin, TimerUnit, Trigger};

/// How far one trigger has got.
#[derive(Debug, Clone, Copy)]
enum Progress {
    Calendar(CalendarProgress),
    /// It fires once, its span after this moment.
    Once(Moment),
    Spent,
    FollowsJob,
}

/// A unit that has been started.
#[derive(Debug)]
pub(crate) struct Schedule {
    unit: TimerUnit,
    /// One for each trigger.
    progress: Vec<Progress>,
    activated: Moment,
    jitter: Jitter,
    has_elapsed: bool,
    /// The unit's start, or a change of clock or zone, has asked for a run.
    is_run_owed: bool,
}

impl Schedule {
    pub(crate) fn new(unit: TimerUnit, now: Moment, origins: Origins, jitter: Jitter) -> Self {
        let start = |trigger| Progress::start(trigger, now, origins);
        Self {
            progress: unit.triggers().iter().map(start).collect(),
            is_run_owed: unit.starts_job,
            unit,
            activated: now,
            jitter,
            has_elapsed: false,
        }
    }

    pub(crate) fn unit(&self) -> &TimerUnit {
        &self.unit
    }

    /// Makes up, once, for calendar times since `stamp`.
    pub(crate) fn resume_from(&mut self, stamp: Timestamp) {
        for (_, progress) in self.calendars() {
            *progress = CalendarProgress::after_run(stamp);
        }
    }

    /// Takes a new version of the unit. Triggers that it keeps go on where they were.
    pub(crate) fn replace(
        &mut self,
        unit: TimerUnit,
        now: Moment,
        origins: Origins,
        jitter: Jitter,
    ) {
        self.jitter.take_lasting_draw(jitter);
        let old = std::mem::replace(&mut self.unit, unit);
        let names = old.triggers().iter().map(Trigger::to_string);
        let kept: HashMap<_, _> = names.zip(self.progress.drain(..)).collect();
        let carry_over = |trigger: &Trigger| {
            if let Some(&progress) = kept.get(&trigger.to_string()) {
                return progress;
            }
            let progress = Progress::start(trigger, now, origins);
            match trigger {
                // The start that it asks for has had its run.
                Trigger::Monotonic(Origin::Boot | Origin::Startup, _)
                    if self.has_elapsed && self.is_due_once(trigger, progress, now) =>
                {
                    Progress::Spent
                }
                _ => progress,
            }
        };
        self.progress = self.unit.triggers().iter().map(carry_over).collect();
    }

    /// When to elapse next, given that the job is not running. A past time means at once.
    pub(crate) fn deadlines(&mut self, now: Moment, job: JobTimes, zone: &TimeZone) -> Deadlines {
        self.activated.wall = self.activated.wall.min(now.wall);
        let offset = self.jitter.offset(&self.unit.settings);
        let next = |(calendar, progress): (_, &mut CalendarProgress)| {
            progress.follow_clock(calendar, now.wall);
            progress.next(calendar, offset, zone)
        };
        let mut wall = self.calendars().filter_map(next).min();
        let pairs = self.unit.triggers().iter().zip(&self.progress);
        let dues = pairs.filter_map(|(trigger, &progress)| {
            Some((self.due(trigger, progress, job)?, trigger.follows_job()))
        });
        let (mut steady, follows_job) = dues.min().unzip();

        let wall_slack = self.calendar_slack(wall, offset, zone);
        // An interval counts from the last run, so any slack would add up and cost runs.
        let steady_slack = match follows_job == Some(true) && self.unit.has_default_accuracy() {
            true => TimeSpan::ZERO,
            false => self.unit.settings.accuracy,
        };

        // What is overdue at the start is delayed from the start, or a fleet would run together.
        // A calendar's fixed delay is not: a machine that is seldom up that long would never run.
        let delay = self.jitter.delay(&self.unit.settings);
        if delay != TimeSpan::ZERO {
            let start = (!self.unit.settings.fixed_random_delay).then_some(self.activated.wall);
            let delayed = |due: Timestamp| {
                due.max(start.unwrap_or(due))
                    .checked_add(delay.as_duration())
                    .ok()
            };
            wall = wall.and_then(delayed);
            steady = steady.and_then(|due| after(due.max(self.steady(self.activated)), delay));
        }
        let steady = if self.is_run_owed { Some(0) } else { steady };
        Deadlines {
            wall,
            wall_slack,
            steady,
            steady_slack,
        }
    }

    /// How late the calendar time `due` may run. Unless `AccuracySec=` asks for it, slack never
    /// reaches the time after, which would merge two runs into one.
    fn calendar_slack(
        &mut self,
        due: Option<Timestamp>,
        offset: TimeSpan,
        zone: &TimeZone,
    ) -> TimeSpan {
        let accuracy = self.unit.settings.accuracy;
        let Some(due) = due.filter(|_| !self.unit.names_accuracy && accuracy.as_micros() > 1)
        else {
            return accuracy;
        };
        let after_due = CalendarProgress::after(due);
        let following = self
            .calendars()
            .filter_map(|(calendar, _)| after_due.next(calendar, offset, zone))
            .min();
        let half_gap = |time: Timestamp| {
            TimeSpan::from_micros(time.duration_since(due).as_micros() as u64 / 2)
        };
        following.map_or(accuracy, |time| accuracy.min(half_gap(time)))
    }

    /// Records a run, which serves every trigger that is due.
    pub(crate) fn elapse(&mut self, now: Moment, zone: &TimeZone) {
        self.serve_calendars(now.wall, zone);
        for (index, trigger) in self.unit.triggers().iter().enumerate() {
            if self.is_due_once(trigger, self.progress[index], now) {
                self.progress[index] = Progress::Spent;
            }
        }
        self.jitter.redraw();
        (self.has_elapsed, self.is_run_owed) = (true, false);
    }

    /// With `DeferReactivation=`, drops calendar times that have passed. Returns whether it did.
    pub(crate) fn job_ended(&mut self, now: Timestamp, zone: &TimeZone) -> bool {
        self.unit.settings.defer_reactivation && self.serve_calendars(now, zone)
    }

    /// The time up to which every calendar has been dealt with, and no later than `now`.
    pub(crate) fn served_until(&self, now: Timestamp) -> Timestamp {
        self.progress
            .iter()
            .fold(now, |earliest, progress| match progress {
                Progress::Calendar(progress) => earliest.min(progress.done_until),
                _ => earliest,
            })
    }

    /// Marks all calendar times up to `now` as dealt with, and returns whether any was due.
    fn serve_calendars(&mut self, mut now: Timestamp, zone: &TimeZone) -> bool {
        // A time whose fixed delay has not passed yet is still to come.
        if self.unit.settings.fixed_random_delay {
            let delay = self.jitter.delay(&self.unit.settings).as_duration();
            now = now.checked_sub(delay).unwrap_or(Timestamp::MIN);
        }
        let offset = self.jitter.offset(&self.unit.settings);
        let serve = |(calendar, progress): (_, &mut CalendarProgress)| {
            progress.serve(calendar, offset, now, zone)
        };
        self.calendars()
            .map(serve)
            .fold(false, |any, was_due| any | was_due)
    }

    fn calendars(&mut self) -> impl Iterator<Item = (&Calendar, &mut CalendarProgress)> {
        let pairs = self.unit.triggers().iter().zip(&mut self.progress);
        pairs.filter_map(|pair| match pair {
            (Trigger::Calendar(calendar), Progress::Calendar(progress)) => {
                Some((calendar, progress))
            }
            _ => None,
        })
    }

    pub(crate) fn clock_changed(&mut self) {
        self.is_run_owed |= self.unit.settings.on_clock_change;
    }

    pub(crate) fn zone_changed(&mut self, old: &TimeZone, new: &TimeZone) {
        self.is_run_owed |= self.unit.settings.on_timezone_change;
        for (calendar, progress) in self.calendars() {
            progress.move_zone(calendar, old, new);
        }
    }

    /// Whether something other than the passing of time could still make it elapse.
    pub(crate) fn awaits_an_event(&self) -> bool {
        let settings = &self.unit.settings;
        settings.on_clock_change
            || settings.on_timezone_change
            || self.unit.triggers().iter().any(Trigger::follows_job)
    }

    /// When a monotonic trigger is due.
    fn due(&self, trigger: &Trigger, progress: Progress, job: JobTimes) -> Option<u64> {
        let Trigger::Monotonic(origin, span) = *trigger else {
            return None;
        };
        let start = match (progress, origin) {
            (Progress::Once(start), _) => start,
            (_, Origin::UnitActive) => job.started?,
            (_, Origin::UnitInactive) => job.ended?,
            _ => return None,
        };
        after(self.steady(start), span)
    }

    fn is_due_once(&self, trigger: &Trigger, progress: Progress, now: Moment) -> bool {
        let due = self.due(trigger, progress, JobTimes::default());
        due.is_some_and(|due| due <= self.steady(now))
    }

    /// `moment` on the clock of this unit's monotonic triggers.
    pub(crate) fn steady(&self, moment: Moment) -> u64 {
        match self.unit.settings.wake_system {
            true => moment.boottime,
            false => moment.monotonic,
        }
    }
}

impl Progress {
    fn start(trigger: &Trigger, now: Moment, origins: Origins) -> Self {
        match trigger {
            Trigger::Calendar(_) => Self::Calendar(CalendarProgress::after(now.wall)),
            Trigger::Monotonic(Origin::Active, _) => Self::Once(now),
            Trigger::Monotonic(Origin::Boot, _) => Self::Once(origins.boot),
            Trigger::Monotonic(Origin::Startup, _) => Self::Once(origins.startup),
            Trigger::Monotonic(Origin::UnitActive | Origin::UnitInactive, _) => Self::FollowsJob,
        }
    }
}

fn after(start: u64, span: TimeSpan) -> Option<u64> {
    start
        .checked_add(span.as_micros())
        .filter(|&due| due != u64::MAX)
}
