//! Random delays and offsets.

use std::collections::BTreeSet;

use crate::machine::{Machine, span};

const DAY: i64 = 86_400;

/// The distinct seconds of the day at which the machine's units ran.
fn seconds_of_day(machine: &Machine) -> BTreeSet<i64> {
    machine
        .runs
        .iter()
        .map(|run| run.as_second() % DAY)
        .collect()
}

#[test]
fn a_random_delay_is_drawn_for_each_run_and_spread_over_its_range() {
    let mut machine = Machine::running("OnCalendar=daily; RandomizedDelaySec=1h");
    assert_eq!(machine.pass("400d 2h").runs.len(), 400);
    let delays = seconds_of_day(&machine);
    let tenths: BTreeSet<_> = delays.iter().map(|delay| delay / 360).collect();
    assert_eq!(tenths, (0..10).collect());
}

#[test]
fn a_monotonic_trigger_is_delayed_too() {
    let mut machine = Machine::running("OnActiveSec=0; OnUnitActiveSec=1h; RandomizedDelaySec=1h");
    let runs = &machine.pass("10d").runs;
    let gaps: BTreeSet<_> = runs
        .windows(2)
        .map(|pair| pair[1].duration_since(pair[0]).as_mins())
        .collect();
    assert!(
        gaps.len() > 20 && gaps.iter().all(|gap| (60..120).contains(gap)),
        "{gaps:?}"
    );
}

#[test]
fn a_recomputed_schedule_keeps_its_draw() {
    let mut machine = Machine::new();
    let unit = machine.start("OnCalendar=daily; RandomizedDelaySec=1h");
    let planned = unit.next_elapse();
    machine.set_clock("2025-01-01 00:05").suspend("1h");
    assert_eq!(unit.next_elapse(), planned);
}

#[test]
fn fixed_delays_and_offsets_outlast_reboots() {
    for setting in [
        "RandomizedDelaySec=1h; FixedRandomDelay=yes",
        "RandomizedOffsetSec=1h",
    ] {
        let mut machine = Machine::new();
        for _ in 0..5 {
            machine
                .start(&format!("OnCalendar=3:00; {setting}"))
                .float();
            machine.pass("2d");
            machine = machine.reboot(span("1d"));
        }
        assert_eq!(
            (machine.runs.len(), seconds_of_day(&machine).len()),
            (10, 1),
            "{setting}"
        );
    }
}

#[test]
fn fixed_delays_and_offsets_differ_between_units() {
    for setting in [
        "RandomizedDelaySec=1h; FixedRandomDelay=yes",
        "RandomizedOffsetSec=1h",
    ] {
        let mut machine = Machine::new();
        for number in 0..100 {
            let lines = format!("OnCalendar=3:00; {setting}");
            machine
                .start_with_job(&format!("{number}.timer"), &lines, "0")
                .float();
        }
        let times = seconds_of_day(machine.pass("1d"));
        assert!(
            times.len() > 80 && times.iter().all(|time| time / 3600 == 3),
            "{times:?}"
        );
    }
}

#[test]
fn an_offset_keeps_its_cadence_through_daily_reboots() {
    let mut machine = Machine::new();
    for _ in 0..70 {
        machine
            .start("OnCalendar=weekly; RandomizedOffsetSec=6d")
            .float();
        machine.pass("1d");
        machine = machine.reboot(span("0"));
    }
    assert_eq!(machine.runs.len(), 10);
    assert!(
        machine
            .runs
            .windows(2)
            .all(|pair| pair[0] + span("1w") == pair[1])
    );
}

#[test]
fn a_catch_up_run_is_delayed_from_the_start() {
    let lines = "OnCalendar=3:00; Persistent=yes; RandomizedDelaySec=1h";
    let mut machine = Machine::running(lines).reboot(span("10d"));
    let start = machine.now();
    machine.start(lines).float();
    let [run] = machine.pass("1h").runs[..] else {
        panic!("{:?}", machine.runs)
    };
    assert!(run > start);
}

#[test]
fn a_fixed_delay_that_has_passed_is_not_served_again() {
    let lines = "OnCalendar=daily; Persistent=yes; RandomizedDelaySec=12h; FixedRandomDelay=yes";
    // Each name has another delay, before the hour that the machine is up or after it.
    for name in ["a.timer", "b.timer", "c.timer", "d.timer"] {
        let mut machine = Machine::new().reboot(span("5h"));
        for _ in 0..30 {
            // A restart within that hour must add nothing.
            for downtime in ["0", "23h"] {
                machine.start_with_job(name, lines, "0").float();
                machine.pass("30min");
                machine = machine.reboot(span(downtime));
            }
        }
        let days: BTreeSet<_> = machine
            .runs
            .iter()
            .map(|run| run.as_second() / DAY)
            .collect();
        assert!(
            days.len() >= 28 && days.len() == machine.runs.len(),
            "{:?}",
            machine.runs
        );
    }
}
