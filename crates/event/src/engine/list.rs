//! A first-in, first-out list that is threaded through its sources' slots.

use super::table::{NIL, Table};

#[derive(Debug)]
pub(crate) struct List {
    first: u32,
    last: u32,
}

impl Default for List {
    fn default() -> Self {
        Self {
            first: NIL,
            last: NIL,
        }
    }
}

impl List {
    #[inline]
    pub(crate) fn first(&self) -> Option<u32> {
        (self.first != NIL).then_some(self.first)
    }

    /// The last source, or [`NIL`].
    #[inline]
    pub(super) fn last(&self) -> u32 {
        self.last
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, table: &mut Table, index: u32) {
        let slot = &mut table[index];
        (slot.previous, slot.next) = (self.last, NIL);
        match self.last {
            NIL => self.first = index,
            last => table[last].next = index,
        }
        self.last = index;
    }

    #[inline(always)]
    pub(super) fn pop(&mut self, table: &mut Table) -> Option<u32> {
        let first = self.first;
        self.first = table.at(first)?.next;
        match table.at(self.first) {
            Some(second) => second.previous = NIL,
            None => self.last = NIL,
        }
        Some(first)
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, table: &mut Table, index: u32) {
        let slot = &table[index];
        let (previous, next) = (slot.previous, slot.next);
        match previous {
            NIL => self.first = next,
            _ => table[previous].next = next,
        }
        match next {
            NIL => self.last = previous,
            _ => table[next].previous = previous,
        }
    }
}
