//! A service that has been read.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use sdevent::Signal;

use super::command_line::CommandLine;
use super::ending::Ending;
use super::process::ProcessSettings;
use super::unenforced::Sandbox;
use crate::condition::Conditions;
use crate::span::TimeSpan;
use crate::unit_file::diagnostic::{Diagnostic, Place};

pub(crate) const DEFAULT_TIMEOUT: TimeSpan = TimeSpan::from_micros(90_000_000);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Service {
    pub(crate) name: String,
    pub(crate) file: Place,
    pub(crate) kind: Kind,
    pub(super) commands: BTreeMap<Step, Vec<CommandLine>>,
    pub(crate) process: ProcessSettings,
    pub(crate) conditions: Conditions,
    pub(crate) successes: Vec<Ending>,
    pub(super) start_timeout: Option<TimeSpan>,
    pub(crate) stop_timeout: TimeSpan,
    pub(crate) longest_run: TimeSpan,
    pub(crate) kill_mode: KillMode,
    pub(crate) kill_signal: Signal,
    pub(crate) restart: Restart,
    pub(crate) keeps_runtime_folders: KeepRuntimeFolders,
    pub(crate) on_failure: Vec<String>,
    pub(crate) on_success: Vec<String>,
    pub(crate) sandbox: Sandbox,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// `Type=`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Oneshot,
    Simple,
    Exec,
    /// The command given after `--`, which runs much as it would from the runner's shell.
    PlainCommand,
}

/// The lists of commands, in the order that they run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Condition,
    StartPre,
    Start,
    StartPost,
    Stop,
    StopPost,
}

impl Step {
    pub(crate) const ALL: [Self; 6] = [
        Self::Condition,
        Self::StartPre,
        Self::Start,
        Self::StartPost,
        Self::Stop,
        Self::StopPost,
    ];

    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Condition => "ExecCondition",
            Self::StartPre => "ExecStartPre",
            Self::Start => "ExecStart",
            Self::StartPost => "ExecStartPost",
            Self::Stop => "ExecStop",
            Self::StopPost => "ExecStopPost",
        }
    }
}

/// What is signalled when a run ends or is stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum KillMode {
    Group,
    /// The commands are asked to end, and what they leave is killed.
    Mixed,
    /// Only the commands themselves.
    Process,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeepRuntimeFolders {
    Never,
    ForRestart,
    Always,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Restart {
    pub(crate) when: RestartWhen,
    pub(crate) delay: TimeSpan,
    pub(crate) never_after: Vec<Ending>,
    pub(crate) always_after: Vec<Ending>,
    /// A run makes at most `burst` attempts within `interval`.
    pub(crate) burst: usize,
    pub(crate) interval: TimeSpan,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum RestartWhen {
    Never,
    Failure,
    SignalOrTimeout,
    Signal,
}

impl Service {
    /// A service with systemd's defaults and no command.
    pub(super) fn new(name: &str, file: &Path) -> Self {
        Self {
            name: name.to_owned(),
            file: Place::file(file),
            kind: Kind::Simple,
            commands: BTreeMap::new(),
            process: ProcessSettings::default(),
            conditions: Conditions::default(),
            successes: Vec::new(),
            start_timeout: None,
            stop_timeout: DEFAULT_TIMEOUT,
            longest_run: TimeSpan::INFINITY,
            kill_mode: KillMode::Group,
            kill_signal: Signal::TERM,
            restart: Restart {
                when: RestartWhen::Never,
                delay: TimeSpan::from_micros(100_000),
                never_after: Vec::new(),
                always_after: Vec::new(),
                burst: 5,
                interval: TimeSpan::from_micros(10_000_000),
            },
            keeps_runtime_folders: KeepRuntimeFolders::Never,
            on_failure: Vec::new(),
            on_success: Vec::new(),
            sandbox: Sandbox::new(),
            warnings: Vec::new(),
        }
    }

    pub(crate) fn of_plain_command(name: &str, words: &[OsString]) -> Self {
        Self {
            kind: Kind::PlainCommand,
            commands: [(Step::Start, vec![CommandLine::literal(words)])].into(),
            ..Self::new(name, Path::new(name))
        }
    }

    pub(crate) fn commands(&self, step: Step) -> &[CommandLine] {
        self.commands.get(&step).map_or(&[], Vec::as_slice)
    }

    /// Whether `ExecStartPost=` runs beside `ExecStart=`, and not after it.
    pub(crate) fn starts_in_background(&self) -> bool {
        matches!(self.kind, Kind::Simple | Kind::Exec)
    }

    /// How long one command of `step` may take.
    pub(crate) fn timeout(&self, step: Step) -> TimeSpan {
        match self.start_timeout {
            _ if step >= Step::Stop => self.stop_timeout,
            Some(timeout) => timeout,
            None if self.starts_in_background() => DEFAULT_TIMEOUT,
            None => TimeSpan::INFINITY,
        }
    }

    pub(crate) fn is_success(&self, step: Step, ending: Ending) -> bool {
        let is_asked_to_end = [Signal::HUP, Signal::INT, Signal::TERM, Signal::PIPE]
            .map(Ending::Killed)
            .contains(&ending);
        ending == Ending::Exited(0)
            || self.successes.contains(&ending)
            || step == Step::Start && self.starts_in_background() && is_asked_to_end
    }
}
