//! Habits in calendar expressions.

use super::cron::for_cron_dialect;
use super::{LONGEST_HABIT, closest, for_cron_line, for_decoration, span, undecorated};
use crate::calendar::Weekdays;
use crate::parse_error::Quoted;
use crate::span::{DAY, HOUR, MINUTE};
use crate::{Calendar, TimeSpan};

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
        .or_else(|| for_interval(span::loosely(bare)?))
        .or_else(|| Some(format!("write {}", Quoted(&respelt(bare)?))))
}

pub(super) fn for_bare_step(text: &str) -> Option<String> {
    let minutes: u32 = text.strip_prefix("*/")?.parse().ok()?;
    for_interval(TimeSpan::from_micros(u64::from(minutes) * MINUTE))
}

fn for_interval(span: TimeSpan) -> Option<String> {
    if matches!(span, TimeSpan::ZERO | TimeSpan::INFINITY) {
        return None;
    }
    let word = span.to_string().replace(' ', "");
    let monotonic = format!("`OnActiveSec={word}` and `OnUnitActiveSec={word}`");
    Some(match on_the_clock(span) {
        Some(calendar) => {
            format!("to run every {span}, write `OnCalendar={calendar}`, or {monotonic}")
        }
        None => format!("to run every {span}, write {monotonic}"),
    })
}

/// The expression whose times are `span` apart, if it divides the clock evenly.
fn on_the_clock(span: TimeSpan) -> Option<String> {
    let micros = span.as_micros();
    let count = |unit: u64, whole: u64| {
        (micros.is_multiple_of(unit) && whole.is_multiple_of(micros)).then(|| micros / unit)
    };
    match micros {
        MINUTE => Some("minutely".to_owned()),
        HOUR => Some("hourly".to_owned()),
        DAY => Some("daily".to_owned()),
        _ if micros == 7 * DAY => Some("weekly".to_owned()),
        _ => (count(MINUTE / 60, MINUTE).map(|seconds| format!("*:*:0/{seconds}")))
            .or_else(|| count(MINUTE, HOUR).map(|minutes| format!("*:0/{minutes}")))
            .or_else(|| count(HOUR, DAY).map(|hours| format!("0/{hours}:00"))),
    }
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
