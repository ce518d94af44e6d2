//! libsystemd's sd-bus, sd-device and sd-varlink on our loop.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sdevent_tests::{Executable, Library, Suite, stdout_of};
use tempfile::TempDir;

use super::bindings::Bindings;
use super::debian::Debian;
use super::installed::Installation;
use crate::install::SONAME;

const CONVERSATION: &str = "hello\ntimed out\nclosed on exit\n";

/// A copy of libsystemd that binds its own calls, as Ubuntu's does.
pub(super) struct Symbolic(TempDir);

impl Symbolic {
    /// The flag takes the place of the count of relative relocations, which only saves time.
    pub(super) fn copy_of(libsystemd: &Library) -> Result<Self> {
        const DT_SYMBOLIC: usize = 16;
        let mut readelf = Command::new("readelf");
        let listing = stdout_of(readelf.env("LC_ALL", "C").arg("-d").arg(libsystemd.path()))?;
        let start = listing
            .split_once("at offset 0x")
            .context("no dynamic section")?
            .1;
        let start = usize::from_str_radix(start.split(' ').next().unwrap_or(start), 16)?;
        let mut entries = listing.lines().filter(|line| line.starts_with(" 0x"));
        let index = entries.position(|entry| entry.contains("COUNT)"));
        let at = start + index.context("no entry to replace")? * 2 * size_of::<usize>();

        let mut bytes = fs::read(libsystemd.path())?;
        bytes[at..][..size_of::<usize>()].copy_from_slice(&DT_SYMBOLIC.to_ne_bytes());
        let copy = Self(TempDir::new()?);
        fs::write(copy.library().path(), bytes)?;
        Ok(copy)
    }

    pub(super) fn library(&self) -> Library {
        Library::at(self.0.path().join("libsystemd.so.0"))
    }
}

/// The scenarios' assertions hold for the reference by itself.
pub(super) fn scenarios_pass_on(reference: &Library, debian: &Debian) -> Result<()> {
    let program = Suite::Libsystemd.program(reference)?;
    pass(
        &program.flags([debian.include_flag()]).link(reference)?,
        false,
    )
}

fn pass(program: &Executable, may_lack_varlink: bool) -> Result<()> {
    for scenario in Suite::Libsystemd.scenarios()? {
        match scenario.check(program)? {
            Some(reason) if may_lack_varlink && reason == "needs sd-varlink" => {}
            Some(reason) => bail!("{} {reason}", scenario.name),
            None => {}
        }
    }
    Ok(())
}

/// Programs that use one version of libsystemd, most of them `tests/c/installed/bus.c`.
pub(super) struct Peers<'a> {
    pub(super) ours: &'a Installation,
    pub(super) debian: &'a Debian,
    pub(super) libsystemd: &'a Library,
    pub(super) is_symbolic: bool,
}

impl Peers<'_> {
    /// This program is built with nothing of ours, not even the header.
    pub(super) fn use_it_when_preloaded(&self) -> Result<()> {
        let mut program = self.build("bus.c", [self.libsystemd_flags()?, Vec::new()])?;
        self.expect_served(program.env("LD_PRELOAD", self.ours.library().path()))
    }

    pub(super) fn use_it_when_linked_first(&self) -> Result<()> {
        let flags = [self.our_flags()?, self.libsystemd_flags()?];
        self.expect_served(&mut self.build("bus.c", flags)?)
    }

    /// Only the plugin needs libsystemd, so that is not on the program's search path.
    pub(super) fn use_it_from_a_plugin(&self) -> Result<()> {
        let plugin = self.ours.build_plugin("bus.c", &self.libsystemd_flags()?)?;
        let mut host = self.build("plugin_host.c", [self.our_flags()?, Vec::new()])?;
        self.expect_served(host.arg(plugin).arg("1"))
    }

    pub(super) fn pass_the_scenarios(&self) -> Result<()> {
        let exports = self.libsystemd.exports()?;
        let has_varlink = exports.iter().any(|name| name.starts_with("sd_varlink_"));
        for ours in [self.ours.library(), self.ours.static_library()] {
            let program = Suite::Libsystemd.program(&ours)?;
            let program = program.flags(self.libsystemd_flags()?).link(&ours)?;
            pass(&program, !has_varlink)?;
        }
        Ok(())
    }

    /// The program runs on upstream's loop, and none of our functions touches that.
    pub(super) fn are_told_when_it_is_linked_last(&self) -> Result<()> {
        let flags = || Ok::<_, anyhow::Error>([self.libsystemd_flags()?, self.our_flags()?]);
        let output = self.build("bus.c", flags()?)?.output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.stdout == CONVERSATION.as_bytes()
                && complaint.contains("-lsdevent before -lsystemd"),
            "{output:?}"
        );
        if self
            .libsystemd
            .exports()?
            .iter()
            .any(|name| name.starts_with("sd_event_set_exit_on_idle"))
        {
            return Ok(());
        }
        // This one's loop is handed to the functions that only we have.
        let output = self.build("mixed.c", flags()?)?.output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success() && complaint.matches("sdevent: refusing").count() == 1,
            "{output:?}"
        );
        Ok(())
    }

    fn build(&self, file: &str, flags: [Vec<String>; 2]) -> Result<Command> {
        self.ours.build(&["cc"], file, &flags.concat())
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

    fn expect_served(&self, program: &mut Command) -> Result<()> {
        let (bindings, printed) = Bindings::of(program)?;
        ensure!(printed == CONVERSATION, "it printed {printed:?}");
        if self.is_symbolic {
            let are_both_used = bindings.include(SONAME) && bindings.include("libsystemd.so.0");
            ensure!(
                are_both_used,
                "expected a loop of each, but found {bindings:?}"
            );
            return Ok(());
        }
        bindings.expect_all_served_by(SONAME)
    }
}
