//! Watching whatever file a path leads to.

mod follower;
mod instance;
mod route;

use std::cell::RefCell;
use std::fmt;
use std::path::{self, Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use self::follower::Follower;
pub use self::follower::PathChange;
use self::instance::Instance;
use super::group::Group;
use crate::kind::{Control, Kind};
use crate::{Builder, ClockId, Error, EventLoop, Monotonic, Outcome, Priority, Result, SourceKind};

/// How soon a path that could not be watched any more is tried again.
const RETRY: Duration = Duration::from_secs(1);

type Watching = (Rc<Group<Instance>>, Rc<Follower>);

/// A source that runs when a file is saved. See [`EventLoop::watch_path`].
pub struct WatchPath {
    path: PathBuf,
    /// From when the source is added.
    watching: RefCell<Option<Watching>>,
}

impl WatchPath {
    fn watching(&self) -> Result<Watching> {
        self.watching.borrow().clone().ok_or(Error::Stale)
    }
}

impl Kind for WatchPath {
    type Event<'a> = PathChange;
    const KIND: SourceKind = SourceKind::Other("path");

    fn added(&self, source: &Control<Self>) -> Result<()> {
        // Descriptors may be short by the time that the clock is needed.
        source.open_clock(ClockId::Monotonic)?;
        let group = Instance::join(source.ev(), source.priority()?)?;
        let follower = Rc::new(Follower::new(source.as_any().clone(), self.path.clone()));
        let followed = group.follow(&follower);
        self.watching.replace(Some((group, follower)));
        followed
    }

    fn changing_priority(&self, source: &Control<Self>, to: Priority) -> Result<()> {
        let ((old, follower), new) = (self.watching()?, Instance::join(source.ev(), to)?);
        old.look_for_more();
        let old_steps = follower.steps.take();
        if let Err(error) = new.follow(&follower) {
            new.leave(&follower, &follower.steps.replace(old_steps));
            return Err(error);
        }
        old.leave(&follower, &old_steps);
        // A save may have come between the last look and the new watches.
        follower.wait_until_settled();
        self.watching.replace(Some((new, follower)));
        Ok(())
    }

    /// Not a destructor, since a forked child must leave the parent's watches alone.
    fn removed(&self, _: &Control<Self>) {
        if let Some((group, follower)) = self.watching.take() {
            group.leave(&follower, &follower.steps.take());
        }
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(PathChange) -> Outcome,
    ) -> Outcome {
        let (group, follower) = self.watching()?;
        // Another save may have begun while this source waited for its turn.
        group.look_for_more();
        let now = source.ev().read_clock::<Monotonic>();
        if source
            .deadline()
            .is_none_or(|due| due.as_micros() > now.as_micros())
        {
            return Ok(());
        }
        source.clear_deadline();
        let mut followed = Ok(());
        if follower.may_have_stale_steps.get() {
            followed = group
                .follow(&follower)
                .inspect_err(|_| follower.run_at(now + RETRY));
        }
        follower.take_change().map_or(Ok(()), handler)?;
        Ok(followed?)
    }
}

impl fmt::Debug for WatchPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WatchPath").field(&self.path).finish()
    }
}

impl<S: 'static> EventLoop<S> {
    /// A source that runs once for each save of the file at `path`, and when that is removed.
    ///
    /// It follows the name, not the file: through a rename over it, a change to any link or folder
    /// on the way, and times when none of it exists. If the path leads to a folder, a change to any
    /// entry of that counts as a save. Attach first and then read, so that no save falls between.
    ///
    /// ```
    /// use std::fs;
    /// use std::time::Duration;
    /// use sdevent::{EventLoop, PathChange};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("app.conf");
    /// let ev = EventLoop::<Vec<PathChange>>::simulated()?;
    /// let _watch = ev.watch_path(&path).attach(|changes, _, change| Ok(changes.push(change)))?;
    ///
    /// fs::write(path.with_extension("new"), "port = 7")?;
    /// fs::rename(path.with_extension("new"), &path)?;
    /// let mut changes = Vec::new();
    /// ev.advance(&mut changes, Duration::from_secs(1))?;
    /// assert_eq!(changes, [PathChange::Saved]);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// A save is over when the file has been closed and left alone for 50 ms on the loop's clock, or
    /// at the latest 2 s after its first change. Saves that come while the source is off, paused or
    /// rate-limited make one event when it runs again. Like inotify, it hears nothing of new mounts,
    /// of writes through a mapping that is still open, or of other machines' writes to a network file system.
    ///
    /// # Errors
    /// From `attach`: [`Error::Watch`] if neither the file nor its folder may be read, or for too many
    /// watches; [`Error::Os`]. If that happens later, the source fails, and tries again each second.
    pub fn watch_path(&self, path: impl AsRef<Path>) -> Builder<'_, S, WatchPath> {
        let path = path::absolute(&path).map_err(|error| Error::Watch {
            path: path.as_ref().into(),
            errno: error.raw_os_error().unwrap_or(libc::EINVAL),
        });
        self.try_add(path.map(|path| WatchPath {
            path,
            watching: RefCell::new(None),
        }))
    }
}
