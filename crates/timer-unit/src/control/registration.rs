//! A runner's files in the state folder. They keep any other runner from having the same timer.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use super::place::{SOCKET, runners_folder, with_short_path};
use crate::unit_file::search::files_in;

pub(crate) struct Registration {
    folder: PathBuf,
    list_path: PathBuf,
    /// The kernel unlocks it however the runner ends.
    list: File,
}

impl Registration {
    pub(crate) fn new(state_folder: &Path) -> io::Result<Self> {
        let folder = runners_folder(state_folder);
        fs::create_dir_all(state_folder)?;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)?;
        let _turn = take_turn(&folder)?;
        // In containers that share the folder, every runner may be process 1.
        let list_path = folder.join(format!(
            "{}-{:08x}.timers",
            std::process::id(),
            fastrand::u32(..)
        ));
        let list = File::create_new(&list_path)?;
        list.lock()?;
        Ok(Self {
            folder,
            list_path,
            list,
        })
    }

    /// Whether another user's runners have been here, and so might run the same timers unseen.
    pub(crate) fn is_barred(state_folder: &Path) -> bool {
        let folder = runners_folder(state_folder);
        folder.is_dir() && fs::read_dir(folder).is_err()
    }

    pub(crate) fn listen(&self) -> io::Result<UnixListener> {
        with_short_path(&socket_of(&self.list_path), UnixListener::bind)
    }

    /// Makes `timers` this runner's, but for those that another has. Returns those, each with that
    /// runner's process id.
    pub(crate) fn claim(&self, timers: &BTreeSet<&str>) -> io::Result<BTreeMap<String, String>> {
        let _turn = take_turn(&self.folder)?;
        let mut taken = BTreeMap::new();
        for path in files_in(&self.folder, ".timers")? {
            let Some(list) = self.list_of_another(&path)? else {
                continue;
            };
            let id = path.file_name().unwrap_or_default().to_string_lossy();
            let pid = id.split('-').next().unwrap_or_default();
            let shared = list.lines().filter(|name| timers.contains(name));
            taken.extend(shared.map(|name| (name.to_owned(), pid.to_owned())));
        }
        let ours = timers.iter().filter(|name| !taken.contains_key(**name));
        let text: String = ours.flat_map(|name| [name, "\n"]).collect();
        self.list.write_all_at(text.as_bytes(), 0)?;
        self.list.set_len(text.len() as u64)?;
        Ok(taken)
    }

    /// The text at `path`, if another runner that is alive has it. A dead one's files are removed.
    fn list_of_another(&self, path: &Path) -> io::Result<Option<String>> {
        let file = match File::open(path) {
            _ if path == self.list_path => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            // A runner of root has left it in this user's folder, and may be alive.
            file => file?,
        };
        match file.try_lock_shared() {
            Ok(()) => remove_files(path),
            Err(TryLockError::WouldBlock) => return io::read_to_string(file).map(Some),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(None)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        remove_files(&self.list_path);
    }
}

/// Runners look and claim one at a time, so that of two that start together exactly one wins.
fn take_turn(folder: &Path) -> io::Result<File> {
    let turn = File::options()
        .create(true)
        .append(true)
        .open(folder.join("lock"))?;
    turn.lock().map(|()| turn)
}

fn socket_of(list: &Path) -> PathBuf {
    list.with_extension(&SOCKET[1..])
}

fn remove_files(list: &Path) {
    // What stays behind is unlocked, and so means nothing.
    let _ = fs::remove_file(socket_of(list));
    let _ = fs::remove_file(list);
}
