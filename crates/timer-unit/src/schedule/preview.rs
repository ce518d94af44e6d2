//! A unit's coming times, found by running its schedule in thought.

use std::iter;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::jitter::Jitter;
use super::running::Schedule;
use super::times::{JobTimes, Moment, Origins};
use crate::span::TimeSpan;
use crate::timer::TimerUnit;

impl TimerUnit {
    /// When the unit would elapse if machine and timer started at `start` and jobs took no time.
    ///
    /// Accuracy, random delays and offsets, and stamps are left out.
    pub fn times_from(
        &self,
        start: Timestamp,
        local: &TimeZone,
    ) -> impl Iterator<Item = Timestamp> + use<> {
        let local = local.clone();
        let at = move |wall: Timestamp| {
            let steady = wall.duration_since(start).as_micros() as u64;
            let (monotonic, boottime) = (steady, steady);
            Moment {
                wall,
                monotonic,
                boottime,
            }
        };
        let mut unit = self.clone();
        unit.settings.randomized_delay = TimeSpan::ZERO;
        let (mut now, mut job) = (at(start), JobTimes::default());
        let (boot, startup) = (now, now);
        let mut schedule = Schedule::new(unit, now, Origins { boot, startup }, Jitter::NONE);
        iter::from_fn(move || {
            now = at(schedule
                .deadlines(now, job, &local)
                .earliest(now.wall, now.monotonic)?);
            schedule.elapse(now, &local);
            (job.started, job.ended) = (Some(now), Some(now));
            Some(now.wall)
        })
    }
}
