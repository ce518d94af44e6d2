//! Runs the same work on sdevent and on other event loops, and compares them.
//!
//! - `rows` says what is measured and which targets apply. Start there to add a benchmark.
//! - `drivers` puts each loop behind the same traits, so that a workload is written once.
//! - `runtimes` does the same for async runtimes.
//! - `probes` reads clocks, memory and counters.
//! - `harness` runs every measurement in a process of its own, and takes medians.
//! - `report` prints the table and rewrites the figures in the manual.

mod drivers;
mod harness;
mod probes;
mod report;
mod rows;
mod runtimes;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};

use harness::{Libraries, Peer, Plan, worker};
use report::manual;

/// Compares sdevent with other event loops.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// Rows to run: the start of a name (`timer`), a whole name (`serve/`) or one row (`serve/100`).
    rows: Vec<String>,
    /// Run only the rows that docs/performance.md shows.
    #[arg(long, conflicts_with = "rows")]
    featured: bool,
    /// Run only these columns.
    #[arg(long, value_delimiter = ',', value_name = "PEERS")]
    peer: Vec<Peer>,
    /// Processes per figure, of which the median counts.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Milliseconds that each process spends on the timed work.
    #[arg(long, global = true, default_value_t = 60)]
    millis: u64,
    /// Only check that every workload runs and does its work: once, briefly, at small sizes.
    #[arg(long, conflicts_with_all = ["rounds", "millis"])]
    quick: bool,
    /// Count instructions under callgrind instead of timing. The kernel's are not counted.
    #[arg(long, conflicts_with_all = ["rounds", "millis"])]
    instructions: bool,
    /// Do this many operations in each process, however long they take [for --instructions: 50000]
    #[arg(long, global = true, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    operations: Option<u64>,
    /// Fail if a peer is not installed.
    #[arg(long)]
    require_peers: bool,
    /// Rewrite the table, machine line and chart of docs/performance.md from this run.
    #[arg(long, conflicts_with_all = ["rows", "peer", "quick", "instructions"])]
    write_docs: bool,
    /// Describe the rows without running them.
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    libraries: Libraries,
    #[command(subcommand)]
    direct: Option<Direct>,
}

#[derive(Subcommand)]
enum Direct {
    /// Take one measurement in this very process, as a profiler needs, and print it.
    Measure {
        /// A workload and any size, such as `timer-move/5000`.
        row: String,
        peer: Peer,
    },
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let budget = Duration::from_millis(options.millis);
    if let Some(Direct::Measure { row, peer }) = options.direct {
        return worker::serve(
            &rows::all(),
            &row,
            peer,
            budget,
            options.operations,
            options.libraries,
        );
    }
    ensure!(
        options.instructions || options.operations.is_none(),
        "--operations needs --instructions or `measure`"
    );

    let filters = match options.featured {
        true => manual::featured(),
        false => options.rows,
    };
    let mut rows = harness::select(rows::all(), &filters, &options.peer)?;
    if options.list {
        print!("{}", report::legend(&rows));
        return Ok(ExitCode::SUCCESS);
    }
    if options.write_docs {
        manual::check_run(&rows)?;
    }
    let mut plan = Plan {
        rounds: options.rounds,
        budget,
        operations: options.operations,
        libraries: options.libraries,
    };
    if options.quick {
        plan.shorten(&mut rows);
    }
    if options.instructions {
        plan.count_instructions(&mut rows);
    }
    let results = plan.run(rows)?;
    let machine = report::machine(&plan.libraries)?;
    println!("{machine}\n\n{}", report::table(&results));

    ensure!(!results.any_failed(), "some measurements failed");
    if options.require_peers || options.write_docs {
        ensure!(!results.any_missing(), "some peers are missing");
    }
    if options.write_docs {
        let docs = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../docs");
        manual::write(&docs, &machine, &results)?;
    }
    Ok(ExitCode::SUCCESS)
}
