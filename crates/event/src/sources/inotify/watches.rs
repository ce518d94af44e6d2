//! The kernel's side: in one inotify descriptor, one watch for each inode.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::OFlags;
use rustix::fs::inotify::{self, WatchFlags};
use slab::Slab;

use super::event::InotifyMask;
use super::file::{File, Identity, identity_of, open_path};
use super::recipient::Recipient;
use crate::types::NumberMap;
use crate::{Error, Result, SourceId};

/// However many sources are added at once, no more files than this are held open for them.
const MOST_OPEN_FILES: usize = 8;

pub(super) struct Inode {
    /// `None` once the kernel has ended the watch.
    watch: Option<i32>,
    /// What the kernel has been asked for.
    events: InotifyMask,
    /// How many sharers have not asked for `EXCL_UNLINK`.
    want_unlinked: usize,
    excludes_unlinked: bool,
    /// By age.
    pub(super) sharers: BTreeMap<SourceId, Rc<Recipient>>,
    pub(super) path: PathBuf,
    /// Present until the loop next runs, during which time a sharer can change its priority.
    fresh: Option<Fresh>,
}

/// Keeping a file for longer would keep its inode alive and its mount busy.
enum Fresh {
    Open(Rc<File>),
    Closed(Option<Identity>),
}

#[derive(Default)]
pub(super) struct Watches {
    pub(super) inodes: Slab<Inode>,
    by_watch: NumberMap<i32, usize>,
    /// The inodes that may be fresh.
    fresh: Vec<usize>,
    /// Those whose file may be open, which spares a sharer asking the kernel.
    open: Vec<usize>,
}

impl Watches {
    pub(super) fn close_files(&mut self) {
        self.open.clear();
        for key in std::mem::take(&mut self.fresh) {
            if let Some(inode) = self.inodes.get_mut(key) {
                inode.fresh = None;
            }
        }
    }

    fn open_inode(&self, identity: Option<Identity>) -> Option<(&Inode, &Rc<File>)> {
        self.open
            .iter()
            .filter_map(|&key| self.inodes.get(key))
            .find_map(|inode| match &inode.fresh {
                Some(Fresh::Open(file)) if identity.is_some() && file.identity == identity => {
                    Some((inode, file))
                }
                _ => None,
            })
    }

    /// The file that `fd` is. One that is open already spares asking for its path.
    pub(super) fn file(&self, fd: OwnedFd, opened_as: Option<&Path>) -> Rc<File> {
        let identity = identity_of(&fd);
        // Without /proc its name is a path, which may have come to mean another file.
        let open = self
            .open_inode(identity)
            .filter(|(_, file)| file.name != file.path);
        open.map_or_else(
            || Rc::new(File::new(fd, opened_as, identity)),
            |(_, file)| Rc::clone(file),
        )
    }

    /// The file of an inode that is fresh.
    pub(super) fn file_of(&self, key: usize) -> Option<Rc<File>> {
        let inode = &self.inodes[key];
        match inode.fresh.as_ref()? {
            Fresh::Open(file) => Some(Rc::clone(file)),
            Fresh::Closed(identity) => {
                let fd = open_path(&inode.path, OFlags::NOFOLLOW)
                    .ok()
                    .filter(|fd| identity_of(fd) == *identity)?;
                Some(Rc::new(File::new(fd, Some(&inode.path), *identity)))
            }
        }
    }

    /// Makes `recipient` a sharer of the file's inode, and returns that.
    pub(super) fn share(
        &mut self,
        fd: &OwnedFd,
        file: Rc<File>,
        recipient: &Rc<Recipient>,
    ) -> Result<usize> {
        let key = self.widen(fd, &file, recipient.mask)?;
        let inode = &mut self.inodes[key];
        inode
            .sharers
            .insert(recipient.source.id(), Rc::clone(recipient));
        inode.want_unlinked += usize::from(!recipient.mask.contains(InotifyMask::EXCL_UNLINK));
        inode.path.clone_from(&file.path);
        if inode.fresh.replace(Fresh::Open(file)).is_none() {
            self.fresh.push(key);
        }
        self.open.retain(|&open| open != key);
        self.open.push(key);
        if self.open.len() > MOST_OPEN_FILES
            && let Some(Inode { fresh, .. }) = self.inodes.get_mut(self.open.remove(0))
            && let Some(Fresh::Open(file)) = fresh
        {
            *fresh = Some(Fresh::Closed(file.identity));
        }
        Ok(key)
    }

    /// Widens the file's watch by `mask`, and returns its inode.
    fn widen(&mut self, fd: &OwnedFd, file: &File, mask: InotifyMask) -> Result<usize> {
        let events = mask & InotifyMask::ALL_EVENTS;
        let ask = |mask: InotifyMask, how: WatchFlags| {
            inotify::add_watch(
                fd,
                &file.name,
                WatchFlags::from_bits_retain(mask.bits()) | how | file.flags,
            )
            .map_err(Error::watch(&file.path))
        };
        let covering = self
            .open_inode(file.identity)
            .and_then(|(inode, _)| inode.watch.filter(|_| inode.events.contains(events)));
        // The kernel answers with the watch that the inode has, if it has one.
        let watch = covering.map_or_else(|| ask(events, WatchFlags::MASK_ADD), Ok)?;
        let key = *self.by_watch.entry(watch).or_insert_with(|| {
            self.inodes.insert(Inode {
                watch: Some(watch),
                events,
                want_unlinked: 0,
                excludes_unlinked: false,
                sharers: BTreeMap::new(),
                path: PathBuf::new(),
                fresh: None,
            })
        });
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
        if asked.is_ok() {
            inode.excludes_unlinked = exclude;
        }
        asked
            .map(|_| key)
            .inspect_err(|_| self.drop_if_unshared(fd, key))
    }

    /// Undoes [`share`](Self::share).
    pub(super) fn leave(&mut self, fd: &OwnedFd, key: usize, recipient: &Recipient) {
        let inode = &mut self.inodes[key];
        inode.sharers.remove(&recipient.source.id());
        inode.want_unlinked -= usize::from(!recipient.mask.contains(InotifyMask::EXCL_UNLINK));
        self.drop_if_unshared(fd, key);
    }

    fn drop_if_unshared(&mut self, fd: &OwnedFd, key: usize) {
        if self.inodes[key].sharers.is_empty()
            && let Some(watch) = self.inodes.remove(key).watch
        {
            self.by_watch.remove(&watch);
            // It fails if the watch has just ended by itself.
            _ = inotify::remove_watch(fd, watch);
        }
    }

    /// The inode that `watch` is on. If that `has_ended`, this is the last time.
    pub(super) fn inode_of(&mut self, watch: i32, has_ended: bool) -> Option<&Inode> {
        let inode = &mut self.inodes[*self.by_watch.get(&watch)?];
        if has_ended {
            self.by_watch.remove(&watch);
            inode.watch = None;
        }
        Some(inode)
    }
}
