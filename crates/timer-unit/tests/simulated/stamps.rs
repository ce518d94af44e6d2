//! `Persistent=` and its stamps.

use std::fs;
use std::path::PathBuf;

use crate::machine::{Machine, span};

const NIGHTLY: &str = "OnCalendar=3:00; Persistent=yes";

fn stamp(machine: &Machine) -> PathBuf {
    machine.disk.path().join("state/a.timer.stamp")
}

fn started_with_stamp(contents: &[u8]) -> Machine {
    let machine = Machine::new();
    fs::create_dir(machine.disk.path().join("state")).unwrap();
    fs::write(stamp(&machine), contents).unwrap();
    machine.start(NIGHTLY).float();
    machine
}

#[test]
fn runs_missed_while_down_happen_once() {
    let mut machine = Machine::running(NIGHTLY);
    machine.pass("12h");
    for downtime in ["5d", "1min"] {
        machine = machine.reboot(span(downtime));
        machine.start(NIGHTLY).float();
        machine.pass("1h");
    }
    assert_eq!(machine.take_runs(), "1 03:00, 6 12:00");
}

#[test]
fn even_the_very_first_run_is_made_up_for() {
    let mut machine = Machine::running(NIGHTLY).reboot(span("12h"));
    machine.start(NIGHTLY).float();
    assert_eq!(machine.pass("1h").take_runs(), "1 12:00");
}

#[test]
fn without_persistent_nothing_is_kept_or_made_up_for() {
    let mut machine = Machine::running("OnCalendar=3:00");
    machine.pass("12h");
    let mut machine = machine.reboot(span("5d"));
    machine.start("OnCalendar=3:00").float();
    assert_eq!(machine.pass("1h").take_runs(), "1 03:00");
    assert_eq!(fs::read_dir(machine.disk.path()).unwrap().count(), 0);
}

#[test]
fn a_time_skipped_by_defer_reactivation_is_not_made_up_for() {
    let lines = "OnCalendar=hourly; Persistent=yes; DeferReactivation=yes";
    let mut machine = Machine::new();
    machine.start_with_job("a.timer", lines, "70min").float();
    machine.pass("2h 20min");
    let mut machine = machine.reboot(span("1min"));
    machine.start(lines).float();
    assert_eq!(machine.pass("1min").take_runs(), "1 01:00");
}

/// Stamps are on users' disks: never change these texts, only add to them.
#[test]
fn stamps_of_every_version_are_read() {
    for text in [
        "sdevent-timer stamp 1\nlast-elapse 2024-12-30T03:00:00.25Z\n",
        "sdevent-timer stamp 7\nunknown line\nlast-elapse 2024-12-30T03:00:00Z\n",
    ] {
        let mut machine = started_with_stamp(text.as_bytes());
        assert_eq!(machine.pass("1h").take_runs(), "1 00:00");
        assert_eq!(*machine.warnings.borrow(), [""; 0]);
    }
}

#[test]
fn a_stamp_is_replaced_and_never_rewritten_in_place() {
    let mut machine = Machine::running(NIGHTLY);
    let old = fs::File::open(stamp(&machine)).unwrap();
    let text = |time| format!("sdevent-timer stamp 1\nlast-elapse 2025-01-01T{time}:00Z\n");
    machine.pass("12h");
    assert_eq!(std::io::read_to_string(old).unwrap(), text("00:00"));
    assert_eq!(fs::read_to_string(stamp(&machine)).unwrap(), text("03:00"));
    assert_eq!(
        fs::read_dir(machine.disk.path().join("state"))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn a_damaged_or_future_stamp_is_reported_and_made_up_for_once() {
    let whole = b"sdevent-timer stamp 1\nlast-elapse 2024-12-30T03:00:00Z";
    let mut stamps: Vec<&[u8]> = (0..whole.len())
        .step_by(3)
        .map(|end| &whole[..end])
        .collect();
    stamps.extend([
        &[0xff; 64][..],
        &[0; 64],
        b"sdevent-timer stamp 1\nlast-elapse 2031-01-01T00:00:00Z\n",
    ]);
    for contents in stamps {
        let mut machine = started_with_stamp(contents);
        assert!(machine.warnings.borrow()[0].contains("ignoring the stamp"));
        assert_eq!(machine.pass("1h").take_runs(), "1 00:00");
        machine = machine.reboot(span("1h"));
        machine.start(NIGHTLY).float();
        assert_eq!(machine.pass("1d").take_runs(), "1 03:00");
        assert_eq!(*machine.warnings.borrow(), [""; 0]);
    }
}

#[test]
fn the_run_for_a_damaged_stamp_outlasts_an_early_restart() {
    let mut machine = started_with_stamp(b"damaged").reboot(span("1h"));
    machine.start(NIGHTLY).float();
    assert_eq!(machine.pass("1h").take_runs(), "1 01:00");
}

#[test]
fn a_small_step_back_around_a_restart_does_not_repeat_a_run() {
    for is_before_the_start in [true, false] {
        let mut machine = Machine::running(NIGHTLY);
        machine.pass("4h");
        let mut machine = machine.reboot(span("1min"));
        if is_before_the_start {
            machine.set_clock("2025-01-01 02:00");
        }
        machine.start(NIGHTLY).float();
        machine.set_clock("2025-01-01 02:00").pass("2d");
        assert_eq!(machine.take_runs(), "1 03:00, 2 03:00");
    }
}

#[test]
fn a_stamp_that_cannot_be_written_does_not_stop_the_runs() {
    let mut machine = Machine::new();
    fs::create_dir_all(stamp(&machine)).unwrap();
    machine.start(NIGHTLY).float();
    assert_eq!(machine.pass("2d").take_runs(), "1 03:00, 2 03:00");
    assert!(
        machine
            .warnings
            .borrow()
            .last()
            .unwrap()
            .contains("cannot write the stamp")
    );
}

/// These files were written by version 0.1.0 of the command.
#[test]
fn stamps_that_the_first_release_wrote_are_caught_up_on() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/stamps-0.1.0");
    for (name, now, expected) in [
        ("ran", "2027-01-04 23:00", ""),
        ("ran", "2027-01-05 04:00", "5 04:00"),
        ("never-ran", "2027-01-04 23:00", ""),
        ("never-ran", "2027-01-05 04:00", "5 04:00"),
        ("was-damaged", "2027-01-04 23:00", "4 23:00"),
    ] {
        let mut machine = Machine::new();
        fs::create_dir(machine.disk.path().join("state")).unwrap();
        fs::copy(format!("{folder}/{name}.timer.stamp"), stamp(&machine)).unwrap();
        machine.set_clock(now).start(NIGHTLY).float();
        assert_eq!(machine.pass("1h").take_runs(), expected, "{name}");
        assert_eq!(*machine.warnings.borrow(), [""; 0]);
    }
}
