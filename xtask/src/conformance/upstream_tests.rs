//! systemd's own test programs, unmodified.

use std::process::Command;

use anyhow::Result;

use super::bindings::Bindings;
use super::debian::Debian;
use super::installed::Installation;
use crate::install::SONAME;

pub(super) const NAMES: [&str; 3] = ["test-event", "test-varlink", "test-bus-watch-bind"];

pub(super) fn passes(name: &str, debian: &Debian, ours: &Installation) -> Result<()> {
    let mut test = Command::new(debian.test_program(name));
    // With these settings it talks to no journal and no service manager.
    test.env_clear().env("SYSTEMD_LOG_TARGET", "console");
    test.env("LD_LIBRARY_PATH", debian.library_path()?);
    let (bindings, _) = Bindings::of(test.env("LD_PRELOAD", ours.library().path()))?;
    bindings.expect_all_served_by(SONAME)
}
