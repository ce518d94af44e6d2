//! Building the libraries, and learning from Cargo what it made and with what.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, Shell};

/// Rust links musl statically by default, and then makes no shared library.
const DYNAMIC: &str = "-Ctarget-feature=-crt-static";

/// What Cargo made, wherever its configuration put that.
pub(crate) struct Build {
    pub(crate) shared: PathBuf,
    pub(super) archive: PathBuf,
    pub(super) daemon_archive: PathBuf,
    /// The C compiler that Cargo is configured to link with, if it is.
    pub(super) linker: Option<String>,
    pub(super) architecture: String,
    pub(super) wants_debug_info: bool,
}

impl Build {
    /// Runs `cargo`, which is `cargo build` with its profile and its `target`.
    pub(crate) fn run(sh: &Shell, mut cargo: Cmd<'_>, target: Option<&str>) -> Result<Self> {
        // Either variable overrides the checkout's configuration, which has this flag.
        for (name, separator) in [("RUSTFLAGS", ' '), ("CARGO_ENCODED_RUSTFLAGS", '\x1f')] {
            let is_musl = target.map_or(cfg!(target_env = "musl"), |name| name.contains("musl"));
            if let Some(flags) = sh.var(name).ok().filter(|_| is_musl) {
                let flags = format!("{flags}{separator}{DYNAMIC}");
                cargo = cargo.env(name, flags.trim_start_matches(separator));
            }
        }
        let messages = cargo
            .args(["--locked", "--message-format=json-render-diagnostics"])
            .args(["--package=libsdevent", "--package=libsdevent-daemon"])
            .read()
            .context(match target {
                None => "the libraries do not build",
                Some(_) => {
                    "the libraries do not build; another target needs its standard library, \
                     and its C compiler in $CARGO_TARGET_<TRIPLE>_LINKER"
                }
            })?;
        Self::read(&messages)
    }

    fn read(messages: &str) -> Result<Self> {
        let (mut files, mut variables) = (Vec::<PathBuf>::new(), HashMap::new());
        let mut wants_debug_info = false;
        for line in messages.lines() {
            let mut message: Value = serde_json::from_str(line)?;
            if message["target"]["name"] == "sdevent_daemon" {
                wants_debug_info = message["profile"]["debuginfo"] != 0;
            }
            let names: Option<Vec<PathBuf>> = serde_json::from_value(message["filenames"].take())?;
            let set: Option<Vec<(String, String)>> = serde_json::from_value(message["env"].take())?;
            files.extend(names.into_iter().flatten());
            variables.extend(set.into_iter().flatten());
        }
        let file = |name: &str| {
            let found = files.iter().find(|file| file.ends_with(name)).cloned();
            found.with_context(|| format!("Cargo made no {name}; the target needs {DYNAMIC}"))
        };
        let architecture = variables.remove("SDEVENT_CARGO_CFG_TARGET_ARCH");
        Ok(Self {
            shared: file("libsdevent.so")?,
            archive: file("libsdevent.a")?,
            daemon_archive: file("libsdevent_daemon.a")?,
            linker: variables.remove("SDEVENT_RUSTC_LINKER"),
            architecture: architecture.context("the build script named no architecture")?,
            wants_debug_info,
        })
    }
}
