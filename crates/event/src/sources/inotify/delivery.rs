//! Handing events to sources: one event at a time for each priority, and each sharer gets its own copy.

use rustix::io::Errno;

use super::event::{LARGEST, OVERSIZED};
use super::{Detail, InotifyEvent, InotifyMask};
use crate::engine::{Flags, Inner};
use crate::{Enabled, Error, Result, SourceId};

/// The most events kept for a rate-limited source: the kernel's default for its own queue.
const LONGEST_BACKLOG: usize = 16_384;

#[derive(Default)]
pub(super) struct Inbox {
    /// Read from the kernel, and not handed out yet. Reading little lets the kernel merge repeats.
    bytes: Vec<u8>,
    /// The sources that got the last event, which may not all have run.
    recipients: Vec<SourceId>,
}

impl Inner {
    #[inline(never)]
    pub(crate) fn read_inotify(&mut self, level: u32) -> Result<()> {
        if self.inotify_is_busy(level) {
            return Ok(());
        }
        let Some(group) = self.inotify.by_level.get_mut(&level) else {
            return Ok(());
        };
        if group.inbox.bytes.is_empty() {
            let mut read = |buffer: &mut [u8]| {
                let count = rustix::io::read(&group.fd, &mut *buffer)?;
                group.inbox.bytes.extend(&buffer[..count]);
                Ok(())
            };
            // An event that does not fit would block the queue for ever.
            let result = match read(&mut [0; LARGEST]) {
                Err(Errno::INVAL) => read(&mut vec![0; OVERSIZED]),
                result => result,
            };
            match result {
                Ok(()) | Err(Errno::AGAIN | Errno::INTR) => {}
                Err(errno) => return Err(Error::os("reading inotify events")(errno)),
            }
        }
        self.deliver_inotify(level);
        Ok(())
    }

    pub(crate) fn deliver_buffered_inotify(&mut self) {
        let mut from = 0;
        while let Some(&level) = self.inotify.buffered.range(from..).next() {
            from = level + 1;
            self.deliver_inotify(level);
        }
    }

    /// Whether a source is still queued for the last event. One that is rate-limited holds nobody up.
    fn inotify_is_busy(&mut self, level: u32) -> bool {
        let Some(group) = self.inotify.by_level.get_mut(&level) else {
            return false;
        };
        let waits = |id| {
            self.table
                .get(id)
                .is_some_and(|slot| slot.level == level && slot.flags.contains(Flags::QUEUED))
        };
        while group
            .inbox
            .recipients
            .pop_if(|&mut id| !waits(id))
            .is_some()
        {}
        !group.inbox.recipients.is_empty()
    }

    /// Hands out events until one finds a source to run.
    fn deliver_inotify(&mut self, level: u32) {
        while !self.inotify_is_busy(level) {
            let Some(group) = self
                .inotify
                .by_level
                .get_mut(&level)
                .filter(|group| !group.inbox.bytes.is_empty())
            else {
                break;
            };
            let event = InotifyEvent::take_from(&mut group.inbox.bytes);
            self.hand_out(level, &event);
        }
        if self
            .inotify
            .by_level
            .get(&level)
            .is_some_and(|group| !group.inbox.bytes.is_empty())
        {
            self.inotify.buffered.insert(level);
        } else {
            self.inotify.buffered.remove(&level);
        }
    }

    fn hand_out(&mut self, level: u32, event: &InotifyEvent) {
        let Some(group) = self.inotify.by_level.get_mut(&level) else {
            return;
        };
        let mut recipients = std::mem::take(&mut group.inbox.recipients);
        let watched = group.by_watch.get(&event.watch());
        let overflowed = group
            .inodes
            .iter()
            .take_while(|_| event.mask().contains(InotifyMask::Q_OVERFLOW));
        let sharers = watched
            .into_iter()
            .chain(overflowed)
            .flat_map(|&key| self.inotify.inodes[key].sharers.values());
        recipients.extend(sharers.map(|&index| self.table.id(index)));
        if event.mask().contains(InotifyMask::IGNORED)
            && let Some(key) = group.by_watch.remove(&event.watch())
        {
            self.inotify.inodes[key].watch = None;
        }
        recipients.retain(|id| self.offer(id.index, event));
        if let Some(group) = self.inotify.by_level.get_mut(&level) {
            group.inbox.recipients = recipients;
        }
    }

    /// Returns whether the source took the event.
    fn offer(&mut self, index: u32, event: &InotifyEvent) -> bool {
        let detail = self.table.detail::<Detail>(index);
        let unasked = InotifyMask::Q_OVERFLOW | InotifyMask::IGNORED | InotifyMask::UNMOUNT;
        let slot = &self.table[index];
        if slot.enabled == Enabled::Off
            || !event
                .mask()
                .intersects(detail.mask & InotifyMask::ALL_EVENTS | unasked)
        {
            return false;
        }
        let mut backlog = detail.backlog.borrow_mut();
        if !slot.flags.contains(Flags::PENDING) {
            backlog.clear();
        }
        // As in the kernel's queue, which the first has left, a repeat of the last event adds nothing.
        let event = if backlog.len() < LONGEST_BACKLOG {
            event.clone()
        } else {
            InotifyEvent::overflow()
        };
        if backlog
            .back()
            .is_none_or(|last| last.as_bytes() != event.as_bytes())
            || backlog.len() == 1
        {
            let first = backlog.is_empty();
            backlog.reserve_exact(usize::from(first));
            backlog.push_back(event);
        }
        self.raise(index);
        true
    }

    /// The event that a source is being dispatched for.
    pub(super) fn take_inotify_event(&mut self, index: u32) -> Option<InotifyEvent> {
        let detail = self.table.detail::<Detail>(index);
        let mut backlog = detail.backlog.borrow_mut();
        let event = backlog.pop_front();
        if backlog.is_empty() {
            backlog.shrink_to(1);
        } else {
            self.raise(index);
        }
        event
    }
}
