//! The suites of C scenarios, held against the reference.

use std::time::Duration;

use anyhow::{Result, bail};
use sdevent_tests::{Library, Outcome, Recording, Suite};

/// Some faults are hangs, so the reference gets only this long to pass.
const BRIEFLY: Duration = Duration::from_secs(5);

pub(super) fn are_those_of(library: &Library) -> Result<()> {
    Recording::committed()?.expect_equal(&Recording::of(library)?)
}

/// The same for a library that has no list of exports.
pub(super) fn are_given_by(library: &Library) -> Result<()> {
    for suite in Suite::RECORDED {
        let program = suite.link(library)?;
        for scenario in suite.scenarios()? {
            if let Some(reason) = scenario.check(&program)? {
                bail!("{} {reason}", scenario.name);
            }
        }
    }
    Ok(())
}

/// A scenario that the reference passes would prove nothing about the difference it is named for.
pub(super) fn differences_are_real(ours: &Library, reference: &Library) -> Result<()> {
    let suite = Suite::Differences;
    let (on_ours, on_reference) = (suite.link(ours)?, suite.link(reference)?);
    for scenario in suite.scenarios()? {
        if let Outcome::Skipped(reason) = scenario.run(&on_ours)? {
            bail!("{} {reason}", scenario.name);
        }
        if scenario.run_within(&on_reference, BRIEFLY).is_ok() {
            bail!("the reference does not fail {}", scenario.name);
        }
    }
    Ok(())
}
