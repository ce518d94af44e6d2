//! Time spans.

use sdevent_timer_unit::TimeSpan;

#[test]
fn spans_read_and_print_as_in_systemd() {
    for (text, micros, normal) in [
        ("0", 0, "0"),
        ("50", 50_000_000, "50s"),
        ("2 h", 7_200_000_000, "2h"),
        ("48hr", 172_800_000_000, "2d"),
        ("1y 12month", 63_115_200_000_000, "2y"),
        ("1M", 2_629_800_000_000, "1month"),
        ("55s500ms", 55_500_000, "55.500000s"),
        ("300ms20s 5day", 432_020_300_000, "5d 20.300000s"),
        ("1 2", 3_000_000, "3s"),
        ("+1 .5", 1_500_000, "1.500000s"),
        ("1001\u{b5}s", 1001, "1.001ms"),
        ("1.9\u{3bc}s", 1, "1us"),
        ("3600.5", 3_600_500_000, "1h 500ms"),
        (" infinity ", u64::MAX, "infinity"),
    ] {
        let span: TimeSpan = text.parse().unwrap();
        assert_eq!(
            (span.as_micros(), &*span.to_string()),
            (micros, normal),
            "{text}"
        );
    }
}

#[test]
fn a_bad_span_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("-5s", "negative"),
        ("5.", "expected a number"),
        ("soon", "expected a number at `soon`"),
        ("1.5.5", "expected a unit at `.5`"),
        ("5 fortnights", "`fortnights` is no unit"),
        ("584542y", "too long"),
        ("584541y 584541y", "too long"),
        ("99999999999999999999999", "too long"),
    ] {
        let error = text.parse::<TimeSpan>().unwrap_err();
        assert!(error.cause().contains(cause), "{text}: {error}");
    }
}
