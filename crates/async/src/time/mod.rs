//! Waiting for a time.

mod alarm;
mod sleep;
mod timeout;

use std::time::Duration;

use sdevent::kind::Periodic;
use sdevent::{Accuracy, Result, Tick};

pub use self::sleep::{Sleep, sleep, sleep_on, sleep_until};
pub use self::timeout::{Timeout, timeout};
use crate::stream::{BuilderExt, SourceStream};
use crate::task::event_loop;

/// A tick every `period` from now on, without drift. For an accuracy or another clock, read
/// [`every`](sdevent::EventLoop::every) as a [`stream`](BuilderExt::stream), which is all that this does.
///
/// # Errors
/// [`sdevent::Error::InvalidArgument`] outside a task, or for a period under a microsecond.
pub fn interval(period: Duration) -> Result<SourceStream<Periodic, Tick>> {
    event_loop()?.every(period, Accuracy::EXACT).stream()
}
