//! The search against a matcher that tries every minute and shares no code with it.

use std::collections::HashSet;

use fastrand::Rng;
use sdevent_timer_unit::Calendar;
use sdevent_timer_unit::jiff::civil::{Date, DateTime, date};
use sdevent_timer_unit::jiff::tz::{TimeZone, db};
use sdevent_timer_unit::jiff::{SignedDuration, Timestamp};

use crate::generate::{Expression, scale};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

/// What a clock on the wall did in one minute.
struct Minute {
    start: Timestamp,
    reading: DateTime,
    is_repeat: bool,
    /// The readings that it jumped over to get here.
    skipped: Vec<DateTime>,
}

fn watch_clock(zone: &TimeZone, from: Timestamp, hours: i32) -> Vec<Minute> {
    let (mut seen, mut previous) = (HashSet::new(), zone.to_datetime(from - MINUTE));
    let watch = |start| {
        let reading = zone.to_datetime(start);
        let passed = (1..).map(|minutes| previous + MINUTE * minutes);
        let skipped = passed.take_while(|&passed| passed < reading).collect();
        previous = reading;
        Minute {
            start,
            reading,
            is_repeat: !seen.insert(reading),
            skipped,
        }
    };
    (0..hours * 60)
        .map(|minutes| from + MINUTE * minutes)
        .map(watch)
        .collect()
}

/// The times of `expression` in `minutes`, in microseconds.
fn times_in(expression: &Expression, minutes: &[Minute]) -> Vec<i64> {
    let mut times = Vec::new();
    for minute in minutes {
        let start = minute.start.as_microsecond();
        if minute
            .skipped
            .iter()
            .any(|&reading| expression.matches_minute(reading))
        {
            times.push(start);
        }
        let may_run = !minute.is_repeat || expression.hour.text == "*";
        if may_run && expression.matches_minute(minute.reading) {
            times.extend(expression.second.values.iter().map(|micros| start + micros));
        }
    }
    times
}

/// Asks for the next time from random bases in `minutes`, from some matches, and from `edges`.
fn compare(
    rng: &mut Rng,
    expression: &Expression,
    zone: &TimeZone,
    minutes: &[Minute],
    edges: &[i64],
) {
    let calendar: Calendar = expression.text.parse().expect(&expression.text);
    let times = times_in(expression, minutes);
    let start = minutes[0].start.as_microsecond();
    let end = start + minutes.len() as i64 * 60_000_000;
    let mut bases = edges.to_vec();
    for _ in 0..10 {
        bases.push(rng.i64(start..end));
        bases.extend(rng.choice(&times));
    }
    for base in bases {
        let expected = times.get(times.partition_point(|&time| time <= base));
        let base = Timestamp::from_microsecond(base).unwrap();
        let found = calendar
            .next_after(base, zone)
            .map(Timestamp::as_microsecond);
        let found = found.filter(|&time| time < end);
        let (text, zone) = (&expression.text, zone.iana_name());
        assert_eq!(found.as_ref(), expected, "{text} after {base} in {zone:?}");
    }
}

#[test]
fn the_search_agrees_around_changes_of_offset() {
    const ODD_ZONES: [(&str, i16); 6] = [
        ("Pacific/Apia", 2011),
        ("Antarctica/Troll", 2025),
        ("Australia/Lord_Howe", 2025),
        ("America/Havana", 2025),
        ("Europe/Dublin", 2044),
        ("Antarctica/Casey", 2020),
    ];
    let rng = &mut Rng::with_seed(1);
    let mut names: Vec<_> = db().available().map(|name| name.to_string()).collect();
    names.sort();
    let mut places = Vec::from(ODD_ZONES);
    places.extend((0..30 * scale()).map(|_| (&**rng.choice(&names).unwrap(), rng.i16(1980..2045))));

    for (name, year) in places {
        let zone = TimeZone::get(name).unwrap();
        let new_year = TimeZone::UTC.to_timestamp(date(year, 1, 1).into()).unwrap();
        let changes = zone.following(new_year).map(|change| change.timestamp());
        // Zone files mark the end of 32-bit time, in mid-minute, with a change of nothing.
        for change in changes
            .filter(|time| time.as_second() != i64::from(i32::MAX))
            .take(3)
        {
            let minutes = watch_clock(&zone, change - MINUTE * 240, 10);
            let half_hours = (-4..=4).map(|n| (change + MINUTE * 30 * n).as_microsecond());
            let edges: Vec<_> = half_hours.flat_map(|edge| [edge - 1, edge]).collect();
            for _ in 0..40 {
                let expression = Expression::random(rng, 90);
                compare(rng, &expression, &zone, &minutes, &edges);
            }
        }
    }
}

#[test]
fn the_search_agrees_on_distant_dates() {
    let rng = &mut Rng::with_seed(2);
    let at = |day: Date| TimeZone::UTC.to_timestamp(day.into()).unwrap();
    for _ in 0..200 * scale() {
        let expression = Expression::random(rng, 40);
        let calendar: Calendar = expression.text.parse().unwrap();
        let from = date(rng.i16(2020..2040), rng.i8(1..=12), rng.i8(1..=28));
        let days = std::iter::successors(Some(from), |day| day.tomorrow().ok());
        let days = days.take_while(|day| day.year() < 2060);
        let mut base = at(from) - SignedDuration::from_micros(1);
        let mut days = days.filter(|&day| expression.matches_date(day));
        for _ in 0..10 {
            let found = calendar.next_after(base, &TimeZone::UTC);
            let found = found.map(|time| TimeZone::UTC.to_datetime(time));
            let found = found.filter(|time| time.year() < 2060);
            assert_eq!(
                found.map(DateTime::date),
                days.next(),
                "{} after {base}",
                expression.text
            );
            let Some(found) = found else { break };
            assert!(
                expression.matches_minute(found),
                "{} at {found}",
                expression.text
            );
            base = at(found.date()) + MINUTE * 1440 - SignedDuration::from_micros(1);
        }
    }
}
