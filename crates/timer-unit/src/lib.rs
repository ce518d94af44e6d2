//! systemd's `.timer` units and calendar expressions, as sources on the [`sdevent`] loop.
//!
//! ```
//! use std::time::Duration;
//! use sdevent::{Accuracy, EventLoop};
//! use sdevent_timer_unit::Scheduler;
//! use sdevent_timer_unit::jiff::tz::TimeZone;
//!
//! // A daemon would use `EventLoop::new`, `Scheduler::new` and `run`.
//! let ev = EventLoop::<u32>::simulated()?;
//! let scheduler = Scheduler::with_zone(&ev, TimeZone::UTC)?;
//! let _nightly = scheduler
//!     .calendar("Mon..Fri 03:00".parse()?, Accuracy::DEFAULT)
//!     .attach(|backups, _, _| Ok(*backups += 1))?;
//!
//! let mut backups = 0;
//! ev.advance(&mut backups, Duration::from_hours(7 * 24))?;
//! assert_eq!(backups, 5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | read `5min 30s` | [`TimeSpan`] |
//! | read `Mon..Fri 03:00` and find its times | [`Calendar`] |
//! | read and check a `.timer` file | [`TimerUnit`] |
//! | run a handler at those times | [`Scheduler`] |
//!
//! The `sdevent-timer` command does the same from a shell or as a container's first process.
#![forbid(unsafe_code)]

mod calendar;
mod hint;
mod parse_error;
mod schedule;
mod source;
mod span;
mod stamp;
mod unit;
mod zone;

pub use jiff;

pub use crate::calendar::Calendar;
pub use crate::parse_error::ParseError;
pub use crate::source::{Job, Scheduler, SchedulerError, UnitBuilder, UnitSource, UnitState};
pub use crate::span::TimeSpan;
pub use crate::unit::{Diagnostic, LoadError, Origin, Settings, Severity, TimerUnit, Trigger};
pub use crate::zone::{ZoneError, local_zone};
