//! systemd's `.timer` units and calendar expressions.
#![forbid(unsafe_code)]

mod calendar;
mod hint;
mod parse_error;
mod schedule;
mod span;
mod stamp;
mod unit;
mod zone;

pub use jiff;

pub use crate::calendar::Calendar;
pub use crate::parse_error::ParseError;
pub use crate::span::TimeSpan;
pub use crate::unit::{Diagnostic, LoadError, Origin, Settings, Severity, TimerUnit, Trigger};
pub use crate::zone::{ZoneError, local_zone};
