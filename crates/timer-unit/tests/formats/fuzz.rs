//! Damaged input never panics a parser, and whatever parses survives printing.

use fastrand::Rng;
use sdevent_timer_unit::jiff::Timestamp;
use sdevent_timer_unit::jiff::tz::TimeZone;
use sdevent_timer_unit::{Calendar, Severity, TimeSpan, TimerUnit};

use crate::generate::{self, Expression, damaged, scale};

const SCRAPS: [&str; 36] = [
    "0",
    "9",
    "31",
    "60",
    "4294967295",
    "18446744073709551616",
    "*",
    "*/",
    "/",
    ".",
    "..",
    ",",
    "-",
    "~",
    ":",
    "@",
    " ",
    "\t",
    "\n",
    "\r",
    "\\\n",
    "#",
    "=",
    "[",
    "%",
    "%I",
    "\"",
    "é",
    "İ",
    "\u{a0}",
    "\0",
    "T",
    "pm",
    "days",
    " UTC",
    " Europe/Berlin",
];

const HABITS: [&str; 7] = [
    "*/5 1-3 2 jan-mar fri-sun/2 /bin/job",
    "0 0 * * *",
    "@1735689600",
    "every 1,5 Hours",
    "weekdays at 3:30 pm",
    "2025-01-01T03:00:00Z",
    "semi-annually",
];

#[test]
fn damaged_calendars_are_refused_or_work() {
    let rng = &mut Rng::with_seed(3);
    let zone = TimeZone::get("America/Santiago").unwrap();
    let mut accepted = 0;
    for _ in 0..10_000 * scale() {
        let text = match HABITS.get(rng.usize(..3 * HABITS.len())) {
            Some(habit) => habit.to_string(),
            None => Expression::random(rng, 50).text,
        };
        let text = damaged(rng, &text, &SCRAPS);
        let Ok(calendar) = text.parse::<Calendar>() else {
            continue;
        };
        accepted += 1;
        assert_eq!(
            calendar.to_string().parse().as_ref(),
            Ok(&calendar),
            "{text:?}"
        );
        let base = Timestamp::from_microsecond(rng.i64(-1 << 50..1 << 53)).unwrap();
        assert!(
            calendar
                .next_after(base, &zone)
                .is_none_or(|next| next > base),
            "{text:?}"
        );
    }
    assert!(accepted > 500, "only {accepted} got past the parser");
}

#[test]
fn damaged_spans_are_refused_or_work() {
    let rng = &mut Rng::with_seed(4);
    let mut accepted = 0;
    for _ in 0..10_000 * scale() {
        let text = rng
            .choice(HABITS)
            .filter(|_| rng.u8(..9) == 0)
            .map(str::to_owned);
        let text = text.unwrap_or_else(|| generate::span(rng));
        let text = damaged(rng, &text, &SCRAPS);
        let Ok(span) = text.parse::<TimeSpan>() else {
            continue;
        };
        accepted += 1;
        // In systemd too, the last year before infinity prints but does not parse.
        if !span.to_string().starts_with("584542y") {
            assert_eq!(span.to_string().parse(), Ok(span), "{text:?}");
        }
    }
    assert!(accepted > 500, "only {accepted} got past the parser");
}

#[test]
fn damaged_units_are_refused_with_an_error_or_work() {
    let rng = &mut Rng::with_seed(5);
    let start = Timestamp::from_second(1_735_689_600).unwrap();
    let mut accepted = 0;
    for _ in 0..2000 * scale() {
        let text = damaged(rng, include_str!("../data/every-key.timer"), &SCRAPS);
        let name = damaged(rng, "a-b@c\\x2dd.timer", &SCRAPS);
        match TimerUnit::parse(&name, &text) {
            Ok(unit) => {
                accepted += 1;
                let times = unit.times_from(start, &TimeZone::UTC);
                assert!(times.take(5).is_sorted(), "{text:?}");
                unit.check(start, &TimeZone::UTC);
            }
            Err(error) => {
                let worst = error
                    .diagnostics()
                    .iter()
                    .map(|problem| problem.severity())
                    .max();
                assert_eq!(worst, Some(Severity::Error), "{text:?}");
            }
        }
    }
    assert!(accepted > 200, "only {accepted} got past the parser");
}
