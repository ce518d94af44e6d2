//! Runs every C scenario on libsdevent as a test of its own.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use libtest_mimic::{Arguments, Completion, Trial};
use sdevent_tests::{Executable, Library, Outcome, Recording, Scenario, Suite};

fn main() -> Result<ExitCode> {
    let mut trials = Vec::new();
    for (label, suite) in [
        ("upstream", Suite::Upstream),
        ("daemon", Suite::Daemon),
        ("differences", Suite::Differences),
    ] {
        let program = Arc::new(OnceLock::new());
        for scenario in suite.scenarios()? {
            let name = format!("{label}::{}::{}", scenario.topic, scenario.name);
            let program = Arc::clone(&program);
            trials.push(Trial::ignorable_test(name, move || {
                check(suite, &scenario, &program).map_err(|error| format!("{error:#}").into())
            }));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

/// The first of a suite's scenarios to run builds its `program`.
fn check(
    suite: Suite,
    scenario: &Scenario,
    program: &OnceLock<Result<Executable>>,
) -> Result<Completion> {
    let program = program.get_or_init(|| suite.link(&Library::under_test()?));
    let program = program.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    match scenario.run(program)? {
        Outcome::Skipped(reason) => return Ok(Completion::ignored_with(reason)),
        Outcome::Trace(trace) if Suite::RECORDED.contains(&suite) => {
            Recording::committed()?.expect_trace(scenario, &trace)?;
        }
        Outcome::Trace(_) => {}
    }
    Ok(Completion::Completed)
}
