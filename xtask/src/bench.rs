//! Builds the benchmarks and the C library, and runs them beside the best libsystemd at hand.

use anyhow::Result;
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
    let (profile, folder) = match ["--quick", "--list", "--help"].into_iter().any(given) {
        true => ("dev", "debug"),
        false => ("release", "release"),
    };
    // One at a time, or the benchmarks' dependencies would change the library's features.
    for package in ["libsdevent", "sdevent-bench"] {
        cmd!(sh, "cargo build --profile {profile} --package {package}").run()?;
    }

    let mut bench = sh.cmd(project::target_dir().join(folder).join("sdevent-bench"));
    if !given("--reference") {
        match fetch::reference_library(sh) {
            Ok(library) => bench = bench.arg("--reference").arg(library),
            Err(error) => eprintln!("Using the system's libsystemd: {error}"),
        }
    }
    Ok(bench.args(&arguments).run()?)
}
