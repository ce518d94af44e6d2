//! Where the sources are stored.
//!
//! The slots are one array, but are handed out and counted by the page, so that
//! memory returns after a peak even if a few late sources outlive it.

use std::any::Any;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use sdevent_clock::{Timer, TimerStore};

use super::slot::{Cold, Flags, Slot};
use crate::SourceId;
use crate::sys::zeroed::{ZEROED_SLOT, release_slots};

/// The index of no source.
pub(super) const NIL: u32 = u32::MAX;

const PAGE: usize = 4096;

struct Page {
    /// The first vacant slot. Each holds the distance to the next, less one, so zeroed slots form a chain.
    vacant: u32,
    used: u32,
    /// Only as long as the last slot with a record needs.
    cold: Vec<Option<Box<Cold>>>,
    records: u32,
}

impl Page {
    fn empty(number: usize) -> Self {
        Self {
            vacant: (number * PAGE) as u32,
            used: 0,
            cold: Vec::new(),
            records: 0,
        }
    }
}

#[derive(Default)]
pub(crate) struct Table {
    slots: Vec<Slot>,
    pages: Vec<Page>,
    /// The pages that are not full. New sources go to the last.
    roomy: Vec<u32>,
    /// The one page that may keep its memory while empty.
    kept: usize,
    /// The one page that may keep its `cold` while it has no record.
    kept_cold: usize,
    last_serial: u64,
}

#[inline]
fn split(index: u32) -> (usize, usize) {
    (index as usize / PAGE, index as usize % PAGE)
}

impl Table {
    pub(crate) fn len(&self) -> usize {
        self.pages.iter().map(|page| page.used as usize).sum()
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: SourceId) -> Option<&Slot> {
        self.slots
            .get(id.index as usize)
            .filter(|slot| slot.serial as u32 == id.generation.get())
    }

    /// The slot at `index`, which may be vacant.
    #[inline(always)]
    pub(super) fn at(&mut self, index: u32) -> Option<&mut Slot> {
        self.slots.get_mut(index as usize)
    }

    #[inline(always)]
    pub(crate) fn id(&self, index: u32) -> SourceId {
        let generation = NonZeroU32::new(self[index].serial as u32).expect("the slot is in use");
        SourceId { index, generation }
    }

    /// Every source, oldest first.
    pub(crate) fn ids(&self) -> Vec<SourceId> {
        let mut all = Vec::with_capacity(self.len());
        for (number, slots) in self
            .slots
            .chunks(PAGE)
            .enumerate()
            .filter(|&(number, _)| self.pages[number].used > 0)
        {
            let used = slots
                .iter()
                .zip((number * PAGE) as u32..)
                .filter(|(slot, _)| slot.serial != 0);
            all.extend(used.map(|(slot, index)| (slot.serial, index)));
        }
        all.sort_unstable();
        all.into_iter().map(|(_, index)| self.id(index)).collect()
    }

    /// Takes a vacant slot, which the caller must fill in but for its serial number.
    #[inline(always)]
    pub(super) fn insert(&mut self) -> (SourceId, &mut Slot) {
        let generation = self.next_serial();
        let number = match self.roomy.last() {
            Some(&number) => number as usize,
            None => self.add_page(),
        };
        let index = self.pages[number].vacant;
        if index as usize == self.slots.len() {
            self.grow();
        }
        let (page, slot) = (&mut self.pages[number], &mut self.slots[index as usize]);
        page.vacant = slot.next.wrapping_add(index + 1);
        page.used += 1;
        if page.used as usize == PAGE {
            self.roomy.pop();
        }
        slot.serial = self.last_serial;
        (SourceId { index, generation }, slot)
    }

    /// Gives a slot that is in use the id of a new source.
    #[inline(always)]
    pub(super) fn renew(&mut self, index: u32) -> (SourceId, &mut Slot) {
        let generation = self.next_serial();
        let slot = &mut self.slots[index as usize];
        slot.serial = self.last_serial;
        (SourceId { index, generation }, slot)
    }

    #[inline(always)]
    fn next_serial(&mut self) -> NonZeroU32 {
        self.last_serial += 1;
        NonZeroU32::new(self.last_serial as u32).unwrap_or_else(|| self.skip_serial())
    }

    #[cold]
    fn skip_serial(&mut self) -> NonZeroU32 {
        self.last_serial += 1;
        NonZeroU32::MIN
    }

    #[cold]
    fn add_page(&mut self) -> usize {
        let number = self.pages.len();
        self.roomy.push(number as u32);
        self.pages.push(Page::empty(number));
        number
    }

    #[cold]
    fn grow(&mut self) {
        self.slots.extend([ZEROED_SLOT; 16]);
    }

    /// Takes out a source's cold record.
    pub(super) fn take_cold(&mut self, index: u32) -> Option<Box<Cold>> {
        let (page, offset) = split(index);
        let record = self.pages[page].cold.get_mut(offset)?.take()?;
        self.pages[page].records -= 1;
        if self.pages[page].records == 0 && page != self.kept_cold {
            let old = std::mem::replace(&mut self.kept_cold, page);
            if let Some(old) = self.pages.get_mut(old).filter(|old| old.records == 0) {
                old.cold = Vec::new();
            }
        }
        Some(record)
    }

    /// Frees a slot that has neither a handler nor a cold record left.
    #[inline(always)]
    pub(super) fn vacate(&mut self, index: u32) {
        let (number, _) = split(index);
        let (page, slot) = (&mut self.pages[number], &mut self.slots[index as usize]);
        slot.serial = 0;
        slot.next = page.vacant.wrapping_sub(index + 1);
        page.vacant = index;
        page.used -= 1;
        if page.used as usize == PAGE - 1 {
            self.roomy.push(number as u32);
        } else if page.used == 0 && number != self.kept {
            self.retire(number);
        }
    }

    #[cold]
    fn retire(&mut self, number: usize) {
        let old = std::mem::replace(&mut self.kept, number);
        if self.pages[old].used == 0 {
            self.pages[old] = Page::empty(old);
            self.slots
                .chunks_mut(PAGE)
                .skip(old)
                .take(1)
                .for_each(release_slots);
        }
        let needed = self
            .pages
            .iter()
            .rposition(|page| page.used > 0)
            .unwrap_or(0)
            .max(number)
            + 1;
        if needed <= self.pages.len() / 2 {
            self.pages.truncate(needed);
            self.roomy.retain(|&number| (number as usize) < needed);
            self.slots.truncate(needed * PAGE);
            self.slots.shrink_to_fit();
        }
    }

    #[inline]
    pub(crate) fn cold(&mut self, index: u32) -> Option<&mut Cold> {
        let (page, offset) = split(index);
        self.pages[page].cold.get_mut(offset)?.as_deref_mut()
    }

    /// The source's cold record, made if need be.
    pub(crate) fn warm(&mut self, index: u32) -> &mut Cold {
        let (page, offset) = split(index);
        let page = &mut self.pages[page];
        self.slots[index as usize].flags |= Flags::COLD;
        if page.cold.len() <= offset {
            page.cold.resize_with(offset + 1, || None);
        }
        page.records += u32::from(page.cold[offset].is_none());
        page.cold[offset].get_or_insert_default()
    }

    pub(crate) fn set_detail<T: Any>(&mut self, index: u32, detail: &Rc<T>) {
        self.warm(index).detail = Some(Rc::clone(detail) as _);
    }

    pub(crate) fn try_detail<T: Any>(&mut self, index: u32) -> Option<Rc<T>> {
        self.cold(index)?.detail.clone()?.downcast().ok()
    }

    /// What the source's kind keeps for it. This is never the last reference.
    pub(crate) fn detail<T: Any>(&mut self, index: u32) -> Rc<T> {
        self.try_detail(index)
            .expect("each kind sets its detail first")
    }
}

impl Index<u32> for Table {
    type Output = Slot;

    #[inline(always)]
    fn index(&self, index: u32) -> &Slot {
        &self.slots[index as usize]
    }
}

impl IndexMut<u32> for Table {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut Slot {
        &mut self.slots[index as usize]
    }
}

impl TimerStore for Table {
    #[inline(always)]
    fn timer(&mut self, id: u32) -> &mut Timer {
        self[id].timer()
    }

    #[inline(always)]
    fn place(&mut self, id: u32) -> &mut u32 {
        &mut self[id].previous
    }

    #[inline]
    fn rank(&self, id: u32) -> u64 {
        self[id].serial
    }
}
