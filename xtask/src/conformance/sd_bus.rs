//! libsystemd's sd-bus on our loop.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use sdevent_tests::Library;

use super::bindings::Bindings;
use super::debian::Debian;
use super::installed::Installation;
use crate::install::SONAME;

/// The program in `tests/c/installed/bus.c`, with one version of libsystemd.
pub(super) struct Peers<'a> {
    pub(super) ours: &'a Installation,
    pub(super) debian: &'a Debian,
    pub(super) libsystemd: &'a Library,
}

impl Peers<'_> {
    /// This program is built with nothing of ours, not even the header.
    pub(super) fn use_it_when_preloaded(&self) -> Result<()> {
        let mut program = self.build([self.libsystemd_flags()?, Vec::new()])?;
        expect_served_by(
            SONAME,
            program.env("LD_PRELOAD", self.ours.library().path()),
        )
    }

    pub(super) fn use_it_when_linked_first(&self) -> Result<()> {
        let flags = [self.our_flags()?, self.libsystemd_flags()?];
        expect_served_by(SONAME, &mut self.build(flags)?)
    }

    /// The trap: this links and runs without complaint, on upstream's loop.
    pub(super) fn miss_it_when_linked_last(&self) -> Result<()> {
        let flags = [self.libsystemd_flags()?, self.our_flags()?];
        expect_served_by("libsystemd.so.0", &mut self.build(flags)?)
    }

    fn build(&self, flags: [Vec<String>; 2]) -> Result<Command> {
        self.ours.build(&["cc"], "bus.c", &flags.concat())
    }

    fn our_flags(&self) -> Result<Vec<String>> {
        self.ours.pkg_config(&["--cflags", "--libs"])
    }

    fn libsystemd_flags(&self) -> Result<Vec<String>> {
        let file = self.libsystemd.path();
        let folder = file.parent().context("libsystemd is in no folder")?;
        Ok(vec![
            self.debian.include_flag(),
            file.display().to_string(),
            format!("-Wl,-rpath,{}", folder.display()),
        ])
    }
}

fn expect_served_by(provider: &str, program: &mut Command) -> Result<()> {
    let (bindings, printed) = Bindings::of(program)?;
    ensure!(
        printed == "hello\ntimed out\nclosed on exit\n",
        "it printed {printed:?}"
    );
    bindings.expect_all_served_by(provider)
}
