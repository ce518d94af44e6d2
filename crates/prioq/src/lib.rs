//! An indexed min-heap that writes each item's position back to its owner.
//!
//! Every operation that moves items reports their new positions through a
//! callback. An owner that keeps those positions can [change](Heap::change) or
//! [remove](Heap::remove) any item in O(log n), without a search. Keys are
//! stored beside the items, so a comparison follows no pointer.
//!
//! ```
//! use sdevent_prioq::Heap;
//!
//! let mut position = [0; 3];
//! let mut heap = Heap::new();
//! for (job, deadline) in [30, 10, 20].into_iter().enumerate() {
//!     heap.push(deadline, job, |&job, at| position[job] = at);
//! }
//! assert_eq!(heap.peek(), Some((&10, &1)));
//!
//! heap.change(position[0], 5, |&job, at| position[job] = at);
//! heap.remove(position[1], |&job, at| position[job] = at);
//! assert_eq!(heap.pop(|&job, at| position[job] = at), Some((5, 0)));
//! assert_eq!(heap.pop(|&job, at| position[job] = at), Some((20, 2)));
//! ```
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

use alloc::vec::Vec;

/// Four children halve the depth, and so the write-backs, of a binary heap.
const CHILDREN: usize = 4;

/// Memory that a collection never gives back, so that one which fills and
/// drains at a modest size does not allocate each time.
const KEPT_BYTES: usize = 64 << 10;

/// The capacity to shrink a collection of `T` to, if it is time to: when it is
/// large and under an eighth full. Asking after each removal costs O(1) on average.
///
/// ```
/// let mut queue = vec![0_u64; 100_000];
/// queue.truncate(10);
/// if let Some(capacity) = sdevent_prioq::smaller_capacity::<u64>(queue.len(), queue.capacity()) {
///     queue.shrink_to(capacity);
/// }
/// assert!(queue.capacity() < 100);
/// ```
#[inline]
pub fn smaller_capacity<T>(len: usize, capacity: usize) -> Option<usize> {
    (capacity > KEPT_BYTES / size_of::<T>().max(1) && len < capacity / 8).then(|| len * 2)
}

/// A min-heap of items `T` ordered by keys `K`. Equal keys leave in any order.
#[derive(Debug, Clone)]
pub struct Heap<K, T> {
    entries: Vec<(K, T)>,
}

impl<K, T> Default for Heap<K, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, T> Heap<K, T> {
    /// An empty heap. It does not allocate.
    pub const fn new() -> Self {
        Self {
            entries: Vec::new(),
        }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How many items fit in the memory now held. It falls after mass removal.
    pub fn capacity(&self) -> usize {
        self.entries.capacity()
    }

    /// The item with the smallest key.
    pub fn peek(&self) -> Option<(&K, &T)> {
        self.get(0)
    }

    /// The item at `position`.
    pub fn get(&self, position: usize) -> Option<(&K, &T)> {
        self.entries.get(position).map(|(key, item)| (key, item))
    }

    /// Every item, in order of position.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &T)> {
        self.entries.iter().map(|(key, item)| (key, item))
    }
}

impl<K: Ord, T> Heap<K, T> {
    /// Adds an item. `moved` hears its position and that of each displaced item.
    #[inline]
    pub fn push(&mut self, key: K, item: T, mut moved: impl FnMut(&T, usize)) {
        self.entries.push((key, item));
        let position = self.sift_up(self.entries.len() - 1, &mut moved);
        moved(&self.entries[position].1, position);
    }

    /// Takes out the item with the smallest key.
    #[inline]
    pub fn pop(&mut self, moved: impl FnMut(&T, usize)) -> Option<(K, T)> {
        (!self.is_empty()).then(|| self.remove(0, moved))
    }

    /// Gives the item at `position` a new key.
    ///
    /// # Panics
    /// If there is no item at `position`.
    pub fn change(&mut self, position: usize, key: K, moved: impl FnMut(&T, usize)) {
        self.entries[position].0 = key;
        self.restore(position, moved);
    }

    /// Takes out the item at `position`.
    ///
    /// # Panics
    /// If there is no item at `position`.
    #[inline]
    pub fn remove(&mut self, position: usize, moved: impl FnMut(&T, usize)) -> (K, T) {
        let entry = self.entries.swap_remove(position);
        if position < self.len() {
            self.restore(position, moved);
        }
        if let Some(capacity) = smaller_capacity::<(K, T)>(self.len(), self.capacity()) {
            self.entries.shrink_to(capacity);
        }
        entry
    }

    fn restore(&mut self, position: usize, mut moved: impl FnMut(&T, usize)) {
        let mut settled = self.sift_up(position, &mut moved);
        if settled == position {
            settled = self.sift_down(position, &mut moved);
        }
        moved(&self.entries[settled].1, settled);
    }

    #[inline]
    fn sift_up(&mut self, mut position: usize, moved: &mut impl FnMut(&T, usize)) -> usize {
        while position > 0 {
            let parent = (position - 1) / CHILDREN;
            if self.entries[parent].0 <= self.entries[position].0 {
                break;
            }
            self.entries.swap(parent, position);
            moved(&self.entries[position].1, position);
            position = parent;
        }
        position
    }

    fn sift_down(&mut self, mut position: usize, moved: &mut impl FnMut(&T, usize)) -> usize {
        loop {
            let first = position * CHILDREN + 1;
            let children = first..self.len().min(first + CHILDREN);
            match children.min_by_key(|&child| &self.entries[child].0) {
                Some(least) if self.entries[least].0 < self.entries[position].0 => {
                    self.entries.swap(least, position);
                    moved(&self.entries[position].1, position);
                    position = least;
                }
                _ => return position,
            }
        }
    }
}
