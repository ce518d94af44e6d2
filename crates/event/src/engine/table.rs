//! Where the sources are stored.
//!
//! Slots sit in pages, so that memory returns after a peak even if a few
//! late sources outlive it.

use std::any::Any;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use sdevent_clock::{Timer, TimerStore};

use super::slot::{Cold, Data, Flags, Slot};
use crate::sys::Callback;
use crate::{ClockId, Enabled, SourceId, SourceKind};

/// The index of no source.
pub(super) const NIL: u32 = u32::MAX;

const PAGE: usize = 4096;

struct Page {
    slots: Vec<Slot>,
    /// Only as long as the last slot with a record needs.
    cold: Vec<Option<Box<Cold>>>,
    /// The first of a chain of vacant slots.
    vacant: u32,
    used: u32,
}

impl Page {
    const EMPTY: Self = Self {
        slots: Vec::new(),
        cold: Vec::new(),
        vacant: NIL,
        used: 0,
    };
}

#[derive(Default)]
pub(crate) struct Table {
    pages: Vec<Page>,
    /// The pages that are not full. New sources go to the last.
    roomy: Vec<u32>,
    /// The one page that may keep its memory while empty.
    spare: usize,
    last_serial: u64,
}

/// What a removed source owned. The record goes first, so that the handler's
/// destructor finds its signal unblocked and its descriptors free.
pub(super) type Remains = (Option<Box<Cold>>, Option<Callback>);

#[inline]
fn split(index: u32) -> (usize, usize) {
    (index as usize / PAGE, index as usize % PAGE)
}

impl Table {
    pub(crate) fn len(&self) -> usize {
        self.pages.iter().map(|page| page.used as usize).sum()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn get(&self, id: SourceId) -> Option<&Slot> {
        let (page, offset) = split(id.index);
        self.pages
            .get(page)?
            .slots
            .get(offset)
            .filter(|slot| slot.serial as u32 == id.generation.get())
    }

    /// The slot at `index`, which may be vacant.
    #[inline]
    pub(super) fn at(&mut self, index: u32) -> Option<&mut Slot> {
        let (page, offset) = split(index);
        self.pages.get_mut(page)?.slots.get_mut(offset)
    }

    #[inline]
    pub(crate) fn id(&self, index: u32) -> SourceId {
        let generation = NonZeroU32::new(self[index].serial as u32).expect("the slot is in use");
        SourceId { index, generation }
    }

    /// Every source, oldest first.
    pub(crate) fn ids(&self) -> Vec<SourceId> {
        let mut all = Vec::with_capacity(self.len());
        for (number, page) in self.pages.iter().enumerate() {
            let used = page
                .slots
                .iter()
                .zip((number * PAGE) as u32..)
                .filter(|(slot, _)| slot.serial != 0);
            all.extend(used.map(|(slot, index)| (slot.serial, index)));
        }
        all.sort_unstable();
        all.into_iter().map(|(_, index)| self.id(index)).collect()
    }

    /// Stores a source that is off.
    #[inline]
    pub(super) fn insert(
        &mut self,
        kind: SourceKind,
        data: Data,
        level: u32,
        callback: Callback,
    ) -> SourceId {
        self.last_serial += 1;
        let generation = NonZeroU32::new(self.last_serial as u32).unwrap_or_else(|| {
            self.last_serial += 1;
            NonZeroU32::MIN
        });
        let number = match self.roomy.last() {
            Some(&number) => number as usize,
            None => self.add_page(),
        };
        let page = &mut self.pages[number];
        let slot = Slot {
            serial: self.last_serial,
            callback: Some(callback),
            data,
            previous: NIL,
            next: NIL,
            level,
            kind,
            clock: ClockId::Monotonic,
            enabled: Enabled::Off,
            flags: Flags::empty(),
        };
        let mut offset = page.vacant as usize;
        if let Some(vacant) = page.slots.get_mut(offset) {
            page.vacant = vacant.next;
            // A vacant slot owns nothing.
            std::mem::forget(std::mem::replace(vacant, slot));
        } else {
            offset = page.slots.len();
            if offset == 0 && number > 0 {
                page.slots.reserve_exact(PAGE);
            }
            page.slots.push(slot);
        }
        page.used += 1;
        if page.used as usize == PAGE {
            self.roomy.pop();
        }
        SourceId {
            index: (number * PAGE + offset) as u32,
            generation,
        }
    }

    #[cold]
    fn add_page(&mut self) -> usize {
        self.roomy.push(self.pages.len() as u32);
        self.pages.push(Page::EMPTY);
        self.pages.len() - 1
    }

    #[inline]
    pub(super) fn remove(&mut self, index: u32) -> Remains {
        let (number, offset) = split(index);
        let page = &mut self.pages[number];
        let slot = &mut page.slots[offset];
        let cold = if slot.flags.contains(Flags::COLD) {
            page.cold[offset].take()
        } else {
            None
        };
        let remains = (cold, slot.callback.take());
        slot.serial = 0;
        slot.next = std::mem::replace(&mut page.vacant, offset as u32);
        if page.used as usize == PAGE {
            self.roomy.push(number as u32);
        }
        page.used -= 1;
        if page.used == 0 {
            self.retire(number);
        }
        remains
    }

    #[inline(never)]
    fn retire(&mut self, number: usize) {
        // Starting afresh hands slots out in address order again.
        self.pages[number].slots.clear();
        self.pages[number].vacant = NIL;
        let old = std::mem::replace(&mut self.spare, number);
        if old != number && self.pages[old].used == 0 {
            self.pages[old] = Page::EMPTY;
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
        page.slots[offset].flags |= Flags::COLD;
        if page.cold.len() <= offset {
            page.cold.resize_with(offset + 1, || None);
        }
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

    #[inline]
    fn index(&self, index: u32) -> &Slot {
        let (page, offset) = split(index);
        &self.pages[page].slots[offset]
    }
}

impl IndexMut<u32> for Table {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut Slot {
        let (page, offset) = split(index);
        &mut self.pages[page].slots[offset]
    }
}

impl TimerStore for Table {
    #[inline]
    fn timer(&mut self, id: u32) -> &mut Timer {
        self[id].timer()
    }

    #[inline]
    fn rank(&self, id: u32) -> u64 {
        self[id].serial
    }
}
