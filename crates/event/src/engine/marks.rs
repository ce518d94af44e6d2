//! Marking a source ready, and noting what else its kind has asked for.

use super::flushes::Flush;
use super::ready::Ready;
use super::state::{Attention, Core, Node, Parts};
use crate::node::Flags;
use crate::types::State;

impl Core {
    /// Gives a source an event, and queues it if it is live.
    #[inline(always)]
    pub(crate) fn mark_ready(&self, node: &Node) {
        if node.is_live() && !node.has(Flags::QUEUED) {
            self.enqueue(&mut self.ready.borrow_mut(), node.clone());
        } else {
            node.set(Flags::PENDING);
        }
    }

    /// Queues a live source that is not queued.
    #[inline(always)]
    pub(super) fn enqueue(&self, ready: &mut Ready<Parts>, node: Node) {
        node.set(Flags::PENDING | Flags::QUEUED);
        let priority = self.priority(&node);
        if ready.push(node, priority) {
            self.need_attention();
        }
    }

    /// As [`mark_ready`](Self::mark_ready), but the source may run without another full poll.
    #[inline]
    pub(crate) fn mark_ready_in_batch(&self, node: &Node) {
        if !node.is_live() || node.has(Flags::QUEUED) {
            return node.set(Flags::PENDING);
        }
        let mut ready = self.ready.borrow_mut();
        self.enqueue(&mut ready, node.clone());
        if self.joins_left.get() > 0
            && self.phase.get() == State::Running
            && ready.extend_batch(self.priority(node))
        {
            self.joins_left.update(|left| left - 1);
            if self.attention.get() == Attention::BatchOver
                && self.batch_priority.get() == self.priority(node)
            {
                self.need_no_attention();
            }
        }
    }

    /// Takes a source's event away.
    #[inline]
    pub(crate) fn clear_ready(&self, node: &Node) {
        node.clear(Flags::PENDING);
        self.dequeue(node);
    }

    #[inline]
    pub(super) fn dequeue(&self, node: &Node) {
        if node.take(Flags::QUEUED) && self.ready.borrow_mut().remove(node, self.priority(node)) {
            self.need_attention();
        }
    }

    pub(crate) fn request_flush(&self, node: &Node) {
        let (id, priority) = (node.id(), self.priority(node));
        if node.has(Flags::WANTS_FLUSH) {
            self.flushes.borrow_mut().note_request(id);
        } else {
            node.set(Flags::WANTS_FLUSH);
            self.flushes.borrow_mut().push(Flush {
                priority,
                id,
                postponements: 0,
            });
            self.need_attention_for(priority);
        }
    }

    pub(crate) fn request_check(&self, node: &Node) {
        if !node.has(Flags::WANTS_CHECK) {
            node.set(Flags::WANTS_CHECK);
            self.checks.borrow_mut().push_back(node.id());
            self.need_attention();
        }
    }

    pub(crate) fn set_working(&self, node: &Node, working: bool) {
        let was = node.take(Flags::WORKING);
        self.working
            .update(|count| count + usize::from(working) - usize::from(was));
        if working {
            node.set(Flags::WORKING);
        }
    }
}
