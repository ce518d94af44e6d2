//! Generated input, valid and damaged, against `systemd-analyze`.
//!
//! Where the answers differ, the difference must be one of systemd's known faults, and where that
//! fault can be spelt around, systemd must then agree.

use std::collections::BTreeMap;
use std::process::Command;

use fastrand::Rng;
use sdevent_timer_unit::jiff::tz::{AmbiguousOffset, TimeZone};
use sdevent_timer_unit::jiff::{SignedDuration, Timestamp};
use sdevent_timer_unit::{Calendar, TimeSpan};

use crate::generate::{self, Expression, damaged, scale};

const TIMES: usize = 4;

/// The `label: value` lines that `systemd-analyze` prints, and whether it succeeded.
fn analyze(zone: &str, arguments: &[&str]) -> (Vec<(String, String)>, bool) {
    let mut command = Command::new("systemd-analyze");
    command
        .args(arguments)
        .env("TZ", zone)
        .env("LC_ALL", "C.UTF-8");
    let output = command
        .output()
        .expect("systemd-analyze is in Debian's systemd package");
    let text = String::from_utf8(output.stdout).unwrap();
    let rows = text.lines().filter_map(|line| line.trim().split_once(": "));
    let rows = rows.map(|(label, value)| (label.to_owned(), value.to_owned()));
    (rows.collect(), output.status.success())
}

#[derive(Debug, PartialEq)]
enum Answer {
    Invalid,
    /// It parsed, but the search failed.
    GaveUp,
    /// The normalised form, and the next times in whole seconds.
    Valid(String, Vec<i64>),
}

struct Question {
    text: String,
    zone: &'static str,
    base: Timestamp,
}

impl Question {
    fn ours(&self) -> Answer {
        let zone = TimeZone::get(self.zone).unwrap();
        self.text
            .parse()
            .map_or(Answer::Invalid, |calendar: Calendar| {
                let times = calendar.times_after(self.base, &zone).take(TIMES);
                Answer::Valid(
                    calendar.to_string(),
                    times.map(Timestamp::as_second).collect(),
                )
            })
    }

    fn systemds(&self) -> Answer {
        let base = format!("--base-time=@{}", self.base.as_second());
        let count = format!("--iterations={TIMES}");
        let (rows, succeeded) = analyze(self.zone, &["calendar", &base, &count, "--", &self.text]);
        if !succeeded {
            // No expression has a time after 2199, so this tells parsing from searching.
            let (_, parses) = analyze(
                "UTC",
                &["calendar", "--base-time=@7300000000", "--", &self.text],
            );
            return if parses {
                Answer::GaveUp
            } else {
                Answer::Invalid
            };
        }
        let (_, form) = rows
            .iter()
            .find(|(label, _)| label == "Normalized form")
            .unwrap();
        let times = (rows.iter().filter(|(label, _)| !label.ends_with("form")))
            .filter_map(|(_, value)| value.strip_suffix(" UTC")?.split_once(' '))
            .map(|(_weekday, time)| format!("{time}Z").parse::<Timestamp>().unwrap().as_second());
        Answer::Valid(form.clone(), times.collect())
    }

    /// Names the fault of systemd that explains why the answers differ.
    fn explain(&self, ours: &Answer, theirs: &Answer) -> Option<&'static str> {
        let Answer::Valid(form, our_times) = ours else {
            return None;
        };
        let Answer::Valid(their_form, their_times) = theirs else {
            return match theirs {
                Answer::GaveUp => Some("systemd gives up the search"),
                _ => self
                    .parses_item_by_item()
                    .then_some("systemd refuses a list after ~"),
            };
        };
        if their_form != form {
            let is_lossy = their_form.contains(":*") && form.contains("00/1,");
            return is_lossy.then_some("systemd prints * for more than every second");
        }
        let differs = (0..TIMES).find(|&index| our_times.get(index) != their_times.get(index))?;
        let time = Timestamp::from_second(*our_times.get(differs)?).unwrap();
        if self.is_in_gap_or_repeat(time) {
            return Some("systemd skips a time at a change of offset");
        }
        let closed = self.with_text(with_ranges_closed(form));
        let agrees = matches!(closed.systemds(), Answer::Valid(_, times) if times == *our_times);
        agrees.then_some("systemd skips a time after a step overflows")
    }

    fn with_text(&self, text: String) -> Self {
        Self { text, ..*self }
    }

    fn parses_item_by_item(&self) -> bool {
        self.text.split_once('~').is_some_and(|(head, tail)| {
            let (list, rest) = tail.split_once(' ').unwrap_or((tail, "0:0"));
            let alone = |item| self.with_text(format!("{head}~{item} {rest}")).systemds();
            list.split(',').all(|item| alone(item) != Answer::Invalid)
        })
    }

    fn is_in_gap_or_repeat(&self, time: Timestamp) -> bool {
        let calendar: Calendar = self.text.parse().unwrap();
        let zone = calendar
            .zone()
            .cloned()
            .unwrap_or(TimeZone::get(self.zone).unwrap());
        let reading = zone.to_ambiguous_timestamp(zone.to_datetime(time));
        zone.to_offset(time - SignedDuration::from_secs(1)) != zone.to_offset(time)
            || matches!(reading.offset(), AmbiguousOffset::Fold { .. })
    }
}

/// A normalised form with each `5/10` spelt as `5..59/10`, which means the same.
fn with_ranges_closed(form: &str) -> String {
    let mut ends = ["2199", "12", "31", "23", "59", "59.999999"].into_iter();
    let mut closed = String::new();
    for field in form.split_inclusive(['-', '~', ' ', ':']) {
        let is_numeric = !field.starts_with(char::is_alphabetic);
        let end = is_numeric
            .then(|| ends.next())
            .flatten()
            .filter(|_| !closed.ends_with('~'));
        let close = |item: &str| match end {
            Some(end) if !item.contains("..") => item.replace('/', &format!("..{end}/")),
            _ => item.to_owned(),
        };
        closed += &field.split(',').map(close).collect::<Vec<_>>().join(",");
    }
    closed
}

#[test]
fn calendars_agree_but_for_systemds_known_faults() {
    const ZONES: [&str; 4] = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu"];
    const SCRAPS: [&str; 14] = [
        "0", "1", "6", "9", "31", "*", "/", ".", "..", ",", "-", "~", ":", "Mon",
    ];
    let rng = &mut Rng::with_seed(6);
    let (mut tally, mut unexplained) = (BTreeMap::<_, u32>::new(), 0);
    for _ in 0..2000 * scale() {
        let mut text = Expression::random(rng, 55).text;
        if rng.u8(..3) == 0 {
            text = damaged(rng, &text, &SCRAPS)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ");
        }
        if let Some(suffix) = ZONES.get(rng.usize(..20)) {
            text = format!("{text} {suffix}");
        }
        let base = Timestamp::from_second(rng.i64(1_600_000_000..2_300_000_000)).unwrap();
        let question = Question {
            text,
            zone: rng.choice(ZONES).unwrap(),
            base,
        };
        let (ours, theirs) = (question.ours(), question.systemds());
        let verdict = match ours {
            _ if ours != theirs => question.explain(&ours, &theirs),
            Answer::Invalid => Some("both refuse"),
            _ => Some("same form and times"),
        };
        match verdict {
            Some(verdict) => *tally.entry(verdict).or_default() += 1,
            None => {
                let Question { text, zone, base } = question;
                println!("{text:?} after {base} in {zone}\n  ours   {ours:?}\n  theirs {theirs:?}");
                unexplained += 1;
            }
        }
    }
    println!("calendars: {tally:#?}");
    assert_eq!(unexplained, 0);
}

#[test]
fn spans_agree() {
    const SCRAPS: [&str; 10] = ["0", "99999", ".", " ", "+", "-", "s", "m", "M", ","];
    let rng = &mut Rng::with_seed(7);
    let (mut valid, mut refused) = (0, 0);
    for _ in 0..1000 * scale() {
        let mut text = generate::span(rng);
        if rng.u8(..3) == 0 {
            text = damaged(rng, &text, &SCRAPS);
        }
        let ours = text.parse::<TimeSpan>().ok();
        let ours = ours.map(|span| vec![span.as_micros().to_string(), span.to_string()]);
        let (rows, succeeded) = analyze("UTC", &["timespan", "--", &text]);
        let theirs = rows.into_iter().filter(|(label, _)| label != "Original");
        let theirs = succeeded.then(|| theirs.map(|(_, value)| value).collect());
        assert_eq!(ours, theirs, "{text:?}");
        *(if succeeded { &mut valid } else { &mut refused }) += 1;
    }
    println!("spans: {valid} with the same value and form, {refused} refused by both");
}
