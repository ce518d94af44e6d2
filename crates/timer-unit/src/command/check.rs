//! `sdevent-timer check`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::common::say;
use crate::runner::catalog::{Catalog, Listed, is_masked, is_service};
use crate::runner::task::{Strictness, Task};
use crate::unit_file::diagnostic::{Absence, Diagnostic, LoadError, Severity};
use crate::unit_file::search::{SearchPath, unit_name};
use crate::zone::local_zone;

#[derive(clap::Args)]
#[command(
    after_help = "A timer is checked with its service and their drop-ins. A PATH may also be a service."
)]
pub(super) struct Check {
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    catalog: Catalog,
}

impl Check {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let (zone, common, mut errors) = (local_zone()?, self.catalog.search_path(), Vec::new());
        let files = self.catalog.list(&mut errors);
        errors.iter().for_each(say);
        let mut is_fine = errors.is_empty() && !files.is_empty();
        if files.is_empty() {
            say("error: there is no timer to check");
        }
        for file in files {
            let mut problems = Vec::new();
            let verdict = match self.check(&file, &common.around(&file.path), &zone, &mut problems)
            {
                Ok(()) => "ok",
                Err(error) if is_masked(&error) && !file.is_named => "masked",
                Err(error) => {
                    problems.extend_from_slice(error.diagnostics());
                    "bad"
                }
            };
            problems.iter().for_each(say);
            if problems
                .iter()
                .any(|problem| self.strict || problem.severity() == Severity::Error)
            {
                is_fine = false;
            } else {
                // The status must cover every file, whether or not anyone is still reading.
                let _ = writeln!(io::stdout(), "{}: {verdict}", file.path.display());
            }
        }
        Ok(if is_fine {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    fn check(
        &self,
        file: &Listed,
        search_path: &SearchPath,
        zone: &TimeZone,
        problems: &mut Vec<Diagnostic>,
    ) -> Result<(), LoadError> {
        if is_service(&file.path) {
            problems.extend(self.check_service(unit_name(&file.path)?, search_path)?);
            return Ok(());
        }
        let timer = file.load_timer(search_path)?;
        problems.extend([timer.warnings(), &timer.check(Timestamp::now(), zone)].concat());
        let service = &timer.settings.unit;
        if timer.clone().runnable().is_err() {
            return Ok(());
        }
        match self.check_service(service, search_path) {
            // A lone timer is all that `run FILE -- COMMAND` needs.
            Err(error)
                if error.absence == Some(Absence::Missing)
                    && file.is_named
                    && self.catalog.unit_path.is_empty() =>
            {
                if problems
                    .iter()
                    .all(|problem| problem.severity() != Severity::Error)
                {
                    say(format_args!(
                        "{}: note: {service} is not beside it, so it runs only with `-- COMMAND` or --unit-path",
                        file.path.display()
                    ));
                }
            }
            found => problems.extend(found?),
        }
        Ok(())
    }

    /// A template is checked as a made-up instance, whose files and user are not expected to exist.
    fn check_service(
        &self,
        name: &str,
        search_path: &SearchPath,
    ) -> Result<Vec<Diagnostic>, LoadError> {
        const MADE_UP: &str = "INSTANCE";
        let strictness = Strictness::Check {
            without_sandbox: self.catalog.without_sandbox,
        };
        let instance = name.replace("@.service", &format!("@{MADE_UP}.service"));
        let mut problems = Task::find(&instance, search_path, strictness)?.problems;
        problems.retain(|problem| instance == name || !problem.message().contains(MADE_UP));
        Ok(problems)
    }
}
