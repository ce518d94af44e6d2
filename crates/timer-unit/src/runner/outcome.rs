//! How a run went.

use std::fmt;

use crate::service::ending::Ending;
use crate::service::unit::{Restart, RestartWhen};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Outcome {
    Success,
    /// A `Condition…=` is not met.
    Skipped(String),
    /// `ExecCondition=` said no.
    Declined(Ending),
    /// An `Assert…=` is not met.
    Refuted(String),
    Failed(Ending),
    TimedOut,
    /// A process, or what it needs, could not be had.
    NoResources,
}

impl Outcome {
    /// systemd's word for it, as in `$SERVICE_RESULT`.
    pub(super) fn word(&self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Skipped(_) => "condition",
            Self::Declined(_) => "exec-condition",
            Self::Refuted(_) => "assert",
            Self::Failed(Ending::Exited(_)) => "exit-code",
            Self::Failed(Ending::Killed(_)) => "signal",
            Self::TimedOut => "timeout",
            Self::NoResources => "resources",
        }
    }

    pub(super) fn is_failure(&self) -> bool {
        self.status() != 0
    }

    /// What `start --wait` exits with.
    pub(super) fn status(&self) -> u8 {
        /// As `timeout(1)` has it.
        const TIMED_OUT: u8 = 124;
        match self {
            Self::Success | Self::Skipped(_) | Self::Declined(_) => 0,
            Self::Failed(ending) => ending.shell_status(),
            Self::TimedOut => TIMED_OUT,
            Self::Refuted(_) | Self::NoResources => 1,
        }
    }

    /// `main` is how `ExecStart=` ended, if it ran.
    pub(super) fn calls_for(&self, restart: &Restart, main: Option<Ending>) -> bool {
        let is_among = |endings: &[Ending]| main.is_some_and(|ending| endings.contains(&ending));
        match (self, restart.when) {
            (Self::Success | Self::Skipped(_) | Self::Declined(_) | Self::Refuted(_), _) => false,
            _ if is_among(&restart.never_after) => false,
            _ if is_among(&restart.always_after) => true,
            (_, RestartWhen::Never)
            | (Self::Failed(Ending::Exited(_)), RestartWhen::SignalOrTimeout) => false,
            (_, RestartWhen::Signal) => matches!(self, Self::Failed(Ending::Killed(_))),
            (_, RestartWhen::Failure | RestartWhen::SignalOrTimeout) => true,
        }
    }

    /// The variables that tell of this outcome, after the given prefix.
    pub(super) fn variables(&self, prefix: &str, main: Option<Ending>) -> Vec<(String, String)> {
        let mut variables = vec![("SERVICE_RESULT", self.word().to_owned())];
        match main {
            Some(Ending::Exited(code)) => variables.extend([
                ("EXIT_CODE", "exited".into()),
                ("EXIT_STATUS", code.to_string()),
            ]),
            Some(Ending::Killed(signal)) => variables.extend([
                ("EXIT_CODE", "killed".into()),
                ("EXIT_STATUS", signal.to_string()),
            ]),
            None => {}
        }
        variables
            .into_iter()
            .map(|(name, value)| (format!("{prefix}{name}"), value))
            .collect()
    }
}

/// The line of the log that ends a run.
pub(super) struct Summary<'a> {
    pub(super) outcome: &'a Outcome,
    pub(super) main: Option<Ending>,
    pub(super) seconds: f64,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.seconds;
        match (self.outcome, self.main) {
            (Outcome::Success, Some(ending)) => write!(f, "finished after {seconds:.3}s, {ending}"),
            (Outcome::Success, None) => write!(f, "finished after {seconds:.3}s"),
            (Outcome::Skipped(why), _) => write!(f, "skipped, since {why}"),
            (Outcome::Declined(ending), _) => {
                write!(f, "skipped, since `ExecCondition=` ended with {ending}")
            }
            (Outcome::Refuted(why), _) => write!(f, "failed, since {why}"),
            (Outcome::Failed(ending), _) => write!(f, "failed after {seconds:.3}s, {ending}"),
            (Outcome::TimedOut, _) => write!(f, "failed after {seconds:.3}s, timeout"),
            (Outcome::NoResources, _) => write!(
                f,
                "failed after {seconds:.3}s, since a command could not start"
            ),
        }
    }
}
