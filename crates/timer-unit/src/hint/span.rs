//! Habits in time spans.

use std::str::FromStr;

use super::cron::for_cron_line;
use super::interval::{everyday_span, for_bare_step};
use super::slip::{LONGEST_HABIT, for_decoration, undecorated};
use crate::calendar::Calendar;
use crate::parse_error::{ParseError, Quoted};
use crate::span::TimeSpan;

impl FromStr for TimeSpan {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text).map_err(|error| error.with_hint(for_span(text)))
    }
}

/// What to write instead of `text`, which is no time span.
pub(crate) fn for_span(text: &str) -> Option<String> {
    if text.len() > LONGEST_HABIT {
        return None;
    }
    let bare = undecorated(text);
    for_decoration(text, |bare| TimeSpan::parse(bare).is_ok())
        .or_else(|| Some(format!("write `{}`", everyday_span(bare)?)))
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
