//! The settings that make a timer elapse.

use std::fmt;

use crate::calendar::Calendar;
use crate::span::TimeSpan;

/// One reason for a timer to elapse.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trigger {
    /// `OnCalendar=`.
    Calendar(Calendar),
    /// A span of time after some event.
    Monotonic(Origin, TimeSpan),
}

/// The event that a monotonic trigger counts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// `OnActiveSec=`: the timer was started.
    Active,
    /// `OnBootSec=`: the machine booted, or the container started.
    Boot,
    /// `OnStartupSec=`: the scheduler was created.
    Startup,
    /// `OnUnitActiveSec=`: the job last started.
    UnitActive,
    /// `OnUnitInactiveSec=`: the job last ended.
    UnitInactive,
}

impl Origin {
    pub(super) const fn key(self) -> &'static str {
        match self {
            Self::Active => "OnActiveSec",
            Self::Boot => "OnBootSec",
            Self::Startup => "OnStartupSec",
            Self::UnitActive => "OnUnitActiveSec",
            Self::UnitInactive => "OnUnitInactiveSec",
        }
    }
}

impl Trigger {
    pub(crate) fn is_calendar(&self) -> bool {
        matches!(self, Self::Calendar(_))
    }

    /// Whether it counts from a run of the job, and so cannot cause the first.
    pub(crate) fn follows_job(&self) -> bool {
        matches!(
            self,
            Self::Monotonic(Origin::UnitActive | Origin::UnitInactive, _)
        )
    }
}

/// The line of a unit file, normalised.
impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calendar(calendar) => write!(f, "OnCalendar={calendar}"),
            Self::Monotonic(origin, span) => write!(f, "{}={span}", origin.key()),
        }
    }
}
