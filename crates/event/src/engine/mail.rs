//! Word from other threads and from signal handlers, and telling a kind what has come.

use super::callbacks::Unwinding;
use super::state::{Core, Node};
use crate::node::{Flags, Notice, Role};
use crate::sys::{Inbox, Letter};
use crate::types::{Cause, Result};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

/// A hook that unwinds takes the rest of a poll's reports with it. A new set gives their edges again.
struct RepeatsReports<'a>(&'a Core);

impl Drop for RepeatsReports<'_> {
    #[cold]
    fn drop(&mut self) {
        if self.0.is_open() {
            // If it fails, the next poll tries again.
            _ = self.0.poller.borrow_mut().rebuild();
        }
    }
}

impl Core {
    /// What makes `node` hear of a wake from any thread.
    pub(crate) fn letter_to(&self, node: &Node) -> Result<Arc<Letter>> {
        let letter = Letter::new(self.open_inbox()?);
        letter.set_address(node.id());
        Ok(letter)
    }

    #[inline]
    pub(crate) fn open_inbox(&self) -> Result<&Arc<Inbox>> {
        self.inbox.get().map_or_else(|| self.open_new_inbox(), Ok)
    }

    #[cold]
    fn open_new_inbox(&self) -> Result<&Arc<Inbox>> {
        let inbox = Inbox::new()?;
        self.poller
            .borrow_mut()
            .add_alarm(inbox.as_fd().as_raw_fd())?;
        if self.is_embedded() {
            inbox.listen();
        }
        Ok(self.inbox.get_or_init(|| inbox))
    }

    #[inline]
    pub(crate) fn inbox(&self) -> Option<&Arc<Inbox>> {
        self.inbox.get()
    }

    #[inline(always)]
    pub(super) fn has_mail(&self) -> bool {
        self.inbox.get().is_some_and(|inbox| inbox.has_mail())
    }

    /// The source that a letter is for, unless it has been removed.
    #[inline]
    pub(crate) fn addressee(&self, letter: &Letter) -> Option<Node> {
        let (slot, serial) = letter.address();
        Node::at(self, slot).filter(|node| {
            node.serial as u32 == serial
                && !node.has(Flags::REMOVED)
                && node.class().role == Role::Open
        })
    }

    /// Has a kind look for an event. A helper has no policy, so its error is the loop's.
    pub(super) fn tell(&self, node: &Node, cause: Cause) -> Result<()> {
        let unwinding = (Unwinding(self, node), RepeatsReports(self));
        let told = self.notify(node, Notice::Event(cause));
        std::mem::forget(unwinding);
        match told {
            Err(error) if !node.class().is_helper && !node.has(Flags::REMOVED) => {
                self.give_up(node, error.into(), true);
                Ok(())
            }
            result => result,
        }
    }

    pub(super) fn read_mail(&self) -> Result<()> {
        let letters = self.inbox.get().into_iter().flat_map(|inbox| inbox.take());
        let nodes = letters.filter_map(|letter| self.addressee(&letter));
        // An error does not keep the rest from being told.
        nodes
            .map(|node| self.tell(&node, Cause::Woken))
            .reduce(Result::and)
            .unwrap_or(Ok(()))
    }
}
