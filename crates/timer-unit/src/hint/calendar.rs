//! Habits in calendar expressions.

use std::str::FromStr;

use super::cron::{for_cron_dialect, for_cron_line};
use super::interval::{everyday_span, for_bare_step, for_interval};
use super::slip::{LONGEST_HABIT, closest, for_decoration, undecorated};
use crate::calendar::{Calendar, Weekdays};
use crate::parse_error::{ParseError, Quoted};

impl FromStr for Calendar {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text).map_err(|error| error.with_hint(for_calendar(text)))
    }
}

/// What to write instead of `text`, which is no calendar expression.
pub(crate) fn for_calendar(text: &str) -> Option<String> {
    if text.len() > LONGEST_HABIT {
        return None;
    }
    let bare = undecorated(text);
    for_cron_line(text)
        .or_else(|| for_decoration(text, |bare| Calendar::parse(bare).is_ok()))
        .or_else(|| for_cron_line(bare))
        .or_else(|| for_bare_step(bare))
        .or_else(|| for_cron_dialect(bare))
        .or_else(|| for_interval(everyday_span(bare)?))
        .or_else(|| Some(format!("write {}", Quoted(&respelt(bare)?))))
}

/// Mends each word in turn, and returns the whole if that makes it valid.
fn respelt(text: &str) -> Option<String> {
    let text = text.strip_prefix("OnCalendar=").unwrap_or(text);
    let mut text = text.replace(['–', '—', '−'], "-").replace('…', "..");
    for (habit, right) in [("...", ".."), (" .. ", ".."), (" - ", ".."), (", ", ",")] {
        text = text.replace(habit, right);
    }
    for half in ["am", "pm", "AM", "PM"] {
        text = text.replace(&format!(" {half}"), half);
    }
    let has_time = text.contains(':') || text.split_whitespace().any(|w| twelve_hour(w).is_some());
    let is_filler = |word: &str| match &*word.to_lowercase() {
        "at" | "on" | "every" | "and" => true,
        "daily" | "day" => has_time,
        _ => false,
    };
    let words = text.split_whitespace().filter(|word| !is_filler(word));
    // Weekdays go first, in one list.
    let (days, rest): (Vec<_>, Vec<_>) = words.map(respelt_word).partition(|word| is_days(word));
    let text = [days.join(","), rest.join(" ")].join(" ").trim().to_owned();
    Calendar::parse(&text).is_ok().then_some(text)
}

fn respelt_word(word: &str) -> String {
    if let Some(time) = twelve_hour(word) {
        return time;
    }
    if word.starts_with(char::is_alphabetic) {
        return respelt_name(word);
    }
    if let Some((date, time)) = word.split_once('T') {
        return format!("{date} {}", time.replace('Z', " UTC"));
    }
    if matches!(word, "24:00" | "24:00:00") {
        return word.replacen("24", "00", 1);
    }
    if word.contains(':') {
        // A dash in the hour or minute is cron's range, unless it starts a UTC offset.
        let is_range = word
            .rsplit_once('-')
            .is_some_and(|(head, _)| !head.contains(':'))
            || word.starts_with("*:");
        let word = word.replace("*/", "0/");
        return if is_range {
            word.replace('-', "..")
        } else {
            word
        };
    }
    word.replace("*/", "1/")
}

fn is_days(word: &str) -> bool {
    word.split([',', '.', '-'])
        .any(|day| Weekdays::day_named(day).is_some())
}

fn respelt_name(word: &str) -> String {
    let shorthands = Calendar::SHORTHANDS.map(|(name, _)| name);
    let name = match &*word.to_lowercase() {
        _ if is_days(word) || word.contains('/') => word,
        "weekday" | "weekdays" => "Mon..Fri",
        "weekend" | "weekends" => "Sat,Sun",
        "midnight" | "nightly" => "daily",
        "noon" => "12:00",
        "tues" => "Tue",
        "thur" | "thurs" => "Thu",
        plural if plural.ends_with("days") => &word[..word.len() - 1],
        _ => closest(word, shorthands).unwrap_or(word),
    };
    name.to_owned()
}

/// `3pm` or `3:30pm` on the 24-hour clock.
fn twelve_hour(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    let (time, hours_added) = (word.strip_suffix("am").map(|time| (time, 0)))
        .or(word.strip_suffix("pm").map(|time| (time, 12)))?;
    let (hour, rest) = time.split_once(':').unwrap_or((time, "00"));
    let hour = hour
        .parse::<u8>()
        .ok()
        .filter(|hour| (1..=12).contains(hour))?;
    Some(format!("{:02}:{rest}", hour % 12 + hours_added))
}
