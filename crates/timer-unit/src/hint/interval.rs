//! Everyday ways to say "every so often".

use crate::span::{DAY, HOUR, MINUTE, TimeSpan, UNITS};

pub(super) fn for_bare_step(text: &str) -> Option<String> {
    let minutes: u32 = text.strip_prefix("*/")?.parse().ok()?;
    for_interval(TimeSpan::from_micros(u64::from(minutes) * MINUTE))
}

pub(super) fn for_interval(span: TimeSpan) -> Option<String> {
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

/// Reads a span in everyday spelling: `every 5 Mins`, `1 hour, 30 secs`, `1,5h`, `PT5M`.
pub(super) fn everyday_span(text: &str) -> Option<TimeSpan> {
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
