//! Project chores, run as `cargo xtask`.

mod bench;
mod conformance;
mod cross;
mod differential;
mod examples;
mod fetch;
mod install;
mod package;
mod project;
mod reliability;
mod timer_units;
mod vm;

use anyhow::Result;
use clap::Parser;

/// Project chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compare speed and memory with other event loops.
    Bench(bench::Options),
    /// Prove the C library against libsystemd, its tests and its sd-bus.
    Conformance,
    /// Run the C scenarios on other targets, and type-check the rest.
    Cross(cross::Options),
    /// Run random programs on libsdevent and libsystemd v262, and compare them.
    Differential(differential::Options),
    /// Test the examples that need GLib, libsystemd or systemd-socket-activate.
    Examples,
    /// Install the C libraries, their headers, and their pkg-config and CMake files.
    Install(install::Options),
    /// Package the crates, and run the README's example in a new project.
    Package,
    /// Record the traces of the C scenarios from libsystemd v262.
    Record,
    /// Fetch libsystemd v262, the reference, and print its path.
    Reference,
    /// Run the loop under failing system calls, real limits, random calls and load.
    Reliability(reliability::Options),
    /// Compare calendars and time spans with systemd-analyze, and load Debian's units.
    TimerUnits(timer_units::Options),
    /// Boot systemd on libsdevent in a virtual machine, and run the tests that need one.
    Vm(vm::Options),
}

fn main() -> Result<()> {
    let sh = &project::shell()?;
    match Task::parse() {
        Task::Bench(options) => bench::run(sh, options),
        Task::Conformance => conformance::run(sh),
        Task::Cross(options) => cross::run(sh, options),
        Task::Differential(options) => differential::run(sh, options),
        Task::Examples => examples::run(sh),
        Task::Install(options) => install::run(sh, options),
        Task::Package => package::run(sh),
        Task::Record => conformance::record(sh),
        Task::TimerUnits(options) => timer_units::run(sh, options),
        Task::Vm(options) => vm::run(sh, options),
        Task::Reference => {
            println!("{}", fetch::reference_library(sh)?.display());
            Ok(())
        }
        Task::Reliability(options) => reliability::run(sh, options),
    }
}
