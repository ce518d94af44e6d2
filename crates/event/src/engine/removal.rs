//! Taking sources out of the loop, and dropping what they own once user code has let go of it.

use super::lifecycle::InUse;
use super::state::{Core, Life, Node};
use crate::node::{Flags, Notice, Role};
use sdevent_prioq::smaller_capacity;

impl Core {
    /// Takes a source out of the loop. Its kind and handler are dropped as soon as they are not in use.
    #[inline(always)]
    pub(crate) fn remove(&self, node: &Node) {
        // Most sources that go are timers that are in no list but their lane's.
        let flags = node.flags.get();
        if node.class().role != Role::Timer || !(Flags::ENABLED | Flags::ONESHOT).contains(flags) {
            return self.remove_any(node);
        }
        self.awake
            .update(|count| count - usize::from(flags.is_active()));
        node.flags.set(Flags::REMOVED);
        self.leave_lane(node);
        node.drop_body();
    }

    #[inline(never)]
    fn remove_any(&self, node: &Node) {
        if node.has(Flags::REMOVED) {
            return;
        }
        let (was_live, _in_use) = (node.is_live(), InUse(self, node));
        let role = node.class().role;
        // A task that has finished is in no list but its lane's.
        let is_bare = role == Role::Open && node.flags.get() == Flags::ENABLED;
        node.set(Flags::REMOVED);
        node.clear(Flags::PENDING);
        self.record_mode(node, Flags::empty());
        if !is_bare {
            self.leave_lists(node, was_live);
        }
        if node.has_lane() {
            self.leave_lane(node);
        }
        if role == Role::Open && !self.is_forked() {
            node.lend(|kind| _ = kind.notify(node, Notice::Removed { was_live }));
        }
    }

    #[inline(never)]
    fn leave_lists(&self, node: &Node, was_live: bool) {
        if was_live {
            self.stop_waiting(node);
        }
        self.set_working(node, false);
        if node.take(Flags::WANTS_CHECK) {
            self.checks.borrow_mut().retain(|&id| id != node.id());
        }
    }

    /// Drops what a removed source owns, which user code must have let go of.
    #[inline(never)]
    pub(super) fn release(&self, node: &Node) {
        let _extras = node.take(Flags::HAS_EXTRAS).then(|| {
            let mut all = self.extras.borrow_mut();
            if let Some(capacity) = smaller_capacity::<(u32, usize)>(all.len(), all.capacity()) {
                all.shrink_to(capacity);
            }
            all.remove(&node.slot())
        });
        node.drop_body();
    }

    /// Drops every source, newest first and helpers last, and then the loop's own descriptors.
    pub(crate) fn tear_down(&self) {
        // Destructors may add sources.
        loop {
            let (helpers, sources): (Vec<_>, Vec<_>) = self
                .nodes()
                .into_iter()
                .partition(|node| node.class().is_helper);
            let nodes = if sources.is_empty() { helpers } else { sources };
            if nodes.is_empty() {
                break;
            }
            nodes.into_iter().rev().for_each(|node| self.remove(&node));
        }
        self.life.set(Life::Dropped);
        self.need_attention();
        self.inbox.get().inspect(|inbox| inbox.close());
        drop((
            self.poller.take(),
            self.timers.take(),
            self.watchdog.take(),
            self.next_ping.take(),
        ));
        drop((
            self.unreported.take(),
            self.error_hook.take(),
            self.slow_hook.take(),
        ));
    }
}
