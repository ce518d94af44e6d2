//! Whole years of schedules.

use std::time::Duration;

use fastrand::Rng;
use sdevent_timer_unit::jiff::civil::date;

use crate::machine::{Machine, span};

const ZONES: [&str; 5] = [
    "Europe/Berlin",
    "America/New_York",
    "America/Santiago",
    "Australia/Lord_Howe",
    "Antarctica/Troll",
];

#[test]
fn a_daily_job_runs_once_on_each_day_of_ten_years() {
    for (zone, time) in ZONES
        .into_iter()
        .zip(["2:30", "1:30", "0:00", "2:15", "1:30"])
    {
        let mut machine = Machine::in_zone(zone);
        machine
            .set_clock("2024-12-31 12:00")
            .start(&format!("OnCalendar={time}"))
            .float();
        let zone = machine.scheduler.zone();
        let days = machine
            .pass("10y")
            .runs
            .iter()
            .map(|&run| zone.to_datetime(run).date());
        let expected = std::iter::successors(Some(date(2025, 1, 1)), |day| day.tomorrow().ok());
        assert!(days.take(3650).eq(expected.take(3650)), "{zone:?}");
    }
}

#[test]
fn a_half_hourly_job_keeps_its_rhythm_all_year() {
    for zone in ZONES {
        let mut machine = Machine::in_zone(zone);
        machine.start("OnCalendar=*:0/30").float();
        let runs = &machine.pass("365d").runs;
        assert_eq!(runs.len(), 365 * 48);
        assert!(
            runs.windows(2)
                .all(|pair| pair[0] + span("30min") == pair[1]),
            "{zone}"
        );
    }
}

/// After each upset, the job has run exactly once if any 02:30 went by, and otherwise not at all.
#[test]
fn no_run_is_lost_or_doubled_in_years_of_steps_suspends_and_reboots() {
    const LINES: &str = "OnCalendar=Mon..Fri 2:30; Persistent=yes";
    let rng = &mut Rng::with_seed(1);
    let mut machine = Machine::in_zone("Europe/Berlin");
    machine.start(LINES).float();
    let (zone, start) = (machine.scheduler.zone(), machine.now());
    // The clocks change on Sundays, so these times are plain.
    let days = std::iter::successors(Some(date(2025, 1, 1)), |day| day.tomorrow().ok());
    let weekdays = days
        .take(2000)
        .filter(|day| day.weekday().to_monday_one_offset() <= 5);
    let times: Vec<_> = weekdays
        .map(|day| zone.to_timestamp(day.at(2, 30, 0, 0)).unwrap())
        .collect();

    let mut seen_until = start;
    while seen_until < start + span("3y") {
        let length = Duration::from_secs(rng.u64(..4 * 86_400));
        let (kind, now) = (rng.u8(..5), machine.now());
        match kind {
            0 => machine.ev.advance(&mut machine.runs, length).unwrap(),
            1 => assert_eq!(machine.ev.suspend(length).unwrap(), length),
            2 => _ = machine.step_to(now + length),
            3 => {
                // Back by up to an hour, and on to where it was.
                let step = length / 96;
                machine.step_to(now - step);
                machine.ev.advance(&mut machine.runs, step).unwrap();
            }
            _ => {
                machine = machine.reboot(length);
                machine.start(LINES).float();
            }
        }
        let now = machine.pass("0").now();
        let passed = times
            .iter()
            .copied()
            .filter(|&time| seen_until < time && time <= now);
        let expected: Vec<_> = match kind {
            0 => passed.collect(),
            _ => passed.take(1).map(|_| now).collect(),
        };
        assert_eq!(
            std::mem::take(&mut machine.runs),
            expected,
            "upset {kind} at {now}"
        );
        seen_until = now;
    }
}
