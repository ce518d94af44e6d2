//! The folder in which runners are found.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

pub(super) const SOCKET: &str = ".socket";

pub(super) fn runners_folder(state_folder: &Path) -> PathBuf {
    state_folder.join("runners")
}

/// Calls `action` with a name for the socket at `path` that fits in a socket's address.
pub(super) fn with_short_path<T>(
    path: &Path,
    action: impl FnOnce(PathBuf) -> io::Result<T>,
) -> io::Result<T> {
    const LONGEST: usize = 107;
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > LONGEST => {
            let folder = File::open(folder)?;
            action(Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ => action(path.to_owned()),
    }
}
