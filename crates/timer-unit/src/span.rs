//! Time spans, as in `systemd.time(7)`.

use std::fmt;
use std::time::Duration;

use crate::parse_error::{ParseError, Quoted};

const MILLISECOND: u64 = 1000;
const SECOND: u64 = 1000 * MILLISECOND;
pub(crate) const MINUTE: u64 = 60 * SECOND;
pub(crate) const HOUR: u64 = 60 * MINUTE;
pub(crate) const DAY: u64 = 24 * HOUR;
const YEAR: u64 = 365 * DAY + DAY / 4;

/// Each unit's length and spellings, longest first. The first spelling is the one printed.
pub(crate) const UNITS: [(u64, &[&str]); 9] = [
    (YEAR, &["y", "year", "years"]),
    (YEAR / 12, &["month", "months", "M"]),
    (7 * DAY, &["w", "week", "weeks"]),
    (DAY, &["d", "day", "days"]),
    (HOUR, &["h", "hr", "hour", "hours"]),
    (MINUTE, &["min", "m", "minute", "minutes"]),
    (SECOND, &["s", "sec", "second", "seconds"]),
    (MILLISECOND, &["ms", "msec"]),
    (1, &["us", "usec", "\u{b5}s", "\u{3bc}s"]),
];

/// A length of time such as `1h 30min`, to the microsecond, or `infinity`.
///
/// ```
/// use sdevent_timer_unit::TimeSpan;
///
/// let span: TimeSpan = "90 minutes".parse()?;
/// assert_eq!(span.to_string(), "1h 30min");
/// assert_eq!(span.as_duration().as_secs(), 5400);
/// # Ok::<(), sdevent_timer_unit::ParseError>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimeSpan(u64);

impl TimeSpan {
    /// No time at all.
    pub const ZERO: Self = Self(0);

    /// The span that never ends.
    pub const INFINITY: Self = Self(u64::MAX);

    /// This many microseconds. The largest number is [`INFINITY`](Self::INFINITY).
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    /// The length in microseconds.
    pub const fn as_micros(self) -> u64 {
        self.0
    }

    /// The length. [`INFINITY`](Self::INFINITY) is some 584,000 years.
    pub const fn as_duration(self) -> Duration {
        Duration::from_micros(self.0)
    }

    /// Parses without looking for a hint.
    pub(crate) fn parse(text: &str) -> Result<Self, ParseError> {
        let mut rest = text.trim();
        match rest {
            "" => return Err(ParseError::new("the time span is empty")),
            "infinity" => return Ok(Self::INFINITY),
            _ => {}
        }
        let mut total = 0_u64;
        while !rest.is_empty() {
            total = total.saturating_add(take_term(&mut rest)?);
        }
        if total == u64::MAX {
            return Err(ParseError::new("the time span is too long")
                .with_hint("for no end, write `infinity`".to_owned()));
        }
        Ok(Self(total))
    }
}

/// Removes one number and its unit from the front. Too many microseconds give `u64::MAX`.
fn take_term(rest: &mut &str) -> Result<u64, ParseError> {
    let term = *rest;
    let expected_number = || ParseError::new(format!("expected a number at {}", Quoted(term)));
    if term.starts_with('-') {
        return Err(ParseError::new("a time span cannot be negative"));
    }
    *rest = term.strip_prefix('+').unwrap_or(term);
    let whole = take_while(rest, |char| char.is_ascii_digit());
    let mut fraction = "";
    if let Some(after_point) = rest.strip_prefix('.') {
        *rest = after_point;
        fraction = take_while(rest, |char| char.is_ascii_digit());
        if fraction.is_empty() {
            return Err(expected_number());
        }
    }
    if whole.is_empty() && !term.starts_with('.') {
        return Err(expected_number());
    }

    let spaced = !take_while(rest, char::is_whitespace).is_empty();
    let unit = match take_while(rest, char::is_alphabetic) {
        "" if spaced || rest.is_empty() => SECOND,
        "" => {
            return Err(ParseError::new(format!(
                "expected a unit at {}",
                Quoted(rest)
            )));
        }
        name => unit_named(name)?,
    };
    *rest = rest.trim_start();
    Ok(scale(whole, fraction, unit).unwrap_or(u64::MAX))
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|char| !wanted(char)).unwrap_or(rest.len()));
    taken
}

fn unit_named(name: &str) -> Result<u64, ParseError> {
    let unit = UNITS.iter().find(|(_, names)| names.contains(&name));
    unit.map(|&(micros, _)| micros).ok_or_else(|| {
        ParseError::new(format!("{} is no unit of time", Quoted(name)))
            .with_hint("the units are us, ms, s, min, h, d, w, month and y".to_owned())
    })
}

/// `whole.fraction` units in microseconds, with systemd's limits and its truncation of each digit.
fn scale(whole: &str, fraction: &str, unit: u64) -> Option<u64> {
    let whole = match whole {
        "" => 0,
        digits => digits.parse::<i64>().ok()?.unsigned_abs(),
    };
    let mut micros = (whole < u64::MAX / unit).then(|| whole * unit)?;
    let mut place = unit;
    for digit in fraction.bytes() {
        place /= 10;
        micros += u64::from(digit - b'0') * place;
    }
    Some(micros)
}

/// systemd's normalised form.
impl fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ZERO => return f.write_str("0"),
            Self::INFINITY => return f.write_str("infinity"),
            _ => {}
        }
        let (mut rest, mut space) = (self.0, "");
        for (unit, names) in UNITS {
            let (whole, name) = (rest / unit, names[0]);
            rest %= unit;
            if whole == 0 {
                continue;
            }
            if unit <= SECOND && rest > 0 {
                let digits = unit.ilog10() as usize;
                return write!(f, "{space}{whole}.{rest:0digits$}{name}");
            }
            write!(f, "{space}{whole}{name}")?;
            space = " ";
        }
        Ok(())
    }
}
