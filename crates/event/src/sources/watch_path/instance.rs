//! The inotify descriptor that the watched paths of one priority share.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::follower::Follower;
use super::route::{Step, follow};
use crate::kind::{Cause, Control};
use crate::sources::group::{Group, Reader, Reads};
use crate::sys::descriptor::above_stdio;
use crate::{Error, EventLoop, Priority, Result, SourceId};

/// So that a flood cannot hold the loop up.
const EVENTS_PER_POLL: usize = 1024;

/// Room for the longest name that any file system reports.
const BUFFER_BYTES: usize = 2 * libc::PATH_MAX as usize;

type Followers = BTreeMap<SourceId, Rc<Follower>>;

pub(super) struct Instance {
    fd: OwnedFd,
    /// The paths that pass each watch, by the name that they look up there.
    by_watch: RefCell<BTreeMap<i32, BTreeMap<OsString, Followers>>>,
}

impl Instance {
    pub(super) fn join(ev: &EventLoop, priority: Priority) -> Result<Rc<Group<Self>>> {
        Group::join(ev, priority, || {
            let fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
            Ok(Self {
                fd: fd
                    .and_then(above_stdio)
                    .map_err(Error::os("inotify_init1"))?,
                by_watch: RefCell::default(),
            })
        })
    }

    /// Moves the follower's watches to where its path leads now. On failure it stays astray.
    pub(super) fn follow(&self, follower: &Rc<Follower>) -> Result<()> {
        let mut steps = Vec::new();
        let followed = follow(&follower.path, &mut steps, |place, flags| {
            inotify::add_watch(
                &self.fd,
                place,
                flags | WatchFlags::MASK_ADD | WatchFlags::EXCL_UNLINK,
            )
        });
        for step in &steps {
            let mut by_watch = self.by_watch.borrow_mut();
            let by_name = by_watch.entry(step.watch).or_default();
            let followers = by_name.entry(step.name.clone()).or_default();
            followers.insert(follower.source.id(), Rc::clone(follower));
        }
        let mut left = follower.steps.replace(steps);
        left.retain(|old| {
            let is_same = |new: &Step| new.watch == old.watch && new.name == old.name;
            !follower.steps.borrow().iter().any(is_same)
        });
        self.leave(follower, &left);
        follower.may_have_stale_steps.set(followed.is_err());
        followed.map_err(Error::watch(&follower.path))
    }

    pub(super) fn leave(&self, follower: &Follower, steps: &[Step]) {
        let mut by_watch = self.by_watch.borrow_mut();
        for Step { watch, name, .. } in steps {
            let Some(by_name) = by_watch.get_mut(watch) else {
                continue;
            };
            if let Some(followers) = by_name.get_mut(name) {
                followers.remove(&follower.source.id());
                if followers.is_empty() {
                    by_name.remove(name);
                }
            }
            if by_name.is_empty() {
                by_watch.remove(watch);
                // It fails if the kernel has removed the watch along with its file.
                _ = inotify::remove_watch(&self.fd, *watch);
            }
        }
    }

    fn hand_out(&self, event: &inotify::Event<'_>, concerned: &mut Followers) {
        let (by_watch, events) = (self.by_watch.borrow(), event.events());
        let name = OsStr::from_bytes(event.file_name().unwrap_or_default().to_bytes());
        let tell = |followers: &Followers| {
            for (&id, follower) in followers {
                follower.hear(event.wd(), events, name);
                concerned.insert(id, Rc::clone(follower));
            }
        };
        match by_watch.get(&event.wd()) {
            Some(by_name) if name.is_empty() => by_name.values().for_each(tell),
            Some(by_name) => [name, OsStr::new("")]
                .into_iter()
                .filter_map(|name| by_name.get(name))
                .for_each(tell),
            None if events.contains(ReadFlags::QUEUE_OVERFLOW) => {
                by_watch.values().flat_map(BTreeMap::values).for_each(tell);
            }
            None => {}
        }
    }
}

impl AsFd for Instance {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Reads for Instance {
    fn notice(&self, _: &Control<Reader<Self>>, _: Cause) -> Result<()> {
        let mut buffer = [MaybeUninit::uninit(); BUFFER_BYTES];
        let mut events = inotify::Reader::new(&self.fd, &mut buffer);
        let (mut concerned, mut count, mut result) = (Followers::new(), 0, Ok(()));
        while count < EVENTS_PER_POLL || !events.is_buffer_empty() {
            match events.next() {
                Ok(event) => self.hand_out(&event, &mut concerned),
                Err(Errno::AGAIN | Errno::INTR) => break,
                Err(errno) => {
                    result = Err(Error::os("reading inotify events")(errno));
                    break;
                }
            }
            count += 1;
        }
        for follower in concerned.values() {
            // The source tries again when it runs, and reports the failure.
            if follower.may_have_stale_steps.get() {
                _ = self.follow(follower);
            }
            follower.wait_until_settled();
        }
        result
    }
}
