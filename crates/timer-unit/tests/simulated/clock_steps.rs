//! Steps of the wall clock, suspends, and changes of zone.

use crate::machine::{Machine, span};

#[test]
fn a_step_forward_makes_one_run_for_all_that_it_skips() {
    let mut machine = Machine::running("OnCalendar=3:00");
    machine.set_clock("2025-01-20 12:00").pass("1d");
    assert_eq!(machine.take_runs(), "20 12:00, 21 03:00");
}

#[test]
fn a_large_step_back_does_not_silence_a_calendar() {
    let mut machine = Machine::running("OnCalendar=3:00");
    machine.pass("4h").set_clock("2020-06-10 12:00").pass("2d");
    assert_eq!(machine.take_runs(), "1 03:00, 11 03:00, 12 03:00");
}

#[test]
fn a_small_step_back_does_not_repeat_a_run() {
    for (calendar, back_to) in [("3:00", "00:30"), ("2025-1-1 *:00", "02:59:58")] {
        let mut machine = Machine::new();
        machine
            .pass("2h 30min")
            .start(&format!("OnCalendar={calendar}"))
            .float();
        machine
            .pass("30min 1s")
            .set_clock(&format!("2025-01-01 {back_to}"))
            .pass("59min");
        assert_eq!(machine.take_runs(), "1 03:00", "{calendar}");
        assert!(
            !machine.pass("2h").take_runs().contains("03:00"),
            "{calendar}"
        );
    }
}

#[test]
fn a_rhythm_goes_on_after_a_step_back() {
    let mut machine = Machine::running("OnCalendar=*:0/30");
    machine.pass("1h").set_clock("2025-01-01 00:10").pass("1h");
    assert_eq!(machine.take_runs(), "1 00:30, 1 01:00, 1 00:30, 1 01:00");
}

#[test]
fn a_small_step_back_keeps_a_time_that_has_had_no_run() {
    let mut machine = Machine::new();
    machine
        .pass("4h")
        .start("OnCalendar=3:00; OnActiveSec=0")
        .float();
    machine.pass("0").set_clock("2025-01-01 02:00").pass("2h");
    assert_eq!(machine.take_runs(), "1 04:00, 1 03:00");
}

#[test]
fn a_step_back_revives_an_elapsed_calendar() {
    let mut machine = Machine::running("OnCalendar=2024-06-15");
    assert_eq!(
        machine.set_clock("2024-01-01 00:00").pass("1y").take_runs(),
        "15 00:00"
    );
}

#[test]
fn monotonic_triggers_ignore_steps() {
    let mut machine = Machine::running("OnActiveSec=2h");
    machine.pass("1h").set_clock("2030-01-09 00:00").pass("1d");
    assert_eq!(machine.take_runs(), "9 01:00");
}

#[test]
fn a_suspend_makes_one_calendar_run_and_pauses_monotonic_triggers() {
    let mut machine = Machine::running("OnCalendar=3:00; OnActiveSec=1h");
    assert_eq!(
        machine.suspend("5d").pass("2h").take_runs(),
        "6 00:00, 6 01:00"
    );
}

#[test]
fn wake_system_ends_a_suspend_on_time() {
    for trigger in ["OnCalendar=3:00", "OnActiveSec=3h"] {
        let mut machine = Machine::running(&format!("{trigger}; WakeSystem=yes"));
        assert_eq!(machine.ev.suspend(span("5d")).unwrap(), span("3h"));
        assert_eq!(machine.pass("0").take_runs(), "1 03:00");
    }
}

#[test]
fn each_change_triggers_only_the_units_that_ask_for_it() {
    for (key, expected) in [
        ("OnClockChange", "2 00:00"),
        ("OnTimezoneChange", "2 01:00"),
    ] {
        let mut machine = Machine::running(&format!("{key}=yes"));
        machine
            .set_clock("2025-01-02 00:00")
            .pass("1h")
            .set_zone("Asia/Tokyo");
        machine.pass("1h").set_zone("Asia/Tokyo").pass("1h");
        assert_eq!(machine.take_runs(), expected);
    }
}

#[test]
fn a_step_over_a_calendar_time_is_one_run_with_on_clock_change() {
    let mut machine = Machine::running("OnCalendar=3:00; OnClockChange=yes");
    assert_eq!(
        machine.set_clock("2025-01-01 12:00").pass("1h").take_runs(),
        "1 12:00"
    );
}

#[test]
fn moving_west_does_not_repeat_todays_run() {
    let mut machine = Machine::running("OnCalendar=3:00");
    machine.pass("12h").set_zone("America/New_York").pass("1d");
    assert_eq!(machine.take_runs(), "1 03:00, 2 08:00");
}

#[test]
fn moving_east_does_not_lose_todays_run() {
    let mut machine = Machine::running("OnCalendar=3:00");
    machine.pass("1h").set_zone("Asia/Tokyo").pass("1d");
    assert_eq!(machine.take_runs(), "1 01:00, 1 18:00");
}

#[test]
fn a_calendar_with_its_own_zone_stays_put() {
    let mut machine = Machine::running("OnCalendar=3:00 UTC");
    machine.pass("4h").set_zone("Asia/Tokyo").pass("1d");
    assert_eq!(machine.take_runs(), "1 03:00, 2 03:00");
}
