//! The C libraries on other machines, and on another C library.

mod scenarios;
pub(crate) mod toolchain;

use std::panic::resume_unwind;
use std::thread;

use anyhow::{Result, ensure};
use xshell::Shell;

use self::scenarios::Installation;
use self::toolchain::Machine::{Compatible, Emulated, Unsupported};
use self::toolchain::{MUSL, Machine, Target, cargo};
use crate::project::C_PROFILE;

const fn target(name: &'static str, machine: Machine) -> Target {
    Target { name, machine }
}

const ALWAYS_RUN: [Target; 3] = [
    target("i686-unknown-linux-gnu", Compatible("i686-linux-gnu")),
    MUSL,
    target(
        "aarch64-unknown-linux-gnu",
        Emulated("aarch64-linux-gnu", "qemu-aarch64"),
    ),
];

const OTHERS: [Target; 5] = [
    target(
        "armv7-unknown-linux-gnueabihf",
        Emulated("arm-linux-gnueabihf", "qemu-arm"),
    ),
    target(
        "armv5te-unknown-linux-gnueabi",
        Emulated("arm-linux-gnueabi", "qemu-arm"),
    ),
    target(
        "powerpc-unknown-linux-gnu",
        Emulated("powerpc-linux-gnu", "qemu-ppc"),
    ),
    target(
        "mipsel-unknown-linux-gnu",
        Emulated("mipsel-linux-gnu", "qemu-mipsel"),
    ),
    target("riscv32gc-unknown-linux-gnu", Unsupported),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Keep to the targets with one of these words in their names.
    words: Vec<String>,
    /// Run the scenarios on the optimised build for every target that Debian has compilers for, and type-check every crate.
    #[arg(long)]
    full: bool,
}

pub(crate) fn run(sh: &Shell, Options { words, full }: Options) -> Result<()> {
    let is_chosen =
        |target: &Target| words.is_empty() || words.iter().any(|word| target.name.contains(word));
    let mut to_run: Vec<_> = ALWAYS_RUN.into_iter().filter(is_chosen).collect();
    let mut to_check: Vec<_> = OTHERS.into_iter().filter(is_chosen).collect();
    ensure!(
        to_run.len() + to_check.len() > 0,
        "no target has such a name"
    );
    let mut packages = vec!["--package=libsdevent", "--package=libsdevent-daemon"];
    if full {
        let has_compilers = |target: &&Target| !matches!(target.machine, Unsupported);
        let others: Vec<_> = to_check.iter().filter(has_compilers).copied().collect();
        to_check.extend(&to_run);
        to_run.extend(others);
        packages.push("--package=sdevent-timer-unit");
    }

    let profile = if full { C_PROFILE } else { "dev" };
    // Scenarios mostly wait, so each target's run while the next is built.
    let failures = thread::scope(|scope| {
        let mut runs = Vec::new();
        for target in to_run {
            let installation = Installation::new(sh, target, profile)?;
            runs.push(scope.spawn(|| installation.count_failures()));
        }
        if !to_check.is_empty() {
            cargo(sh, "check", &to_check)?
                .arg("--locked")
                .args(packages)
                .run()?;
        }
        let counts = runs
            .into_iter()
            .map(|run| run.join().unwrap_or_else(|panic| resume_unwind(panic)));
        counts.sum::<Result<usize>>()
    })?;
    ensure!(failures == 0, "{failures} scenarios failed");
    Ok(())
}
