//! The C scenarios, on an installation for another target.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use sdevent_tests::{Library, Suite, Toolchain};
use tempfile::TempDir;
use xshell::Shell;

use super::toolchain::{Machine, Target, cargo};
use crate::install::{self, Build, DAEMON_SONAME, Layout, SONAME};

/// What a scenario needs that the target lacks, or qemu-user 7.2, if anything.
fn unmet_need(scenario: &str, target: Target) -> Option<&'static str> {
    match scenario {
        "every_signal_is_described_by_its_name"
        | "source_calls_on_a_fresh_loop"
        | "source_calls_on_a_finished_loop"
        | "a_signal_to_a_child_carries_its_payload"
            if target.name.starts_with("mips") =>
        {
            Some("the usual signal numbers")
        }
        _ if !matches!(target.machine, Machine::Emulated(..)) => None,
        "a_timeout_is_not_rounded_up_to_milliseconds" => Some("epoll_pwait2"),
        "a_child_that_ends_without_sigchld_is_reported_and_reaped" => Some("every form of clone"),
        "running_out_of_heap_memory_aborts" => Some("a limit on memory"),
        "a_process_id_that_was_reused_is_told_by_its_inode"
            if target.name.starts_with("powerpc") =>
        {
            Some("a kernel with the program's byte order")
        }
        _ => None,
    }
}

/// A temporary prefix with the libraries for one target.
pub(super) struct Installation {
    prefix: TempDir,
    target: Target,
    toolchain: Toolchain,
}

impl Installation {
    pub(super) fn new(sh: &Shell, target: Target, profile: &str) -> Result<Self> {
        let prefix = TempDir::new()?;
        let cargo = cargo(sh, "build", &[target])?.args(["--profile", profile]);
        let build = Build::run(sh, cargo, Some(target.name))?;
        let layout = Layout::new(prefix.path(), Path::new("lib"))?;
        install::write(sh, &build, &layout, Path::new("/"))?;
        let toolchain = target.toolchain(sh)?;
        Ok(Self {
            prefix,
            target,
            toolchain,
        })
    }

    /// Runs every scenario, and prints the failures and why any were left out.
    pub(super) fn count_failures(self) -> Result<usize> {
        let Self {
            prefix,
            target,
            toolchain,
        } = self;
        let lib = prefix.path().join("lib");
        let library = |event: &str, daemon: &str| {
            let library = Library::at(lib.join(event)).with_daemon([lib.join(daemon)]);
            library.for_use_with(toolchain.clone())
        };
        let shared = library(SONAME, DAEMON_SONAME);
        let archives = library("libsdevent.a", "libsdevent-daemon.a");
        let mut runs = vec![
            (Suite::Upstream, &shared),
            (Suite::Differences, &shared),
            (Suite::Daemon, &shared),
            (Suite::Daemon, &archives),
        ];

        if !toolchain.cxx.is_empty() {
            runs.extend([(Suite::Exceptions, &shared), (Suite::Exceptions, &archives)]);
        }

        let (mut passed, mut failed, mut left_out) = (0, 0, BTreeMap::<String, usize>::new());
        for (suite, library) in runs {
            let program = suite.link(library)?;
            for scenario in suite.scenarios()? {
                let result = match unmet_need(&scenario.name, target) {
                    Some(need) => Ok(Some(format!("needs {need}"))),
                    None => scenario.check(&program),
                };
                match result {
                    Ok(None) => passed += 1,
                    Ok(Some(reason)) => *left_out.entry(reason).or_default() += 1,
                    Err(error) => {
                        println!("FAILED  {} on {}: {error:#}", scenario.name, target.name);
                        failed += 1;
                    }
                }
            }
        }
        let mut summary = format!(
            "{}: {passed} scenarios passed, {failed} failed",
            target.name
        );
        for (reason, count) in left_out {
            summary += &format!("\n    {count} left out: {reason}");
        }
        println!("{summary}");
        Ok(failed)
    }
}
