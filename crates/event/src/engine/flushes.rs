//! The sources whose kind has asked for a call before the loop next polls or sleeps.

use sdevent_prioq::Heap;

use crate::types::SourceId;

#[derive(Clone, Copy)]
pub(super) struct Flush {
    pub(super) priority: i64,
    pub(super) id: SourceId,
    /// How often it has been put off.
    pub(super) postponements: u32,
}

#[derive(Default)]
pub(super) struct Flushes {
    /// Asked for since the last pass began, so that no pass goes on for ever.
    new: Vec<Flush>,
    waiting: Heap<(i64, SourceId), Flush>,
    most_urgent: Option<i64>,
    /// The source that is being flushed.
    current: Option<SourceId>,
    is_owed: bool,
}

impl Flushes {
    /// No flush is more urgent than this; `None` if there is none.
    #[inline]
    pub(super) fn most_urgent(&self) -> Option<i64> {
        self.most_urgent
    }

    /// Whether the loop must flush before it sleeps. A flush that asks for its own repeat can wait.
    #[inline]
    pub(super) fn is_owed(&self) -> bool {
        self.is_owed
    }

    pub(super) fn push(&mut self, flush: Flush) {
        self.note_request(flush.id);
        self.most_urgent = Some(self.most_urgent.unwrap_or(i64::MAX).min(flush.priority));
        self.new.push(flush);
    }

    /// Leaves a flush of this pass to the next.
    pub(super) fn put_off(&mut self, flush: Flush) {
        self.current = None;
        self.push(flush);
    }

    /// Follows a request from a source that is listed already.
    pub(super) fn note_request(&mut self, id: SourceId) {
        self.is_owed |= self.current != Some(id);
    }

    /// Follows a change to the priority of a source that is listed.
    pub(super) fn set_priority(&mut self, id: SourceId, priority: i64) {
        if !self.new.iter().rev().any(|flush| flush.id == id) {
            let waiting = std::mem::take(&mut self.waiting);
            self.new.extend(waiting.iter().map(|(_, flush)| *flush));
            self.is_owed = true;
        }
        if let Some(flush) = self.new.iter_mut().rfind(|flush| flush.id == id) {
            flush.priority = priority;
            self.most_urgent = self.most_urgent.map(|other| other.min(priority));
        }
    }

    pub(super) fn begin_pass(&mut self) {
        self.is_owed = false;
        for flush in self.new.drain(..) {
            self.waiting
                .push((flush.priority, flush.id), flush, |_, _| {});
        }
    }

    /// The pass's next flush that is more urgent than `batch`.
    pub(super) fn next(&mut self, batch: Option<i64>) -> Option<Flush> {
        let first = self.waiting.peek().map(|(_, flush)| *flush);
        let due = first.filter(|flush| batch.is_none_or(|batch| flush.priority < batch));
        self.current = due.map(|flush| flush.id);
        if due.is_some() {
            self.waiting.pop(|_, _| {});
        } else {
            self.is_owed |= first.is_some();
            self.most_urgent = self
                .new
                .iter()
                .chain(&first)
                .map(|flush| flush.priority)
                .min();
        }
        due
    }
}
