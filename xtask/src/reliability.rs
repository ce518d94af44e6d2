//! Failing system calls, real limits, random calls and long load.

use anyhow::Result;
use clap::ValueEnum;
use xshell::{Shell, cmd};

const INVARIANTS: &str = "--cfg sdevent_invariants";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Check {
    /// Fail each system call with each of its errors.
    Faults,
    /// Run without descriptors, stdio, /proc or privileges, and under a seccomp filter.
    Limits,
    /// Make random calls through Rust and C, under AddressSanitizer.
    Fuzz,
    /// Put every kind of load on one loop.
    Soak,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The checks to run. The default is all of them.
    checks: Vec<Check>,
    /// Run every fault, 10,000 programs and a soak of ten minutes, instead of a sample of each.
    #[arg(long)]
    full: bool,
    /// Chooses the sample of faults, and is the seed of the first program.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub(crate) fn run(sh: &Shell, Options { checks, full, seed }: Options) -> Result<()> {
    // Naming the target keeps the flags away from build scripts and macros.
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    let all = Check::value_variants().iter();
    for &check in all.filter(|check| checks.is_empty() || checks.contains(check)) {
        let arguments = match (check, full) {
            (Check::Faults, false) => format!("faults {seed} 400"),
            (Check::Faults, true) => format!("faults {seed} {}", u32::MAX),
            (Check::Limits, _) => "limits".into(),
            (Check::Fuzz, false) => format!("fuzz {seed} 150"),
            (Check::Fuzz, true) => format!("fuzz {seed} 10000"),
            (Check::Soak, false) => "soak 6 20000".into(),
            (Check::Soak, true) => "soak 600 1000000".into(),
        };
        let mut cargo = cmd!(
            sh,
            "cargo run --package sdevent-reliability --target {host}"
        );
        if full {
            cargo = cargo.args(["--profile", "checked"]);
        }
        // The quick forms share one build. The sanitizer would distort a soak's resident memory.
        cargo = if !full || check == Check::Fuzz {
            let flags = format!("{INVARIANTS} --cfg sdevent_asan -Zsanitizer=address");
            cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", flags)
        } else {
            cargo.env("RUSTFLAGS", INVARIANTS)
        };
        cargo.arg("--").args(arguments.split(' ')).run()?;
    }
    Ok(())
}
