//! The library that a C program is linked to.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};

use crate::{Toolchain, in_checkout, stdout_of};

/// A library with sd-event's ABI.
#[derive(Clone, Debug)]
pub struct Library {
    path: PathBuf,
    /// What a program links besides to get sd-daemon's functions.
    pub(crate) daemon: Vec<PathBuf>,
    pub(crate) toolchain: Toolchain,
}

impl Library {
    /// The library in the file `path`, which must be absolute.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            daemon: Vec::new(),
            toolchain: Toolchain::native(),
        }
    }

    /// Says which `files` have sd-daemon's functions, if the library itself has not.
    #[must_use]
    pub fn with_daemon(self, files: impl Into<Vec<PathBuf>>) -> Self {
        let daemon = files.into();
        Self { daemon, ..self }
    }

    /// Says that the library was built for another machine, or another C library.
    #[must_use]
    pub fn for_use_with(self, toolchain: Toolchain) -> Self {
        Self { toolchain, ..self }
    }

    /// The file that `$SDEVENT_TEST_LIBRARY` names, or else a fresh debug build of libsdevent.
    pub fn under_test() -> Result<Self> {
        let Some(named) = env::var_os("SDEVENT_TEST_LIBRARY").map(Self::at) else {
            return Self::debug_build();
        };
        if named
            .exports()?
            .iter()
            .any(|name| name.starts_with("sd_notify"))
        {
            return Ok(named);
        }
        Ok(named.with_daemon(Self::debug_build()?.daemon))
    }

    /// A fresh debug build of libsdevent.
    pub fn debug_build() -> Result<Self> {
        static BUILT: OnceLock<Result<PathBuf>> = OnceLock::new();
        let folder = BUILT.get_or_init(build).as_ref();
        let folder = folder.map_err(|error| anyhow!("{error:#}"))?;
        Ok(Self::at(folder.join("libsdevent.so")).with_daemon([
            in_checkout("crates/daemon/src/formatted.c"),
            folder.join("libsdevent_daemon.a"),
        ]))
    }

    /// The library's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The library's dynamic symbols, sorted. One that has a version ends in `@` and that version.
    pub fn exports(&self) -> Result<Vec<String>> {
        let mut nm = Command::new("nm");
        nm.args(["--dynamic", "--defined-only", "--format=posix"]);
        let table = stdout_of(nm.arg(&self.path))?;
        let names = table.lines().filter_map(|line| line.split(' ').next());
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.sort();
        Ok(names)
    }
}

/// Cargo builds no cdylib for a test, so the test asks for it. Returns the folder.
fn build() -> Result<PathBuf> {
    let target = in_checkout(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()));
    let output = Command::new(env!("CARGO"))
        .args([
            "build",
            "--package=libsdevent",
            "--package=libsdevent-daemon",
        ])
        .arg("--target-dir")
        .arg(&target)
        .current_dir(in_checkout(""))
        .output()
        .context("cannot run cargo")?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "libsdevent does not build:\n{messages}"
    );
    Ok(target.join("debug"))
}
