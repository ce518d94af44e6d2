//! Short programs that between them use every kind of source, and say what each must hear.

mod building_blocks;
mod c_sources;
mod children;
mod common;
mod descriptors;
mod files;
mod shared_signals;
mod signals;
mod tasks;
mod threads;
mod time;

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use sdevent_test_support::heap;

pub(crate) use self::children::sleeper;
pub(crate) use self::files::name_pressure_file;
use crate::census;
use crate::faults::supervisor;
use crate::rig::{Driver, Rig, Squeeze};

type Scenario = fn(&Rig) -> Result<()>;

const SCENARIOS: &[(&str, Scenario)] = &[
    ("io", descriptors::io),
    ("closed-descriptor", descriptors::closed_descriptor),
    ("urgent", descriptors::urgent),
    ("threads", threads::messages),
    ("signal-threads", threads::signals),
    ("timers", time::timers),
    ("crowd", time::crowd),
    ("ratelimit", time::ratelimit),
    ("watchdog", time::watchdog),
    ("signalfd", signals::signalfd),
    ("signal-handler", signals::signal_handler),
    ("signal-blocked-here", shared_signals::blocked_here),
    ("signal-four-loops", shared_signals::four_loops),
    ("signal-other-library", shared_signals::other_library),
    ("exit", signals::exit),
    ("spawn", children::spawn),
    ("abandoned-child", children::abandoned),
    ("stopped-child", children::stopped),
    ("pidfd", children::pidfd),
    ("inotify", files::inotify),
    ("pressure", files::pressure),
    ("kernel-pressure", files::kernel_pressure),
    ("blocking", building_blocks::blocking),
    ("accept", building_blocks::accept),
    ("connect", building_blocks::connect),
    ("output", building_blocks::output),
    ("watch-path", building_blocks::watch_path),
    ("task-descriptors", tasks::descriptors),
    ("task-stream", tasks::stream),
    ("task-wakes", tasks::wakes),
    ("c", c_sources::every_owner),
];

/// The names of each scenario and each way to drive it.
pub(crate) fn runs() -> impl Iterator<Item = (&'static str, &'static str)> {
    SCENARIOS
        .iter()
        .flat_map(|&(name, _)| [(name, "own"), (name, "hosted")])
}

/// A scenario that leaks when it meets a fault, to show that this is noticed.
pub(crate) const LEAKY: (&str, Scenario) = ("leaky", |_| {
    std::mem::forget(std::hint::black_box(vec![0_u8; supervisor::injected()]));
    Ok(())
});

/// One scenario, with the process set up for it.
pub(crate) struct Run {
    scenario: Scenario,
    driver: Driver,
    squeeze: Squeeze,
}

impl Run {
    pub(crate) fn new(name: &str, driver: &str, squeeze: Squeeze) -> Result<Self> {
        let mut all = SCENARIOS.iter().chain([&LEAKY]);
        let &(_, scenario) = all.find(|it| it.0 == name).context("no such scenario")?;
        let driver = match driver {
            "own" => Driver::Own,
            "hosted" => Driver::Hosted,
            _ => bail!("no such driver"),
        };
        census::limit_descriptors(48)?;
        // Stderr may be closed at the time of a panic, and stay so until it has unwound.
        let stderr = std::fs::File::from(rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), 3)?);
        std::panic::set_hook(Box::new(move |panic| {
            _ = crate::rig::unharmed(|| writeln!(&stderr, "{panic}"));
        }));
        Ok(Self {
            scenario,
            driver,
            squeeze,
        })
    }

    /// Runs it, and returns how many bytes of heap stay in use. On a process's first
    /// run, those include what the library and std set up once and keep.
    pub(crate) fn heap_kept(&self) -> Result<usize> {
        let before = heap::in_use();
        Rig::run(self.driver, self.squeeze, self.scenario)?;
        Ok(heap::in_use().saturating_sub(before))
    }

    /// Runs it, and requires that it keeps no more than `allowed` bytes of heap.
    pub(crate) fn keeping_at_most(&self, allowed: usize) -> Result<()> {
        let leaked = self.heap_kept()?.saturating_sub(allowed);
        ensure!(leaked == 0, "{HEAP_LEAKED}: {leaked} bytes");
        Ok(())
    }
}

pub(crate) const HEAP_LEAKED: &str = "heap leaked";
