//! A future that waits for a time.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use sdevent::{Accuracy, Clock, Monotonic, Result, Timestamp};

use super::alarm::Alarm;
use crate::task::current::{self, Current};

/// Waits for a time on clock `C`, at the priority of the task that polls it. It never ends early,
/// and always lets other sources run first, even if its time has passed.
///
/// # Errors
/// [`sdevent::Error::InvalidArgument`] outside a task. On another clock than the monotonic one,
/// those of a [timer](sdevent::EventLoop::after).
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep<C = Monotonic>(Stage<C>);

enum Stage<C> {
    /// It was made outside a task, where there is no clock to read. The delay counts from zero.
    Unstarted(Timestamp<C>, Accuracy),
    Until(Timestamp<C>, Accuracy, Option<Alarm>),
}

// One more word, and the smallest sleeping task would take half as much again.
const _: () = assert!(size_of::<Sleep>() <= 24);

/// Waits until `delay` after this call or, if it is made outside a task, after the first poll.
/// A delay beyond the end of time, such as [`Duration::MAX`], means never.
#[inline]
pub fn sleep(delay: Duration) -> Sleep {
    sleep_on(delay)
}

/// Like [`sleep`], on clock `C`.
#[inline]
pub fn sleep_on<C: Clock>(delay: Duration) -> Sleep<C> {
    match current::with(|current| Ok(time_after(current, delay))) {
        Ok(time) => sleep_until(time),
        Err(_) => Sleep(Stage::Unstarted(Timestamp::ZERO + delay, Accuracy::EXACT)),
    }
}

/// Waits until `time`. For an `Instant`, see [`timestamp_of`](crate::EventLoopExt::timestamp_of).
#[inline]
pub fn sleep_until<C: Clock>(time: Timestamp<C>) -> Sleep<C> {
    Sleep(Stage::Until(time, Accuracy::EXACT, None))
}

#[inline]
fn time_after<C: Clock>(current: &Current<'_>, delay: Duration) -> Timestamp<C> {
    Timestamp::from_micros(current.task.ev().time_after(C::ID, delay).as_micros())
}

impl<C: Clock> Sleep<C> {
    /// Lets it end at most `accuracy` late, so that it can share a wake-up. Otherwise it is exact.
    #[inline]
    pub fn accuracy(self, accuracy: Accuracy) -> Self {
        Self(match self.0 {
            Stage::Unstarted(delay, _) => Stage::Unstarted(delay, accuracy),
            Stage::Until(time, ..) => Stage::Until(time, accuracy, None),
        })
    }

    /// Returns whether it is over.
    #[inline]
    fn advance(&mut self, current: &Current<'_>, cx: &Context<'_>) -> Result<bool> {
        if let Stage::Unstarted(delay, accuracy) = self.0 {
            self.0 = Stage::Until(time_after(current, delay - Timestamp::ZERO), accuracy, None);
        }
        match &mut self.0 {
            Stage::Until(_, _, alarm) if alarm.as_ref().is_some_and(Alarm::has_rung) => {
                *alarm = None;
                return Ok(true);
            }
            Stage::Until(_, _, Some(alarm)) if alarm.redirect(current, cx) => {}
            Stage::Until(time, accuracy, alarm) if *time != Timestamp::NEVER => {
                // The old one may hold the task's own deadline.
                *alarm = None;
                *alarm = Some(Alarm::set(current, cx, *time, *accuracy)?);
            }
            _ => {}
        }
        Ok(false)
    }
}

impl<C: Clock> Future for Sleep<C> {
    type Output = Result<()>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        match current::with(|current| self.get_mut().advance(current, cx)) {
            // The task has cancelled itself, and is dropped when this poll returns.
            Ok(false) | Err(sdevent::Error::Stale) => Poll::Pending,
            over => Poll::Ready(over.map(drop)),
        }
    }
}

impl From<Duration> for Sleep {
    fn from(delay: Duration) -> Self {
        sleep(delay)
    }
}

impl<C: Clock> From<Timestamp<C>> for Sleep<C> {
    fn from(time: Timestamp<C>) -> Self {
        sleep_until(time)
    }
}

impl<C> fmt::Debug for Sleep<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").finish_non_exhaustive()
    }
}
