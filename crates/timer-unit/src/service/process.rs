//! The keys that say what a job's processes run as and with, after `systemd.exec(5)`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use sdevent::launch::{CpuPolicy, IoClass};
use serde::{Deserialize, Serialize};

use super::limits::Limit;
use super::paths::{OptionalPath, Output, parse_input, parse_own_folder};
use crate::hint;
use crate::host::folders::BaseFolder;
use crate::parse_error::{ParseError, Quoted};
use crate::syntax::environment_file::is_variable_name;
use crate::syntax::values::{parse_absolute_path, parse_boolean, parse_choice, parse_number};
use crate::unit_file::reader::Setting;

pub(super) const KEYS: &str = "User Group SupplementaryGroups Environment EnvironmentFile \
    PassEnvironment UnsetEnvironment WorkingDirectory UMask ExecSearchPath Nice OOMScoreAdjust \
    IOSchedulingClass IOSchedulingPriority CPUSchedulingPolicy CPUSchedulingPriority \
    CPUSchedulingResetOnFork CPUAffinity NoNewPrivileges IgnoreSIGPIPE StandardInput \
    StandardOutput StandardError SyslogIdentifier RuntimeDirectory RuntimeDirectoryMode \
    StateDirectory StateDirectoryMode CacheDirectory CacheDirectoryMode LogsDirectory \
    LogsDirectoryMode ConfigurationDirectory ConfigurationDirectoryMode";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ProcessSettings {
    pub(crate) user: Option<String>,
    pub(crate) group: Option<String>,
    pub(crate) other_groups: Vec<String>,
    pub(crate) environment: Vec<(String, String)>,
    pub(crate) environment_files: Vec<OptionalPath>,
    /// Names, or whole assignments.
    pub(crate) unset_environment: Vec<String>,
    pub(crate) program_folders: Vec<PathBuf>,
    /// `~` stands for the user's home.
    pub(crate) working_folder: Option<OptionalPath>,
    pub(crate) folders: BTreeMap<BaseFolder, OwnFolders>,
    pub(crate) umask: Option<u32>,
    pub(crate) limits: Vec<Limit>,
    pub(crate) nice: Option<i32>,
    pub(crate) oom_score: Option<i32>,
    /// A word of [`IO_CLASSES`].
    pub(crate) io_class: Option<String>,
    pub(crate) io_level: Option<u8>,
    /// A word of [`CPU_POLICIES`].
    pub(crate) cpu_policy: Option<String>,
    pub(crate) cpu_priority: Option<u8>,
    pub(crate) resets_cpu_policy_on_fork: bool,
    pub(crate) cpus: Vec<(usize, usize)>,
    pub(crate) no_new_privileges: bool,
    pub(crate) ignores_sigpipe: bool,
    pub(crate) stdin: Option<PathBuf>,
    pub(crate) stdout: Option<Output>,
    pub(crate) stderr: Option<Output>,
    pub(crate) identifier: Option<String>,
}

/// What `StateDirectory=` or its like names, below its base.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OwnFolders {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) mode: Option<u32>,
}

pub(crate) const CPU_POLICIES: [(&str, CpuPolicy); 5] = [
    ("other", CpuPolicy::Other),
    ("batch", CpuPolicy::Batch),
    ("idle", CpuPolicy::Idle),
    ("fifo", CpuPolicy::Fifo),
    ("rr", CpuPolicy::RoundRobin),
];

pub(crate) const IO_CLASSES: [(&str, IoClass); 8] = [
    ("realtime", IoClass::Realtime),
    ("best-effort", IoClass::BestEffort),
    ("idle", IoClass::Idle),
    ("none", IoClass::BestEffort),
    ("0", IoClass::BestEffort),
    ("1", IoClass::Realtime),
    ("2", IoClass::BestEffort),
    ("3", IoClass::Idle),
];

/// The start of each kind of folder's keys and variable.
pub(crate) const FOLDER_KINDS: [(&str, BaseFolder); 5] = [
    ("Runtime", BaseFolder::Runtime),
    ("State", BaseFolder::State),
    ("Cache", BaseFolder::Cache),
    ("Logs", BaseFolder::Logs),
    ("Configuration", BaseFolder::Configuration),
];

impl ProcessSettings {
    /// Returns whether the key is one of these.
    pub(super) fn assign(&mut self, setting: &Setting<'_>) -> Result<bool, ParseError> {
        let &Setting {
            key,
            value,
            specifiers,
            ..
        } = setting;
        let expanded = || specifiers.expand(value);
        match key {
            "User" => self.user = unless_empty(value, || parse_account(&expanded()?))?,
            "Group" => self.group = unless_empty(value, || parse_account(&expanded()?))?,
            "SupplementaryGroups" => extend(&mut self.other_groups, setting, parse_account)?,
            "Environment" => extend(&mut self.environment, setting, parse_assignment)?,
            "EnvironmentFile" if value.is_empty() => self.environment_files.clear(),
            "EnvironmentFile" => self
                .environment_files
                .push(OptionalPath::parse(&expanded()?, false)?),
            // A job gets all of the runner's environment anyway.
            "PassEnvironment" => {}
            "UnsetEnvironment" => extend(&mut self.unset_environment, setting, |word| {
                Ok(word.to_owned())
            })?,
            "ExecSearchPath" if value.is_empty() => self.program_folders.clear(),
            "ExecSearchPath" => {
                for folder in expanded()?.split(':') {
                    self.program_folders.push(parse_absolute_path(folder)?);
                }
            }
            "WorkingDirectory" => {
                self.working_folder =
                    unless_empty(value, || OptionalPath::parse(&expanded()?, true))?
            }
            "UMask" => self.umask = Some(parse_mode(value)?),
            "Nice" => self.nice = unless_empty(value, || parse_number(value, -20..=19))?,
            "OOMScoreAdjust" => {
                self.oom_score = unless_empty(value, || parse_number(value, -1000..=1000))?
            }
            "IOSchedulingClass" | "IOSchedulingPriority" if value.is_empty() => {
                (self.io_class, self.io_level) = (None, None)
            }
            "IOSchedulingClass" => self.io_class = Some(known_word(value, &IO_CLASSES)?),
            "IOSchedulingPriority" => self.io_level = Some(parse_number(value, 0..=7)?),
            "CPUSchedulingPolicy" => {
                self.cpu_policy = unless_empty(value, || known_word(value, &CPU_POLICIES))?
            }
            "CPUSchedulingPriority" => self.cpu_priority = Some(parse_number(value, 0..=99)?),
            "CPUSchedulingResetOnFork" => self.resets_cpu_policy_on_fork = parse_boolean(value)?,
            "CPUAffinity" if value.is_empty() => self.cpus.clear(),
            "CPUAffinity" => {
                for range in value.split([',', ' ']).filter(|range| !range.is_empty()) {
                    let (first, last) = range.split_once('-').unwrap_or((range, range));
                    let first = parse_number(first, 0..=1023)?;
                    self.cpus.push((first, parse_number(last, first..=1023)?));
                }
            }
            "NoNewPrivileges" => self.no_new_privileges = parse_boolean(value)?,
            "IgnoreSIGPIPE" => self.ignores_sigpipe = parse_boolean(value)?,
            "StandardInput" => self.stdin = parse_input(&expanded()?)?,
            "StandardOutput" => self.stdout = Some(Output::parse(&expanded()?)?),
            "StandardError" => self.stderr = Some(Output::parse(&expanded()?)?),
            "SyslogIdentifier" => {
                self.identifier = unless_empty(value, || Ok(expanded()?.into_owned()))?
            }
            _ => return Ok(self.assign_limit(key, value)? || self.assign_folder(setting)?),
        }
        Ok(true)
    }

    fn assign_limit(&mut self, key: &str, value: &str) -> Result<bool, ParseError> {
        let Some(limit) = Limit::parse(key, value)? else {
            return Ok(false);
        };
        self.limits.retain(|other| other.key != key);
        self.limits.push(limit);
        Ok(true)
    }

    fn assign_folder(&mut self, setting: &Setting<'_>) -> Result<bool, ParseError> {
        let split = |&(kind, base): &(&str, _)| Some((base, setting.key.strip_prefix(kind)?));
        match FOLDER_KINDS.iter().find_map(split) {
            Some((base, "Directory")) => extend(
                &mut self.folders.entry(base).or_default().paths,
                setting,
                parse_own_folder,
            )?,
            Some((base, "DirectoryMode")) => {
                self.folders.entry(base).or_default().mode = Some(parse_mode(setting.value)?)
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// An empty value puts these keys back to their default.
fn unless_empty<T>(
    value: &str,
    parse: impl FnOnce() -> Result<T, ParseError>,
) -> Result<Option<T>, ParseError> {
    (!value.is_empty()).then(parse).transpose()
}

/// Adds the words of a setting to `list`, or empties it.
fn extend<T>(
    list: &mut Vec<T>,
    setting: &Setting<'_>,
    parse: impl Fn(&str) -> Result<T, ParseError>,
) -> Result<(), ParseError> {
    if setting.value.is_empty() {
        list.clear();
    }
    for word in setting.specifiers.expand_words(setting.value)? {
        list.push(parse(&word)?);
    }
    Ok(())
}

fn known_word<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<String, ParseError> {
    parse_choice(text, choices).map(|_| text.to_owned())
}

fn parse_account(text: &str) -> Result<String, ParseError> {
    let is_name = |text: &str| !text.is_empty() && !text.contains([':', '/', '"', '\'', '#', ';']);
    match is_name(text) {
        true => Ok(text.to_owned()),
        false => Err(
            ParseError::new("it is no name or number of a user or group")
                .with_hint(hint::for_decoration(text, is_name)),
        ),
    }
}

fn parse_assignment(word: &str) -> Result<(String, String), ParseError> {
    match word.split_once('=') {
        Some((name, value)) if is_variable_name(name) => Ok((name.to_owned(), value.to_owned())),
        _ => Err(
            ParseError::new(format!("{} is not of the form `NAME=value`", Quoted(word)))
                .with_hint("for a value with spaces, write `\"NAME=a b\"`".to_owned()),
        ),
    }
}

fn parse_mode(text: &str) -> Result<u32, ParseError> {
    let mode = |text: &str| {
        u32::from_str_radix(text, 8)
            .ok()
            .filter(|&mode| mode <= 0o7777)
    };
    mode(text).ok_or_else(|| {
        ParseError::new("it is no octal mode such as `0027`")
            .with_hint(hint::for_decoration(text, |bare| mode(bare).is_some()))
    })
}
