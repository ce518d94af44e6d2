//! Translates a crontab line.

use super::slip::LONGEST_HABIT;
use crate::calendar::{Calendar, Weekdays};

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

/// The settings that do what the crontab line `text` does, if it is one.
pub(crate) fn for_cron_line(text: &str) -> Option<String> {
    // Whatever follows the five fields is the command.
    let words: Vec<_> = text.split_whitespace().take(6).collect();
    let expressions = match words[..] {
        _ if words.iter().take(5).any(|word| word.len() > LONGEST_HABIT) => return None,
        ["@reboot", ..] => return Some("that is cron's syntax, so write `OnBootSec=0`".to_owned()),
        ["@midnight", ..] => vec!["daily".to_owned()],
        // cron's week starts on Sunday, and systemd's on Monday.
        ["@weekly", ..] => vec!["Sun 00:00".to_owned()],
        [
            word @ ("@hourly" | "@daily" | "@monthly" | "@yearly" | "@annually"),
            ..,
        ] => {
            vec![word[1..].to_owned()]
        }
        // A sixth field is the dialect with seconds, where the five mean something else.
        [_, _, _, _, _, sixth] if weekdays(sixth).is_some() => return None,
        [minute, hour, day, month, weekday, ..] => translated([minute, hour, day, month, weekday])?,
        _ => return None,
    };
    let settings: Vec<_> = (expressions.iter())
        .map(|expression| format!("`OnCalendar={expression}`"))
        .collect();
    Some(format!(
        "that is cron's syntax, so write {}",
        settings.join(" and ")
    ))
}

/// The hint for what looks like a crontab line, but has no certain translation.
pub(super) fn for_cron_dialect(text: &str) -> Option<String> {
    let is_field = |word: &&str| word.bytes().all(|byte| b"0123456789*/,-".contains(&byte));
    let words: Vec<_> = text.split_whitespace().take(5).collect();
    (words.len() == 5 && words[..2].iter().all(is_field)).then(|| {
        "that looks like cron's syntax, but the form is `Mon..Fri *-*-* 03:00:00`: weekdays, \
         year-month-day, hour:minute:second"
            .to_owned()
    })
}

fn translated([minute, hour, day, month, weekday]: [&str; 5]) -> Option<Vec<String>> {
    let list = |field: &str, first| field.replace('-', "..").replace("*/", &format!("{first}/"));
    let mut month = month.to_lowercase();
    for (name, number) in MONTHS.into_iter().zip(1..) {
        month = month.replace(name, &number.to_string());
    }
    let expression = |weekdays: Weekdays, day: &str| {
        let (month, day) = (list(&month, 1), list(day, 1));
        let (hour, minute) = (list(hour, 0), list(minute, 0));
        let calendar = Calendar::parse(&format!("{weekdays} *-{month}-{day} {hour}:{minute}"));
        calendar.ok().map(|calendar| calendar.to_string())
    };
    let days = weekdays(weekday)?;
    if day.starts_with('*') || weekday.starts_with('*') {
        return Some(vec![expression(days, day)?]);
    }
    // Given both, cron runs when either matches, and systemd when both do.
    Some(vec![
        expression(Weekdays::ALL, day)?,
        expression(days, "*")?,
    ])
}

/// Reads cron's weekday field, where Sunday is both 0 and 7.
fn weekdays(field: &str) -> Option<Weekdays> {
    let number = |day: &str| match Weekdays::day_named(day) {
        Some(from_monday) => Some((from_monday + 1) % 7),
        None => day.parse().ok().filter(|&day| day <= 7),
    };
    let mut days = Vec::new();
    for item in field.split(',') {
        let (range, step) = item.split_once('/').unwrap_or((item, "1"));
        let (first, last) = match range {
            "*" | "?" => ("0", "6"),
            _ => range.split_once('-').unwrap_or((range, range)),
        };
        let (first, last) = (number(first)?, number(last)?);
        let last = if last < first { last + 7 } else { last };
        days.extend((first..=last).step_by(step.parse().ok().filter(|&step| step > 0)?));
    }
    Some(Weekdays::of(days.into_iter().map(|day| day + 6)))
}
