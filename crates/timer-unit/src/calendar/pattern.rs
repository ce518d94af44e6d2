//! Finds the next wall-clock reading that an expression matches, with no thought of zones.
//!
//! Every day that matches has the same times, so date and time are searched apart, and nothing is
//! ever retried. The worst case looks once at each month up to 2199.

use jiff::civil::{Date, DateTime, Time};

use super::term::{Field, SECOND, Term};
use super::weekdays::Weekdays;

/// An expression's fields in the form that is quickest to search. Bit n stands for the value n.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Pattern {
    weekdays: Weekdays,
    months: u64,
    days: u64,
    days_count_from_end: bool,
    hours: u64,
    wildcard_hour: bool,
    minutes: u64,
    /// Years and seconds have too many values for a word. Their terms are the first and the last.
    year_terms: usize,
    second_terms: usize,
}

impl Pattern {
    pub(super) fn new(weekdays: Weekdays, terms: &[Term]) -> Self {
        let (mut year_terms, mut second_terms) = (0, 0);
        let mut sets = [0; Field::Second as usize];
        for term in terms {
            match term.field {
                Field::Year => year_terms += 1,
                Field::Second => second_terms += 1,
                field => sets[field as usize] |= term.bits(),
            }
        }
        let set = |field: Field| match sets[field as usize] {
            0 => (2 << field.range().end()) - (1 << field.range().start()),
            listed => listed,
        };
        let days_count_from_end = sets[Field::DayFromEnd as usize] != 0;
        Self {
            weekdays,
            months: set(Field::Month),
            days: match days_count_from_end {
                true => set(Field::DayFromEnd).reverse_bits(),
                false => set(Field::Day),
            },
            days_count_from_end,
            hours: set(Field::Hour),
            wildcard_hour: sets[Field::Hour as usize] == 0,
            minutes: set(Field::Minute),
            year_terms,
            second_terms,
        }
    }

    pub(super) fn has_wildcard_hour(&self) -> bool {
        self.wildcard_hour
    }

    /// The first match at or after `from`. `terms` are those that the pattern was made from.
    pub(super) fn first_from(&self, terms: &[Term], from: DateTime) -> Option<DateTime> {
        let years = &terms[..self.year_terms];
        let seconds = &terms[terms.len() - self.second_terms..];
        let time_today = self.first_time_from(seconds, from.time());
        let first_day = match time_today {
            Some(_) => from.date(),
            None => from.date().tomorrow().ok()?,
        };
        let date = self.first_date_from(years, first_day)?;
        let time = match time_today {
            Some(time) if date == from.date() => time,
            _ => self.first_time_from(seconds, Time::MIN)?,
        };
        Some(date.to_datetime(time))
    }

    fn first_time_from(&self, seconds: &[Term], from: Time) -> Option<Time> {
        let (from_hour, from_minute) = (from.hour() as u32, from.minute() as u32);
        let from_micros = from.second() as u32 * SECOND + from.subsec_nanosecond() as u32 / 1000;
        for hour in bits_from(self.hours, from_hour) {
            let is_first_hour = hour == from_hour;
            for minute in bits_from(self.minutes, if is_first_hour { from_minute } else { 0 }) {
                let is_first_minute = is_first_hour && minute == from_minute;
                let from = if is_first_minute { from_micros } else { 0 };
                if let Some(micros) = first_value_from(seconds, from) {
                    let (second, nanos) = (micros / SECOND, micros % SECOND * 1000);
                    return Time::new(hour as i8, minute as i8, second as i8, nanos as i32).ok();
                }
            }
        }
        None
    }

    fn first_date_from(&self, years: &[Term], from: Date) -> Option<Date> {
        let mut year = from.year().max(*Field::Year.range().start() as i16);
        loop {
            year = match years {
                [] => Field::Year
                    .range()
                    .contains(&(year as u32))
                    .then_some(year)?,
                _ => first_value_from(years, year as u32)? as i16,
            };
            let is_first_year = year == from.year();
            let from_month = if is_first_year { from.month() } else { 1 };
            for month in bits_from(self.months, from_month as u32) {
                let first = Date::new(year, month as i8, 1).ok()?;
                let is_first_month = is_first_year && first.month() == from_month;
                let from_day = if is_first_month { from.day() } else { 1 };
                if let Some(day) = bits_from(self.days_of_month(first), from_day as u32).next() {
                    return Date::new(year, month as i8, day as i8).ok();
                }
            }
            year += 1;
        }
    }

    fn days_of_month(&self, first: Date) -> u64 {
        let length = first.days_in_month();
        let days = match self.days_count_from_end {
            // Reversed, the last day is bit 62.
            true => self.days >> (62 - length),
            false => self.days & ((2 << length) - 1),
        };
        if days == 0 || self.weekdays == Weekdays::ALL {
            return days;
        }
        days & self.weekdays.days_of_month(first.weekday())
    }
}

fn first_value_from(terms: &[Term], from: u32) -> Option<u32> {
    terms.iter().filter_map(|term| term.first_from(from)).min()
}

/// The members of `set` that are at least `from`, in rising order.
fn bits_from(set: u64, from: u32) -> impl Iterator<Item = u32> {
    let mut rest = set & (u64::MAX << from);
    std::iter::from_fn(move || {
        let lowest = (rest != 0).then(|| rest.trailing_zeros())?;
        rest &= rest - 1;
        Some(lowest)
    })
}
