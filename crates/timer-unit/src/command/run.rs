//! `sdevent-timer run`.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use super::common::StateOption;
use crate::log::{Format, Log, RUNNER};
use crate::runner::catalog::Catalog;
use crate::runner::supervisor::{self, Options};
use crate::span::TimeSpan;

#[derive(clap::Args)]
#[command(after_help = "\
Jobs inherit the environment, and get the timer's name in TRIGGER_TIMER and its Unit= in \
TRIGGER_TARGET.

SIGHUP and SIGUSR2 read the files again. SIGTERM, SIGINT and SIGQUIT stop the running jobs, and \
then this program; a second one kills them.")]
pub(super) struct Run {
    #[command(flatten)]
    state: StateOption,
    #[command(flatten)]
    catalog: Catalog,
    /// Read the files again whenever they change
    #[arg(long)]
    watch: bool,
    /// On a stop, let running jobs go on for this long, such as 30s or 5min
    #[arg(long, value_name = "SPAN")]
    grace: Option<TimeSpan>,
    /// The form of the log and of jobs' output [default: text; a COMMAND's output is left as it is]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<Format>,
    /// What to run in place of the services, without a shell
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Run {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let log = Log::start(self.log_format.unwrap_or_default())?;
        let options = Options {
            labels_output: self.command.is_empty() || self.log_format.is_some(),
            catalog: self.catalog,
            command: self.command,
            state_folder: self.state.folder(),
            watch: self.watch,
            grace: self.grace,
        };
        let status = supervisor::run(options, &log).unwrap_or_else(|error| {
            log.error(RUNNER, format_args!("{error:#}"));
            ExitCode::FAILURE
        });
        log.flush();
        Ok(status)
    }
}
