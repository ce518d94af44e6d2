//! Sources that wait for changes to files.

mod delivery;
mod event;
mod file;
mod recipient;
mod watches;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::OFlags;
use rustix::io::fcntl_getfd;

use self::delivery::Instance;
pub use self::event::{InotifyEvent, InotifyMask};
use self::file::{File, link_to, open_path};
use self::recipient::Recipient;
use super::group::Group;
use crate::kind::{Control, Kind};
use crate::{Builder, Enabled, Error, EventLoop, Handle, Outcome, Priority, Result, SourceKind};

/// A source that waits for changes to a file. See [`EventLoop::inotify`].
pub struct Inotify {
    mask: InotifyMask,
    /// The file and the name that it was opened by, until the source is added.
    opened: Cell<Option<(OwnedFd, Option<PathBuf>)>>,
    share: RefCell<Option<Share>>,
}

struct Share {
    recipient: Rc<Recipient>,
    group: Rc<Group<Instance>>,
    inode: usize,
}

impl Share {
    fn new(group: Rc<Group<Instance>>, file: Rc<File>, recipient: Rc<Recipient>) -> Result<Self> {
        let inode = group
            .watches
            .borrow_mut()
            .share(&group.fd, file, &recipient)?;
        group.request_flush();
        Ok(Self {
            recipient,
            group,
            inode,
        })
    }

    /// Not a destructor, since a forked child must leave the parent's watch alone.
    fn leave(self) {
        self.group
            .watches
            .borrow_mut()
            .leave(&self.group.fd, self.inode, &self.recipient);
    }
}

impl Inotify {
    fn with_share<R>(&self, action: impl FnOnce(&Share) -> R) -> Option<R> {
        self.share.borrow().as_ref().map(action)
    }
}

impl Kind for Inotify {
    type Event<'a> = &'a InotifyEvent;
    const KIND: SourceKind = SourceKind::Inotify;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        if self.mask.bits() & libc::IN_MASK_ADD != 0 {
            return Err(Error::InvalidArgument(
                "IN_MASK_ADD has no meaning: sources do not affect each other",
            ));
        }
        let (fd, opened_as) = self.opened.take().ok_or(Error::Stale)?;
        let group = Instance::join(source.ev(), source.priority()?)?;
        let file = group.watches.borrow().file(fd, opened_as.as_deref());
        let recipient = Rc::new(Recipient::new(source.as_any().clone(), self.mask));
        self.share
            .replace(Some(Share::new(group, file, recipient)?));
        Ok(())
    }

    fn started(&self, _: &Control<Self>) -> Result<()> {
        self.with_share(|share| share.recipient.forget_unless_ready());
        Ok(())
    }

    fn changing_priority(&self, source: &Control<Self>, to: Priority) -> Result<()> {
        let moved = self.with_share(|share| {
            let file = share
                .group
                .watches
                .borrow()
                .file_of(share.inode)
                .ok_or(Error::PriorityFixed)?;
            Share::new(
                Instance::join(source.ev(), to)?,
                file,
                Rc::clone(&share.recipient),
            )
        });
        if let Some(a) = self.share.replace(moved.transpose()?) {
            Share::leave(a)
        }
        Ok(())
    }

    fn removed(&self, _: &Control<Self>) {
        if let Some(a) = self.share.take() {
            Share::leave(a)
        }
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(&InotifyEvent) -> Outcome,
    ) -> Outcome {
        let Some(event) = self.with_share(|share| share.recipient.take()).flatten() else {
            return Ok(());
        };
        handler(&event).inspect_err(|_| {
            self.with_share(|share| share.group.look_after_failure(source));
        })
    }
}

impl fmt::Debug for Inotify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inotify").field(&self.mask).finish()
    }
}

impl<S: 'static> EventLoop<S> {
    /// A source that runs for each event of `mask` on the file or directory at `path`.
    ///
    /// It follows the inode, not the name. Editors replace a file when they save
    /// it, so to follow a file's name, watch its directory.
    ///
    /// Some events come unasked and without a name, such as [`InotifyMask::Q_OVERFLOW`]
    /// when others were lost. Look at the files afresh then.
    ///
    /// ```
    /// use std::ffi::OsString;
    /// use sdevent::{EventLoop, InotifyMask};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let folder = folder.path();
    /// let ev = EventLoop::<Vec<OsString>>::new()?;
    /// let _watch = ev
    ///     .inotify(folder, InotifyMask::CLOSE_WRITE | InotifyMask::MOVED_TO)
    ///     .attach(|changed, _, event| {
    ///         changed.extend(event.name().map(OsString::from));
    ///         Ok(())
    ///     })?;
    ///
    /// std::fs::write(folder.join("app.conf"), "port = 7")?;
    /// let mut changed = Vec::new();
    /// ev.run_until_idle(&mut changed)?;
    /// assert_eq!(changed, ["app.conf"]);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    /// From `attach`: [`Error::Watch`], as for a missing file or too many watches;
    /// [`Error::InvalidArgument`] for a mask without events; [`Error::Os`].
    #[doc(alias = "sd_event_add_inotify")]
    pub fn inotify(&self, path: impl AsRef<Path>, mask: InotifyMask) -> Builder<'_, S, Inotify> {
        let mut flags = OFlags::empty();
        flags.set(OFlags::DIRECTORY, mask.contains(InotifyMask::ONLYDIR));
        flags.set(OFlags::NOFOLLOW, mask.contains(InotifyMask::DONT_FOLLOW));
        let path = path.as_ref();
        let fd = open_path(path, flags);
        self.watch_file(fd.map_err(Error::watch(path)), Some(path.into()), mask)
    }

    /// Like [`inotify`](Self::inotify), for a file that is open. The descriptor is not kept. It needs `/proc`.
    #[doc(alias = "sd_event_add_inotify_fd")]
    pub fn inotify_fd(&self, file: impl AsFd, mask: InotifyMask) -> Builder<'_, S, Inotify> {
        // Closing a duplicate would drop the program's record locks on the file.
        let link = link_to(file.as_fd());
        let fd = open_path(&link, OFlags::empty())
            .map_err(|errno| Error::watch(&link)(fcntl_getfd(file).err().unwrap_or(errno)));
        self.watch_file(fd, None, mask)
    }

    fn watch_file(
        &self,
        fd: Result<OwnedFd>,
        opened_as: Option<PathBuf>,
        mask: InotifyMask,
    ) -> Builder<'_, S, Inotify> {
        let enabled = if mask.contains(InotifyMask::ONESHOT) {
            Enabled::Oneshot
        } else {
            Enabled::On
        };
        let inotify = fd.map(|fd| Inotify {
            mask,
            opened: Cell::new(Some((fd, opened_as))),
            share: RefCell::new(None),
        });
        self.try_add(inotify).enabled(enabled)
    }
}

impl Handle<Inotify> {
    /// The mask that the source was made with.
    #[doc(alias = "sd_event_source_get_inotify_mask")]
    pub fn mask(&self) -> Result<InotifyMask> {
        self.with_kind(|inotify, _| inotify.mask)
    }

    /// The file's absolute path when a source was last added for it. Renames are not followed, and
    /// sources that are added before the loop next runs share the first one's path.
    #[doc(alias = "sd_event_source_get_inotify_path")]
    pub fn path(&self) -> Result<PathBuf> {
        let path_of = |share: &Share| {
            share.group.watches.borrow().inodes[share.inode]
                .path
                .clone()
        };
        self.with_kind(|inotify, _| inotify.with_share(path_of).unwrap_or_default())
    }
}
