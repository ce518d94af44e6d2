//! Looks at the loop and the world, for the trace and for the referee.

use std::fmt::Write;

use sdevent_test_support::c_api::get;
use sdevent_test_support::random::{Kind, Recipe, Slot, Window};
use sdevent_test_support::signals::Set;

use super::{Counterpart, Entry, Machine};
use crate::promises::{Sight, Sights};
use crate::world::{self, stopwatch};

impl Machine {
    pub(super) fn is_on(&self, entry: Entry) -> bool {
        get(self.lib.source.get_enabled, entry.source).0 > 0
    }

    pub(super) fn is_pending(&self, entry: Entry) -> bool {
        (self.lib.source.get_pending)(entry.source) > 0
    }

    pub(super) fn is_limited(&self, entry: Entry) -> bool {
        (self.lib.source.is_ratelimited)(entry.source) > 0
    }

    /// Whether the source's child has a change that the handler has yet to hear of.
    pub(super) fn has_child_news(&self, entry: Entry) -> bool {
        match (entry.recipe, &self.counterparts.borrow()[entry.serial]) {
            (Recipe::Child { options, .. }, Counterpart::Child(child)) => {
                !entry.saw_exit && child.has_news(options) == Some(true)
            }
            _ => false,
        }
    }

    /// The state of the loop and of every source, on one line.
    pub(super) fn summary(&self) -> String {
        let mut line = format!("state {}, iteration {}", self.state(), self.iteration());
        if let (0.., code) = get(self.lib.event.get_exit_code, self.ev) {
            _ = write!(line, ", exit code {code}");
        }
        for (slot, entry) in self.entries() {
            let mode = match get(self.lib.source.get_enabled, entry.source).1 {
                0 => "off",
                1 => "on",
                _ => "oneshot",
            };
            let pending = if self.is_pending(entry) && !self.pending_is_unsettled(entry) {
                " pending"
            } else {
                ""
            };
            let limited = if self.is_limited(entry) {
                " limited"
            } else {
                ""
            };
            _ = write!(line, ", {slot} {mode}{pending}{limited}");
            if let Counterpart::Peer(peer) = &mut self.counterparts.borrow_mut()[entry.serial]
                && let sent @ [_, ..] = peer.received().as_bytes()
            {
                _ = write!(line, " sent {}", sent.escape_ascii());
            }
        }
        line
    }

    /// A source that must keep the loop from sleeping on, if time has just `elapsed` or not.
    pub(super) fn reason_to_wake(&self, elapsed: bool) -> Option<Slot> {
        let sights = self.sights();
        let wakes = |slot: Slot, entry: Entry| match sights[slot] {
            Some(Sight {
                deadline: Some((clock, time, _)),
                ..
            }) => {
                let accuracy = get(self.lib.source.get_time_accuracy, entry.source).1;
                time.saturating_add(accuracy) <= stopwatch::read(clock)
            }
            Some(sight) => sight.ready,
            None => {
                elapsed
                    && entry.window == Window::Brief
                    && self.is_on(entry)
                    && self.is_limited(entry)
            }
        };
        self.entries()
            .find(|&(slot, entry)| wakes(slot, entry))
            .map(|(slot, _)| slot)
    }

    pub(super) fn look(&self) {
        let sights = self.sights();
        self.referee.borrow_mut().look(sights);
    }

    pub(super) fn sights(&self) -> Sights {
        let exiting = self.is_exiting();
        std::array::from_fn(|slot| {
            // Once an exit is requested only exit sources run, and before it they never do.
            let entry = self
                .entry(slot)
                .filter(|entry| (entry.recipe.kind() == Kind::Exit) == exiting)?;
            (self.is_on(entry) && !self.is_limited(entry)).then(|| self.sight(entry))
        })
    }

    fn sight(&self, entry: Entry) -> Sight {
        let (api, source) = (&self.lib.source, entry.source);
        let mut deadline = None;
        let ready = match (entry.recipe, &self.counterparts.borrow()[entry.serial]) {
            (Recipe::Io { .. }, _) => {
                let events = get(api.get_io_events, source).1;
                // Only the loop can tell whether an edge has been reported.
                events & libc::EPOLLET as u32 == 0
                    && world::events((api.get_io_fd)(source), events as i16) != 0
            }
            (Recipe::Time { clock, .. }, _) => {
                let time = get(api.get_time, source).1;
                deadline = Some((clock, time, entry.serial));
                time <= stopwatch::read(clock)
            }
            (Recipe::Signal { signal, .. }, _) => Set::pending().contains(signal),
            (Recipe::Child { .. }, _) => self.has_child_news(entry),
            (_, Counterpart::Peer(peer)) => peer.is_unread(),
            (Recipe::Defer | Recipe::Exit, _) => true,
            _ => false,
        };
        Sight {
            kind: entry.recipe.kind(),
            priority: get(api.get_priority, source).1,
            pending: self.is_pending(entry),
            ready,
            deadline,
        }
    }
}
