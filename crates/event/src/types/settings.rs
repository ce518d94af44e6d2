//! The settings that every kind of source has, and the phases of a loop.

use std::fmt;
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

/// What the loop does when a source's handler returns an error, before it tells the
/// [failure callback](crate::Builder::on_failure) and the [error hook](crate::EventLoop::set_error_hook).
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
pub enum OnError {
    /// [`Remove`](Self::Remove) a connection, and [`Continue`](Self::Continue) with any other source. A
    /// connection is a connected stream socket, or any descriptor whose peer has hung up.
    #[default]
    Auto,
    /// Turn the source off.
    Disable,
    /// Leave the source as its handler left it. If it fails again while it stays ready, it rests
    /// for 1 ms, and for twice as long each time up to a second. It loses no event meanwhile.
    /// An exit source cannot rest, and turns off.
    Continue,
    /// Remove the source, whoever owns it. That closes a connection, and drops all that its handler owns.
    Remove,
    /// Turn the source off and exit, so that [`run`](crate::EventLoop::run) returns the failure.
    /// The exit code is the error's negated `errno`, or else `-EIO`.
    Exit,
}

impl OnError {
    /// In the order of `policy as usize`.
    pub(crate) const ALL: [Self; 5] = [
        Self::Auto,
        Self::Disable,
        Self::Continue,
        Self::Remove,
        Self::Exit,
    ];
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

/// Where a loop is in its cycle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum State {
    /// Between iterations.
    Initial,
    /// Running prepare callbacks.
    Preparing,
    /// Prepared; [`wait`](crate::EventLoop::wait) comes next.
    Armed,
    /// [`dispatch`](crate::EventLoop::dispatch) comes next.
    Pending,
    /// Running a handler.
    Running,
    /// Running an exit handler.
    Exiting,
    /// It has exited and cannot run again.
    Finished,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Initial => "between iterations",
            Self::Preparing => "running prepare callbacks",
            Self::Armed => "armed for a wait",
            Self::Pending => "about to dispatch",
            Self::Running => "running a handler",
            Self::Exiting => "running an exit handler",
            Self::Finished => "finished",
        })
    }
}
