//! A simulated machine that runs units and records their runs.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use sdevent::{Accuracy, EventLoop, Realtime};
use sdevent_timer_unit::jiff::Timestamp;
use sdevent_timer_unit::jiff::tz::TimeZone;
use sdevent_timer_unit::{Scheduler, TimeSpan, TimerUnit, UnitSource};
use tempfile::TempDir;

pub(crate) type Runs = Vec<Timestamp>;

pub(crate) struct Machine {
    pub(crate) ev: EventLoop<Runs>,
    pub(crate) scheduler: Scheduler<Runs>,
    pub(crate) disk: TempDir,
    pub(crate) warnings: Rc<RefCell<Vec<String>>>,
    pub(crate) runs: Runs,
}

pub(crate) fn span(text: &str) -> Duration {
    text.parse::<TimeSpan>().unwrap().as_duration()
}

/// The unit `name` with these `[Timer]` lines, separated by `; `. It is exact unless they name
/// an accuracy, and an empty one leaves the default.
pub(crate) fn unit(name: &str, lines: &str) -> TimerUnit {
    let exact = if lines.contains("AccuracySec=") {
        ""
    } else {
        "AccuracySec=1us"
    };
    let text = format!("[Timer]\n{exact}\n{}", lines.replace("; ", "\n"));
    TimerUnit::parse(name, &text).unwrap()
}

impl Machine {
    pub(crate) fn new() -> Self {
        Self::in_zone("UTC")
    }

    pub(crate) fn in_zone(zone: &str) -> Self {
        // Random delays come from this thread's generator.
        fastrand::seed(1);
        Self::boot(
            TimeZone::get(zone).unwrap(),
            tempfile::tempdir().unwrap(),
            Runs::new(),
        )
    }

    /// A machine in UTC that runs `a.timer` with these lines.
    pub(crate) fn running(lines: &str) -> Self {
        let machine = Self::new();
        machine.start(lines).float();
        machine
    }

    fn boot(zone: TimeZone, disk: TempDir, runs: Runs) -> Self {
        let ev = EventLoop::simulated().unwrap();
        let scheduler = Scheduler::with_zone(&ev, zone).unwrap();
        scheduler.set_state_dir(disk.path().join("state"));
        let warnings = Rc::<RefCell<Vec<_>>>::default();
        let sink = warnings.clone();
        scheduler.set_warning_hook(move |warning| sink.borrow_mut().push(warning.to_owned()));
        Self {
            ev,
            scheduler,
            disk,
            warnings,
            runs,
        }
    }

    /// Turns it off for `downtime`. Only the disk, the zone and the record of runs remain.
    pub(crate) fn reboot(self, downtime: Duration) -> Self {
        let time = self.now() + downtime;
        let mut machine = Self::boot(self.scheduler.zone(), self.disk, self.runs);
        machine.step_to(time);
        machine
    }

    pub(crate) fn start(&self, lines: &str) -> UnitSource {
        self.start_with_job("a.timer", lines, "0")
    }

    /// Starts a unit whose job takes `length`.
    pub(crate) fn start_with_job(&self, name: &str, lines: &str, length: &str) -> UnitSource {
        let length = span(length);
        let source = self
            .scheduler
            .unit(unit(name, lines))
            .attach(move |runs, ev, job| {
                runs.push(job.started());
                if !length.is_zero() {
                    ev.after(length, Accuracy::EXACT).once(move |_, _, _| {
                        drop(job);
                        Ok(())
                    })?;
                }
                Ok(())
            });
        source.unwrap()
    }

    pub(crate) fn now(&self) -> Timestamp {
        SystemTime::from(self.ev.read_clock::<Realtime>())
            .try_into()
            .unwrap()
    }

    pub(crate) fn pass(&mut self, time: &str) -> &mut Self {
        self.ev.advance(&mut self.runs, span(time)).unwrap();
        self
    }

    pub(crate) fn suspend(&mut self, time: &str) -> &mut Self {
        self.ev.suspend(span(time)).unwrap();
        self.pass("0")
    }

    /// Sets the wall clock to a UTC time such as `2025-01-01 12:00`.
    pub(crate) fn set_clock(&mut self, time: &str) -> &mut Self {
        self.step_to(format!("{time}Z").parse().unwrap())
    }

    pub(crate) fn step_to(&mut self, time: Timestamp) -> &mut Self {
        self.ev
            .set_wall_clock(SystemTime::try_from(time).unwrap())
            .unwrap();
        self.pass("0")
    }

    pub(crate) fn set_zone(&mut self, zone: &str) -> &mut Self {
        self.scheduler.set_zone(TimeZone::get(zone).unwrap());
        self.pass("0")
    }

    /// The runs since this was last called, as UTC day of the month and time: `1 03:00, 2 03:00`.
    pub(crate) fn take_runs(&mut self) -> String {
        let runs = self
            .runs
            .drain(..)
            .map(|time| time.strftime("%-d %T").to_string());
        let short = |run: String| run.strip_suffix(":00").unwrap_or(&run).to_owned();
        runs.map(short).collect::<Vec<_>>().join(", ")
    }
}
