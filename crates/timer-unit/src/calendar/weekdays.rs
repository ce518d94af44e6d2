//! The weekday part of an expression: `Mon..Wed,Sat`.

use std::fmt;

use jiff::civil::Weekday;

use crate::parse_error::{ParseError, Quoted};

const NAMES: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

/// A set of weekdays. Bit 0 is Monday.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Weekdays(u8);

impl Weekdays {
    pub(crate) const ALL: Self = Self(0x7f);

    /// The set of these days, where 0 is Monday and 7 is Monday again.
    pub(crate) fn of(days: impl IntoIterator<Item = usize>) -> Self {
        Self(days.into_iter().fold(0, |set, day| set | 1 << (day % 7)))
    }

    /// The day with this full or three-letter name, where 0 is Monday.
    pub(crate) fn day_named(name: &str) -> Option<usize> {
        let is_named = |full: &str| name.eq_ignore_ascii_case(full);
        NAMES
            .iter()
            .position(|full| is_named(&full[..3]) || is_named(full))
    }

    pub(super) fn parse(text: &str) -> Result<Self, ParseError> {
        let day = |name| {
            Self::day_named(name)
                .ok_or_else(|| ParseError::new(format!("{} is no weekday", Quoted(name))))
        };
        let mut set = 0;
        for item in text.strip_suffix(',').unwrap_or(text).split(',') {
            let (first, last) = match item.bytes().position(|byte| matches!(byte, b'.' | b'-')) {
                Some(at) => {
                    let (first, rest) = item.split_at(at);
                    let last = rest.strip_prefix("..").or(rest.strip_prefix('-'));
                    (day(first)?, day(last.unwrap_or(item))?)
                }
                None => day(item).map(|day| (day, day))?,
            };
            if first > last {
                let wrapped = Self::of(first..=last + 7);
                let cause = format!("the range {} runs past Sunday", Quoted(item));
                return Err(ParseError::new(cause).with_hint(format!("write `{wrapped}`")));
            }
            set |= Self::of(first..=last).0;
        }
        Ok(Self(set))
    }

    /// The matching days of a month that starts on `first`. Bit 1 is the first day.
    pub(super) fn days_of_month(self, first: Weekday) -> u64 {
        const SIX_WEEKS: u64 = 1 | 1 << 7 | 1 << 14 | 1 << 21 | 1 << 28 | 1 << 35;
        ((u64::from(self.0) * SIX_WEEKS) >> first.to_monday_zero_offset()) << 1
    }
}

impl fmt::Display for Weekdays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |day: u32| &NAMES[day as usize][..3];
        let (mut rest, mut comma) = (self.0, "");
        while rest != 0 {
            let first = rest.trailing_zeros();
            let last = first + (rest >> first).trailing_ones() - 1;
            write!(f, "{comma}{}", short(first))?;
            match last - first {
                0 => {}
                1 => write!(f, ",{}", short(last))?,
                _ => write!(f, "..{}", short(last))?,
            }
            rest &= u8::MAX << (last + 1);
            comma = ",";
        }
        Ok(())
    }
}
