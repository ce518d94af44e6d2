//! Unit files, as people write and save them.

use std::fs;

use sdevent_timer_unit::jiff::tz::TimeZone;
use sdevent_timer_unit::{Diagnostic, Settings, TimerUnit};

const EVERY_KEY: &str = include_str!("../data/every-key.timer");

fn parse(text: &str) -> TimerUnit {
    TimerUnit::parse("a.timer", text).unwrap()
}

fn refusal(text: &str) -> String {
    TimerUnit::parse("a.timer", text).unwrap_err().to_string()
}

pub(crate) fn triggers(unit: &TimerUnit) -> Vec<String> {
    unit.triggers().iter().map(ToString::to_string).collect()
}

fn lines(problems: &[Diagnostic]) -> Vec<String> {
    problems.iter().map(ToString::to_string).collect()
}

fn flags(s: &Settings) -> [bool; 7] {
    [
        s.fixed_random_delay,
        s.persistent,
        s.wake_system,
        s.on_clock_change,
        s.on_timezone_change,
        s.defer_reactivation,
        !s.remain_after_elapse,
    ]
}

fn spans(s: &Settings) -> [String; 3] {
    [s.accuracy, s.randomized_delay, s.randomized_offset].map(|span| span.to_string())
}

#[test]
fn every_key_is_read() {
    let unit = parse(EVERY_KEY);
    let written: Vec<_> = EVERY_KEY.lines().skip(5).take(5).collect();
    assert_eq!(triggers(&unit)[0], "OnCalendar=Mon..Fri *-*-* 03:00:00");
    assert_eq!(triggers(&unit)[1..], written);
    assert_eq!(spans(&unit.settings), ["1s", "5min", "2h"]);
    assert_eq!(flags(&unit.settings), [true; 7]);
    assert_eq!(unit.settings.unit, "other.service");
    assert_eq!(unit.warnings(), []);
}

#[test]
fn defaults_are_systemds() {
    let settings = parse("[Timer]\nOnCalendar=daily").settings;
    assert_eq!(spans(&settings), ["1min", "0", "0"]);
    assert_eq!(flags(&settings), [false; 7]);
    assert_eq!(settings.unit, "a.service");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let utf16 = format!("\u{feff}{EVERY_KEY}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let mut variants = vec![utf16, [b"# caf\xe9\n", EVERY_KEY.as_bytes()].concat()];
    variants.extend(
        [
            format!("\u{feff}{EVERY_KEY}"),
            EVERY_KEY.replace("[Timer]", "\u{feff}[Timer]"),
            EVERY_KEY.replace('\n', "\r\n"),
            EVERY_KEY.replace('\n', "\r"),
            EVERY_KEY.replace('\n', " \t\n\n  "),
            EVERY_KEY.replace('\n', "\n# Persistent=no\n  ; OnCalendar=\\\n"),
            EVERY_KEY.replace('=', " =\t"),
            EVERY_KEY.replace(' ', "\u{a0}"),
            EVERY_KEY.replace(' ', "\\\r\n# skipped\r\n  "),
            EVERY_KEY.replace(
                "\nAccuracy",
                "\n[X-Mine]\nOnBootSec=x\n[Timer]\nX-A=b\nAccuracy",
            ),
            EVERY_KEY.replace("other.service\n", "other.service\\\n"),
            EVERY_KEY.trim_end().to_owned(),
        ]
        .map(String::into_bytes),
    );
    let (clean, folder) = (parse(EVERY_KEY), tempfile::tempdir().unwrap());
    for (index, bytes) in variants.iter().enumerate() {
        let path = folder.path().join("a.timer");
        fs::write(&path, bytes).unwrap();
        let unit = TimerUnit::load(&path).unwrap();
        assert_eq!(unit.triggers(), clean.triggers(), "variant {index}");
        assert_eq!(
            (&unit.settings, unit.warnings()),
            (&clean.settings, &[][..]),
            "{index}"
        );
    }
}

#[test]
fn every_boolean_spelling_is_read() {
    for (words, expected) in [
        ("1 yes y true t on YES True", true),
        ("0 no n false f off Off", false),
    ] {
        for word in words.split(' ') {
            let text = format!(
                "[Timer]\nOnBootSec=1\nPersistent={}\nPersistent={word}",
                !expected
            );
            assert_eq!(parse(&text).settings.persistent, expected, "{word}");
        }
    }
}

#[test]
fn an_empty_trigger_clears_triggers_of_every_kind() {
    for key in ["OnCalendar", "OnActiveSec", "OnUnitInactiveSec"] {
        let text =
            format!("[Timer]\nOnCalendar=daily\nOnBootSec=1\n{key}=\nOnBootSec=2\nOnBootSec=3");
        assert_eq!(triggers(&parse(&text)), ["OnBootSec=2s", "OnBootSec=3s"]);
    }
}

#[test]
fn an_empty_setting_keeps_the_earlier_value_and_the_first_unit_wins() {
    for line in ["AccuracySec=", "Persistent=", "Unit=", "Unit=third.service"] {
        let unit = parse(&format!("{EVERY_KEY}[Timer]\n{line}"));
        assert_eq!(unit.settings, parse(EVERY_KEY).settings, "{line}");
        assert_eq!(unit.warnings().len(), 1, "{line}");
    }
}

#[test]
fn an_unknown_or_misplaced_key_is_a_warning() {
    let unit = parse("[Timer]\nOnBootSec=1\nPersistant=1\nColour=red\n[Install]\nOnCalendar=daily");
    let expected = [
        "a.timer:3: warning: the unknown key `Persistant` is ignored; did you mean `Persistent=`?",
        "a.timer:4: warning: the unknown key `Colour` is ignored",
        "a.timer:6: warning: `OnCalendar=` is ignored outside `[Timer]`",
    ];
    assert_eq!(lines(unit.warnings()), expected);
}

#[test]
fn each_bad_value_is_an_error_with_file_line_and_cause() {
    let expected = "\
a.timer:3: error: bad `OnCalendar=` value `Mon 25:00`: the hour must be 0 to 23, not `25`
a.timer:5: error: bad `Unit=` value `b.timer`: a timer cannot activate a timer";
    assert_eq!(
        refusal("[Timer]\r\n\r\nOnCalendar=Mon\\\r\n25:00\r\nUnit=b.timer"),
        expected
    );
}

#[test]
fn a_unit_without_a_trigger_is_an_error() {
    for text in [
        "",
        "[Timer]\nPersistent=1",
        "[Timer]\nOnBootSec=1\nOnCalendar=",
    ] {
        assert!(
            refusal(text).starts_with("a.timer: error: the unit has no trigger"),
            "{text}"
        );
    }
    assert!(refusal("[timer]\nOnBootSec=1").contains("write `[Timer]`"));
    assert!(parse("[Timer]\nOnClockChange=yes").triggers().is_empty());
}

#[test]
fn a_bad_header_is_one_error() {
    let expected = "a.timer:1: error: `[Timer] # when` is no section header; \
                    write `[Timer]` alone on its line";
    assert_eq!(refusal("[Timer] # when\nOnBootSec=1"), expected);
}

#[test]
fn a_file_over_a_mebibyte_is_refused() {
    let mut text = format!("{EVERY_KEY}{}", "#".repeat((1 << 20) - EVERY_KEY.len()));
    parse(&text);
    text.push('#');
    assert_eq!(refusal(&text), "a.timer: error: the file is over 1 MiB");
    assert!(
        TimerUnit::load("/dev/zero")
            .unwrap_err()
            .to_string()
            .contains("over 1 MiB")
    );
}

#[test]
fn messages_stay_short_and_printable_whatever_the_file() {
    let text = format!(
        "[Timer]\nUnit=\x1b[2J{}\n{}",
        "x".repeat(9999),
        "a=b\nc\n".repeat(9999)
    );
    let message = refusal(&text);
    assert!(
        message.len() < 10_000 && !message.contains('\x1b'),
        "{message}"
    );
}

#[test]
fn check_finds_triggers_that_can_never_fire() {
    let now = "2025-01-01T00:00:00Z".parse().unwrap();
    let check = |text| lines(&parse(text).check(now, &TimeZone::UTC)).join("\n");
    let expected = "\
a.timer:3: error: `OnCalendar=*-02-30 00:00:00` can never fire: no such date exists
a.timer:4: error: `OnCalendar=2024-*-* 00:00:00` can never fire: its last time is in the past
a.timer:5: error: `OnBootSec=infinity` can never fire: it waits for ever";
    let text = "[Timer]\nOnCalendar=2-29\nOnCalendar=2-30\nOnCalendar=24-*-*\nOnBootSec=infinity";
    assert_eq!(check(text), expected);
    assert!(check("[Timer]\nOnUnitActiveSec=1h").contains("nothing here starts the first"));
    assert!(check("[Timer]\nOnBootSec=1\nPersistent=1").contains("`Persistent=` has no effect"));
    assert_eq!(check(EVERY_KEY), "");
}

#[test]
fn a_preview_merges_all_triggers() {
    let unit =
        parse("[Timer]\nOnCalendar=12:00\nOnCalendar=6,12:00\nOnBootSec=1h\nOnUnitActiveSec=10h");
    let times = unit.times_from("2025-01-01T00:00:00Z".parse().unwrap(), &TimeZone::UTC);
    let times: Vec<_> = times
        .take(5)
        .map(|time| time.strftime("%R").to_string())
        .collect();
    assert_eq!(times, ["01:00", "06:00", "12:00", "22:00", "06:00"]);
}
