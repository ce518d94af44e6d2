//! One source's share of the events.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::event::{InotifyEvent, InotifyMask};
use crate::Enabled;
use crate::kind::{Any, Control};

/// The most events kept for a source that is paused or held back: the kernel's default for its own queue.
const LONGEST_BACKLOG: usize = 16_384;

pub(super) struct Recipient {
    pub(super) source: Control<Any>,
    pub(super) mask: InotifyMask,
    /// Its events. There are several only after it has been paused or held back.
    backlog: RefCell<VecDeque<InotifyEvent>>,
}

impl Recipient {
    pub(super) fn new(source: Control<Any>, mask: InotifyMask) -> Self {
        Self {
            source,
            mask,
            backlog: RefCell::default(),
        }
    }

    /// Turning the source off has dropped its events.
    pub(super) fn forget_unless_ready(&self) {
        if !self.source.is_ready() {
            self.backlog.borrow_mut().clear();
        }
    }

    /// Returns whether the source took the event.
    pub(super) fn offer(&self, event: &InotifyEvent) -> bool {
        let unasked = InotifyMask::Q_OVERFLOW | InotifyMask::IGNORED | InotifyMask::UNMOUNT;
        let is_wanted = event
            .mask()
            .intersects(self.mask & InotifyMask::ALL_EVENTS | unasked);
        if !is_wanted || !matches!(self.source.enabled(), Ok(Enabled::On | Enabled::Oneshot)) {
            return false;
        }
        self.forget_unless_ready();
        let mut backlog = self.backlog.borrow_mut();
        let event = if backlog.len() < LONGEST_BACKLOG {
            event.clone()
        } else {
            InotifyEvent::overflow()
        };
        // As in the kernel's queue, which the first has left, a repeat of the last event adds nothing.
        if backlog
            .back()
            .is_none_or(|last| last.as_bytes() != event.as_bytes())
            || backlog.len() == 1
        {
            let first = backlog.is_empty();
            backlog.reserve_exact(usize::from(first));
            backlog.push_back(event);
        }
        self.source.mark_ready();
        true
    }

    /// The event that the source is being dispatched for.
    pub(super) fn take(&self) -> Option<InotifyEvent> {
        let mut backlog = self.backlog.borrow_mut();
        let event = backlog.pop_front();
        if backlog.is_empty() {
            backlog.shrink_to(1);
        } else {
            self.source.mark_ready();
        }
        event
    }
}
