//! How sources and their kinds are named.

use std::fmt;

/// Names a source within its loop, and no later one. An older source has the lower id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId {
    pub(crate) serial: u64,
    pub(crate) slot: u32,
}

/// How reports refer to a source.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceName {
    /// Its id.
    pub id: SourceId,
    /// Its kind.
    pub kind: SourceKind,
    /// Its [description](crate::Builder::description).
    pub description: Option<String>,
}

impl fmt::Display for SourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.description {
            Some(description) => write!(f, "{} source {description:?}", self.kind),
            None => write!(f, "{} source #{}", self.kind, self.id.serial),
        }
    }
}

/// A source's kind, as a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SourceKind {
    /// [`Io`](crate::kind::Io).
    Io,
    /// [`RawIo`](crate::kind::RawIo).
    RawIo,
    /// [`Timer`](crate::kind::Timer).
    Timer,
    /// [`Periodic`](crate::kind::Periodic).
    Periodic,
    /// [`Signals`](crate::kind::Signals).
    Signal,
    /// [`Child`](crate::kind::Child).
    Child,
    /// [`Inotify`](crate::kind::Inotify).
    Inotify,
    /// [`Pressure`](crate::kind::Pressure).
    Pressure,
    /// [`Defer`](crate::kind::Defer).
    Defer,
    /// [`Post`](crate::kind::Post).
    Post,
    /// [`OnExit`](crate::kind::OnExit).
    Exit,
    /// [`ClockChange`](crate::kind::ClockChange).
    ClockChange,
    /// [`Channel`](crate::kind::Channel).
    Channel,
    /// [`Woken`](crate::kind::Woken).
    Waker,
    /// Any other [kind](crate::kind::Kind), by the name that reports and snapshots give it.
    Other(&'static str),
}

impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Io | Self::RawIo => "io",
            Self::Timer => "timer",
            Self::Periodic => "periodic",
            Self::Signal => "signal",
            Self::Child => "child",
            Self::Inotify => "inotify",
            Self::Pressure => "pressure",
            Self::Defer => "defer",
            Self::Post => "post",
            Self::Exit => "exit",
            Self::ClockChange => "clock-change",
            Self::Channel => "channel",
            Self::Waker => "waker",
            Self::Other(name) => name,
        })
    }
}
