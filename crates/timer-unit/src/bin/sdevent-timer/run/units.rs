//! The units named on the command line, and their reloading.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use sdevent_timer_unit::jiff::Timestamp;
use sdevent_timer_unit::{Scheduler, Severity, TimerUnit, UnitSource, UnitState};

use super::Supervisor;
use super::log::{log, log_line};
use crate::say;

struct Loaded {
    path: PathBuf,
    unit: TimerUnit,
    source: UnitSource,
}

pub(super) struct Units {
    scheduler: Scheduler<Supervisor>,
    by_name: BTreeMap<String, Loaded>,
}

impl Units {
    /// Starts every unit, or none.
    pub(super) fn start(scheduler: Scheduler<Supervisor>, paths: Vec<PathBuf>) -> Result<Self> {
        let (mut read, mut failures) = (BTreeMap::new(), 0);
        for path in paths {
            match TimerUnit::load(&path).and_then(TimerUnit::runnable) {
                Ok(unit) => {
                    let name = unit.name().to_owned();
                    if read.insert(name.clone(), (path, unit)).is_some() {
                        bail!("two units are called {name}, and would share a stamp");
                    }
                }
                Err(error) => {
                    say(error);
                    failures += 1;
                }
            }
        }
        ensure!(
            failures == 0,
            "nothing was started, since not every unit loads"
        );

        let by_name = BTreeMap::new();
        let mut units = Self { scheduler, by_name };
        for (name, (path, unit)) in read {
            units.log_warnings(&unit);
            let source = units.attach(unit.clone())?;
            units
                .by_name
                .insert(name.clone(), Loaded { path, unit, source });
            units.log_next_elapse(&name);
        }
        Ok(units)
    }

    fn attach(&self, unit: TimerUnit) -> sdevent::Result<UnitSource> {
        let name = unit.name().to_owned();
        self.scheduler
            .unit(unit)
            .attach(move |Supervisor { units, jobs }, _, job| {
                if !jobs.start(&name, &units.by_name[&name].unit.settings.unit, job) {
                    units.log_next_elapse(&name);
                }
                Ok(())
            })
    }

    /// Reads every file again. A unit whose files are now bad goes on as it was.
    pub(super) fn reload(&mut self) {
        for name in self.by_name.keys().cloned().collect::<Vec<_>>() {
            match self.reload_one(&name) {
                Ok(()) => log(&name, format_args!("reloaded")),
                Err(error) => {
                    error
                        .to_string()
                        .lines()
                        .for_each(|line| log_line(format_args!("{line}")));
                    log(&name, format_args!("not reloaded; the old version stays"));
                }
            }
            self.log_next_elapse(&name);
        }
    }

    fn reload_one(&mut self, name: &str) -> Result<()> {
        let old = &self.by_name[name];
        let unit = TimerUnit::load(&old.path)?.runnable()?;
        self.log_warnings(&unit);
        let new_source = match old.source.state() {
            // Starting it again would repeat its run.
            UnitState::Unloaded if unit.triggers() == old.unit.triggers() => None,
            UnitState::Unloaded => Some(self.attach(unit.clone())?),
            _ => old.source.reload(unit.clone()).map(|()| None)?,
        };
        if let Some(loaded) = self.by_name.get_mut(name) {
            loaded.unit = unit;
            if let Some(source) = new_source {
                loaded.source = source;
            }
        }
        Ok(())
    }

    pub(super) fn stop(&mut self) {
        self.by_name.clear();
    }

    pub(super) fn are_all_unloaded(&self) -> bool {
        self.by_name
            .values()
            .all(|loaded| loaded.source.state() == UnitState::Unloaded)
    }

    pub(super) fn log_next_elapse(&self, name: &str) {
        let Some(Loaded { source, .. }) = self.by_name.get(name) else {
            return;
        };
        match (source.state(), source.next_elapse()) {
            (_, Some(time)) => {
                let local = time.to_zoned_datetime(self.scheduler.zone());
                log(
                    name,
                    format_args!("next run at {}", local.strftime("%a %F %T %Z")),
                );
            }
            (UnitState::Running, None) => {}
            (UnitState::Waiting, None) => log(name, format_args!("no run is scheduled")),
            (UnitState::Elapsed, None) => log(name, format_args!("will never run again")),
            (UnitState::Unloaded, None) => log(name, format_args!("unloaded")),
        }
    }

    fn log_warnings(&self, unit: &TimerUnit) {
        // A trigger that is past may yet be caught up on, and the log says if nothing is to come.
        let found = unit.check(Timestamp::now(), &self.scheduler.zone());
        let found = found
            .iter()
            .filter(|problem| problem.severity() == Severity::Warning);
        unit.warnings()
            .iter()
            .chain(found)
            .for_each(|warning| log_line(format_args!("{warning}")));
    }
}
