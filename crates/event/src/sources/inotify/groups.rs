//! The kernel's side: one inotify descriptor for each priority, and in it one watch for each inode.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use slab::Slab;

use super::delivery::Inbox;
use super::{Detail, InotifyMask};
use crate::engine::{Driver, Flags, Inner, NumberMap, Registration, Target};
use crate::sys::descriptor::above_stdio;
use crate::{Error, Events, Result};

/// A file that is held open, so that its watch is on the inode that was named.
#[derive(Debug)]
pub(super) struct File {
    /// How the kernel can be told of it.
    name: PathBuf,
    flags: WatchFlags,
    path: PathBuf,
    /// Device and inode number, which no other file can have while this one is open.
    identity: Option<(u64, u64)>,
    _fd: OwnedFd,
}

pub(super) fn link_to(fd: BorrowedFd<'_>) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

impl File {
    fn new(fd: OwnedFd, opened_as: Option<&Path>, identity: Option<(u64, u64)>) -> Self {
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
                    _fd: fd,
                }
            }
            (path, _) => Self {
                name: link,
                flags: WatchFlags::empty(),
                path: path.unwrap_or_default(),
                identity,
                _fd: fd,
            },
        }
    }
}

pub(super) struct Inode {
    level: u32,
    /// `None` once the kernel has ended the watch.
    pub(super) watch: Option<i32>,
    /// What the kernel has been asked for.
    events: InotifyMask,
    /// How many sharers have not asked for `EXCL_UNLINK`.
    want_unlinked: usize,
    excludes_unlinked: bool,
    /// By age.
    pub(super) sharers: BTreeMap<u64, u32>,
    /// Open until the loop next runs. Keeping it would keep the inode alive and its mount busy.
    file: Option<Rc<File>>,
    path: PathBuf,
}

pub(super) struct Group {
    pub(super) fd: OwnedFd,
    registration: Registration,
    pub(super) by_watch: NumberMap<i32, usize>,
    pub(super) inodes: BTreeSet<usize>,
    pub(super) inbox: Inbox,
}

#[derive(Default)]
pub(crate) struct Groups {
    pub(super) by_level: BTreeMap<u32, Group>,
    pub(super) inodes: Slab<Inode>,
    /// The inodes that may have an open file.
    opened: Vec<usize>,
    /// The same by level and identity, which spares a sharer asking the kernel.
    by_identity: BTreeMap<(u32, (u64, u64)), usize>,
    /// The levels whose inbox has events that no descriptor will announce.
    pub(super) buffered: BTreeSet<u32>,
}

impl Groups {
    #[inline]
    pub(crate) fn has_open_files(&self) -> bool {
        !self.opened.is_empty()
    }

    pub(crate) fn close_files(&mut self) {
        self.by_identity.clear();
        for key in std::mem::take(&mut self.opened) {
            if let Some(inode) = self.inodes.get_mut(key) {
                inode.file = None;
            }
        }
    }

    #[inline]
    pub(crate) fn has_buffered(&self) -> bool {
        !self.buffered.is_empty()
    }

    /// The file that `fd` is. One that is open already spares asking for its path.
    pub(super) fn file(&self, level: u32, fd: OwnedFd, opened_as: Option<&Path>) -> Rc<File> {
        let identity = rustix::fs::fstat(&fd)
            .ok()
            .map(|stat| (stat.st_dev as _, stat.st_ino as _));
        self.open_inode(level, identity)
            .and_then(|inode| inode.file.clone())
            // Without /proc its name is a path, which may have come to mean another file.
            .filter(|file| file.name != file.path)
            .unwrap_or_else(|| Rc::new(File::new(fd, opened_as, identity)))
    }

    fn open_inode(&self, level: u32, identity: Option<(u64, u64)>) -> Option<&Inode> {
        let inode = self
            .inodes
            .get(*self.by_identity.get(&(level, identity?))?)?;
        (inode.level == level && inode.file.as_ref()?.identity == identity).then_some(inode)
    }

    /// Widens the file's watch by `mask`, and returns its inode.
    fn watch(&mut self, level: u32, file: &File, mask: InotifyMask) -> Result<usize> {
        let events = mask & InotifyMask::ALL_EVENTS;
        let covering = self
            .open_inode(level, file.identity)
            .and_then(|inode| inode.watch.filter(|_| inode.events.contains(events)));
        let group = self
            .by_level
            .get_mut(&level)
            .expect("the group was opened first");
        let ask = |mask: InotifyMask, how: WatchFlags| {
            inotify::add_watch(
                &group.fd,
                &file.name,
                WatchFlags::from_bits_retain(mask.bits()) | how | file.flags,
            )
            .map_err(Error::watch(&file.path))
        };
        // The kernel answers with the watch that the inode has, if it has one.
        let watch = match covering {
            Some(watch) => watch,
            None => ask(events, WatchFlags::MASK_ADD)?,
        };
        let key = *group.by_watch.entry(watch).or_insert_with(|| {
            let (sharers, path) = (BTreeMap::new(), PathBuf::new());
            self.inodes.insert(Inode {
                level,
                watch: Some(watch),
                events,
                want_unlinked: 0,
                excludes_unlinked: false,
                sharers,
                file: None,
                path,
            })
        });
        group.inodes.insert(key);
        let inode = &mut self.inodes[key];
        inode.events |= events;
        let exclude = inode.want_unlinked == 0 && mask.contains(InotifyMask::EXCL_UNLINK);
        let asked = if inode.sharers.is_empty() && events.is_empty() && !exclude {
            Err(Error::InvalidArgument(
                "an inotify source needs events to wait for",
            ))
        } else if exclude == inode.excludes_unlinked {
            Ok(watch)
        } else if exclude {
            ask(InotifyMask::EXCL_UNLINK, WatchFlags::MASK_ADD)
        } else {
            // Only replacing the mask clears the flag, and a mask cannot be empty.
            ask(inode.events | InotifyMask::UNMOUNT, WatchFlags::empty())
        };
        inode.excludes_unlinked = if asked.is_ok() {
            exclude
        } else {
            inode.excludes_unlinked
        };
        asked
            .map(|_| key)
            .inspect_err(|_| self.drop_if_unshared(key))
    }

    fn drop_if_unshared(&mut self, key: usize) {
        if !self.inodes[key].sharers.is_empty() {
            return;
        }
        let inode = self.inodes.remove(key);
        if let Some(group) = self.by_level.get_mut(&inode.level) {
            group.inodes.remove(&key);
            if let Some(watch) = inode.watch {
                group.by_watch.remove(&watch);
                // It fails if the watch has just ended by itself.
                _ = inotify::remove_watch(&group.fd, watch);
            }
        }
        if self.inodes.is_empty() {
            (self.inodes, self.opened, self.by_identity) = Default::default();
        }
    }
}

pub(crate) struct InotifyDriver;

impl Driver for InotifyDriver {
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()> {
        // Turning it off dropped its events.
        if !inner.table[index].flags.contains(Flags::PENDING) {
            inner
                .table
                .detail::<Detail>(index)
                .backlog
                .borrow_mut()
                .clear();
        }
        Ok(())
    }

    fn stop(&self, _: &mut Inner, _: u32) {}

    fn move_to(&self, inner: &mut Inner, index: u32, level: u32) -> Result<()> {
        let old = inner.table.detail::<Detail>(index).inode.get();
        let file = old
            .and_then(|key| inner.inotify.inodes[key].file.clone())
            .ok_or(Error::PriorityFixed)?;
        inner.share_inode(index, level, file)?;
        inner.leave_inode(index, old);
        Ok(())
    }

    fn detach(&self, inner: &mut Inner, index: u32) {
        let key = inner.table.detail::<Detail>(index).inode.get();
        inner.leave_inode(index, key);
    }
}

impl Inner {
    pub(super) fn share_inode(&mut self, index: u32, level: u32, file: Rc<File>) -> Result<()> {
        let detail = self.table.detail::<Detail>(index);
        self.open_inotify_group(level)?;
        let key = self
            .inotify
            .watch(level, &file, detail.mask)
            .inspect_err(|_| self.close_inotify_group_if_empty(level))?;
        let inode = &mut self.inotify.inodes[key];
        inode.sharers.insert(self.table[index].serial, index);
        inode.want_unlinked += usize::from(!detail.mask.contains(InotifyMask::EXCL_UNLINK));
        inode.path.clone_from(&file.path);
        self.inotify
            .by_identity
            .extend(file.identity.map(|identity| ((level, identity), key)));
        if inode.file.replace(file).is_none() {
            self.inotify.opened.push(key);
        }
        detail.inode.set(Some(key));
        Ok(())
    }

    fn leave_inode(&mut self, index: u32, key: Option<usize>) {
        let Some(key) = key else { return };
        let inode = &mut self.inotify.inodes[key];
        inode.sharers.remove(&self.table[index].serial);
        inode.want_unlinked -= usize::from(
            !self
                .table
                .detail::<Detail>(index)
                .mask
                .contains(InotifyMask::EXCL_UNLINK),
        );
        let level = inode.level;
        self.inotify.drop_if_unshared(key);
        self.close_inotify_group_if_empty(level);
    }

    pub(super) fn inotify_path(&mut self, index: u32) -> PathBuf {
        let key = self.table.detail::<Detail>(index).inode.get();
        key.map(|key| self.inotify.inodes[key].path.clone())
            .unwrap_or_default()
    }

    fn open_inotify_group(&mut self, level: u32) -> Result<()> {
        if let Entry::Vacant(entry) = self.inotify.by_level.entry(level) {
            let fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
                .and_then(above_stdio)
                .map_err(Error::os("inotify_init1"))?;
            let priority = Some(self.pending.priority(level));
            let registration =
                self.poller
                    .add(fd.as_raw_fd(), Target::Inotify(level), Events::IN, priority)?;
            entry.insert(Group {
                fd,
                registration,
                by_watch: NumberMap::default(),
                inodes: BTreeSet::new(),
                inbox: Inbox::default(),
            });
        }
        Ok(())
    }

    fn close_inotify_group_if_empty(&mut self, level: u32) {
        if let Entry::Occupied(entry) = self.inotify.by_level.entry(level)
            && entry.get().inodes.is_empty()
        {
            self.poller.delete(entry.get().registration);
            self.inotify.buffered.remove(&level);
            entry.remove();
        }
    }
}
