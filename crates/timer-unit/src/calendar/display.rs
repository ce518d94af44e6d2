//! Prints an expression in systemd's normalised form.

use std::fmt;

use super::expression::{Calendar, terms_of};
use super::term::{Field, Term};
use super::weekdays::Weekdays;

/// systemd's normalised form.
impl fmt::Display for Calendar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.weekdays != Weekdays::ALL {
            write!(f, "{} ", self.weekdays)?;
        }
        let day = match terms_of(&self.terms, Field::DayFromEnd) {
            [] => ("-", Field::Day),
            _ => ("~", Field::DayFromEnd),
        };
        for (separator, field) in [
            ("", Field::Year),
            ("-", Field::Month),
            day,
            (" ", Field::Hour),
            (":", Field::Minute),
            (":", Field::Second),
        ] {
            f.write_str(separator)?;
            match terms_of(&self.terms, field) {
                [] | [Term::EVERY_SECOND] => f.write_str("*")?,
                [first, others @ ..] => {
                    write!(f, "{first}")?;
                    others.iter().try_for_each(|term| write!(f, ",{term}"))?;
                }
            }
        }
        self.zone
            .iter()
            .try_for_each(|zone| write!(f, " {}", zone.name))
    }
}
