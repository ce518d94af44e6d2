//! The way from the root to a file, with a watch on each folder in which a name is looked up.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::WatchFlags;
use rustix::io::{Errno, Result};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

/// All that can change what a name in a folder leads to.
const NAMES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ATTRIB);

const WRITES: WatchFlags = WatchFlags::MODIFY.union(WatchFlags::CLOSE_WRITE);

const REMOVED_OR_MOVED: WatchFlags = WatchFlags::DELETE_SELF.union(WatchFlags::MOVE_SELF);

pub(super) struct Step {
    pub(super) watch: i32,
    /// What is looked up in the watched folder; empty if the watch is on the file itself.
    pub(super) name: OsString,
    /// Whether nothing follows the name, unless it is a link.
    pub(super) is_last: bool,
}

/// What tells one saved file from another.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) struct Version {
    identity: (u64, u64),
    size: u64,
    modified: (i64, i64),
}

impl Version {
    fn of(file: &Metadata) -> Self {
        Self {
            identity: (file.dev(), file.ino()),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
        }
    }

    /// A file that cannot be looked at for now, as for want of memory, has not been removed.
    pub(super) fn at(path: &Path) -> Option<Self> {
        match fs::metadata(path).map_err(|error| Errno::from_io_error(&error)) {
            Ok(file) => Some(Self::of(&file)),
            Err(Some(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::LOOP)) => None,
            Err(_) => Some(Self::default()),
        }
    }
}

/// Follows the absolute `path` as far as it exists. Each folder is watched before it is looked
/// into, so no change goes unheard. Even on failure, `steps` has every watch that was made.
pub(super) fn follow(
    path: &Path,
    steps: &mut Vec<Step>,
    mut add_watch: impl FnMut(&Path, WatchFlags) -> Result<i32>,
) -> Result<()> {
    let mut watch = |place: &Path, flags, name, is_last| {
        match add_watch(place, flags | WatchFlags::DONT_FOLLOW) {
            Ok(watch) => steps.push(Step {
                watch,
                name,
                is_last,
            }),
            // It has just gone, which the watch before this one tells.
            Err(Errno::NOENT | Errno::NOTDIR) => {}
            // A folder can be open to pass through, and not to read.
            Err(Errno::ACCESS) => return Ok(false),
            Err(errno) => return Err(errno),
        }
        Ok(true)
    };
    let (mut place, mut ahead) = (PathBuf::new(), names_backwards(path));
    let (mut links, mut is_watched) = (0, false);
    while let Some(name) = ahead.pop() {
        if name == "/" {
            place = name.into();
        } else if name == ".." {
            place.pop();
        } else if name != "." {
            let (entry, is_last) = (place.join(&name), ahead.is_empty());
            let flags = if is_last { NAMES | WRITES } else { NAMES };
            is_watched = watch(&place, flags | WatchFlags::ONLYDIR, name, is_last)?;
            match fs::read_link(&entry).map_err(|error| Errno::from_io_error(&error)) {
                Ok(target) if links < MOST_LINKS => {
                    links += 1;
                    ahead.extend(names_backwards(&target));
                }
                Err(Some(Errno::INVAL)) => place = entry,
                Ok(_) | Err(Some(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS)) => {
                    return is_watched.then_some(()).ok_or(Errno::ACCESS);
                }
                // A name with a zero byte is refused without an errno.
                Err(errno) => return Err(errno.unwrap_or(Errno::INVAL)),
            }
        }
    }
    // A hard link or a bind mount is written to by a name in another folder.
    is_watched |= watch(
        &place,
        NAMES | WRITES | REMOVED_OR_MOVED,
        OsString::new(),
        true,
    )?;
    is_watched.then_some(()).ok_or(Errno::ACCESS)
}

fn names_backwards(path: &Path) -> Vec<OsString> {
    path.iter().rev().map(OsString::from).collect()
}
