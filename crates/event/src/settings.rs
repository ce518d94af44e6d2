//! The settings that every kind of source has.

use std::time::Duration;

/// Which of two ready sources runs first: the one with the lower number, always.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Priority(pub i64);

impl Priority {
    /// -100.
    #[doc(alias = "SD_EVENT_PRIORITY_IMPORTANT")]
    pub const IMPORTANT: Self = Self(-100);
    /// 0, the default.
    #[doc(alias = "SD_EVENT_PRIORITY_NORMAL")]
    pub const NORMAL: Self = Self(0);
    /// 100.
    #[doc(alias = "SD_EVENT_PRIORITY_IDLE")]
    pub const IDLE: Self = Self(100);
}

impl From<i64> for Priority {
    fn from(number: i64) -> Self {
        Self(number)
    }
}

/// Whether a source runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Enabled {
    /// It does not. Turning a source off drops its pending event.
    #[doc(alias = "SD_EVENT_OFF")]
    Off,
    /// Whenever it is ready.
    #[doc(alias = "SD_EVENT_ON")]
    On,
    /// Once. It turns off just before its handler, which may turn it on again.
    #[doc(alias = "SD_EVENT_ONESHOT")]
    Oneshot,
}

/// What the loop does when a source's handler returns an error, besides
/// telling the [error hook](crate::EventLoop::set_error_hook).
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
pub enum OnError {
    /// Turn the source off.
    #[default]
    Disable,
    /// Leave the source as it is.
    Continue,
    /// Remove the source, whoever owns it. That closes a connection, and drops all that its handler owns.
    Remove,
    /// Turn the source off and exit, with the error's negated `errno` or else `-EIO`.
    Exit,
}

/// How often a source may run. One that would exceed it rests until the
/// interval is over, and keeps its pending event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RateLimit {
    /// The length of a window, which the first run opens. It counts suspend.
    pub interval: Duration,
    /// The number of runs allowed in one window.
    pub burst: u32,
}
