//! The times that a schedule takes and gives.

use jiff::Timestamp;

use crate::span::TimeSpan;

/// One moment on every clock. The steady clocks count microseconds.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Moment {
    pub(crate) wall: Timestamp,
    pub(crate) monotonic: u64,
    pub(crate) boottime: u64,
}

/// The fixed events that monotonic triggers count from.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Origins {
    pub(crate) boot: Moment,
    pub(crate) startup: Moment,
}

/// The history of a job, which all timers with the same `Unit=` share.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct JobTimes {
    pub(crate) started: Option<Moment>,
    pub(crate) ended: Option<Moment>,
}

/// The times for a unit's two timers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Deadlines {
    pub(crate) wall: Option<Timestamp>,
    /// How much later it may fire.
    pub(crate) wall_slack: TimeSpan,
    /// On the boot clock with `WakeSystem=`, else on the monotonic one.
    pub(crate) steady: Option<u64>,
    pub(crate) steady_slack: TimeSpan,
}

impl Deadlines {
    pub(crate) fn has_any(self) -> bool {
        self.wall.is_some() || self.steady.is_some()
    }

    /// The earlier deadline on the wall clock, given what it and the steady clock show now.
    pub(crate) fn earliest(self, wall_now: Timestamp, steady_now: u64) -> Option<Timestamp> {
        let wait = |due: u64| TimeSpan::from_micros(due.saturating_sub(steady_now)).as_duration();
        let steady = self
            .steady
            .and_then(|due| wall_now.checked_add(wait(due)).ok());
        let wall = self.wall.map(|due| due.max(wall_now));
        wall.into_iter().chain(steady).min()
    }
}
