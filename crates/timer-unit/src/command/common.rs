//! What several subcommands share.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::control::client::{self, Connection};
use crate::span::{HOUR, TimeSpan};
use crate::state::folder;

#[derive(clap::Args)]
pub(super) struct StateOption {
    /// Where the runner keeps stamps and results, and is found [default: $XDG_STATE_HOME/sdevent-timer]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

impl StateOption {
    pub(super) fn folder(self) -> Option<PathBuf> {
        self.state_dir.or_else(folder::default_path)
    }

    pub(super) fn runners(self) -> Result<Vec<Connection>> {
        client::connect(
            &self
                .folder()
                .context("there is no state folder; give --state-dir")?,
        )
    }
}

/// Writes a line to standard error in one piece, whether or not anyone reads it.
pub(super) fn say(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// The time from `from` to `to`, to a precision that suits the distance.
pub(super) fn rounded_distance(from: Timestamp, to: Timestamp) -> TimeSpan {
    const SECOND: u64 = 1_000_000;
    let wait = to.duration_since(from).as_micros().max(0) as u64;
    let precision = match wait {
        ..SECOND => 1,
        SECOND..HOUR => SECOND,
        _ if wait < 30 * 24 * HOUR => 60 * SECOND,
        // Months and years are no whole number of days, so round what is left of them.
        _ => return TimeSpan::from_micros(wait - wait % (730 * HOUR + HOUR / 2) % (24 * HOUR)),
    };
    TimeSpan::from_micros((wait + precision / 2) / precision * precision)
}
