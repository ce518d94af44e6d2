//! Calendar expressions, as in `systemd.time(7)`.
//!
//! Text becomes a list of [`Term`]s, which is what prints, and a [`Pattern`] of bit sets, which is
//! what the search for a wall-clock reading uses. `zoned` turns readings into instants.

mod display;
mod expression;
mod parse;
mod pattern;
mod term;
mod weekdays;
mod zoned;

pub use self::expression::Calendar;
pub(crate) use self::weekdays::Weekdays;
