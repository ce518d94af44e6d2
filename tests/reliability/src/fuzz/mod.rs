//! Seeded random programs. Every handler, hook and destructor makes random calls of its own.
//!
//! A program fails if the library panics, breaks an invariant or a promise of
//! dispatch, leaks, or trips AddressSanitizer.

mod building_blocks;
mod c_callbacks;
mod c_calls;
mod c_side;
mod callbacks;
mod meddler;
mod neighbour;
mod outside;
mod profile;
mod rust_adds;
mod rust_calls;
mod tasks;
mod world;

use std::ops::Range;

use anyhow::{Context, Result};
use sdevent_test_support::random::watchable_signals;

use self::world::{Mode, World};
use crate::census::{self, Census};
use crate::{case, signals};

/// Few enough that a leak, which shows only when the process ends, is soon traced.
const PROGRAMS_PER_PROCESS: u64 = 25;

pub(crate) fn check(first_seed: u64, count: u64) -> Result<()> {
    let Range { start, end } = first_seed..first_seed + count;
    let batches = (start..end).step_by(PROGRAMS_PER_PROCESS as usize);
    let cases =
        batches.map(|seed| format!("programs {seed} {}", PROGRAMS_PER_PROCESS.min(end - seed)));
    let endings = case::run_all(&cases.collect::<Vec<_>>(), &[])?;
    case::require_all_passed(&endings)?;
    let (mut steps, mut callbacks) = (0, 0);
    for line in endings.iter().flat_map(|ending| ending.stdout.lines()) {
        let (its_steps, its_callbacks) = line.split_once(' ').context("a program's totals")?;
        steps += its_steps.parse::<u64>()?;
        callbacks += its_callbacks.parse::<u64>()?;
    }
    println!("fuzz: {count} programs, {steps} steps, {callbacks} callbacks");
    Ok(())
}

pub(crate) fn run_programs(first_seed: u64, count: u64) -> Result<()> {
    // Deliberate panics skip the hook, so any that reaches it is a failure.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    census::limit_descriptors(256)?;
    // So that any of them may be sent, whatever the mask and the sources.
    watchable_signals()
        .into_iter()
        .for_each(signals::handle_elsewhere);
    for seed in first_seed..first_seed + count {
        let mode = Mode::ALL[seed as usize % Mode::ALL.len()];
        eprint!("{seed} ");
        let before = Census::take();
        let (steps, callbacks) = World::run(seed, mode)?;
        before.require_unchanged()?;
        println!("{steps} {callbacks}");
    }
    Ok(())
}
