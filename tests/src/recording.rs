//! What the reference did, as committed under `tests/c/recorded`: a file of traces for each file of
//! scenarios, and the list of its sd-event functions.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use similar::TextDiff;

use crate::{Executable, Library, Outcome, Scenario, Suite, in_checkout};

const FUNCTIONS: &str = "functions.txt";
const HEADING: &str = "## ";

/// A library's traces and sd-event functions, as text by file name.
#[derive(Debug)]
pub struct Recording {
    files: BTreeMap<String, String>,
}

impl Recording {
    /// The committed recording.
    pub fn committed() -> Result<Self> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(folder())? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            files.insert(name, fs::read_to_string(entry.path())?);
        }
        Ok(Self { files })
    }

    /// Runs every scenario of [`Suite::RECORDED`] on `library`. None may fail or be skipped.
    pub fn of(library: &Library) -> Result<Self> {
        // Exports come as `name@@VERSION`.
        let functions = (library.exports()?.iter())
            .filter_map(|export| export.split('@').next())
            .filter(|name| name.starts_with("sd_event_"))
            .map(|name| format!("{name}\n"))
            .collect();
        let mut files = BTreeMap::from([(FUNCTIONS.to_owned(), functions)]);

        for suite in Suite::RECORDED {
            let program = suite.link(library)?;
            for scenario in suite.scenarios()? {
                let section = match scenario.run(&program)? {
                    Outcome::Trace(trace) => format!("{HEADING}{}\n{trace}", scenario.name),
                    Outcome::Skipped(reason) => bail!("{} {reason}", scenario.name),
                };
                let file: &mut String = files.entry(file_of(&scenario)).or_default();
                if !file.is_empty() {
                    file.push('\n');
                }
                file.push_str(&section);
            }
        }
        Ok(Self { files })
    }

    /// Replaces the committed recording.
    pub fn commit(&self) -> Result<()> {
        fs::remove_dir_all(folder())?;
        fs::create_dir(folder())?;
        for (name, text) in &self.files {
            fs::write(folder().join(name), text)?;
        }
        Ok(())
    }

    /// The names of the sd-event functions.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.file(FUNCTIONS).lines()
    }

    /// Whether some trace shows the result of a call to `function`.
    pub fn shows_a_call_to(&self, function: &str) -> bool {
        let call = format!("{function}(");
        self.files.values().any(|text| text.contains(&call))
    }

    /// Fails, showing how they differ, unless `trace` is the one recorded for `scenario`.
    fn expect_trace(&self, scenario: &Scenario, trace: &str) -> Result<()> {
        let heading = format!("{HEADING}{}\n", scenario.name);
        let (_, rest) = (self.file(&file_of(scenario)).split_once(&heading))
            .context("no trace is recorded; run `cargo xtask record`")?;
        let recorded = rest.split(&format!("\n{HEADING}")).next().unwrap_or(rest);
        expect_same(recorded, trace)
    }

    /// Fails, showing how they differ, unless `other` is the same recording.
    pub fn expect_equal(&self, other: &Self) -> Result<()> {
        for name in self.files.keys().chain(other.files.keys()) {
            expect_same(self.file(name), other.file(name)).with_context(|| name.clone())?;
        }
        Ok(())
    }

    fn file(&self, name: &str) -> &str {
        self.files.get(name).map_or("", String::as_str)
    }
}

impl Scenario {
    /// Runs the scenario, and holds its trace against the recorded one if its suite has those.
    /// Returns the reason if it was skipped.
    pub fn check(&self, program: &Executable) -> Result<Option<String>> {
        match self.run(program)? {
            Outcome::Skipped(reason) => return Ok(Some(reason)),
            Outcome::Trace(trace) if Suite::RECORDED.contains(&self.suite) => {
                Recording::committed()?.expect_trace(self, &trace)?;
            }
            Outcome::Trace(_) => {}
        }
        Ok(None)
    }
}

fn folder() -> PathBuf {
    in_checkout("tests/c/recorded")
}

fn file_of(scenario: &Scenario) -> String {
    format!("{}.trace", scenario.topic)
}

fn expect_same(recorded: &str, actual: &str) -> Result<()> {
    ensure!(
        recorded == actual,
        "the trace differs\n{}",
        TextDiff::from_lines(recorded, actual)
            .unified_diff()
            .header("recorded", "actual")
    );
    Ok(())
}
