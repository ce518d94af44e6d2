//! Reads `[WEEKDAYS] [DATE] [TIME] [ZONE]`, `[WEEKDAYS] @EPOCH` and `SHORTHAND [ZONE]`.

use jiff::Timestamp;
use jiff::tz::Offset;

use super::expression::Calendar;
use super::term::{Field, SECOND, Term};
use super::weekdays::Weekdays;
use crate::parse_error::{ParseError, Quoted};
use crate::zone::NamedZone;

/// The most items in one list, as in systemd. It bounds the time that a search takes.
const LONGEST_LIST: usize = 241;

impl Calendar {
    /// The names that stand for a whole expression. The manual's come first.
    pub(crate) const SHORTHANDS: [(&str, &str); 13] = [
        ("minutely", "*:*"),
        ("hourly", "*:0"),
        ("daily", "0:0"),
        ("weekly", "Mon"),
        ("monthly", "*-1"),
        ("quarterly", "1,4,7,10-1"),
        ("semiannually", "1,7-1"),
        ("yearly", "1-1"),
        ("annually", "1-1"),
        ("anually", "1-1"),
        ("biannually", "1,7-1"),
        ("bi-annually", "1,7-1"),
        ("semi-annually", "1,7-1"),
    ];

    /// Parses without looking for a hint.
    pub(crate) fn parse(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        if text.is_empty() {
            return Err(ParseError::new("the calendar expression is empty"));
        }
        let (body, zone) = match text.rsplit_once(char::is_whitespace) {
            Some((body, zone)) if starts_with_letter(zone) => (body.trim_end(), Some(zone)),
            _ => (text, None),
        };
        let shorthand = Self::SHORTHANDS
            .iter()
            .find(|(name, _)| body.eq_ignore_ascii_case(name));
        let body = shorthand.map_or(body, |(_, meaning)| meaning);

        let mut words = body.split_whitespace().peekable();
        let weekdays = match words.next_if(|word| starts_with_letter(word)) {
            Some(word) => Weekdays::parse(word)?,
            None => Weekdays::ALL,
        };
        let mut terms = Terms(Vec::with_capacity(6));
        let epoch = words.next_if(|word| word.starts_with('@'));
        if let Some(word) = epoch {
            terms.add_epoch(word)?;
        } else {
            if let Some(word) = words.next_if(|word| !word.contains(':')) {
                terms.add_date(word)?;
            }
            terms.add_time(words.next().unwrap_or("0:0"))?;
        }
        if let Some(word) = words.next() {
            let cause = format!("unexpected {} after the time", Quoted(word));
            let order = "the order is weekdays, date, time, zone".to_owned();
            return Err(ParseError::new(cause).with_hint(order));
        }

        let zone = zone.map(NamedZone::parse).transpose()?;
        let zone = epoch.map(|_| NamedZone::utc()).or(zone);
        Ok(Self::new(weekdays, terms.0, zone))
    }
}

fn starts_with_letter(word: &str) -> bool {
    word.starts_with(char::is_alphabetic)
}

struct Terms(Vec<Term>);

impl Terms {
    fn add_epoch(&mut self, word: &str) -> Result<(), ParseError> {
        let time = (word[1..].parse().ok())
            .filter(|&seconds| seconds >= 0)
            .and_then(|seconds| Timestamp::from_second(seconds).ok())
            .map(|time| Offset::UTC.to_datetime(time))
            .filter(|time| Field::Year.range().contains(&(time.year() as u32)))
            .ok_or_else(|| {
                let word = Quoted(word);
                ParseError::new(format!("{word} is no count of seconds from 1970 to 2199"))
            })?;
        self.0.extend([
            Term::single(Field::Year, time.year() as u32),
            Term::single(Field::Month, time.month() as u32),
            Term::single(Field::Day, time.day() as u32),
            Term::single(Field::Hour, time.hour() as u32),
            Term::single(Field::Minute, time.minute() as u32),
            Term::single(Field::Second, time.second() as u32 * SECOND),
        ]);
        Ok(())
    }

    fn add_date(&mut self, word: &str) -> Result<(), ParseError> {
        let Some(at) = word.bytes().rposition(|byte| matches!(byte, b'-' | b'~')) else {
            let cause = format!("{} is neither a date nor a time", Quoted(word));
            let forms = "dates are `YEAR-MONTH-DAY` and times `HOUR:MINUTE`".to_owned();
            return Err(ParseError::new(cause).with_hint(forms));
        };
        let (year, month) = split_at_first(&word[..at], b'-').unwrap_or(("*", &word[..at]));
        let day = match word.as_bytes()[at] {
            b'~' => Field::DayFromEnd,
            _ => Field::Day,
        };
        self.add_list(Field::Year, year)?;
        self.add_list(Field::Month, month)?;
        self.add_list(day, &word[at + 1..])
    }

    fn add_time(&mut self, word: &str) -> Result<(), ParseError> {
        let (hour, rest) = split_at_first(word, b':').ok_or_else(|| {
            let form = "times are `HOUR:MINUTE` or `HOUR:MINUTE:SECOND`".to_owned();
            ParseError::new(format!("{} is no time", Quoted(word))).with_hint(form)
        })?;
        let (minute, second) = split_at_first(rest, b':').unwrap_or((rest, "0"));
        self.add_list(Field::Hour, hour)?;
        self.add_list(Field::Minute, minute)?;
        self.add_list(Field::Second, second)
    }

    fn add_list(&mut self, field: Field, mut list: &str) -> Result<(), ParseError> {
        if list == "*" {
            self.0
                .extend((field == Field::Second).then_some(Term::EVERY_SECOND));
            return Ok(());
        }
        for _ in 0..LONGEST_LIST {
            let Some((item, rest)) = split_at_first(list, b',') else {
                self.0.push(Term::parse(field, list)?);
                return Ok(());
            };
            self.0.push(Term::parse(field, item)?);
            list = rest;
        }
        let name = field.name();
        Err(ParseError::new(format!(
            "the {name} lists over {LONGEST_LIST} items"
        )))
    }
}

/// `split_once` without the set-up of its searcher, which costs more than these short scans.
fn split_at_first(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}
