//! A job's environment: the runner's, then its user's and its run's, then what its unit sets.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::credentials::Credentials;
use super::order::{Failure, Stage};
use super::program::STANDARD_PATH;
use crate::host::account::Account;
use crate::host::files::matching;
use crate::service::command_line::Environment;
use crate::service::paths::OptionalPath;
use crate::service::process::{FOLDER_KINDS, ProcessSettings};
use crate::syntax::environment_file::EnvironmentFile;
use crate::syntax::text;

/// What the runner's own launcher said to the runner alone.
const NOT_INHERITED: &str = "PWD OLDPWD NOTIFY_SOCKET WATCHDOG_PID WATCHDOG_USEC LISTEN_PID \
    LISTEN_FDS LISTEN_FDNAMES JOURNAL_STREAM SYSTEMD_EXEC_PID MAINPID CREDENTIALS_DIRECTORY";

/// What is of use only to the runner's user.
const PERSONAL: &str = "XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_CACHE_HOME XDG_DATA_HOME \
    XDG_STATE_HOME DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK MAIL";

pub(super) fn inherited(of_run: &[(String, String)]) -> Environment {
    let of_run = of_run
        .iter()
        .map(|(name, value)| (name.into(), value.into()));
    env::vars_os().chain(of_run).collect()
}

pub(super) fn of_service(
    settings: &ProcessSettings,
    credentials: Option<&Credentials>,
    of_run: &[(String, String)],
    warn: &mut impl FnMut(String),
) -> Result<Environment, Failure> {
    let mut environment = inherited(&[]);
    let mut remove = |names: &str| {
        names
            .split(' ')
            .for_each(|name| drop(environment.remove(OsStr::new(name))))
    };
    remove(NOT_INHERITED);
    let account = credentials
        .filter(|_| settings.user.is_some())
        .map(|credentials| &credentials.account);
    if account.is_some_and(|account| account.uid != Account::own().uid) {
        remove(PERSONAL);
    }
    environment
        .entry("PATH".into())
        .or_insert_with(|| STANDARD_PATH.into());
    let mut set =
        |name: &str, value: &OsStr| drop(environment.insert(name.into(), value.to_owned()));
    if let Some(account) = account {
        set("USER", account.name.as_ref());
        set("LOGNAME", account.name.as_ref());
        set("HOME", account.home.as_ref());
        set("SHELL", account.shell.as_ref());
    }
    if !settings.program_folders.is_empty() {
        set(
            "PATH",
            &joined(
                settings
                    .program_folders
                    .iter()
                    .map(|folder| folder.as_os_str().to_owned()),
            ),
        );
    }
    for (kind, base) in FOLDER_KINDS {
        if let Some(own) = settings
            .folders
            .get(&base)
            .filter(|own| !own.paths.is_empty())
        {
            let paths = own.paths.iter().map(|path| base.path().join(path).into());
            set(
                &format!("{}_DIRECTORY", kind.to_uppercase()),
                &joined(paths),
            );
        }
    }
    for (name, value) in of_run.iter().chain(&settings.environment) {
        set(name, value.as_ref());
    }
    for pattern in &settings.environment_files {
        for (name, value) in read_files(pattern, warn)? {
            set(&name, value.as_ref());
        }
    }
    for unset in &settings.unset_environment {
        let (name, value) = unset
            .split_once('=')
            .map_or((&**unset, None), |(name, value)| (name, Some(value)));
        environment
            .retain(|other, current| other != name || value.is_some_and(|value| current != value));
    }
    Ok(environment)
}

fn joined(paths: impl Iterator<Item = OsString>) -> OsString {
    paths.collect::<Vec<_>>().join(OsStr::new(":"))
}

/// Finds the problems that a run would. A FIFO or a device is left for the run to read.
pub(crate) fn preview_files(
    pattern: &OptionalPath,
    warn: &mut impl FnMut(String),
) -> Result<(), Failure> {
    let is_special = |file: &PathBuf| !file.is_file() && !file.is_dir();
    match files_of(pattern).iter().any(is_special) {
        true => Ok(()),
        false => read_files(pattern, warn).map(drop),
    }
}

fn files_of(pattern: &OptionalPath) -> Vec<PathBuf> {
    match pattern.path.exists() {
        true => vec![pattern.path.clone()],
        false => matching(&pattern.path),
    }
}

/// The variables in the files that one `EnvironmentFile=` names.
fn read_files(
    pattern: &OptionalPath,
    warn: &mut impl FnMut(String),
) -> Result<Vec<(String, String)>, Failure> {
    let about = |path: &Path, problem: &dyn std::fmt::Display| {
        format!("the environment file {}: {problem}", path.display())
    };
    let files = files_of(pattern);
    if files.is_empty() && !pattern.may_be_missing {
        let cause = pattern.path.metadata().err().map(|error| error.to_string());
        return Err(Stage::Environment.failed(about(&pattern.path, &cause.unwrap_or_default())));
    }
    let mut variables = Vec::new();
    for path in files {
        let text = match text::read(&path) {
            Err(error) if pattern.may_be_missing => {
                warn(about(&path, &error));
                continue;
            }
            text => text.map_err(|error| Stage::Environment.failed(about(&path, &error)))?,
        };
        let file = EnvironmentFile::parse(&text)
            .map_err(|error| Stage::Environment.failed(about(&path, &error)))?;
        file.warnings
            .iter()
            .take(10)
            .for_each(|warning| warn(about(&path, warning)));
        variables.extend(file.variables);
    }
    Ok(variables)
}
