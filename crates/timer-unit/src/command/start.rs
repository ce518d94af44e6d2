//! `sdevent-timer start`.

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::common::{StateOption, say};
use crate::control::messages::{Reply, Request};

#[derive(clap::Args)]
pub(super) struct Start {
    #[command(flatten)]
    state: StateOption,
    /// Wait for the job, and exit with its status: 128 plus the signal if killed, 124 on a timeout
    #[arg(long)]
    wait: bool,
    /// A timer or its service, such as backup.timer, backup.service or backup
    name: String,
}

impl Start {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let request = Request::Start {
            name: self.name.clone(),
            wait: self.wait,
        };
        for runner in self.state.runners()? {
            let (job, news, status) = match runner.ask(&request)? {
                Reply::Started { job } => (job, "started".to_owned(), 0),
                Reply::AlreadyRunning { job } => (job, "already running".to_owned(), 0),
                Reply::Ended {
                    job,
                    summary,
                    status,
                } => (job, summary, status),
                _ => continue,
            };
            say(format_args!("{job}: {news}"));
            return Ok(status.into());
        }
        bail!(
            "no timer or service is called `{}`; `sdevent-timer list` shows them",
            self.name
        )
    }
}
