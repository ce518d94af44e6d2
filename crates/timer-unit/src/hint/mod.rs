//! The right spelling for what people write out of habit.
//!
//! Each habit is a guess at what was meant. A guess is offered only if it parses.

mod calendar;
mod cron;
mod interval;
mod slip;
mod span;

pub(crate) use self::calendar::for_calendar;
pub(crate) use self::cron::for_cron_line;
pub(crate) use self::slip::{closest, for_decoration};
pub(crate) use self::span::for_span;
