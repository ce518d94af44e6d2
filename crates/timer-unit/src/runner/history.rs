//! How each timer's last run went. The file `NAME.timer.last-run` keeps that across restarts.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::log::Log;
use crate::state::writer::{BackgroundWriter, Durability};

/// The result of a run that the runner's own end kept from finishing.
pub(super) const CUT_OFF: &str = "cut-off";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LastRun {
    pub(super) started: Timestamp,
    /// There is none while it runs.
    pub(super) result: Option<String>,
    pub(super) status: Option<u8>,
    pub(super) duration: Option<f64>,
    /// A later start has said that it was cut off.
    #[serde(default)]
    pub(super) is_reported: bool,
}

impl LastRun {
    pub(super) fn in_progress(started: Timestamp) -> Self {
        Self {
            started,
            result: None,
            status: None,
            duration: None,
            is_reported: false,
        }
    }
}

pub(super) struct History {
    folder: PathBuf,
    writer: BackgroundWriter,
    has_failed: Arc<AtomicBool>,
}

impl History {
    pub(super) fn new(folder: PathBuf) -> sdevent::Result<Self> {
        let has_failed = Arc::new(AtomicBool::new(false));
        let flag = has_failed.clone();
        let report = move |_, outcome: io::Result<()>| {
            _ = flag.fetch_or(outcome.is_err(), Ordering::Relaxed)
        };
        let writer = BackgroundWriter::start(Durability::ProgramCrash, report)?;
        Ok(Self {
            folder,
            writer,
            has_failed,
        })
    }

    /// The last run under an earlier runner. If that was cut off, this says so, once.
    pub(super) fn recall(&self, timer: &str, log: &Log) -> Option<LastRun> {
        let path = self.path(timer);
        let text = self
            .writer
            .unwritten(&path)
            .or_else(|| fs::read_to_string(&path).ok())?;
        let damaged = |_: &_| {
            log.warn(
                timer,
                format_args!("ignoring {}: it is damaged", path.display()),
            )
        };
        let mut last: LastRun = serde_json::from_str(&text).inspect_err(damaged).ok()?;
        if last
            .result
            .as_deref()
            .is_none_or(|result| result == CUT_OFF)
            && !last.is_reported
        {
            log.warn(
                timer,
                format_args!(
                    "its run of {:.0} was cut off when the runner ended",
                    last.started
                ),
            );
            (last.result, last.is_reported) = (Some(CUT_OFF.to_owned()), true);
            self.record(timer, &last, log);
        }
        Some(last)
    }

    pub(super) fn record(&self, timer: &str, last: &LastRun, log: &Log) {
        if self.has_failed.swap(false, Ordering::Relaxed) {
            log.warn(
                timer,
                format_args!("cannot record runs in {}", self.folder.display()),
            );
        }
        self.writer.write(
            self.path(timer),
            serde_json::to_string(last).unwrap_or_default() + "\n",
        );
    }

    fn path(&self, timer: &str) -> PathBuf {
        self.folder.join(format!("{timer}.last-run"))
    }
}
