//! Random programs, run on libsdevent and on the reference.

use std::path::{self, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{fetch, project};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many programs to run.
    #[arg(long, default_value_t = 6000)]
    programs: u64,
    /// The seed of the first program. The others count up from it.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Judge this libsystemd in the place of libsdevent, to check the judge itself.
    #[arg(long, value_name = "FILE")]
    upstream: Option<PathBuf>,
}

pub(crate) fn run(sh: &Shell, options: Options) -> Result<()> {
    let reference = fetch::reference_library(sh)?;
    let subject = match options.upstream {
        Some(library) => path::absolute(library)?,
        None => project::release_library(sh)?,
    };
    let (programs, seed) = (options.programs.to_string(), options.seed.to_string());
    cmd!(sh, "cargo run --package sdevent-differential -- {subject}")
        .arg("--reference")
        .arg(reference)
        .args(["--programs", &programs, "--seed", &seed])
        .run()?;
    Ok(())
}
