//! An instance's timers, found by key.
//!
//! Keys do not say where a timer is stored, so they can simply count up and
//! the table can be packed. The index is a chained hash table, which unlike an
//! open one never pauses to sweep out the traces of stopped timers.

use std::ops::{Index, IndexMut};

use sdevent_clock::{Timer, TimerStore};
use sdevent_prioq::smaller_capacity;
use slab::Slab;

use crate::id::{Key, Serial};

/// Ends a chain. No entry has this slot.
const END: u32 = u32::MAX;

const FEWEST_CHAINS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// In the queue, unless its time never comes.
    Waiting,
    /// It has been handed to the thread as due.
    Due,
    /// Its callback is running, and will be put back.
    Running,
    /// The same, and it has been given its next deadline meanwhile.
    Rescheduled,
}

pub(super) struct Entry<C> {
    pub(super) timer: Timer,
    pub(super) serial: Serial,
    pub(super) phase: Phase,
    /// `None` while it runs.
    pub(super) callback: Option<C>,
    next_in_chain: u32,
}

pub(super) struct Table<C> {
    entries: Slab<Entry<C>>,
    /// The first slot of each chain. Their count is a power of two, and at least twice the entries'.
    chains: Vec<u32>,
}

impl<C> Table<C> {
    pub(super) fn new() -> Self {
        Self {
            entries: Slab::new(),
            chains: vec![END; FEWEST_CHAINS],
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(super) fn is_mostly_empty(&self) -> bool {
        smaller_capacity::<Entry<C>>(self.len(), self.entries.capacity()).is_some()
    }

    #[cfg(test)]
    pub(super) fn bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry<C>>()
    }

    /// Returns the slot.
    #[inline]
    pub(super) fn insert(
        &mut self,
        serial: Serial,
        deadline: u64,
        phase: Phase,
        callback: Option<C>,
    ) -> u32 {
        if self.len() == self.chains.len() / 2 {
            self.double_chains();
        }
        let chain = chain_of(serial.number(), &self.chains);
        let slot = self.entries.insert(Entry {
            timer: Timer::new(deadline),
            serial,
            phase,
            callback,
            next_in_chain: self.chains[chain],
        }) as u32;
        self.chains[chain] = slot;
        slot
    }

    #[inline]
    pub(super) fn find(&self, key: Key) -> Option<u32> {
        let mut slot = self.chains[chain_of(key.number(), &self.chains)];
        loop {
            let entry = self.entries.get(slot as usize)?;
            if key.matches(entry.serial) {
                return Some(slot);
            }
            slot = entry.next_in_chain;
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: u32) -> Entry<C> {
        let entry = self.entries.remove(slot as usize);
        let chain = chain_of(entry.serial.number(), &self.chains);
        let mut link = &mut self.chains[chain];
        while *link != slot {
            let ahead = *link as usize;
            link = &mut self.entries[ahead].next_in_chain;
        }
        *link = entry.next_in_chain;
        entry
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = (u32, Entry<C>)> {
        let entries = self.entries.into_iter();
        entries.map(|(slot, entry)| (slot as u32, entry))
    }

    #[cold]
    fn double_chains(&mut self) {
        self.chains = vec![END; self.chains.len() * 2];
        for (slot, entry) in &mut self.entries {
            let chain = chain_of(entry.serial.number(), &self.chains);
            entry.next_in_chain = std::mem::replace(&mut self.chains[chain], slot as u32);
        }
    }
}

/// Consecutive numbers get neighbouring chains, which suits the cache. Each lap
/// of the table starts somewhere else, so that survivors at a fixed stride spread out.
#[inline]
fn chain_of(number: u32, chains: &[u32]) -> usize {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let lap = u64::from(number) >> chains.len().trailing_zeros();
    let start = (lap.wrapping_mul(GOLDEN_RATIO) >> 32) as u32;
    number.wrapping_add(start) as usize & (chains.len() - 1)
}

impl<C> Index<u32> for Table<C> {
    type Output = Entry<C>;

    #[inline]
    fn index(&self, slot: u32) -> &Entry<C> {
        &self.entries[slot as usize]
    }
}

impl<C> IndexMut<u32> for Table<C> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut Entry<C> {
        &mut self.entries[slot as usize]
    }
}

impl<C> TimerStore for Table<C> {
    #[inline]
    fn timer(&self, slot: u32) -> &Timer {
        &self[slot].timer
    }

    fn rank(&self, slot: u32) -> u64 {
        self[slot].serial.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survivors_at_any_stride_make_short_chains() {
        for stride in (0..21).map(|bits| 1 << bits).chain([3, 1000, 2047]) {
            let mut lengths = [0; 2048];
            for survivor in 1..=1024 {
                lengths[chain_of(survivor * stride, &lengths)] += 1;
            }
            assert!(lengths.iter().all(|&length| length <= 8), "{stride}");
        }
    }
}
