//! New versions of a running unit.

use crate::machine::{Machine, span, unit};

/// The runs in 6 hours, of a job that takes 20 minutes, with a reload at 02:10.
fn runs(before: &str, after: &str) -> String {
    let mut machine = Machine::new();
    let source = machine.start_with_job("a.timer", before, "20min");
    machine.pass("2h 10min");
    source.reload(unit("a.timer", after)).unwrap();
    machine.pass("3h 50min").take_runs()
}

#[test]
fn an_unchanged_unit_runs_as_if_nothing_happened() {
    for (lines, expected) in [
        (
            "OnBootSec=0; OnStartupSec=1h; OnActiveSec=3h",
            "1 00:00, 1 01:00, 1 03:00",
        ),
        (
            "OnActiveSec=0; OnUnitActiveSec=2h 30min",
            "1 00:00, 1 02:30, 1 05:00",
        ),
        ("OnCalendar=2:00,15; Persistent=yes", "1 02:00, 1 02:20"),
    ] {
        assert_eq!(runs(lines, lines), expected);
    }
}

#[test]
fn a_new_calendar_does_not_reach_into_the_past() {
    assert_eq!(
        runs("OnCalendar=4:00", "OnCalendar=1,5:00; Persistent=yes"),
        "1 05:00"
    );
}

#[test]
fn a_new_active_time_counts_from_the_reload() {
    assert_eq!(runs("OnActiveSec=5h", "OnActiveSec=1h"), "1 03:10");
}

#[test]
fn a_new_boot_time_in_the_past_runs_only_a_unit_that_never_ran() {
    assert_eq!(runs("OnBootSec=1s", "OnBootSec=2s"), "1 00:00");
    assert_eq!(runs("OnBootSec=1d", "OnBootSec=2s"), "1 02:10");
}

#[test]
fn an_interval_survives_a_change_of_job_in_mid_run() {
    let before = "OnActiveSec=2h; OnUnitInactiveSec=3h";
    assert_eq!(
        runs(before, &format!("{before}; Unit=b.service")),
        "1 02:00, 1 05:20"
    );
}

#[test]
fn an_interval_survives_a_change_of_clock() {
    let mut machine = Machine::new();
    let source = machine.start("OnActiveSec=1h; OnUnitActiveSec=2h");
    machine.suspend("1d").pass("90min");
    source
        .reload(unit("a.timer", "OnUnitActiveSec=2h; WakeSystem=yes"))
        .unwrap();
    assert_eq!(machine.suspend("1d").take_runs(), "2 01:00, 2 03:00");
}

#[test]
fn turning_persistent_on_starts_a_stamp() {
    let (machine, lines) = (Machine::new(), "OnCalendar=3:00; Persistent=yes");
    machine
        .start("OnCalendar=3:00")
        .reload(unit("a.timer", lines))
        .unwrap();
    let mut machine = machine.reboot(span("4h"));
    machine.start(lines).float();
    assert_eq!(machine.pass("0").take_runs(), "1 04:00");
}
