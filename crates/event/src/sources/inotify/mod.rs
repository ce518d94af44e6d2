//! Sources that wait for changes to files.

mod delivery;
mod event;
mod groups;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{Mode, OFlags};
use rustix::io::fcntl_getfd;

pub use self::event::{InotifyEvent, InotifyMask};
use self::groups::link_to;
pub(crate) use self::groups::{Groups, InotifyDriver};
use crate::engine::{Call, Data};
use crate::kind::stands_for;
use crate::sys::descriptor::above_stdio;
use crate::{
    Builder, Context, Enabled, Error, EventLoop, Handle, Outcome, Result, Source, SourceKind,
};

/// A source that waits for changes to a file. See [`EventLoop::inotify`].
#[derive(Debug)]
pub struct Inotify {
    fd: Result<OwnedFd>,
    opened_as: Option<PathBuf>,
    mask: InotifyMask,
}
stands_for!(Inotify, Inotify);

struct Detail {
    mask: InotifyMask,
    /// Its key in [`Groups`].
    inode: Cell<Option<usize>>,
    /// Its events. There are several only after it has been rate-limited.
    backlog: RefCell<VecDeque<InotifyEvent>>,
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
    #[doc(alias = "sd_event_add_inotify")]
    pub fn inotify(&self, path: impl AsRef<Path>, mask: InotifyMask) -> Builder<'_, S, Inotify> {
        let mut flags = OFlags::PATH | OFlags::CLOEXEC;
        flags.set(OFlags::DIRECTORY, mask.contains(InotifyMask::ONLYDIR));
        flags.set(OFlags::NOFOLLOW, mask.contains(InotifyMask::DONT_FOLLOW));
        let path = path.as_ref();
        let fd = rustix::fs::open(path, flags, Mode::empty()).and_then(above_stdio);
        self.watch_file(fd.map_err(Error::watch(path)), Some(path.into()), mask)
    }

    /// Like [`inotify`](Self::inotify), for a file that is open. The descriptor is not kept. It needs `/proc`.
    #[doc(alias = "sd_event_add_inotify_fd")]
    pub fn inotify_fd(&self, file: impl AsFd, mask: InotifyMask) -> Builder<'_, S, Inotify> {
        // Closing a duplicate would drop the program's record locks on the file.
        let link = link_to(file.as_fd());
        let fd = rustix::fs::open(&link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            .and_then(above_stdio)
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
        Builder::new(
            self,
            enabled,
            Inotify {
                fd,
                opened_as,
                mask,
            },
        )
    }
}

impl<S: 'static> Builder<'_, S, Inotify> {
    /// Adds the source.
    ///
    /// # Errors
    /// [`Error::Watch`], as for a missing file or too many watches; [`Error::InvalidArgument`]
    /// for a mask without events; [`Error::Os`].
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &Context<S, Inotify>, &InotifyEvent) -> Outcome + 'static,
    ) -> Result<Source<Inotify>> {
        let Inotify {
            fd,
            opened_as,
            mask,
        } = self.kind;
        let fd = fd?;
        self.options.ev.core.edit()?;
        if mask.bits() & libc::IN_MASK_ADD != 0 {
            return Err(Error::InvalidArgument(
                "IN_MASK_ADD has no meaning: sources do not affect each other",
            ));
        }
        let detail = Rc::new(Detail {
            mask,
            inode: Cell::new(None),
            backlog: RefCell::default(),
        });
        let callback = move |call: Call<'_>| {
            let Some(event) = call.core.inner().take_inotify_event(call.id.index) else {
                return Ok(());
            };
            Context::enter(call, |state, cx| handler(state, cx, &event))
        };
        self.options
            .add(SourceKind::Inotify, Data::NONE, callback, |inner, index| {
                inner.table.set_detail(index, &detail);
                let level = inner.table[index].level;
                let file = inner.inotify.file(level, fd, opened_as.as_deref());
                inner.share_inode(index, level, file)
            })
    }
}

impl Handle<Inotify> {
    /// The mask that the source was made with.
    #[doc(alias = "sd_event_source_get_inotify_mask")]
    pub fn mask(&self) -> Result<InotifyMask> {
        Ok(self.detail::<Detail>()?.mask)
    }

    /// The file's absolute path when a source was last added for it. Renames are not followed, and
    /// sources that are added before the loop next runs share the first one's path.
    #[doc(alias = "sd_event_source_get_inotify_path")]
    pub fn path(&self) -> Result<PathBuf> {
        self.access(|inner, index| Ok(inner.inotify_path(index)))
    }
}
