//! Naming a file to the kernel by a descriptor of it.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::inotify::WatchFlags;
use rustix::fs::{Mode, OFlags};

use crate::sys::Descriptor;
use crate::sys::descriptor::above_stdio;

/// Device and inode number, which no other file can have while this one exists.
pub(super) type Identity = (u64, u64);

pub(super) fn identity_of(fd: &OwnedFd) -> Option<Identity> {
    rustix::fs::fstat(fd)
        .ok()
        .map(|stat| (stat.st_dev as _, stat.st_ino as _))
}

/// Opens a file without reading it, and without touching its record locks.
pub(super) fn open_path(path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    rustix::fs::open(path, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        .and_then(above_stdio)
}

/// A file that is held open, so that its watch is on the inode that was named.
#[derive(Debug)]
pub(super) struct File {
    /// How the kernel can be told of it.
    pub(super) name: PathBuf,
    pub(super) flags: WatchFlags,
    pub(super) path: PathBuf,
    pub(super) identity: Option<Identity>,
    _fd: Descriptor,
}

pub(super) fn link_to(fd: BorrowedFd<'_>) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

impl File {
    pub(super) fn new(fd: OwnedFd, opened_as: Option<&Path>, identity: Option<Identity>) -> Self {
        let link = link_to(fd.as_fd());
        match (link.read_link(), opened_as) {
            // Without /proc, the name is all that is left.
            (Err(_), Some(path)) => {
                let is_link = rustix::fs::readlinkat(&fd, "", Vec::new()).is_ok();
                let flags = if is_link {
                    WatchFlags::DONT_FOLLOW
                } else {
                    WatchFlags::empty()
                };
                let path = std::path::absolute(path).unwrap_or(path.into());
                Self {
                    name: path.clone(),
                    flags,
                    path,
                    identity,
                    _fd: fd.into(),
                }
            }
            (path, _) => Self {
                name: link,
                flags: WatchFlags::empty(),
                path: path.unwrap_or_default(),
                identity,
                _fd: fd.into(),
            },
        }
    }
}
