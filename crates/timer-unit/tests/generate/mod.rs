//! Random expressions whose meaning is known without parsing them, and damage for any text.

mod damage;

use fastrand::Rng;
use sdevent_timer_unit::jiff::civil::{Date, DateTime};

pub(crate) use self::damage::{damaged, scale};

const SECOND: i64 = 1_000_000;
const WEEKDAYS: [&str; 7] = [
    "Monday",
    "tuesday",
    "Wednesday",
    "THURSDAY",
    "Friday",
    "Saturday",
    "sunday",
];

/// One field: its text, and every value that it stands for.
pub(crate) struct Field {
    pub(crate) text: String,
    pub(crate) values: Vec<i64>,
}

impl Field {
    fn random(rng: &mut Rng, (min, max): (i64, i64), wildcard_percent: u32, kind: Kind) -> Self {
        let unit = if kind == Kind::Seconds { SECOND } else { 1 };
        if rng.u32(..100) < wildcard_percent {
            let values = (min..=max).map(|value| value * unit).collect();
            return Self {
                text: "*".to_owned(),
                values,
            };
        }
        let (mut items, mut values) = (Vec::new(), Vec::new());
        for _ in 0..[1, 1, 1, 2, 3][rng.usize(..5)] {
            // Seconds sometimes move in quarters.
            let grain = if kind == Kind::Seconds && rng.u8(..4) == 0 {
                unit / 4
            } else {
                unit
            };
            let top = (max + 1) * unit - grain;
            let pick =
                |rng: &mut Rng, from: i64, to: i64| rng.i64(from / grain..=to / grain) * grain;
            let show = |value: i64| (value as f64 / unit as f64).to_string();
            let start = pick(rng, min * unit, top);
            let (room, stop) = (top - start, pick(rng, start, top));
            let longest_step = (top - min * unit) / [1, 3, 6][rng.usize(..3)];
            let step = pick(rng, grain, longest_step);
            let steps = |stop, step| (start..=stop).step_by(step as usize);
            let (from, to, by) = (show(start), show(stop), show(step));
            let (item, listed): (_, Vec<_>) = match rng.u8(..6) {
                0 if stop >= start + unit => (format!("{from}..{to}"), steps(stop, unit).collect()),
                1 => (format!("{from}..{to}/{by}"), steps(stop, step).collect()),
                2 if kind == Kind::FromEnd && step < start => (
                    format!("{from}/{by}"),
                    (1..=start).rev().step_by(step as usize).collect(),
                ),
                2 if kind != Kind::FromEnd && step <= room => {
                    let end = if kind == Kind::Years {
                        2199
                    } else {
                        (max + 1) * unit - 1
                    };
                    (format!("{from}/{by}"), steps(end, step).collect())
                }
                3 => (format!("{from:0>2}"), vec![start]),
                _ => (from, vec![start]),
            };
            items.push(item);
            values.extend(listed);
        }
        values.sort_unstable();
        values.dedup();
        Self {
            text: items.join(","),
            values,
        }
    }

    fn has(&self, value: impl Into<i64>) -> bool {
        self.values.binary_search(&value.into()).is_ok()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Years,
    FromEnd,
    Seconds,
}

/// A valid expression, field by field.
pub(crate) struct Expression {
    pub(crate) text: String,
    weekdays: Vec<usize>,
    year: Field,
    month: Field,
    day: Field,
    from_end: bool,
    pub(crate) hour: Field,
    minute: Field,
    /// In microseconds.
    pub(crate) second: Field,
}

impl Expression {
    /// Each part of the date is `*` in `any_date_percent` of expressions.
    pub(crate) fn random(rng: &mut Rng, any_date_percent: u32) -> Self {
        let (mut names, mut weekdays) = (Vec::new(), Vec::new());
        while rng.u32(..100) >= any_date_percent.max(60) {
            let first = rng.usize(..7);
            let last = if rng.bool() {
                first
            } else {
                rng.usize(first..7)
            };
            let range = format!("{}..{}", &WEEKDAYS[first][..3], &WEEKDAYS[last][..3]);
            names.push(if first == last {
                WEEKDAYS[first].to_owned()
            } else {
                range
            });
            weekdays.extend(first..=last);
        }
        let from_end = rng.u8(..5) == 0;
        let (last_day, day_kind) = if from_end {
            (28, Kind::FromEnd)
        } else {
            (31, Kind::Plain)
        };
        let year = Field::random(rng, (2020, 2045), any_date_percent.max(75), Kind::Years);
        let month = Field::random(rng, (1, 12), any_date_percent, Kind::Plain);
        let day = Field::random(rng, (1, last_day), any_date_percent, day_kind);
        let hour = Field::random(rng, (0, 23), 30, Kind::Plain);
        let minute = Field::random(rng, (0, 59), 10, Kind::Plain);
        let second = Field::random(rng, (0, 59), 5, Kind::Seconds);

        let dash = if from_end { '~' } else { '-' };
        let date = match (&*year.text, &*month.text, &*day.text) {
            ("*", "*", "*") if rng.bool() => String::new(),
            ("*", month, day) if rng.bool() => format!("{month}{dash}{day} "),
            (year, month, day) => format!("{year}-{month}{dash}{day} "),
        };
        let time = format!("{}:{}:{}", hour.text, minute.text, second.text);
        let text = format!("{} {date}{time}", names.join(","))
            .trim_start()
            .to_owned();
        Self {
            text,
            weekdays,
            year,
            month,
            day,
            from_end,
            hour,
            minute,
            second,
        }
    }

    pub(crate) fn matches_date(&self, date: Date) -> bool {
        let day = if self.from_end {
            date.days_in_month() + 1 - date.day()
        } else {
            date.day()
        };
        let weekday = date.weekday().to_monday_zero_offset() as usize;
        (self.year.text == "*" || self.year.has(date.year()))
            && self.month.has(date.month())
            && (self.day.text == "*" || self.day.has(day))
            && (self.weekdays.is_empty() || self.weekdays.contains(&weekday))
    }

    pub(crate) fn matches_minute(&self, reading: DateTime) -> bool {
        self.minute.has(reading.minute())
            && self.hour.has(reading.hour())
            && self.matches_date(reading.date())
    }
}

/// A valid time span.
pub(crate) fn span(rng: &mut Rng) -> String {
    const UNITS: &str = "usec us µs msec ms seconds second sec s minutes minute min m hours hour \
        hr h days day d weeks week w months month M years year y";
    let units: Vec<_> = UNITS.split(' ').collect();
    let mut text = String::new();
    for _ in 0..rng.u8(1..=4) {
        let digits = rng.u32(1..=5);
        text += &rng.u32(..10_u32.pow(digits)).to_string();
        if rng.u8(..4) == 0 {
            text += &format!(".{}", rng.u32(..10_u32.pow(2 * digits - 1)));
        }
        text += ["", " "][rng.usize(..2)];
        text += units.get(rng.usize(..units.len() + 3)).unwrap_or(&" ");
        text += ["", " "][rng.usize(..2)];
    }
    text.trim().to_owned()
}
