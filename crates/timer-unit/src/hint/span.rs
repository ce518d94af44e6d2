//! Habits in time spans.

use super::calendar::for_bare_step;
use super::{LONGEST_HABIT, for_cron_line, for_decoration, undecorated};
use crate::parse_error::Quoted;
use crate::span::UNITS;
use crate::{Calendar, TimeSpan};

/// What to write instead of `text`, which is no time span.
pub(crate) fn for_span(text: &str) -> Option<String> {
    if text.len() > LONGEST_HABIT {
        return None;
    }
    let bare = undecorated(text);
    for_decoration(text, |bare| TimeSpan::parse(bare).is_ok())
        .or_else(|| Some(format!("write `{}`", loosely(bare)?)))
        .or_else(|| for_cron_line(bare))
        .or_else(|| for_bare_step(bare))
        .or_else(|| {
            Calendar::parse(bare).ok()?;
            let setting = format!("OnCalendar={bare}");
            Some(format!(
                "that is a calendar time, so write {}",
                Quoted(&setting)
            ))
        })
}

/// Reads a span in everyday spelling: `every 5 Mins`, `1 hour, 30 secs`, `1,5h`, `PT5M`.
pub(super) fn loosely(text: &str) -> Option<TimeSpan> {
    if let Ok(span) = TimeSpan::parse(text) {
        return Some(span);
    }
    let text = text.to_lowercase();
    if text.starts_with("pt") {
        let micros = text.parse::<jiff::SignedDuration>().ok()?.as_micros();
        return micros.try_into().ok().map(TimeSpan::from_micros);
    }
    let text = text.strip_prefix("every ").unwrap_or(&text);
    let mut text = text.replace(" and ", " ").replace(", ", " ");
    // Three digits after a comma may be thousands.
    let decimals = |after: &str| after.bytes().take_while(u8::is_ascii_digit).count();
    if text
        .split(',')
        .skip(1)
        .all(|after| matches!(decimals(after), 1 | 2))
    {
        text = text.replace(',', ".");
    }
    for plural in ["secs", "mins", "hrs"] {
        text = text.replace(plural, &plural[..plural.len() - 1]);
    }
    if UNITS.iter().any(|(_, names)| names.contains(&&*text)) {
        text.insert(0, '1');
    }
    TimeSpan::parse(&text).ok()
}
