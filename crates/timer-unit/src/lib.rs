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
//! The `sdevent-timer` command runs timers with their services, for one as a container's first
//! process.
#![forbid(unsafe_code)]
// The command uses more of the shared modules than the library does.
#![cfg_attr(not(feature = "command"), allow(dead_code))]

// Each module imports only from those listed before it:
//   values     parse_error, zone, span, calendar, hint, syntax
//   units      host, unit_file, condition, timer
//   on a loop  schedule, warnings, state, source
//   command    service, launch, log, control, runner, command
mod calendar;
mod condition;
mod hint;
mod host;
mod parse_error;
mod schedule;
mod source;
mod span;
mod state;
mod syntax;
mod timer;
mod unit_file;
mod warnings;
mod zone;

#[cfg(feature = "command")]
mod command;
#[cfg(feature = "command")]
mod control;
#[cfg(feature = "command")]
mod launch;
#[cfg(feature = "command")]
mod log;
#[cfg(feature = "command")]
mod runner;
#[cfg(feature = "command")]
mod service;

pub use jiff;

pub use crate::calendar::Calendar;
#[cfg(feature = "command")]
#[doc(hidden)]
pub use crate::command::command_main;
pub use crate::parse_error::ParseError;
pub use crate::source::{
    Job, Scheduler, SchedulerError, Unit, UnitBuilder, UnitHandle, UnitSource, UnitState,
};
pub use crate::span::TimeSpan;
pub use crate::timer::{Origin, Settings, TimerUnit, Trigger};
pub use crate::unit_file::diagnostic::{Diagnostic, LoadError, Severity};
pub use crate::zone::{ZoneError, local_zone};
