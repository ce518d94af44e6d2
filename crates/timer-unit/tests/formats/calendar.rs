//! Calendar expressions, on chosen cases.

use sdevent_timer_unit::Calendar;
use sdevent_timer_unit::jiff::tz::TimeZone;
use sdevent_timer_unit::jiff::{SignedDuration, Timestamp};

fn next_three(expression: &str, base: &str, zone: &str) -> String {
    let Ok(calendar) = expression.parse::<Calendar>() else {
        return "invalid".to_owned();
    };
    let zone = TimeZone::get(zone).unwrap();
    let times = calendar.times_after(base.parse().unwrap(), &zone).take(3);
    let times: Vec<_> = times.map(|time| time.to_string()).collect();
    if times.is_empty() {
        "never".to_owned()
    } else {
        times.join(" ")
    }
}

#[test]
fn the_table_of_hard_cases_holds() {
    for row in include_str!("../data/calendar-cases.tsv").lines().skip(1) {
        let [zone, base, expression, expected, _] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("bad row {row}");
        };
        assert_eq!(next_three(expression, base, zone), expected, "{row}");
    }
}

#[test]
fn expressions_print_in_the_normalised_form() {
    for (text, normal) in [
        (
            "Sun,Fri,Mon..Tue,Wed..Wed",
            "Mon..Wed,Fri,Sun *-*-* 00:00:00",
        ),
        ("saturday-SUNDAY, 9:5", "Sat,Sun *-*-* 09:05:00"),
        ("Mon..Sun", "*-*-* 00:00:00"),
        ("31-*-* 4,2,4:7", "2031-*-* 02,04:07:00"),
        ("90..10/7-6-1", "1990..2004/7-06-01 00:00:00"),
        ("6~7/1", "*-06~07/1 00:00:00"),
        ("6~*", "*-06-* 00:00:00"),
        ("*:1..3/2,1..3,1/3,1", "*-*-* *:01,01/3,01..03,01..03/2:00"),
        ("*:1..2/5", "*-*-* *:01:00"),
        ("*:*:5,0/1", "*-*-* *:*:*"),
        ("*:*:5.5,0/1", "*-*-* *:*:00/1,05.500000"),
        ("1:2:3.0000004/4.0000005", "*-*-* 01:02:03/4.000001"),
        ("@1900000000", "2030-03-17 17:46:40 UTC"),
        ("minutely", "*-*-* *:*:00"),
        ("hourly", "*-*-* *:00:00"),
        ("DAILY utc", "*-*-* 00:00:00 UTC"),
        ("weekly Asia/Tokyo", "Mon *-*-* 00:00:00 Asia/Tokyo"),
        ("monthly", "*-*-01 00:00:00"),
        ("quarterly", "*-01,04,07,10-01 00:00:00"),
        ("semiannually", "*-01,07-01 00:00:00"),
        ("annually", "*-01-01 00:00:00"),
        (" Mon\t 3:00\u{a0}UTC ", "Mon *-*-* 03:00:00 UTC"),
    ] {
        assert_eq!(
            text.parse::<Calendar>().unwrap().to_string(),
            normal,
            "{text}"
        );
    }
}

#[test]
fn a_bad_expression_is_refused_with_its_cause() {
    let long_list = format!("*:{}", ["1"; 242].join(","));
    for (text, cause) in [
        ("", "empty"),
        ("25:00", "the hour must be 0 to 23, not `25`"),
        ("*:*:59.9999999", "the second must be 0 to 59"),
        ("2200-1-1", "the year must be 1970 to 2199"),
        ("*-*~29", "the day after `~` must be 1 to 28"),
        ("*:0/60", "`0/60` never repeats"),
        ("*:0/0", "step in `0/0` is zero"),
        ("17..9:00", "does not run upwards"),
        ("1.5:00", "`1.5` is no hour"),
        ("Mon..Fry", "`Fry` is no weekday"),
        ("12", "neither a date nor a time"),
        ("12:00 1-1", "unexpected `1-1`"),
        ("12:00 Mars/Olympus", "`Mars/Olympus` is no time zone"),
        ("12:00 Etc/Unknown", "is no time zone"),
        ("12:00 Europe/../UTC", "is no time zone"),
        ("@9999999999", "from 1970 to 2199"),
        (&long_list, "over 241 items"),
    ] {
        let error = text.parse::<Calendar>().unwrap_err();
        assert!(error.cause().contains(cause), "{text}: {error}");
    }
}

#[test]
fn the_next_time_is_strictly_later_to_the_nanosecond() {
    let calendar: Calendar = "*:*:0/0.000001".parse().unwrap();
    let start: Timestamp = "2025-01-01T00:00:00Z".parse().unwrap();
    for (base, next) in [(-1, 0), (0, 1000), (1, 1000), (999, 1000)] {
        let at = |nanos| start + SignedDuration::from_nanos(nanos);
        assert_eq!(
            calendar.next_after(at(base), &TimeZone::UTC),
            Some(at(next))
        );
    }
}

#[test]
fn a_time_in_a_gap_is_found_from_just_before_the_gap() {
    let times = next_three("02:30", "2025-03-30T00:59:59.999999999Z", "Europe/Berlin");
    assert!(
        times.starts_with("2025-03-30T01:00:00Z 2025-03-31T00:30:00Z"),
        "{times}"
    );
}

#[test]
fn the_search_takes_any_base() {
    let calendar: Calendar = "daily".parse().unwrap();
    for zone in ["UTC", "Pacific/Kiritimati", "Pacific/Pago_Pago"] {
        let zone = TimeZone::get(zone).unwrap();
        let first = calendar.next_after(Timestamp::MIN, &zone).unwrap();
        assert_eq!(zone.to_datetime(first).to_string(), "1970-01-01T00:00:00");
        assert_eq!(calendar.next_after(Timestamp::MAX, &zone), None);
    }
}
