//! Coalescing, timestamps and the timekeeper.

mod support;

use std::time::{Duration, SystemTime};

use sdevent_clock::{Accuracy, BootOffset, ClockId, NEVER, Realtime, Timestamp, Window};

use self::support::Timekeeper;

const SECOND: u64 = 1_000_000;

fn wake(offset: u64, earliest: u64, latest: u64) -> u64 {
    BootOffset::new(Duration::from_micros(offset)).sleep_between(Window { earliest, latest })
}

#[test]
fn a_wake_up_takes_the_last_point_of_the_coarsest_grid() {
    let offset = 12_345_678;
    assert_eq!(wake(offset, 100 * SECOND, 200 * SECOND), 192_345_678);
    assert_eq!(wake(offset, 100 * SECOND, 130 * SECOND), 122_345_678);
    assert_eq!(wake(offset, 103 * SECOND, 106 * SECOND), 105_345_678);
    assert_eq!(wake(offset, 103_400_000, 104 * SECOND), 103_845_678);
    assert_eq!(wake(offset, 103_400_000, 103_500_000), 103_500_000);
}

#[test]
fn a_window_includes_its_start_but_not_its_end() {
    assert_eq!(wake(0, 120 * SECOND, 125 * SECOND), 120 * SECOND);
    assert_eq!(wake(0, 115 * SECOND, 120 * SECOND), 119 * SECOND);
}

#[test]
fn exact_overdue_and_absent_timers_are_not_coalesced() {
    assert_eq!(wake(7, 1000, 1001), 1000);
    assert_eq!(wake(7, 0, 100 * SECOND), 0);
    assert_eq!(wake(7, NEVER, NEVER), NEVER);
}

#[test]
fn before_the_first_minute_point_the_window_ends() {
    assert_eq!(wake(50 * SECOND, SECOND, 30 * SECOND), 30 * SECOND);
}

#[test]
fn the_offset_folds_the_two_native_words_of_the_id() {
    let words = u64::from_ne_bytes([1, 2, 3, 4, 5, 6, 7, 8])
        ^ u64::from_ne_bytes([9, 10, 11, 12, 13, 14, 15, 16]);
    let expected = BootOffset::new(Duration::from_micros(words));
    assert_eq!(
        BootOffset::from_id("01020304-0506-0708-090a-0b0c0d0e0f10\n"),
        Some(expected)
    );
    assert_eq!(BootOffset::from_id("uninitialized\n"), None);
}

#[test]
fn timestamps_round_up_and_saturate() {
    let start = Timestamp::<Realtime>::from_micros(10);
    assert_eq!((start + Duration::from_nanos(1001)).as_micros(), 12);
    assert_eq!(start + Duration::MAX, Timestamp::NEVER);
    assert_eq!(start.checked_add(Duration::MAX), None);
    assert_eq!(start - Duration::from_secs(1), Timestamp::ZERO);
    assert_eq!(Timestamp::from(SystemTime::from(start)), start);
    assert_eq!(Accuracy::within(Duration::ZERO), Accuracy::EXACT);
}

#[test]
fn now_stands_still_until_the_next_tick() {
    let time = Timekeeper::real();
    time.tick();
    let first = time.now(ClockId::Boottime);
    while time.read(ClockId::Boottime) == first {}
    assert_eq!(time.now(ClockId::BoottimeAlarm), first);
    time.tick();
    assert!(time.now(ClockId::Boottime) > first);
}

#[test]
fn timestamps_add_subtract_compare_and_print() {
    let (start, step) = (
        Timestamp::<Realtime>::from_micros(3 * SECOND + 40),
        Duration::from_micros(2),
    );
    let mut later = start;
    later += step;
    assert_eq!((later - start, start - later), (step, Duration::ZERO));
    assert_eq!(
        (later - step, start.checked_add(step)),
        (start, Some(later))
    );
    assert!(start < later && start != later);
    assert_eq!(start.alarm().as_micros(), start.as_micros());
    assert_eq!(
        format!("{:?}", [start, Timestamp::NEVER]),
        "[3.000040s, never]"
    );
}

#[test]
fn an_accuracy_is_rounded_down_and_saturates() {
    let within = |slack| Accuracy::within(slack).as_duration();
    assert_eq!(within(Duration::from_nanos(2999)), Duration::from_micros(2));
    let most = Duration::from_micros(u64::MAX);
    assert_eq!(within(most + Duration::from_micros(2)), most);
}
