//! Finds the file that a command runs.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::host::files::is_program;
use crate::service::process::ProcessSettings;

pub(super) const STANDARD_PATH: &str =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A path stands for itself. A bare name is looked for in `ExecSearchPath=` if there is one, and
/// otherwise in the runner's `PATH` and then the standard folders.
pub(crate) fn find(program: &OsStr, settings: Option<&ProcessSettings>) -> Option<PathBuf> {
    if program.as_encoded_bytes().contains(&b'/') {
        return Some(program.into());
    }
    let mut folders = settings
        .map(|settings| settings.program_folders.clone())
        .unwrap_or_default();
    if folders.is_empty() {
        folders.extend(env::var_os("PATH").iter().flat_map(env::split_paths));
        // In a service's working folder, a relative entry would mean something else.
        folders.retain(|folder| settings.is_none() || folder.is_absolute());
        folders.extend(env::split_paths(STANDARD_PATH));
    }
    folders
        .into_iter()
        .map(|folder| folder.join(program))
        .find(|path| is_program(path))
}

pub(crate) fn exists(program: &OsStr, settings: Option<&ProcessSettings>) -> bool {
    find(program, settings).as_deref().is_some_and(Path::exists)
}
