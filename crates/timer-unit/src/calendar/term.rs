//! One item of a field's list: `5`, `5/10`, `5..30` or `5..30/10`.

use std::fmt;
use std::ops::RangeInclusive;

use crate::parse_error::{ParseError, Quoted};

/// Seconds are counted in microseconds.
pub(super) const SECOND: u32 = 1_000_000;

/// A part of a date or time, in the order written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Field {
    Year,
    Month,
    Day,
    /// The day after `~`: 1 is the month's last.
    DayFromEnd,
    Hour,
    Minute,
    Second,
}

impl Field {
    pub(super) const fn range(self) -> RangeInclusive<u32> {
        match self {
            Self::Year => 1970..=2199,
            Self::Month => 1..=12,
            Self::Day => 1..=31,
            Self::DayFromEnd => 1..=28,
            Self::Hour => 0..=23,
            Self::Minute => 0..=59,
            Self::Second => 0..=60 * SECOND - 1,
        }
    }

    /// What the digit 1 stands for.
    const fn unit(self) -> u32 {
        match self {
            Self::Second => SECOND,
            _ => 1,
        }
    }

    pub(super) const fn name(self) -> &'static str {
        match self {
            Self::Year => "year",
            Self::Month => "month",
            Self::Day => "day",
            Self::DayFromEnd => "day after `~`",
            Self::Hour => "hour",
            Self::Minute => "minute",
            Self::Second => "second",
        }
    }

    fn parse_number(self, text: &str) -> Option<u32> {
        let (mut value, mut rest) = (0_u64, text.as_bytes());
        while let [digit @ b'0'..=b'9', tail @ ..] = rest {
            value = (value * 10 + u64::from(digit - b'0')).min(u32::MAX.into());
            rest = tail;
        }
        let fraction = match rest {
            _ if rest.len() == text.len() => return None,
            [] => 0,
            [b'.', digits @ ..] if self == Self::Second => rounded_micros(digits)?,
            _ => return None,
        };
        Some(u32::try_from(value * u64::from(self.unit()) + fraction).unwrap_or(u32::MAX))
    }

    fn parse_value(self, text: &str) -> Option<u32> {
        Some(match (self, self.parse_number(text)?) {
            (Self::Year, year @ 0..70) => year + 2000,
            (Self::Year, year @ 70..100) => year + 1900,
            (_, value) => value,
        })
    }

    fn write(self, f: &mut fmt::Formatter<'_>, value: u32, width: usize) -> fmt::Result {
        write!(f, "{:0width$}", value / self.unit())?;
        match value % self.unit() {
            0 => Ok(()),
            micros => write!(f, ".{micros:06}"),
        }
    }
}

fn rounded_micros(digits: &[u8]) -> Option<u64> {
    let valid = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    let digit = |place| digits.get(place).map_or(0, |digit| u64::from(digit - b'0'));
    valid.then(|| ((0..7).fold(0, |sum, place| sum * 10 + digit(place)) + 5) / 10)
}

/// The values `start`, `start + step`, … up to `stop`. Terms sort as systemd prints them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Term {
    pub(super) field: Field,
    start: u32,
    /// A value that the steps reach, above `start`; or 0 for the field's end.
    stop: u32,
    /// 0 for a single value.
    step: u32,
}

impl Term {
    /// What `*` means for seconds, which would otherwise match each microsecond.
    pub(super) const EVERY_SECOND: Self = Self {
        step: SECOND,
        ..Self::single(Field::Second, 0)
    };

    pub(super) const fn single(field: Field, start: u32) -> Self {
        Self {
            field,
            start,
            stop: 0,
            step: 0,
        }
    }

    pub(super) fn parse(field: Field, text: &str) -> Result<Self, ParseError> {
        Self::parse_or_explain(field, text).map_err(|fault| {
            let (name, text, range) = (field.name(), Quoted(text), field.range());
            let (first, last) = (range.start(), range.end() / field.unit());
            ParseError::new(match fault {
                Fault::Syntax => format!("{text} is no {name}"),
                Fault::Range => format!("the {name} must be {first} to {last}, not {text}"),
                Fault::Backwards => format!("the range {text} does not run upwards"),
                Fault::ZeroStep => format!("the step in {text} is zero"),
                Fault::LongStep => {
                    format!("{text} never repeats, since the {name} must be {first} to {last}")
                }
            })
        })
    }

    fn parse_or_explain(field: Field, text: &str) -> Result<Self, Fault> {
        let range = field.range();
        let check = |term: Self| match range.contains(&term.start) && term.stop <= *range.end() {
            true => Ok(term),
            false => Err(Fault::Range),
        };
        if let Some(value) = field.parse_value(text) {
            return check(Self::single(field, value));
        }

        let (values, step) = match text.split_once('/') {
            Some((values, step)) => (values, Some(field.parse_number(step).ok_or(Fault::Syntax)?)),
            None => (text, None),
        };
        match step {
            Some(0) => return Err(Fault::ZeroStep),
            Some(step) if step > i32::MAX as u32 => return Err(Fault::LongStep),
            _ => {}
        }
        let value = |text| field.parse_value(text).ok_or(Fault::Syntax);
        let (start, stop) = match values.split_once("..") {
            Some((start, stop)) => (value(start)?, Some(value(stop)?)),
            None => (value(values)?, None),
        };
        let single = check(Self::single(field, start))?;
        let (has_step, step) = (step.is_some(), step.unwrap_or(field.unit()));

        let Some(stop) = stop else {
            let room = match field {
                Field::DayFromEnd => start - range.start(),
                _ => range.end() - start,
            };
            return (step <= room)
                .then_some(Self { step, ..single })
                .ok_or(Fault::LongStep);
        };
        match stop.checked_sub(start).ok_or(Fault::Backwards)? / step {
            0 if field == Field::Second && !has_step => Err(Fault::Backwards),
            0 => Ok(single),
            steps => {
                let stop = start + steps * step;
                check(Self {
                    stop,
                    step,
                    ..single
                })
            }
        }
    }

    /// The lowest value and the bound on the highest.
    fn bounds(self) -> (u32, u32) {
        match (self.field, self.stop, self.step) {
            (_, _, 0) => (self.start, self.start),
            // `~7/3` moves towards the month's end: 7, 4, 1.
            (Field::DayFromEnd, 0, step) => ((self.start - 1) % step + 1, self.start),
            (field, 0, _) => (self.start, *field.range().end()),
            (_, stop, _) => (self.start, stop),
        }
    }

    /// The values as a bit set, for the fields that end below 64.
    pub(super) fn bits(self) -> u64 {
        let (low, high) = self.bounds();
        let values = (low..=high).step_by(self.step.max(1) as usize);
        values.fold(0, |bits, value| bits | 1 << value)
    }

    /// The lowest value that is at least `from`.
    pub(super) fn first_from(self, from: u32) -> Option<u32> {
        let (low, high) = self.bounds();
        if from <= low {
            return Some(low);
        }
        (from <= high)
            .then(|| low + (from - low).next_multiple_of(self.step))
            .filter(|&value| value <= high)
    }

    pub(super) fn is_whole_seconds(self) -> bool {
        self.field == Field::Second
            && self.start.is_multiple_of(SECOND)
            && self.step.is_multiple_of(SECOND)
    }
}

enum Fault {
    Syntax,
    Range,
    Backwards,
    ZeroStep,
    LongStep,
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.field.write(f, self.start, 2)?;
        let mut implied_step = 0;
        if self.stop != 0 {
            f.write_str("..")?;
            self.field.write(f, self.stop, 2)?;
            implied_step = self.field.unit();
        }
        if self.step != implied_step {
            f.write_str("/")?;
            self.field.write(f, self.step, 1)?;
        }
        Ok(())
    }
}
