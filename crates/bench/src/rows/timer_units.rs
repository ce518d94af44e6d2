//! Calendar expressions and `.timer` units. No peer has them.

use std::hint::black_box;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use sdevent::EventLoop;
use sdevent_timer_unit::jiff::Timestamp;
use sdevent_timer_unit::jiff::tz::TimeZone;
use sdevent_timer_unit::{Calendar, Scheduler, TimerUnit, UnitSource};

use crate::harness::{Job, Peer, Row, Target, Unit, cpu_spent};
use crate::probes::{resident_bytes, trim_heap};

const EXPRESSIONS: [&str; 6] = [
    "daily",
    "*:0/15",
    "Mon..Fri 03:00",
    "*-*-* 6,18:00",
    "Sun *-*-1..7 1:00:00",
    "Fri *-1,4,7,10~7/1 9..17/2:30",
];
const START: Timestamp = Timestamp::constant(1_735_689_600, 0);
const UNITS: usize = 10_000;

pub(super) fn rows() -> Vec<Row> {
    let row =
        |name, about, work: fn(&Job) -> Result<f64>| Row::new(name, about, &[(Peer::Rust, work)]);
    let at_most = |row: Row, nanoseconds| row.target(Target::AtMost(nanoseconds));
    vec![
        at_most(
            row(
                "calendar-parse",
                "Parse one of six typical expressions",
                parse,
            ),
            1000.0,
        ),
        at_most(
            row(
                "calendar-next",
                "Find such an expression's next time in Europe/Berlin",
                next,
            ),
            1000.0,
        ),
        at_most(
            row(
                "calendar-never",
                "Search up to 2199 for a date that does not exist",
                never,
            ),
            50_000.0,
        ),
        row("unit-parse", "Parse a .timer file of 12 lines", parse_unit),
        row("unit-start", "Parse and start one of n units", start).at(UNITS),
        row(
            "unit-elapse",
            "Run and re-arm one of n units, in simulated time",
            elapse,
        )
        .at(UNITS),
        row(
            "unit-clock-step",
            "Re-arm one of n units after the clock is set",
            clock_step,
        )
        .at(UNITS),
        row(
            "unit-memory",
            "Resident memory of one of n started units",
            memory,
        )
        .at(UNITS)
        .unit(Unit::Bytes)
        .rounds(1),
    ]
}

fn berlin() -> Result<TimeZone> {
    Ok(TimeZone::get("Europe/Berlin")?)
}

fn parse(job: &Job) -> Result<f64> {
    job.time_repeated(|| {
        for text in black_box(EXPRESSIONS) {
            black_box(text.parse::<Calendar>()?);
        }
        Ok(EXPRESSIONS.len() as u64)
    })
}

/// Bases are spread over ten years, so that neither branches nor zone lookups repeat.
fn next(job: &Job) -> Result<f64> {
    let calendars = EXPRESSIONS
        .map(str::parse::<Calendar>)
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    let (zone, mut random) = (berlin()?, super::common::random());
    job.time_repeated(|| {
        for calendar in &calendars {
            let base = Timestamp::from_second(START.as_second() + random.i64(0..315_360_000))?;
            let next = calendar.next_after(base, &zone).context("no next time")?;
            ensure!(next > base, "the next time is not later");
        }
        Ok(calendars.len() as u64)
    })
}

/// No expression without a time lists more months than this.
fn never(job: &Job) -> Result<f64> {
    let (calendar, zone) = ("*-2,4,6,9,11-31".parse::<Calendar>()?, berlin()?);
    job.time_repeated(|| {
        ensure!(
            calendar.next_after(black_box(START), &zone).is_none(),
            "found a 31st"
        );
        Ok(1)
    })
}

/// The name and text of a daily unit. They spread over the day.
fn unit_file(number: usize) -> (String, String) {
    let (hour, minute) = (number / 60 % 24, number % 60);
    let text = format!(
        "[Unit]\nDescription=Job {number}\nDocumentation=man:job(8)\n\n\
         [Timer]\n# Once a day\nOnCalendar=*-*-* {hour:02}:{minute:02}:30\n\
         AccuracySec=1s\nRandomizedDelaySec=10s\n\n\
         [Install]\nWantedBy=timers.target\n"
    );
    (format!("job-{number}.timer"), text)
}

fn parse_unit(job: &Job) -> Result<f64> {
    let (name, text) = unit_file(0);
    job.time_repeated(|| {
        let unit = TimerUnit::parse(&name, black_box(&text))?;
        Ok(black_box(unit).triggers().len() as u64)
    })
}

fn unit_files(job: &Job) -> Vec<(String, String)> {
    (0..job.size).map(unit_file).collect()
}

fn start_all(ev: &EventLoop<u64>, files: &[(String, String)]) -> Result<Vec<UnitSource>> {
    let scheduler = Scheduler::with_zone(ev, berlin()?)?;
    let start = |(name, text): &(String, String)| {
        Ok(scheduler
            .unit(TimerUnit::parse(name, text)?)
            .attach(|runs, _, _| {
                *runs += 1;
                Ok(())
            })?)
    };
    files.iter().map(start).collect()
}

fn start(job: &Job) -> Result<f64> {
    let files = unit_files(job);
    job.time_cycles(|| {
        let ev = EventLoop::new()?;
        let (units, spent) = cpu_spent(|| start_all(&ev, &files))?;
        ensure!(
            units.iter().all(|unit| unit.next_elapse().is_some()),
            "a unit is not armed"
        );
        Ok((units.len() as u64, spent))
    })
}

fn elapse(job: &Job) -> Result<f64> {
    let ev = EventLoop::simulated()?;
    let _units = start_all(&ev, &unit_files(job))?;
    job.time_repeated(|| {
        let mut runs = 0;
        ev.advance(&mut runs, Duration::from_hours(24))?;
        // Daylight saving moves an hour's worth from one day to another.
        ensure!(
            runs.abs_diff(job.size as u64) <= 60 * job.size.div_ceil(1440) as u64,
            "{runs} runs in a day"
        );
        Ok(runs)
    })
}

fn clock_step(job: &Job) -> Result<f64> {
    let files = unit_files(job);
    let yesterday = SystemTime::try_from(START - Duration::from_hours(24))?;
    job.time_cycles(|| {
        let ev = EventLoop::simulated()?;
        let units = start_all(&ev, &files)?;
        ev.set_wall_clock(yesterday)?;
        let ((), spent) = cpu_spent(|| Ok(ev.run_until_idle(&mut 0)?))?;
        let has_moved = |unit: &UnitSource| unit.next_elapse().is_some_and(|next| next < START);
        ensure!(
            units.iter().all(has_moved),
            "a unit did not follow the clock"
        );
        Ok((units.len() as u64, spent))
    })
}

fn memory(job: &Job) -> Result<f64> {
    let (files, ev) = (unit_files(job), EventLoop::new()?);
    drop(start_all(&ev, &files[..1])?);
    trim_heap();
    let before = resident_bytes()?;
    let units = start_all(&ev, &files)?;
    trim_heap();
    Ok((resident_bytes()? - before) / units.len() as f64)
}
