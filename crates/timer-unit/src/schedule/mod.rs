//! When one unit elapses next. It reads no clock and no file: callers say what happened, and when.

mod jitter;
mod preview;
mod progress;
mod running;
mod times;

pub(crate) use self::jitter::Jitter;
pub(crate) use self::progress::SMALL_STEP;
pub(crate) use self::running::Schedule;
pub(crate) use self::times::{Deadlines, JobTimes, Moment, Origins};
