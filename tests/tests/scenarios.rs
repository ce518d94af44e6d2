//! Runs every C scenario on libsdevent as a test of its own.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use libtest_mimic::{Arguments, Completion, Trial};
use sdevent_tests::{Executable, Library, Scenario, Suite};

fn main() -> Result<ExitCode> {
    let mut trials = Vec::new();
    for (label, suite) in [
        ("upstream", Suite::Upstream),
        ("daemon", Suite::Daemon),
        ("exceptions", Suite::Exceptions),
        ("differences", Suite::Differences),
    ] {
        let program = Arc::new(OnceLock::new());
        for scenario in suite.scenarios()? {
            let name = format!("{label}::{}::{}", scenario.topic, scenario.name);
            let program = Arc::clone(&program);
            trials.push(Trial::ignorable_test(name, move || {
                check(&scenario, &program).map_err(|error| format!("{error:#}").into())
            }));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

/// The first of a suite's scenarios to run builds its `program`.
fn check(scenario: &Scenario, program: &OnceLock<Result<Executable>>) -> Result<Completion> {
    let program = program.get_or_init(|| scenario.suite.link(&Library::under_test()?));
    let program = program.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    let skipped = scenario.check(program)?;
    Ok(skipped.map_or(Completion::Completed, Completion::ignored_with))
}
