//! Builds the benchmarks and the C library, and runs them beside the best libsystemd at hand.

use anyhow::Result;
use sdevent_tests::Library;
use xshell::{Shell, cmd};

use crate::{fetch, project};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Options {
    /// The benchmarks' own arguments, which `--help` lists.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(sh: &Shell, Options { arguments }: Options) -> Result<()> {
    let given = |flag| arguments.iter().any(|argument| argument.starts_with(flag));
    // These report no figure worth the time of an optimised build.
    let is_quick = ["--quick", "--list", "--help"].into_iter().any(given);
    let (profile, folder) = if is_quick {
        ("dev", "debug")
    } else {
        ("release", "release")
    };
    cmd!(
        sh,
        "cargo build --profile {profile} --package sdevent-bench"
    )
    .run()?;

    let mut bench = sh.cmd(project::target_dir().join(folder).join("sdevent-bench"));
    if !given("--libsdevent") {
        // What C programs get is what is measured.
        let library = match is_quick {
            true => Library::debug_build()?.path().to_owned(),
            false => project::release_library(sh)?,
        };
        bench = bench.arg("--libsdevent").arg(library);
    }
    if !given("--reference") {
        match fetch::reference_library(sh) {
            Ok(library) => bench = bench.arg("--reference").arg(library),
            Err(error) => eprintln!("Using the system's libsystemd: {error}"),
        }
    }
    Ok(bench.args(&arguments).run()?)
}
