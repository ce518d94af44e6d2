//! Which of a calendar's times have been dealt with, as clocks and zones change.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::calendar::Calendar;
use crate::span::TimeSpan;

/// A clock set back by no more than this does not repeat a run at a time of day. Beyond it, the
/// old time was simply wrong, and waiting for it to return would silence the timer.
pub(crate) const SMALL_STEP: SignedDuration = SignedDuration::from_hours(3);

/// The same for an expression with a `*` hour, whose rhythm should not pause for long.
const SMALL_STEP_IN_RHYTHM: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, Clone, Copy)]
pub(super) struct CalendarProgress {
    /// Only later times are still to run.
    pub(super) done_until: Timestamp,
    /// When this calendar last had a run.
    last_run: Option<Timestamp>,
}

impl CalendarProgress {
    pub(super) fn after(done_until: Timestamp) -> Self {
        Self {
            done_until,
            last_run: None,
        }
    }

    pub(super) fn after_run(run: Timestamp) -> Self {
        Self {
            done_until: run,
            last_run: Some(run),
        }
    }

    /// The first time still to run, with all times shifted by `offset`.
    pub(super) fn next(
        &self,
        calendar: &Calendar,
        offset: TimeSpan,
        zone: &TimeZone,
    ) -> Option<Timestamp> {
        let offset = offset.as_duration();
        let base = self.done_until.checked_sub(offset).ok()?;
        calendar.next_after(base, zone)?.checked_add(offset).ok()
    }

    /// Marks the times up to `now` as dealt with, and returns whether there was one.
    pub(super) fn serve(
        &mut self,
        calendar: &Calendar,
        offset: TimeSpan,
        now: Timestamp,
        zone: &TimeZone,
    ) -> bool {
        let was_due = self
            .next(calendar, offset, zone)
            .is_some_and(|due| due <= now);
        if was_due {
            self.last_run = Some(now);
        }
        self.done_until = self.done_until.max(now);
        was_due
    }

    /// Goes back with a clock that was set back.
    pub(super) fn follow_clock(&mut self, calendar: &Calendar, now: Timestamp) {
        if self.done_until <= now {
            return;
        }
        let small_step = match calendar.has_wildcard_hour() {
            true => SMALL_STEP_IN_RHYTHM,
            false => SMALL_STEP,
        };
        self.last_run = self
            .last_run
            .filter(|run| run.duration_since(now) <= small_step);
        self.done_until = self.last_run.map_or(now, |run| run.max(now));
    }

    /// Treats a new zone as a step of the local clock, so a time of day is not lost or doubled.
    pub(super) fn move_zone(&mut self, calendar: &Calendar, old: &TimeZone, new: &TimeZone) {
        if calendar.zone().is_none() && !calendar.has_wildcard_hour() {
            for time in self.last_run.iter_mut().chain([&mut self.done_until]) {
                *time = new.to_timestamp(old.to_datetime(*time)).unwrap_or(*time);
            }
        }
    }
}
