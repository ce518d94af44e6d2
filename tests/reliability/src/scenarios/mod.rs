//! Short programs that between them use every kind of source, and say what each must hear.

mod c_sources;
mod children;
mod descriptors;
mod files;
mod signals;
mod time;

use std::io::Write;

use anyhow::{Context, Result, bail};

pub(crate) use self::children::sleeper;
pub(crate) use self::files::name_pressure_file;
use crate::census;
use crate::rig::{Driver, Rig, Squeeze};

type Scenario = fn(&Rig) -> Result<()>;

const SCENARIOS: &[(&str, Scenario)] = &[
    ("io", descriptors::io),
    ("closed-descriptor", descriptors::closed_descriptor),
    ("urgent", descriptors::urgent),
    ("threads", descriptors::threads),
    ("timers", time::timers),
    ("crowd", time::crowd),
    ("ratelimit", time::ratelimit),
    ("watchdog", time::watchdog),
    ("signalfd", signals::signalfd),
    ("signal-handler", signals::signal_handler),
    ("exit", signals::exit),
    ("spawn", children::spawn),
    ("abandoned-child", children::abandoned),
    ("stopped-child", children::stopped),
    ("pidfd", children::pidfd),
    ("inotify", files::inotify),
    ("pressure", files::pressure),
    ("kernel-pressure", files::kernel_pressure),
    ("c", c_sources::every_owner),
];

/// The names of each scenario and each way to drive it.
pub(crate) fn runs() -> impl Iterator<Item = (&'static str, &'static str)> {
    SCENARIOS
        .iter()
        .flat_map(|&(name, _)| [(name, "own"), (name, "hosted")])
}

pub(crate) fn run(name: &str, driver: &str, squeeze: Squeeze) -> Result<()> {
    let (_, scenario) = SCENARIOS
        .iter()
        .find(|it| it.0 == name)
        .context("no such scenario")?;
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
    Rig::run(driver, squeeze, *scenario)
}

const NOTHING: &[&str] = &[];
