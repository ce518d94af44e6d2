//! The sources that are waiting to run: one queue for each priority that has any.
//!
//! A *batch* is the front of a queue: the sources that were in it when the batch
//! opened. While one is open, nothing that a poll could find at its priority or
//! below can run next, so only more urgent sources need checking.

use std::collections::BTreeMap;

use sdevent_prioq::smaller_capacity;

use crate::node::NodeRef;

/// Emptied queues that are kept for their memory.
const MOST_SPARE_QUEUES: usize = 8;

/// First in, first out. A source that leaves from the middle leaves a gap; neither end is one.
pub(super) struct Queue<O: 'static> {
    /// The members are those from `front` on. Each knows its index as its position.
    places: Vec<Option<NodeRef<O>>>,
    front: usize,
    gaps: usize,
    /// The places before this belong to the open batch.
    batch_end: usize,
}

impl<O> Default for Queue<O> {
    fn default() -> Self {
        Self {
            places: Vec::new(),
            front: 0,
            gaps: 0,
            batch_end: 0,
        }
    }
}

impl<O> Queue<O> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.front == self.places.len()
    }

    #[inline]
    fn has_several(&self) -> bool {
        self.front + 1 < self.places.len()
    }

    #[inline]
    fn has_open_batch(&self) -> bool {
        self.front < self.batch_end
    }

    #[inline(always)]
    pub(super) fn push(&mut self, node: NodeRef<O>) {
        if self.places.len() == self.places.capacity() {
            self.make_room();
        }
        node.position.set(self.places.len() as u32);
        self.places.push(Some(node));
    }

    /// Packing takes time for each member, so it leaves room for several times as many.
    #[inline(never)]
    fn make_room(&mut self) {
        let batch = self.places.iter().take(self.batch_end).skip(self.front);
        self.batch_end = batch.flatten().count();
        self.places.drain(..self.front);
        self.places.retain(Option::is_some);
        (self.front, self.gaps) = (0, 0);
        self.places
            .iter()
            .flatten()
            .zip(0..)
            .for_each(|(node, index)| node.position.set(index));
        self.places.reserve(3 * self.places.len() + 16);
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<NodeRef<O>> {
        let node = self.places.get_mut(self.front)?.take();
        self.front += 1;
        if self.gaps > 0 {
            self.trim_ends();
        }
        node
    }

    pub(super) fn remove(&mut self, node: &NodeRef<O>) {
        self.places[node.position.get() as usize] = None;
        self.gaps += 1;
        self.trim_ends();
    }

    #[inline(never)]
    fn trim_ends(&mut self) {
        while let Some(None) = self.places.get(self.front) {
            self.front += 1;
            self.gaps -= 1;
        }
        while !self.is_empty() && self.places.pop_if(|place| place.is_none()).is_some() {
            self.gaps -= 1;
        }
        self.batch_end = self.batch_end.min(self.places.len());
    }

    fn shrink(&mut self) {
        if self.is_empty()
            && let Some(capacity) = smaller_capacity::<NodeRef<O>>(0, self.places.capacity())
        {
            *self = Self {
                places: Vec::with_capacity(capacity),
                ..Self::default()
            };
        }
    }

    /// The members, after checking that each knows its place.
    #[cfg(sdevent_invariants)]
    pub(super) fn checked_members(&self) -> impl Iterator<Item = &NodeRef<O>> {
        let (left, places) = self.places.split_at(self.front);
        assert!(
            left.iter().all(Option::is_none),
            "a source is before the front"
        );
        assert_eq!(
            self.gaps,
            places.iter().filter(|place| place.is_none()).count()
        );
        assert!(
            self.batch_end <= self.places.len(),
            "a batch ends outside its queue"
        );
        assert!(
            ![places.first(), places.last()]
                .iter()
                .any(|end| matches!(end, Some(None)))
        );
        self.places.iter().zip(0..).filter_map(|(place, index)| {
            place
                .as_ref()
                .inspect(|node| assert_eq!(node.position.get(), index))
        })
    }
}

pub(super) struct Ready<O: 'static> {
    /// The most urgent queue, which is empty only if there is no other. Most loops use no other.
    first: Queue<O>,
    first_priority: i64,
    rest: BTreeMap<i64, Queue<O>>,
    /// The priorities in `rest` whose batch may be open, most urgent last.
    batches: Vec<i64>,
    spare: Vec<Queue<O>>,
}

impl<O> Default for Ready<O> {
    fn default() -> Self {
        Self {
            first: Queue::default(),
            first_priority: 0,
            rest: BTreeMap::new(),
            batches: Vec::new(),
            spare: Vec::new(),
        }
    }
}

impl<O> Ready<O> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_empty()
    }

    /// The priority of the source that would run next.
    #[inline]
    pub(super) fn first_priority(&self) -> Option<i64> {
        (!self.is_empty()).then_some(self.first_priority)
    }

    /// The same, if it has equals waiting behind it.
    #[inline]
    pub(super) fn next_batch(&self) -> Option<i64> {
        self.first.has_several().then_some(self.first_priority)
    }

    /// The priority of the most urgent open batch.
    #[inline]
    pub(super) fn open_batch(&mut self) -> Option<i64> {
        if self.first.has_open_batch() {
            Some(self.first_priority)
        } else if self.batches.is_empty() {
            None
        } else {
            self.open_batch_in_rest()
        }
    }

    fn open_batch_in_rest(&mut self) -> Option<i64> {
        let is_open = |priority: &i64| {
            self.rest
                .get(priority)
                .is_some_and(|queue| queue.has_open_batch())
        };
        while self.batches.pop_if(|priority| !is_open(priority)).is_some() {}
        self.batches.last().copied()
    }

    /// Opens the batch of a crowd that more urgent sources keep from running, so that
    /// they need not poll it again and again.
    pub(super) fn open_batch_early(&mut self, priority: i64) {
        if self.open_batch().is_some_and(|open| open <= priority) {
            return;
        }
        let is_first = priority == self.first_priority;
        let queue = if is_first {
            Some(&mut self.first)
        } else {
            self.rest.get_mut(&priority)
        };
        if let Some(queue) = queue.filter(|queue| queue.has_several()) {
            queue.batch_end = queue.places.len();
            self.batches.extend((!is_first).then_some(priority));
        }
    }

    /// Makes the source that was just pushed a member of the batch, if only members are ahead of it.
    #[inline]
    pub(super) fn extend_batch(&mut self, priority: i64) -> bool {
        let Queue {
            places,
            front,
            batch_end,
            ..
        } = &mut self.first;
        let joins = priority == self.first_priority && (*batch_end).max(*front) + 1 == places.len();
        if joins {
            *batch_end = places.len();
        }
        joins
    }

    /// Returns whether the most urgent priority has changed.
    #[inline(always)]
    pub(super) fn push(&mut self, node: NodeRef<O>, priority: i64) -> bool {
        if priority != self.first_priority {
            return self.push_elsewhere(node, priority);
        }
        self.first.push(node);
        false
    }

    #[inline(never)]
    fn push_elsewhere(&mut self, node: NodeRef<O>, priority: i64) -> bool {
        if !self.is_empty() && priority > self.first_priority {
            let queue = self.rest.entry(priority);
            queue
                .or_insert_with(|| self.spare.pop().unwrap_or_default())
                .push(node);
            return false;
        }
        if !self.is_empty() {
            if self.first.has_open_batch() {
                self.open_batch_in_rest();
                self.batches.push(self.first_priority);
            }
            let first = std::mem::replace(&mut self.first, self.spare.pop().unwrap_or_default());
            self.rest.insert(self.first_priority, first);
        }
        self.first_priority = priority;
        self.first.push(node);
        true
    }

    /// Takes out the source to run next. Its waiting equals become a batch, unless they are one.
    /// Also returns whether that batch goes on.
    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<(NodeRef<O>, bool)> {
        if !self.first.has_open_batch() {
            self.first.batch_end = self.first.places.len();
        }
        let node = self.first.pop()?;
        let goes_on = self.first.has_open_batch();
        if !goes_on && self.first.is_empty() && !self.rest.is_empty() {
            self.promote();
        }
        Some((node, goes_on))
    }

    /// Returns whether that has ended the most urgent batch, or there was none.
    pub(super) fn remove(&mut self, node: &NodeRef<O>, priority: i64) -> bool {
        if priority == self.first_priority {
            self.first.remove(node);
            let ended = !self.first.has_open_batch();
            if self.first.is_empty() {
                self.promote();
            }
            return ended;
        }
        let queue = self
            .rest
            .get_mut(&priority)
            .expect("a queued source has a queue");
        queue.remove(node);
        if queue.is_empty() {
            let queue = self.rest.remove(&priority);
            self.keep(queue);
        }
        false
    }

    #[inline(never)]
    fn promote(&mut self) {
        if let Some((priority, queue)) = self.rest.pop_first() {
            self.first_priority = priority;
            let emptied = std::mem::replace(&mut self.first, queue);
            self.keep(Some(emptied));
        }
    }

    fn keep(&mut self, emptied: Option<Queue<O>>) {
        self.spare
            .extend(emptied.filter(|_| self.spare.len() < MOST_SPARE_QUEUES));
    }

    pub(super) fn shrink(&mut self) {
        self.first.shrink();
        self.spare.iter_mut().for_each(Queue::shrink);
    }

    /// Every member with its priority, after checking the queues.
    #[cfg(sdevent_invariants)]
    pub(super) fn checked_members(&self) -> Vec<(i64, NodeRef<O>)> {
        for (&priority, queue) in &self.rest {
            assert!(!queue.is_empty() && !self.is_empty() && priority > self.first_priority);
            assert!(
                !queue.has_open_batch() || self.batches.contains(&priority),
                "a batch is forgotten"
            );
        }
        let queues = self
            .rest
            .iter()
            .chain([(&self.first_priority, &self.first)]);
        let members = queues.flat_map(|(&priority, queue)| {
            queue
                .checked_members()
                .map(move |node| (priority, node.clone()))
        });
        members.collect()
    }
}

#[cfg(test)]
mod tests;
