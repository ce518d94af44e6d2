//! What the events along one path add up to.

use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::inotify::ReadFlags;

use super::route::{Step, Version};
use crate::kind::{Any, Control};
use crate::{Accuracy, Timestamp};

/// Editors save in several steps, so a save is over when the file has been left alone this long.
const SETTLE: Duration = Duration::from_millis(50);

/// A file that stays open, or never settles, is reported this long after its first change.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// What has happened at a [watched path](crate::EventLoop::watch_path).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PathChange {
    /// The file has been written or made, or the path now leads to another.
    Saved,
    /// The path no longer leads to a file.
    Removed,
}

pub(super) struct Follower {
    pub(super) source: Control<Any>,
    pub(super) path: PathBuf,
    pub(super) steps: RefCell<Vec<Step>>,
    /// The path may lead elsewhere than its steps do.
    pub(super) may_have_stale_steps: Cell<bool>,
    /// What the handler last knew.
    known: Cell<Option<Version>>,
    first_change: Cell<Option<Timestamp>>,
    /// The file itself was touched, which its version may be too coarse to show.
    is_saved: Cell<bool>,
    is_being_written: Cell<bool>,
}

impl Follower {
    pub(super) fn new(source: Control<Any>, path: PathBuf) -> Self {
        Self {
            source,
            known: Cell::new(Version::at(&path)),
            path,
            steps: RefCell::default(),
            may_have_stale_steps: Cell::new(false),
            first_change: Cell::new(None),
            is_saved: Cell::new(false),
            is_being_written: Cell::new(false),
        }
    }

    /// Takes in an event on one of its steps. Without a name, that is about the watched file itself.
    pub(super) fn hear(&self, watch: i32, events: ReadFlags, name: &OsStr) {
        let is_the_file = |step: &Step| {
            step.is_last && step.watch == watch && (step.name.is_empty() || step.name == name)
        };
        let writes = ReadFlags::MODIFY | ReadFlags::CLOSE_WRITE;
        if !events.intersects(writes) {
            self.may_have_stale_steps.set(true);
        }
        let saves = writes
            | ReadFlags::CREATE
            | ReadFlags::DELETE
            | ReadFlags::MOVED_FROM
            | ReadFlags::MOVED_TO;
        if events.intersects(saves) && self.steps.borrow().iter().any(is_the_file) {
            self.is_saved.set(true);
            self.is_being_written.set(
                events.contains(ReadFlags::MODIFY)
                    || events.contains(ReadFlags::CREATE) && self.is_empty_file(),
            );
        }
    }

    /// Unlike a new link, a new file is open, and will be closed.
    fn is_empty_file(&self) -> bool {
        fs::symlink_metadata(&self.path).is_ok_and(|file| file.is_file() && file.len() == 0)
    }

    /// Has the source run when the changes so far seem to be over.
    pub(super) fn wait_until_settled(&self) {
        let now = self.source.ev().read_clock();
        let first = self.first_change.get().unwrap_or(now);
        self.first_change.set(Some(first));
        self.run_at(match self.is_being_written.get() {
            true => first + LONGEST_WAIT,
            false => (first + LONGEST_WAIT).min(now + SETTLE),
        });
    }

    pub(super) fn run_at(&self, time: Timestamp) {
        self.source.clear_ready();
        // It cannot fail, as the clock was opened when the source was added.
        _ = self.source.set_deadline(time, Accuracy::EXACT);
    }

    /// What has changed since this was last called.
    pub(super) fn take_change(&self) -> Option<PathChange> {
        self.first_change.take();
        self.is_being_written.take();
        let (version, is_saved) = (Version::at(&self.path), self.is_saved.take());
        match (self.known.replace(version), version) {
            (Some(_), None) => Some(PathChange::Removed),
            (known, Some(_)) if is_saved || known != version => Some(PathChange::Saved),
            _ => None,
        }
    }
}
