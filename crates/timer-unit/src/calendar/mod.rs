//! Calendar expressions, as in `systemd.time(7)`.
//!
//! Text becomes a list of [`Term`]s, which is what prints, and a [`Pattern`] of bit sets, which is
//! what the search for a wall-clock reading uses. `zoned` turns readings into instants.

mod display;
mod parse;
mod pattern;
mod term;
mod weekdays;
mod zoned;

use std::iter;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::pattern::Pattern;
use self::term::{Field, Term};
pub(crate) use self::weekdays::Weekdays;
use crate::zone::NamedZone;
use crate::{ParseError, hint};

/// A set of times such as `Mon..Fri 03:00`, between 1970 and 2199.
///
/// No time is lost to daylight saving. One that the clocks skip comes once, at the end of the gap.
/// In an hour that they repeat, a `*` hour matches both passes and any other only the first.
///
/// ```
/// use sdevent_timer_unit::Calendar;
/// use sdevent_timer_unit::jiff::tz::TimeZone;
///
/// let calendar: Calendar = "mon..fri 3:00 Europe/Berlin".parse()?;
/// assert_eq!(calendar.to_string(), "Mon..Fri *-*-* 03:00:00 Europe/Berlin");
///
/// let saturday = "2025-01-04T00:00:00Z".parse()?;
/// let next = calendar.next_after(saturday, &TimeZone::UTC);
/// assert_eq!(next, Some("2025-01-06T02:00:00Z".parse()?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Calendar {
    weekdays: Weekdays,
    /// Sorted and distinct. A field without terms is `*`.
    terms: Box<[Term]>,
    zone: Option<NamedZone>,
    pattern: Pattern,
}

impl Calendar {
    fn new(weekdays: Weekdays, mut terms: Vec<Term>, zone: Option<NamedZone>) -> Self {
        terms.sort_unstable();
        terms.dedup();
        if terms.contains(&Term::EVERY_SECOND) {
            terms.retain(|term| *term == Term::EVERY_SECOND || !term.is_whole_seconds());
        }
        Self {
            pattern: Pattern::new(weekdays, &terms),
            weekdays,
            terms: terms.into(),
            zone,
        }
    }

    /// The first time strictly after `base`, or `None` if there is none.
    ///
    /// `local` is the zone to use unless the expression names its own; see
    /// [`local_zone`](crate::local_zone).
    pub fn next_after(&self, base: Timestamp, local: &TimeZone) -> Option<Timestamp> {
        zoned::next_after(self, base, self.zone().unwrap_or(local))
    }

    /// Every time after `base`, in order.
    pub fn times_after(
        &self,
        base: Timestamp,
        local: &TimeZone,
    ) -> impl Iterator<Item = Timestamp> + use<'_> {
        let local = local.clone();
        let next = move |&time: &Timestamp| self.next_after(time, &local);
        iter::successors(next(&base), next)
    }

    /// The zone that the expression names.
    pub fn zone(&self) -> Option<&TimeZone> {
        self.zone.as_ref().map(|zone| &zone.rules)
    }

    /// Whether the hour is `*`, which makes it a rhythm and not a time of day.
    pub(crate) fn has_wildcard_hour(&self) -> bool {
        self.pattern.has_wildcard_hour()
    }
}

impl FromStr for Calendar {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text).map_err(|error| error.with_hint(hint::for_calendar(text)))
    }
}

/// The part of the sorted `terms` that is about `field`.
fn terms_of(terms: &[Term], field: Field) -> &[Term] {
    let from = terms.partition_point(|term| term.field < field);
    let to = terms.partition_point(|term| term.field <= field);
    &terms[from..to]
}
