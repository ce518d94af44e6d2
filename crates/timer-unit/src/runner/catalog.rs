//! The timers that the command line stands for, as their files are now.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::task::{Strictness, Task};
use crate::timer::TimerUnit;
use crate::unit_file::diagnostic::{Absence, LoadError};
use crate::unit_file::name::Name;
use crate::unit_file::search::{self, SearchPath, unit_name};

#[derive(clap::Args)]
pub(crate) struct Catalog {
    /// Also look in DIR for services and drop-ins; of several, the earlier wins
    #[arg(long, value_name = "DIR")]
    pub(crate) unit_path: Vec<PathBuf>,
    /// Accept services whose sandbox keys cannot be enforced here
    #[arg(long)]
    pub(crate) without_sandbox: bool,
    /// Timers, or folders that stand for the timers in them
    #[arg(required = true, value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}

/// A file that stands for a unit.
pub(crate) struct Listed {
    pub(crate) path: PathBuf,
    /// It is on the command line, and not just in a folder that is.
    pub(crate) is_named: bool,
}

/// A timer that can run.
pub(super) struct Entry {
    pub(super) unit: TimerUnit,
    pub(super) task: Rc<Task>,
}

#[derive(Default)]
pub(super) struct Reading {
    pub(super) timers: BTreeMap<String, (Listed, Result<Entry, LoadError>)>,
    /// What is wrong with the command line's paths themselves.
    pub(super) errors: Vec<LoadError>,
    /// Where a change could make another reading differ.
    pub(super) folders: BTreeSet<PathBuf>,
}

impl Catalog {
    /// The folders of the command line come first, unless `--unit-path` gives them a place.
    pub(crate) fn search_path(&self) -> SearchPath {
        let is_placed = |folder: &PathBuf| {
            self.unit_path
                .iter()
                .any(|other| search::is_same_folder(folder, other))
        };
        let homes = self
            .paths
            .iter()
            .filter(|path| path.is_dir())
            .map(|folder| search::home_of(folder));
        SearchPath::new(
            homes
                .filter(|home| !is_placed(home))
                .chain(self.unit_path.iter().cloned()),
        )
    }

    /// The files in the order given. Of namesakes in several folders, the first hides the rest.
    pub(crate) fn list(&self, errors: &mut Vec<LoadError>) -> Vec<Listed> {
        let (mut listed, mut names) = (Vec::new(), BTreeSet::new());
        let named = self.paths.iter().filter(|path| !path.is_dir());
        names.extend(named.filter_map(|path| path.file_name().map(OsString::from)));
        for path in &self.paths {
            if !path.is_dir() {
                listed.push(Listed {
                    path: path.clone(),
                    is_named: true,
                });
                continue;
            }
            let unlisted =
                |error| errors.push(LoadError::of(path, format!("cannot list it: {error}")));
            let mut files = search::files_in(path, ".timer")
                .map_err(unlisted)
                .unwrap_or_default();
            files.sort_unstable();
            // A template runs only as an instance.
            files.retain(|file| !unit_name(file).is_ok_and(|name| Name::timer(name).is_template()));
            files.retain(|file| names.insert(file.file_name().unwrap_or_default().to_owned()));
            listed.extend(files.into_iter().map(|path| Listed {
                path,
                is_named: false,
            }));
        }
        listed
    }

    /// Reads every timer with its service, or with `command` if that has any words.
    pub(super) fn read(&self, command: &[OsString]) -> Reading {
        let (mut reading, common) = (Reading::default(), self.search_path());
        let strictness = if self.without_sandbox {
            Strictness::RunWithoutSandbox
        } else {
            Strictness::Run
        };
        reading.folders.extend(common.folders().iter().cloned());
        reading.folders.extend(
            self.paths
                .iter()
                .filter(|path| path.extension().is_none_or(|kind| kind != "timer"))
                .cloned(),
        );
        for listed in self.list(&mut reading.errors) {
            let search_path = common.around(&listed.path);
            let entry = listed
                .load_timer(&search_path)
                .and_then(TimerUnit::runnable)
                .and_then(|unit| {
                    let task = match command {
                        [] => Task::find(&unit.settings.unit, &search_path, strictness)?.into(),
                        _ => Task::of_plain_command(&unit.settings.unit, command).into(),
                    };
                    Ok(Entry { unit, task })
                });
            let new_folders = search_path
                .folders()
                .iter()
                .filter(|folder| !common.folders().contains(folder));
            reading.folders.extend(new_folders.cloned());
            let name = listed
                .path
                .file_name()
                .unwrap_or(listed.path.as_os_str())
                .to_string_lossy();
            if reading.timers.contains_key(&*name) {
                let cause = format!("two units are called {name}, and would share a stamp");
                reading.errors.push(LoadError::of(&listed.path, cause));
            } else {
                reading.timers.insert(name.into_owned(), (listed, entry));
            }
        }
        reading
    }
}

impl Listed {
    pub(crate) fn load_timer(&self, search_path: &SearchPath) -> Result<TimerUnit, LoadError> {
        if !self.is_named {
            search::expect_plain_file(&self.path)?;
        }
        if is_service(&self.path) {
            return Err(LoadError::of(
                &self.path,
                "this is a service; name its timer, or its folder",
            ));
        }
        TimerUnit::find(&self.path, search_path)
    }
}

pub(crate) fn is_service(path: &Path) -> bool {
    path.extension().is_some_and(|kind| kind == "service")
}

/// Whether the unit has been turned off on purpose.
pub(crate) fn is_masked(error: &LoadError) -> bool {
    error.absence == Some(Absence::Masked)
}
