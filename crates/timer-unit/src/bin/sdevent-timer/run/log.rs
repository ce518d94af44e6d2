//! The log: one line on standard error for each event.

use std::fmt::Arguments;

use sdevent_timer_unit::jiff::Timestamp;

use crate::say;

pub(super) fn log(subject: &str, message: Arguments<'_>) {
    log_line(format_args!("{subject}: {message}"));
}

pub(super) fn log_line(line: Arguments<'_>) {
    say(format_args!("{:.3} {line}", Timestamp::now()));
}
