//! The suites of C scenarios under `tests/c`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::{CProgram, Executable, Library, in_checkout, output_within};

/// The status with which the harness reports that the machine lacks something.
const SKIPPED: i32 = 77;

/// A folder of C files that are built into one program with `tests/c/harness`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Suite {
    /// What libsdevent shares with upstream. Each scenario must print the trace recorded from the reference.
    Upstream,
    /// The same for libsdevent-daemon.
    Daemon,
    /// The same for callbacks that throw, in C++.
    Exceptions,
    /// libsystemd's other parts on the loop. Each scenario holds its own assertions.
    Libsystemd,
    /// Where libsdevent departs from upstream. Each scenario holds its own assertions.
    Differences,
}

/// One `SCENARIO(name)` in a C file.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The suite that it is part of.
    pub suite: Suite,
    /// The C file's name, without its extension.
    pub topic: String,
    /// The name in the parentheses.
    pub name: String,
}

/// How a scenario ended, if it did not fail.
#[derive(Debug)]
pub enum Outcome {
    /// It printed this.
    Trace(String),
    /// It cannot run on this machine, for this reason.
    Skipped(String),
}

impl Suite {
    /// The suites whose traces are recorded from the reference.
    pub const RECORDED: [Self; 3] = [Self::Upstream, Self::Daemon, Self::Exceptions];

    /// The suite's scenarios, in the order they are written.
    pub fn scenarios(self) -> Result<Vec<Scenario>> {
        let mut scenarios = Vec::new();
        for file in c_files(self.folder())? {
            let topic = file.file_stem().unwrap_or_default().to_string_lossy();
            let text = fs::read_to_string(&file)?;
            let names = text
                .lines()
                .filter_map(|line| line.strip_prefix("SCENARIO(")?.split(')').next());
            scenarios.extend(names.map(|name| Scenario {
                suite: self,
                topic: topic.to_string(),
                name: name.to_owned(),
            }));
        }
        Ok(scenarios)
    }

    /// Builds the program that [`Scenario::run`] takes.
    pub fn link(self, library: &Library) -> Result<Executable> {
        self.program(library)?.link(library)
    }

    /// The same, not yet built, for adding flags.
    pub fn program(self, library: &Library) -> Result<CProgram> {
        let harness = in_checkout("tests/c/harness");
        let mut program = CProgram::new([c_files(&harness)?, c_files(self.folder())?].concat());
        if self == Self::Daemon {
            program = (program.flags(&library.daemon).flags(["-lrt", "-I"]))
                .flags([in_checkout("crates/daemon/include")]);
        }
        Ok(program.flags(["-rdynamic", "-ldl", "-I"]).flags([harness]))
    }

    fn folder(self) -> PathBuf {
        in_checkout(match self {
            Self::Upstream => "tests/c/scenarios",
            Self::Daemon => "tests/c/daemon",
            Self::Libsystemd => "tests/c/libsystemd",
            Self::Exceptions => "tests/c/exceptions",
            Self::Differences => "tests/c/differences",
        })
    }
}

impl Scenario {
    /// Runs the scenario in a process and a folder of its own.
    pub fn run(&self, program: &Executable) -> Result<Outcome> {
        // None needs more than a few seconds of an idle machine.
        self.run_within(program, Duration::from_secs(120))
    }

    /// The same, for a scenario that is likely to hang.
    pub fn run_within(&self, program: &Executable, limit: Duration) -> Result<Outcome> {
        let folder = TempDir::new()?;
        let mut command = program.command();
        let output = output_within(command.arg(&self.name).current_dir(&folder), limit)?;
        let trace = String::from_utf8_lossy(&output.stdout).into_owned();
        let complaint = String::from_utf8_lossy(&output.stderr).into_owned();
        if output.status.code() == Some(SKIPPED) {
            return Ok(Outcome::Skipped(complaint));
        }
        // The library has no business writing to its host's stderr.
        ensure!(
            output.status.success() && complaint.is_empty(),
            "{} ended with {}\n{trace}{complaint}",
            self.name,
            output.status
        );
        Ok(Outcome::Trace(trace))
    }
}

fn c_files(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let folder = folder.as_ref();
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {folder:?}"))? {
        files.push(entry?.path());
    }
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "c" || extension == "cc")
    });
    files.sort();
    Ok(files)
}
