//! Other projects' binaries, unpacked into the build folder and never installed.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::project;

/// The path of libsystemd v262, fetched from conda-forge on first use.
pub(crate) fn reference_library(sh: &Shell) -> Result<PathBuf> {
    let prefix = project::target_dir().join("fetched/libsystemd-262");
    let library = prefix.join("lib/libsystemd.so.0");
    if !library.exists() {
        cmd!(sh, "micromamba create --quiet --yes --prefix {prefix} --channel conda-forge libsystemd0=262")
            .run()
            .context("fetching libsystemd v262 needs micromamba on PATH")?;
    }
    Ok(library)
}
