//! The runner's log, which also carries the output of jobs.

mod format;
mod logger;
mod queue;

pub(crate) use self::format::{Format, Label, Level};
pub(crate) use self::logger::{Log, RUNNER};
pub(crate) use self::queue::Stream;
