//! Other projects' binaries, unpacked into the build folder and never installed.

use std::fs;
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

/// The source of this compiler's standard library, fetched from conda-forge on first use.
pub(crate) fn rust_source(sh: &Shell) -> Result<PathBuf> {
    let version = cmd!(sh, "rustc --version").read()?;
    let version = version.split(' ').nth(1).context("rustc has no version")?;
    let prefix = project::target_dir().join(format!("fetched/rust-src-{version}"));
    let library = prefix.join("lib/rustlib/src/rust/library");
    if !library.exists() {
        cmd!(sh, "micromamba create --quiet --yes --no-deps --prefix {prefix} --channel conda-forge rust-src={version}")
            .run()
            .context("fetching Rust's source needs micromamba on PATH")?;
    }
    Ok(library)
}

/// The folder that Debian's `packages` are unpacked into, downloaded with apt on first use.
///
/// Nothing is installed and no dependency is followed. `name` names the folder, so it must change
/// when the list does.
pub(crate) fn debian_packages(sh: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = project::target_dir().join("fetched").join(name);
    if !folder.exists() {
        // Unpack aside, so that an interrupted run leaves nothing that looks complete.
        let partial = folder.with_added_extension("partial");
        sh.remove_path(&partial)?;
        let _inside = sh.push_dir(sh.create_dir(&partial)?);
        cmd!(sh, "apt-get download --quiet {packages...}")
            .run()
            .context("fetching Debian packages needs apt, with lists from `apt-get update`")?;
        for archive in sh.read_dir(&partial)? {
            cmd!(sh, "dpkg-deb --extract {archive} root")
                .quiet()
                .run()?;
        }
        fs::rename(partial.join("root"), &folder)?;
        sh.remove_path(&partial)?;
    }
    Ok(folder)
}
