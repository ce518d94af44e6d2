//! Which library served a program's sd-event calls, according to the dynamic loader.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use sdevent_tests::stdout_of;
use tempfile::TempDir;

/// The file names on both sides of a run's `sd_event_*` bindings.
#[derive(Debug, Default)]
pub(super) struct Bindings {
    callers: BTreeSet<String>,
    providers: BTreeSet<String>,
}

impl Bindings {
    /// Runs `command`, which must succeed, and returns what it printed as well.
    pub(super) fn of(command: &mut Command) -> Result<(Self, String)> {
        let logs = TempDir::new()?;
        command.env("LD_DEBUG", "bindings");
        let printed = stdout_of(command.env("LD_DEBUG_OUTPUT", logs.path().join("log")))?;

        let mut bindings = Self::default();
        for log in fs::read_dir(&logs)? {
            let log = fs::read_to_string(log?.path())?;
            for (caller, provider) in log.lines().filter_map(parse) {
                bindings.callers.insert(caller.to_owned());
                bindings.providers.insert(provider.to_owned());
            }
        }
        Ok((bindings, printed))
    }

    /// Fails unless `provider` got every call, those that libsystemd makes to itself included.
    pub(super) fn expect_all_served_by(&self, provider: &str) -> Result<()> {
        let libsystemd_called = (self.callers.iter()).any(|name| name.starts_with("libsystemd"));
        ensure!(
            libsystemd_called && self.providers.iter().eq([provider]),
            "expected {provider} to serve the program and libsystemd, but found {self:?}"
        );
        Ok(())
    }

    /// Whether `provider` got any call.
    pub(super) fn include(&self, provider: &str) -> bool {
        self.providers.contains(provider)
    }
}

/// Reads ``binding file CALLER [0] to PROVIDER [0]: normal symbol `sd_event_new'``.
fn parse(line: &str) -> Option<(&str, &str)> {
    let (files, _) = line.split_once(" [0]: normal symbol `sd_event_")?;
    let (caller, provider) = files
        .split_once("binding file ")?
        .1
        .split_once(" [0] to ")?;
    let name = |path| Path::new(path).file_name()?.to_str();
    Some((name(caller)?, name(provider)?))
}
