//! Stamps: when a persistent timer last elapsed.
//!
//! ```text
//! sdevent-timer stamp 1
//! last-elapse 2025-01-01T03:00:00Z
//! ```
//!
//! Later versions may add lines, but keep `last-elapse`, so every version reads every other's.

use std::fmt;

use jiff::Timestamp;

const MAGIC: &str = "sdevent-timer stamp ";
const VERSION: u32 = 1;
const LAST_ELAPSE: &str = "last-elapse ";
const SERVED_UNTIL: &str = "served-until ";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) last_elapse: Timestamp,
    /// Calendar times after this one are still to run. A fixed delay puts it before the elapse.
    pub(crate) served_until: Timestamp,
}

impl Stamp {
    pub(crate) fn at(time: Timestamp) -> Self {
        Self {
            last_elapse: time,
            served_until: time,
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.lines()
            .next()?
            .strip_prefix(MAGIC)?
            .parse::<u32>()
            .ok()?;
        let time = |label| {
            text.lines()
                .find_map(|line| line.strip_prefix(label))?
                .parse()
                .ok()
        };
        let last_elapse: Timestamp = time(LAST_ELAPSE)?;
        let served_until = time(SERVED_UNTIL).map_or(last_elapse, |time| last_elapse.min(time));
        Some(Self {
            last_elapse,
            served_until,
        })
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{MAGIC}{VERSION}\n{LAST_ELAPSE}{}", self.last_elapse)?;
        if self.served_until != self.last_elapse {
            writeln!(f, "{SERVED_UNTIL}{}", self.served_until)?;
        }
        Ok(())
    }
}
