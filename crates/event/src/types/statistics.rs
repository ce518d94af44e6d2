//! The time that handlers take.

use std::fmt;
use std::time::Duration;

use super::names::SourceName;

/// How often handlers ran, and for how long.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct HandlerTimes {
    /// The number of runs.
    pub dispatches: u64,
    /// Their time together.
    pub total: Duration,
    /// The time of the longest.
    pub longest: Duration,
}

impl HandlerTimes {
    pub(crate) fn add(&mut self, time: Duration) {
        self.dispatches += 1;
        self.total += time;
        self.longest = self.longest.max(time);
    }
}

/// One run of a handler, and how long it took.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlowHandler {
    /// Whose handler it was.
    pub source: SourceName,
    /// How long it ran.
    pub time: Duration,
}

impl fmt::Display for SlowHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ran for {:?}", self.source, self.time)
    }
}

/// What a loop's handlers have done since [statistics](crate::EventLoop::set_statistics) were turned on.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// All handlers together, those of removed sources included.
    pub handlers: HandlerTimes,
    /// The longest run.
    pub slowest: Option<SlowHandler>,
}
