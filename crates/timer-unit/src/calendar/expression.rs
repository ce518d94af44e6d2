//! A calendar expression that has been read.

use jiff::tz::TimeZone;

use super::pattern::Pattern;
use super::term::{Field, Term};
use super::weekdays::Weekdays;
use crate::zone::NamedZone;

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
    pub(super) weekdays: Weekdays,
    /// Sorted and distinct. A field without terms is `*`.
    pub(super) terms: Box<[Term]>,
    pub(super) zone: Option<NamedZone>,
    pub(super) pattern: Pattern,
}

impl Calendar {
    pub(super) fn new(weekdays: Weekdays, mut terms: Vec<Term>, zone: Option<NamedZone>) -> Self {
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

    /// The zone that the expression names.
    pub fn zone(&self) -> Option<&TimeZone> {
        self.zone.as_ref().map(|zone| &zone.rules)
    }

    /// Whether the hour is `*`, which makes it a rhythm and not a time of day.
    pub(crate) fn has_wildcard_hour(&self) -> bool {
        self.pattern.has_wildcard_hour()
    }
}

/// The part of the sorted `terms` that is about `field`.
pub(super) fn terms_of(terms: &[Term], field: Field) -> &[Term] {
    let from = terms.partition_point(|term| term.field < field);
    let to = terms.partition_point(|term| term.field <= field);
    &terms[from..to]
}
