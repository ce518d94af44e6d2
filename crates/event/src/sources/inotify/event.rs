//! File system events, and masks of them.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;

bitflags::bitflags! {
    /// What to watch a file for, and what happened to it. See `inotify(7)`, where each name starts with `IN_`.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
    pub struct InotifyMask: u32 {
        /// It was read.
        const ACCESS = libc::IN_ACCESS;
        /// It was written.
        const MODIFY = libc::IN_MODIFY;
        /// Its metadata changed.
        const ATTRIB = libc::IN_ATTRIB;
        /// It was closed after being open for writing.
        const CLOSE_WRITE = libc::IN_CLOSE_WRITE;
        /// It was closed after being open only for reading.
        const CLOSE_NOWRITE = libc::IN_CLOSE_NOWRITE;
        /// It was opened.
        const OPEN = libc::IN_OPEN;
        /// An entry was renamed out of the directory.
        const MOVED_FROM = libc::IN_MOVED_FROM;
        /// An entry was renamed into the directory.
        const MOVED_TO = libc::IN_MOVED_TO;
        /// An entry was made in the directory.
        const CREATE = libc::IN_CREATE;
        /// An entry was deleted from the directory.
        const DELETE = libc::IN_DELETE;
        /// The watched file itself was deleted.
        const DELETE_SELF = libc::IN_DELETE_SELF;
        /// The watched file itself was renamed.
        const MOVE_SELF = libc::IN_MOVE_SELF;
        /// All of the above.
        const ALL_EVENTS = libc::IN_ALL_EVENTS;

        /// Reported unasked: its file system was unmounted.
        const UNMOUNT = libc::IN_UNMOUNT;
        /// Reported unasked: events were lost, so look at the files afresh.
        const Q_OVERFLOW = libc::IN_Q_OVERFLOW;
        /// Reported unasked: the watch has ended, as the file is gone.
        const IGNORED = libc::IN_IGNORED;
        /// Reported along with an event that is about a directory.
        const ISDIR = libc::IN_ISDIR;

        /// Refuse a path that is not a directory.
        const ONLYDIR = libc::IN_ONLYDIR;
        /// Watch a symbolic link itself.
        const DONT_FOLLOW = libc::IN_DONT_FOLLOW;
        /// Leave out entries once they are deleted, if every source on the directory asks for that.
        const EXCL_UNLINK = libc::IN_EXCL_UNLINK;
        /// Start as [`Enabled::Oneshot`](crate::Enabled::Oneshot).
        const ONESHOT = libc::IN_ONESHOT;
    }
}

const HEADER: usize = 16;

/// The size of an event whose name is as long as `NAME_MAX`.
pub(super) const LARGEST: usize = HEADER + 256;

/// FUSE, and file systems that count names in UTF-16, allow longer ones.
pub(super) const OVERSIZED: usize = HEADER + libc::PATH_MAX as usize;

/// One file system event.
#[derive(Clone)]
#[repr(C, align(4))]
pub struct InotifyEvent([u8; LARGEST]);

impl InotifyEvent {
    /// Takes the event at the start of what the kernel gave. One whose name is too long counts as lost.
    pub(super) fn take_from(bytes: &mut Vec<u8>) -> Self {
        let event = Self::first_of(&bytes[..bytes.len().min(LARGEST)]);
        let size = HEADER + event.field(3) as usize;
        bytes.drain(..size);
        if size > LARGEST {
            Self::overflow()
        } else {
            event
        }
    }

    fn first_of(bytes: &[u8]) -> Self {
        let mut event = Self([0; LARGEST]);
        event.0[..bytes.len()].copy_from_slice(bytes);
        event
    }

    pub(super) fn overflow() -> Self {
        Self::first_of(
            [u32::MAX, libc::IN_Q_OVERFLOW]
                .map(u32::to_ne_bytes)
                .as_flattened(),
        )
    }

    fn field(&self, number: usize) -> u32 {
        u32::from_ne_bytes(self.0.as_chunks().0[number])
    }

    pub(super) fn watch(&self) -> i32 {
        self.field(0).cast_signed()
    }

    /// What happened.
    pub fn mask(&self) -> InotifyMask {
        InotifyMask::from_bits_retain(self.field(1))
    }

    /// The number that ties the two halves of a rename together.
    pub fn cookie(&self) -> u32 {
        self.field(2)
    }

    /// The entry of the watched directory that it happened to, if not the watched file itself.
    pub fn name(&self) -> Option<&OsStr> {
        let name = self.as_bytes()[HEADER..].split(|&byte| byte == 0).next();
        name.filter(|name| !name.is_empty()).map(OsStr::from_bytes)
    }

    /// The kernel's `struct inotify_event`, aligned as one.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0[..HEADER + self.field(3) as usize]
    }
}

impl fmt::Debug for InotifyEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InotifyEvent")
            .field("mask", &self.mask())
            .field("cookie", &self.cookie())
            .field("name", &self.name())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn creation(name_length: u32) -> Vec<u8> {
        let header = [1, libc::IN_CREATE, 0, name_length].map(u32::to_ne_bytes);
        [header.as_flattened(), &vec![b'x'; name_length as usize]].concat()
    }

    #[test]
    fn an_oversized_name_is_an_overflow_and_spares_the_next_event() {
        let bytes = &mut [creation(768), creation(256)].concat();
        assert_eq!(
            InotifyEvent::take_from(bytes).mask(),
            InotifyMask::Q_OVERFLOW
        );
        assert_eq!(InotifyEvent::take_from(bytes).as_bytes(), creation(256));
        assert!(bytes.is_empty());
    }
}
