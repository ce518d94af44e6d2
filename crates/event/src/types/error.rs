//! What the loop's calls and the program's handlers can fail with.

use std::os::fd::RawFd;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io, iter};

use rustix::io::Errno;
use sdevent_clock::ClockId;

use super::events::Resource;
use super::names::{SourceKind, SourceName};
use super::settings::{OnError, State};
use super::signal::Signal;

/// The result of a call on the loop or on a source.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The result of a handler, or of `main`. `?` turns any error into it.
pub type Outcome<T = ()> = Result<T, BoxedError>;

pub(crate) type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed. The loop is left as it was.
///
/// `Debug` gives the message too, since that is what `main` and `unwrap` print.
///
/// ```
/// let error = sdevent::Error::BadDescriptor(7);
/// assert_eq!(format!("{error:?}"), "descriptor 7 is not open");
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `ECHILD`: the loop was made before a `fork`, and this is the child.
    #[error("the loop belongs to the process that this one was forked from")]
    Forked,
    /// `ESTALE`: the source was removed.
    #[error("the source has been removed")]
    Stale,
    /// `ESTALE`: the loop was dropped.
    #[error("the loop has been dropped")]
    LoopDropped,
    /// `ESTALE`: the loop has exited.
    #[error("the loop has finished")]
    Finished,
    /// `EBUSY`: the call does not fit the loop's [`State`], as when a handler calls `run`.
    #[error("not possible while the loop is {0}")]
    WrongPhase(State),
    /// `EDOM`: this kind of source has no such setting.
    #[error("not possible with this {0} source")]
    WrongKind(SourceKind),
    /// `EINVAL`: a [stateless](crate::EventLoop::stateless) view tried to run a loop that has state.
    #[error("the loop must be run with the type of state that it was made for")]
    WrongState,
    /// `EBUSY`: the source's object is lent out, to its handler or to an enclosing `with`.
    #[error("the source's object is already in use")]
    InUse,
    /// `EINVAL`.
    #[error("{0}")]
    InvalidArgument(&'static str),
    /// `EOVERFLOW`: a deadline that C asks for does not fit in 64 bits of microseconds.
    #[error("the time is too far in the future")]
    TimeOverflow,
    /// `EOPNOTSUPP`: an alarm clock, on a machine without a real-time clock.
    #[error("this machine has no {0} clock")]
    UnsupportedClock(ClockId),
    /// `EPERM`: an alarm clock, without `CAP_WAKE_ALARM`.
    #[error("the {0} clock needs CAP_WAKE_ALARM")]
    ClockNotPermitted(ClockId),
    /// `EBADF`.
    #[error("descriptor {0} is not open")]
    BadDescriptor(RawFd),
    /// `EPERM`: a regular file or a directory, for a source that is [`pollable_only`](crate::Builder::pollable_only).
    #[error("descriptor {0} cannot be polled; regular files and directories are always ready")]
    NotPollable(RawFd),
    /// `EEXIST`. A duplicate of the descriptor can have a source of its own.
    #[error("descriptor {0} already has a source in this loop")]
    AlreadyWatched(RawFd),
    /// `EBUSY`.
    #[error("SIG{0} already has a source in this loop")]
    SignalTaken(Signal),
    /// `EBUSY`.
    #[error("SIG{0} must be blocked first")]
    SignalNotBlocked(Signal),
    /// `EBUSY`.
    #[error("process {0} already has a source in this loop")]
    ChildTaken(u32),
    /// `EBUSY`.
    #[error("exits cannot be watched while SIGCHLD is ignored or has SA_NOCLDWAIT")]
    ChildrenAutoReaped,
    /// `ESRCH`.
    #[error("process {0} is gone")]
    ChildGone(u32),
    /// `EOPNOTSUPP`: the file is no longer open, so its watch cannot move.
    #[error("an inotify source's priority is fixed once the loop has run")]
    PriorityFixed,
    /// `EHOSTDOWN`.
    #[error("{0} pressure handling is turned off in the environment")]
    PressureDisabled(Resource),
    /// `EOPNOTSUPP`.
    #[error("the kernel does not report {0} pressure")]
    PressureUnsupported(Resource),
    /// `EBUSY`.
    #[error("the pressure trigger was set by the environment or has been sent")]
    PressureFixed,
    /// A command could not be started.
    #[error("cannot start {program}: {}", io::Error::from_raw_os_error(*.errno))]
    Spawn {
        /// The program in quotes, and its working directory if it was given one.
        program: Box<str>,
        /// The cause.
        errno: i32,
    },
    /// A file could not be opened or watched.
    #[error("cannot watch {path:?}: {}", why_not_watched(*.errno))]
    Watch {
        /// The file.
        path: Box<Path>,
        /// The cause.
        errno: i32,
    },
    /// An environment variable from the service manager is unusable.
    #[error("${name} is unusable: {}", io::Error::from_raw_os_error(*.errno))]
    Environment {
        /// The variable.
        name: &'static str,
        /// The cause.
        errno: i32,
    },
    /// `EOPNOTSUPP`: only a [simulated](crate::EventLoop::simulated) loop's time can be moved.
    #[error("the loop runs on real time")]
    NotSimulated,
    /// `ELOOP`: the loop kept finding work at one instant.
    #[error(
        "the loop never idles: some source is always ready, as a snapshot with statistics will show"
    )]
    NeverIdle,
    /// `EDEADLK`: a simulated loop was asked to wait for time, which does not pass by itself.
    #[error("nothing could wake the simulated loop; advance its time instead")]
    WouldHang,
    /// `ETIMEDOUT`: a timeout ran out, such as that of [`run_until`](crate::EventLoop::run_until).
    #[error("timed out")]
    TimedOut,
    /// A source failed under [`OnError::Exit`], or on a simulated loop that has no error hook.
    #[error("{0}")]
    Failed(Arc<Failure>),
    /// A system call failed, for example with `EMFILE` when no descriptors are left.
    #[error("{call}: {}", io::Error::from_raw_os_error(*.errno))]
    Os {
        /// The call.
        call: &'static str,
        /// The cause.
        errno: i32,
    },
}

const _: () = assert!(size_of::<Result<()>>() <= 32);

fn why_not_watched(errno: i32) -> String {
    match errno {
        // The usual text blames the disk.
        libc::ENOSPC => "the limit fs.inotify.max_user_watches is reached".into(),
        _ => io::Error::from_raw_os_error(errno).to_string(),
    }
}

impl Error {
    /// The positive `errno` that sd-event reports, negated, for this failure.
    pub fn errno(&self) -> i32 {
        use Error::*;
        match *self {
            Forked => libc::ECHILD,
            Stale | LoopDropped | Finished => libc::ESTALE,
            WrongPhase(_) | InUse | SignalTaken(_) | SignalNotBlocked(_) | ChildTaken(_)
            | ChildrenAutoReaped | PressureFixed => libc::EBUSY,
            WrongKind(_) => libc::EDOM,
            WrongState | InvalidArgument(_) => libc::EINVAL,
            TimeOverflow => libc::EOVERFLOW,
            UnsupportedClock(_) | PriorityFixed | PressureUnsupported(_) | NotSimulated => {
                libc::EOPNOTSUPP
            }
            ClockNotPermitted(_) | NotPollable(_) => libc::EPERM,
            BadDescriptor(_) => libc::EBADF,
            AlreadyWatched(_) => libc::EEXIST,
            ChildGone(_) => libc::ESRCH,
            PressureDisabled(_) => libc::EHOSTDOWN,
            NeverIdle => libc::ELOOP,
            WouldHang => libc::EDEADLK,
            TimedOut => libc::ETIMEDOUT,
            Failed(ref failure) => failure.errno(),
            Spawn { errno, .. }
            | Watch { errno, .. }
            | Environment { errno, .. }
            | Os { errno, .. } => errno,
        }
    }

    /// For `map_err` on the result of `call`.
    pub(crate) fn os(call: &'static str) -> impl Fn(Errno) -> Self {
        move |errno| Self::Os {
            call,
            errno: errno.raw_os_error(),
        }
    }

    /// For `map_err` on the result of opening or watching `path`.
    pub(crate) fn watch(path: &Path) -> impl Fn(Errno) -> Self {
        move |errno| Self::Watch {
            path: path.into(),
            errno: errno.raw_os_error(),
        }
    }

    /// For `map_err` on the result of `call`, in a [kind](crate::kind::Kind)'s hooks.
    pub fn io(call: &'static str) -> impl Fn(io::Error) -> Self {
        move |error| Self::Os {
            call,
            errno: error.raw_os_error().unwrap_or(libc::EINVAL),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(Self::from_raw_os_error(error.errno()).kind(), error)
    }
}

/// A source's failure, as the [error hook](crate::EventLoop::set_error_hook) hears of it.
/// It prints as one line, with the error's causes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The source that failed.
    pub source: SourceName,
    /// What its handler returned, or what the loop ran into on its behalf.
    pub error: Box<dyn std::error::Error + Send + Sync>,
    /// What the loop did about it, which is never [`OnError::Auto`].
    pub action: OnError,
}

impl Failure {
    /// The error's `errno`, or `EIO` if it has none.
    pub(crate) fn errno(&self) -> i32 {
        let io = self.error.downcast_ref::<io::Error>();
        let cause = io.and_then(io::Error::get_ref).unwrap_or(&*self.error);
        let ours = cause.downcast_ref().map(Error::errno);
        let theirs = || io.and_then(io::Error::raw_os_error);
        ours.or_else(theirs).unwrap_or(libc::EIO)
    }
}

/// Errors cannot be compared, so a failure equals only itself.
impl PartialEq for Failure {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Failure {}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.action {
            OnError::Disable => " and is now off",
            OnError::Auto | OnError::Continue => "",
            OnError::Remove => " and is now removed",
            OnError::Exit => ", so the loop exits",
        };
        write!(f, "{} failed{action}: {}", self.source, self.error)?;
        iter::successors(self.error.source(), |cause| cause.source())
            .try_for_each(|cause| write!(f, ": {cause}"))
    }
}
