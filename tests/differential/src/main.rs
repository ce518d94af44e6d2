//! Runs random sd-event programs on two libraries and compares them.
//!
//! A program whose priorities are distinct must leave the same trace on both.
//! Upstream orders ties arbitrarily, so a program with ties runs only on the
//! library under test. Either kind must keep the promises in [`promises`].
//!
//! Use `cargo xtask differential`, which finds the two libraries.

mod judge;
mod profile;
mod promises;
mod run;
mod shrink;
mod world;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use sdevent_test_support::c_api::Api;
use sdevent_test_support::process::Isolated;
use sdevent_test_support::random::Program;

use crate::judge::Judge;

/// Runs random sd-event programs on two libraries and compares them.
#[derive(Parser)]
struct Options {
    /// The library under test.
    subject: PathBuf,
    /// The library whose behaviour counts as right. Without one, only the promises are checked.
    #[arg(long)]
    reference: Option<PathBuf>,
    /// How many programs to run.
    #[arg(long)]
    programs: u64,
    /// The seed of the first program. The others count up from it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many programs run at once. They mostly wait for the kernel, so exceed the cores.
    #[arg(long, default_value = "8")]
    jobs: NonZero<usize>,
}

/// How often each thing happened, which shows what the programs reached.
#[derive(Default)]
struct Tally(BTreeMap<String, u64>);

impl Tally {
    fn add(&mut self, what: &str, count: u64) {
        *self.0.entry(what.to_owned()).or_default() += count;
    }

    fn write(&self, mut out: impl Write) -> io::Result<()> {
        self.0
            .iter()
            .try_for_each(|(what, count)| writeln!(out, "{count:>10} {what}"))
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    let scratch = tempfile::tempdir()?;
    // SAFETY: the interpreter uses a loop or source only while it is referenced. Each program
    // has a process of its own, so a slip by either side ends in a reported crash.
    let load = |path| unsafe { Api::load(path) };
    let judge = Judge {
        reference: options.reference.as_ref().map(load).transpose()?,
        subject: load(&options.subject)?,
        scratch: scratch.path(),
    };
    let start = |job| {
        let seeds = (0..options.programs).skip(job).step_by(options.jobs.get());
        let seeds = seeds.map(|index| options.seed.wrapping_add(index));
        let programs = seeds.map(|seed| (seed, profile::program(seed)));
        let programs = programs.filter(|(_, program)| !(judge.subject.is_upstream && program.tied));
        let work = |tally| check(&judge, programs, tally).expect("running programs");
        // SAFETY: this process has one thread.
        unsafe { Isolated::fork(work) }
    };
    let jobs = (0..options.jobs.get())
        .map(start)
        .collect::<io::Result<Vec<_>>>()?;

    let mut tally = Tally::default();
    let mut passed = true;
    for job in jobs {
        let output = job.finish(None)?;
        passed &= output.status.success();
        for (count, what) in str::from_utf8(&output.stdout)?
            .lines()
            .filter_map(|line| line.trim_start().split_once(' '))
        {
            tally.add(what, count.parse()?);
        }
    }
    tally.write(io::stdout())?;
    ensure!(
        passed,
        "a program failed; repeat it with `--programs 1 --seed SEED`"
    );
    Ok(())
}

/// Judges programs until one fails, and returns the job's exit code.
fn check(
    judge: &Judge,
    programs: impl Iterator<Item = (u64, Program)>,
    output: File,
) -> io::Result<i32> {
    let mut tally = Tally::default();
    let mut code = 0;
    for (seed, program) in programs {
        let verdict = judge.verdict(&program)?;
        if verdict.first_wrong_line().is_some() {
            let mut last = verdict;
            let small = shrink::shrink(program, |candidate| {
                let verdict = judge.verdict(candidate).expect("running a program");
                verdict.first_wrong_line().map(|_| last = verdict).is_some()
            });
            // One write keeps the reports of different jobs apart.
            io::stdout().write_all(
                format!("Seed {seed} fails. It shrinks to:\n{small}Trace:\n{last}\n").as_bytes(),
            )?;
            code = 1;
            break;
        }
        let class = if verdict.expected.is_some() {
            "programs kept the promises and left identical traces"
        } else {
            "programs kept the promises and were not compared"
        };
        tally.add(class, 1);
        for callback in verdict.trace.lines().filter_map(run::callback_entered) {
            tally.add(&format!("{callback} callbacks"), 1);
        }
    }
    tally.write(output)?;
    Ok(code)
}
