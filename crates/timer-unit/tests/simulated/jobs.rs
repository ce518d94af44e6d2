//! Jobs that take time.

use crate::machine::Machine;

fn runs(lines: &str, job_length: &str, time: &str) -> String {
    let mut machine = Machine::new();
    let _unit = machine.start_with_job("a.timer", lines, job_length);
    machine.pass(time).take_runs()
}

#[test]
fn intervals_count_from_the_jobs_start_or_end() {
    let active = runs("OnActiveSec=0; OnUnitActiveSec=1h", "10min", "150min");
    assert_eq!(active, "1 00:00, 1 01:00, 1 02:00");
    let inactive = runs("OnActiveSec=0; OnUnitInactiveSec=1h", "10min", "150min");
    assert_eq!(inactive, "1 00:00, 1 01:10, 1 02:20");
}

#[test]
fn times_that_pass_during_a_job_make_one_run_at_its_end() {
    assert_eq!(
        runs("OnCalendar=1,2,3:00", "150min", "12h"),
        "1 01:00, 1 03:30"
    );
}

#[test]
fn defer_reactivation_waits_for_the_next_time() {
    let lines = "OnCalendar=hourly; DeferReactivation=yes";
    assert_eq!(runs(lines, "150min", "8h"), "1 01:00, 1 04:00, 1 07:00");
}

#[test]
fn a_clock_change_during_a_job_makes_one_run_at_its_end() {
    let mut machine = Machine::new();
    let _unit = machine.start_with_job("a.timer", "OnClockChange=yes", "1h");
    machine
        .set_clock("2025-01-02 00:00")
        .set_clock("2025-01-03 00:00")
        .set_clock("2025-01-04 00:00");
    assert_eq!(machine.pass("1d").take_runs(), "2 00:00, 4 01:00");
}

#[test]
fn timers_of_one_unit_share_a_run_or_take_turns_and_others_overlap() {
    for (target, time, expected) in [
        ("a", "1:00", "1 01:00"),
        ("a", "1:10", "1 01:00, 1 01:20"),
        ("b", "1:00", "1 01:00, 1 01:00"),
    ] {
        let mut machine = Machine::new();
        let _first = machine.start_with_job("a.timer", "OnCalendar=1:00", "20min");
        let lines = format!("OnCalendar={time}; Unit={target}.service");
        let _second = machine.start_with_job("b.timer", &lines, "20min");
        assert_eq!(machine.pass("12h").take_runs(), expected);
    }
}

#[test]
fn an_interval_counts_from_another_timers_run_of_its_unit() {
    let mut machine = Machine::running("OnActiveSec=10min");
    let _second = machine.start_with_job("b.timer", "OnUnitActiveSec=1h; Unit=a.service", "0");
    assert_eq!(machine.pass("3h").take_runs(), "1 00:10, 1 01:10, 1 02:10");
}

#[test]
fn a_timer_that_requires_its_service_starts_the_first_run() {
    for (wanted, expected) in [
        ("Requires=a.service", "1 00:00, 1 01:00"),
        ("Wants=%N.service", "1 00:00, 1 01:00"),
        ("Requires=b.service", ""),
    ] {
        assert_eq!(
            runs(
                &format!("OnUnitActiveSec=1h; [Unit]; {wanted}"),
                "0",
                "90min"
            ),
            expected
        );
    }
}
