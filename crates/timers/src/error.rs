//! What calls can fail with, and what can end a timer unasked.

use std::any::Any;
use std::fmt;

use crate::id::TimerId;

/// The result of a call on the timer service.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The instance is left as it was.
///
/// `Debug` gives the message too, since that is what `main` and `unwrap` print.
///
/// ```
/// let error = sdevent_timers::Error::PeriodTooShort;
/// assert_eq!(format!("{error:?}"), "a period must be at least a microsecond");
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `ESTALE`: the instance has been destroyed.
    #[error("the timer service has been destroyed")]
    Destroyed,
    /// `ECHILD`: the instance or thread was made before a `fork`, and this is the child.
    #[error("the timer service belongs to the process that this one was forked from")]
    Forked,
    /// `EINVAL`: a periodic timer was given a period under a microsecond.
    #[error("a period must be at least a microsecond")]
    PeriodTooShort,
    /// A thread or its loop could not be set up, as when no descriptor is left
    /// or the clock is not available.
    #[error(transparent)]
    Setup(#[from] sdevent::Error),
}

impl Error {
    /// The positive `errno` that the C interface reports for this failure.
    pub fn errno(&self) -> i32 {
        match self {
            Self::Destroyed => libc::ESTALE,
            Self::Forked => libc::ECHILD,
            Self::PeriodTooShort => libc::EINVAL,
            Self::Setup(error) => error.errno(),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A timer that ended unasked, as the [failure hook](crate::ServiceBuilder::on_failure) hears of it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("timer {timer} has ended: {cause}")]
#[non_exhaustive]
pub struct Failure {
    /// The timer, which will not run again.
    pub timer: TimerId,
    /// What ended it.
    pub cause: Cause,
}

/// What ended a timer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// Its callback, or the function that posts it, panicked with this message.
    #[error("it panicked: {0}")]
    Panicked(String),
    /// Its [`Expiry`](crate::Expiry) was dropped instead of being run.
    #[error("its expiry was dropped without being run")]
    Discarded,
}

impl Cause {
    pub(crate) fn of_panic(payload: &(dyn Any + Send)) -> Self {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| payload.downcast_ref().copied());
        Self::Panicked(message.unwrap_or("(no message)").to_owned())
    }
}
