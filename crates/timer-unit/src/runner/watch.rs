//! `--watch`: notices changes to unit files, and waits for them to settle.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sdevent::{InotifyMask, LoopHandle, Source};

use super::event::{self, Event, Listener};
use crate::log::{Log, RUNNER};
use crate::span::TimeSpan;
use crate::unit_file::search::{files_in, or_current};

/// A file that is being written is empty for a moment, which would read as masked.
const SETTLING_TIME: TimeSpan = TimeSpan::from_micros(200_000);
/// Files that never settle are read after this long all the same.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// A folder, by path and inode, and the one name in it that matters, unless all unit files do.
type Target = (PathBuf, u64, Option<OsString>);

#[derive(Default)]
pub(super) struct Watch {
    sources: BTreeMap<Target, Source>,
    settling: Option<(Instant, Option<Source>)>,
}

impl Watch {
    /// Watches `folders` from now on, with their drop-ins and whatever their files link to.
    pub(super) fn follow<S: Listener>(
        &mut self,
        ev: &LoopHandle<S>,
        folders: &BTreeSet<PathBuf>,
        log: &Log,
    ) {
        self.settling = None;
        let (mut old, mut has_new) = (std::mem::take(&mut self.sources), false);
        for target in targets(folders) {
            let source = old
                .remove(&target)
                .map(Ok)
                .unwrap_or_else(|| watch(ev, &target).inspect(|_| has_new = true));
            match source {
                Ok(source) => drop(self.sources.insert(target, source)),
                Err(error) => log.warn(
                    RUNNER,
                    format_args!(
                        "changes in {} will go unnoticed: {error}",
                        target.0.display()
                    ),
                ),
            }
        }
        // Something may have changed there between its reading and now.
        if has_new {
            self.changed(ev, log);
        }
    }

    pub(super) fn changed<S: Listener>(&mut self, ev: &LoopHandle<S>, log: &Log) {
        let (since, timer) = self.settling.get_or_insert_with(|| (Instant::now(), None));
        if since.elapsed() < LONGEST_WAIT || timer.is_none() {
            let failed = |error: &_| log.error(RUNNER, format_args!("cannot reload: {error}"));
            *timer = event::after(ev, SETTLING_TIME, Event::FilesSettled)
                .inspect_err(failed)
                .ok()
                .flatten();
        }
    }
}

fn targets(folders: &BTreeSet<PathBuf>) -> BTreeSet<Target> {
    let mut targets = BTreeSet::new();
    let mut add = |folder: &Path, name: Option<&OsStr>| {
        let found = or_current(folder)
            .metadata()
            .ok()
            .filter(fs::Metadata::is_dir);
        found
            .map(|found| {
                targets.insert((
                    or_current(folder).to_owned(),
                    found.ino(),
                    name.map(OsStr::to_owned),
                ))
            })
            .is_some()
    };
    for folder in folders {
        // The folder itself may yet be made, or be replaced by another.
        folder.ancestors().any(|path| {
            path.parent()
                .zip(path.file_name())
                .is_some_and(|(parent, name)| add(parent, Some(name)))
        });
        let drop_in_folders = files_in(folder, ".d").unwrap_or_default();
        for folder in drop_in_folders.iter().chain([folder]) {
            add(folder, None);
            let files = files_in(folder, "").unwrap_or_default();
            let links = files
                .iter()
                .filter(|file| file.file_name().is_some_and(is_about_units) && file.is_symlink());
            for real in links
                .filter_map(|link| link.canonicalize().ok())
                .filter(|real| real.is_file())
            {
                let name = real.file_name().filter(|name| !is_about_units(name));
                add(real.parent().unwrap_or(&real), name);
            }
        }
    }
    targets
}

fn watch<S: Listener>(ev: &LoopHandle<S>, (folder, _, only): &Target) -> sdevent::Result<Source> {
    let naming =
        InotifyMask::CREATE | InotifyMask::DELETE | InotifyMask::MOVED_FROM | InotifyMask::MOVED_TO;
    let writing = InotifyMask::MODIFY | InotifyMask::CLOSE_WRITE | InotifyMask::ATTRIB;
    let only = only.clone();
    let source = ev
        .inotify(folder, naming | writing)
        .attach(move |listener, _, event| {
            let matters = |name: &OsStr| {
                only.as_ref()
                    .map_or_else(|| is_about_units(name), |only| only == name)
            };
            // An overflow has no name, and may stand for anything.
            if event.name().is_none_or(matters) {
                listener.hear(Event::FilesChanged);
            }
            Ok(())
        })?;
    Ok(source.erase())
}

/// Jobs and stamps may share the folder. Kubernetes swaps all its files through the link `..data`.
fn is_about_units(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name == b"..data"
        || [".timer", ".service", ".conf", ".d"]
            .iter()
            .any(|ending| name.ends_with(ending.as_bytes()))
}
