//! What the runner and a starting process tell each other, over that process's standard input.

use std::borrow::Cow;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::service::command_line::CommandLine;
use crate::service::process::ProcessSettings;

/// The only argument of the runner's program when it is to carry out an order.
pub(crate) const SET_UP_ARGUMENT: &str = "--set-up-job";

#[derive(Serialize, Deserialize)]
pub(crate) struct Order<'a> {
    pub(crate) command: Cow<'a, CommandLine>,
    /// Without these the process keeps the runner's folder, umask and descriptors.
    pub(crate) settings: Option<Cow<'a, ProcessSettings>>,
    /// What the runner tells the job about this run.
    pub(crate) variables: Vec<(String, String)>,
    /// The soft limit that the runner was started with, and has since raised for itself.
    pub(crate) open_files: Option<u64>,
}

/// One line of the answer. The socket closes when the command is executed, or the process gives up.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Warning(String),
    Failure(Failure),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) stage: Stage,
    pub(crate) cause: String,
}

/// Where setting up can fail, with the exit status that `systemd.exec(5)` gives to each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// systemd reads these files before it has a process, so it has no status for them.
    Environment = 1,
    WorkingFolder = 200,
    Nice = 201,
    Execute = 203,
    Limits = 205,
    OomScore = 206,
    Stdin = 208,
    Stdout = 209,
    IoPriority = 211,
    CpuPolicy = 214,
    CpuAffinity = 215,
    Group = 216,
    User = 217,
    Session = 220,
    Stderr = 222,
    NoNewPrivileges = 227,
    RuntimeFolder = 233,
    StateFolder = 238,
    CacheFolder = 239,
    LogsFolder = 240,
    ConfigurationFolder = 241,
}

impl Stage {
    pub(super) fn failed(self, cause: impl Display) -> Failure {
        Failure {
            stage: self,
            cause: cause.to_string(),
        }
    }

    /// For `map_err`: the failure to do `what`.
    pub(super) fn cannot<E: Into<std::io::Error>>(
        self,
        what: impl Display,
    ) -> impl FnOnce(E) -> Failure {
        move |error| self.failed(format_args!("cannot {what}: {}", error.into()))
    }
}
