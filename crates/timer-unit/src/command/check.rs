//! `sdevent-timer check`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use sdevent_timer_unit::jiff::Timestamp;
use sdevent_timer_unit::{Severity, TimerUnit, local_zone};

use crate::say;

#[derive(clap::Args)]
pub(crate) struct Check {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// The units; drop-ins in FILE.timer.d/ are read too
    #[arg(required = true, value_name = "FILE.timer")]
    files: Vec<PathBuf>,
}

impl Check {
    pub(crate) fn execute(self) -> Result<ExitCode> {
        let (now, zone) = (Timestamp::now(), local_zone()?);
        let mut status = ExitCode::SUCCESS;
        for file in &self.files {
            let problems = match TimerUnit::load(file) {
                Ok(unit) => [unit.warnings(), &unit.check(now, &zone)].concat(),
                Err(error) => error.diagnostics().to_vec(),
            };
            problems.iter().for_each(say);
            if problems
                .iter()
                .any(|problem| self.strict || problem.severity() == Severity::Error)
            {
                status = ExitCode::FAILURE;
            } else {
                // The status must cover every file, whether or not anyone is still reading.
                let _ = writeln!(io::stdout(), "{}: ok", file.display());
            }
        }
        Ok(status)
    }
}
