//! What each trigger counts from, and the settings that shape an elapse.

use sdevent::{Accuracy, SourceKind};
use sdevent_timer_unit::UnitState;

use crate::machine::{Machine, span, unit};

#[test]
fn each_one_shot_trigger_counts_from_its_own_origin() {
    let mut machine = Machine::new();
    machine.pass("10min");
    let _unit = machine.start("OnActiveSec=2h; OnStartupSec=2h; OnBootSec=2h");
    assert_eq!(machine.pass("1y").take_runs(), "1 01:00, 1 02:00, 1 02:10");
}

#[test]
fn boot_times_already_past_make_one_run_at_once() {
    let mut machine = Machine::running("OnBootSec=1min; OnBootSec=2min; OnStartupSec=0");
    assert_eq!(machine.pass("1d").take_runs(), "1 00:00");
}

#[test]
fn an_interval_needs_a_first_run() {
    let mut machine = Machine::running("OnUnitActiveSec=1h; OnUnitInactiveSec=1h");
    assert_eq!(machine.pass("1d").take_runs(), "");
}

#[test]
fn triggers_due_together_make_one_run() {
    let mut machine = Machine::running("OnCalendar=2:00; OnCalendar=0/2:00; OnActiveSec=2h");
    assert_eq!(machine.pass("3h").take_runs(), "1 02:00");
}

#[test]
fn a_unit_is_one_source_whatever_its_triggers() {
    let lines = "OnCalendar=daily; OnCalendar=hourly; OnActiveSec=1h; OnUnitActiveSec=7min";
    let mut machine = Machine::running(lines);
    let sources = machine.pass("1d").ev.snapshot().unwrap().sources;
    let kinds: Vec<_> = sources.iter().map(|source| source.name.kind).collect();
    assert_eq!(kinds, [SourceKind::ClockChange, SourceKind::Other("unit")]);
}

#[test]
fn accuracy_lets_units_share_a_wake_up() {
    let mut machine = Machine::new();
    machine.ev.set_boot_offset(span("42s")).unwrap();
    let _first = machine.start_with_job("a.timer", "OnCalendar=3:00:05; AccuracySec=", "0");
    let _second = machine.start_with_job("b.timer", "OnCalendar=3:00:30; AccuracySec=", "0");
    assert_eq!(machine.pass("1d").take_runs(), "1 03:00:42, 1 03:00:42");
    assert_eq!(machine.ev.take_wakeups().unwrap().len(), 1);
}

#[test]
fn endless_spans_break_nothing() {
    let mut machine =
        Machine::running("OnActiveSec=infinity; OnCalendar=daily; AccuracySec=infinity");
    let _other = machine.start_with_job(
        "b.timer",
        "OnActiveSec=584541y; OnCalendar=daily; \
         RandomizedDelaySec=infinity; RandomizedOffsetSec=infinity",
        "0",
    );
    assert_eq!(machine.pass("1d").take_runs(), "2 00:00");
    assert_eq!(*machine.warnings.borrow(), [""; 0]);
}

#[test]
fn a_spent_unit_remains_unless_told_not_to() {
    for (remain, state) in [("yes", UnitState::Elapsed), ("no", UnitState::Unloaded)] {
        let mut machine = Machine::new();
        let lines = format!("OnActiveSec=1h; RemainAfterElapse={remain}");
        let unit = machine.start_with_job("a.timer", &lines, "1h");
        assert_eq!(unit.state(), UnitState::Waiting);
        assert_eq!(unit.next_elapse(), Some(machine.now() + span("1h")));
        machine.pass("90min");
        assert_eq!(
            (unit.state(), unit.next_elapse()),
            (UnitState::Running, None)
        );
        machine.pass("1h");
        assert_eq!((unit.state(), unit.next_elapse()), (state, None));
    }
}

#[test]
fn a_calendar_source_runs_at_its_times_and_then_leaves() {
    let mut machine = Machine::in_zone("Asia/Tokyo");
    let calendar = "Mon..Fri 2025-01-1..7 12:00".parse().unwrap();
    let source = machine
        .scheduler
        .calendar(calendar, Accuracy::EXACT)
        .attach(|runs, _, job| {
            runs.push(job.started());
            Ok(())
        });
    assert_eq!(
        machine.pass("1y").take_runs(),
        "1 03:00, 2 03:00, 3 03:00, 6 03:00, 7 03:00"
    );
    assert_eq!(source.unwrap().state(), UnitState::Unloaded);
}

#[test]
fn a_template_without_its_instance_is_refused() {
    let (machine, template) = (Machine::new(), unit("a@.timer", "OnCalendar=%i"));
    assert!(
        machine
            .start("OnBootSec=1h")
            .reload(template.clone())
            .is_err()
    );
    assert!(
        machine
            .scheduler
            .unit(template)
            .attach(|_, _, _| Ok(()))
            .is_err()
    );
}

#[test]
fn default_slack_never_costs_a_run() {
    for (lines, runs_an_hour) in [
        ("OnCalendar=*:*:0/15", 240),
        ("OnCalendar=*:*:0,1,2", 180),
        ("OnCalendar=*:*:10; OnCalendar=*:*:20", 120),
        ("OnActiveSec=0; OnUnitActiveSec=15s", 240),
        ("OnActiveSec=0; OnUnitInactiveSec=5min", 12),
    ] {
        let mut machine = Machine::new();
        machine.ev.set_boot_offset(span("42.3s")).unwrap();
        machine.start(&format!("{lines}; AccuracySec=")).float();
        machine.pass("5min 30s").take_runs();
        assert_eq!(machine.pass("1h").runs.len(), runs_an_hour, "{lines}");
    }
}

#[test]
fn a_timer_starts_only_if_its_conditions_are_met() {
    for (lines, is_met) in [
        ("ConditionPathExists=/no/such", false),
        ("AssertPathExists=/no/such", false),
        ("ConditionPathExists=!/no/such", true),
        ("ConditionPathExists=/no/such; ConditionHost=", true),
        ("ConditionPathExists=|/no/such; ConditionCPUs=|<1", false),
        (
            "ConditionPathExistsGlob=/de?/nul*; ConditionDirectoryNotEmpty=/dev",
            true,
        ),
        (
            "ConditionPathIsMountPoint=/proc; ConditionPathIsSymbolicLink=/proc/self",
            true,
        ),
        (
            "ConditionFileIsExecutable=/bin/sh; ConditionFileNotEmpty=!/dev/null",
            true,
        ),
        (
            "ConditionKernelVersion=>= 5.9 <100; ConditionMemory=1M; ConditionArchitecture=%a",
            true,
        ),
        (
            "ConditionHost=%H; ConditionUser=%U; ConditionGroup=%G; ConditionEnvironment=PATH",
            true,
        ),
        ("ConditionEnvironment=PATH=/no/such", false),
        ("ConditionOSRelease=ID=no-such", false),
        ("ConditionKernelCommandLine=no-such", false),
        ("ConditionVirtualization=no-such", false),
    ] {
        let mut machine = Machine::new();
        let source = machine.start(&format!("OnCalendar=1:00; [Unit]; {lines}"));
        assert_eq!(
            machine.pass("2h").runs.len(),
            usize::from(is_met),
            "{lines}"
        );
        assert_eq!(source.state() == UnitState::Unloaded, !is_met);
        assert_eq!(machine.warnings.borrow().is_empty(), is_met);
    }
}
