//! The kinds of source, as the `K` of [`Source<K>`](crate::Source) and
//! [`Handle<K>`](crate::Handle).

use std::fmt;

use crate::ClockId;
pub use crate::sources::channel::Channel;
pub use crate::sources::child::Child;
pub use crate::sources::clock_change::ClockChange;
pub use crate::sources::inotify::Inotify;
pub use crate::sources::io::{Io, IoKind, RawIo};
pub use crate::sources::periodic::Periodic;
pub use crate::sources::pressure::Pressure;
pub use crate::sources::signal::Signals;
pub use crate::sources::task::{Defer, OnExit, Post};
pub use crate::sources::timer::Timer;
pub use crate::sources::waker::Woken;

/// Any kind, with only the settings that all share. See [`Source::erase`](crate::Source::erase).
#[derive(Debug)]
pub enum Any {}

/// A kind of source. Only this crate implements it.
pub trait Kind: sealed::Accepts + 'static {}

impl<K: sealed::Accepts + 'static> Kind for K {}

pub(crate) mod sealed {
    use super::{ClockId, SourceKind};

    pub trait Accepts {
        /// Whether a handle of this type may reach such a source. `clock` is a timer's.
        fn accepts(kind: SourceKind, clock: ClockId) -> bool;
    }
}

impl sealed::Accepts for Any {
    #[inline]
    fn accepts(_: SourceKind, _: ClockId) -> bool {
        true
    }
}

/// Makes a type stand for the sources of one [`SourceKind`].
macro_rules! stands_for {
    ($type:ident $(<$parameter:ident>)?, $kind:ident) => {
        impl$(<$parameter>)? $crate::kind::sealed::Accepts for $type$(<$parameter>)? {
            #[inline]
            fn accepts(kind: $crate::SourceKind, _: $crate::ClockId) -> bool {
                kind == $crate::SourceKind::$kind
            }
        }
    };
}
pub(crate) use stands_for;

/// A source's kind, as a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SourceKind {
    /// [`Io`].
    Io,
    /// [`RawIo`].
    RawIo,
    /// [`Timer`].
    Timer,
    /// [`Periodic`].
    Periodic,
    /// [`Signals`].
    Signal,
    /// [`Child`].
    Child,
    /// [`Inotify`].
    Inotify,
    /// [`Pressure`].
    Pressure,
    /// [`Defer`].
    Defer,
    /// [`Post`].
    Post,
    /// [`OnExit`].
    Exit,
    /// [`ClockChange`].
    ClockChange,
    /// [`Channel`].
    Channel,
    /// [`Woken`].
    Waker,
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
        })
    }
}
