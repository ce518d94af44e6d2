//! The memory of nodes: aligned chunks, cut into pages that each hold nodes of one size.
//!
//! All records are kept outside the pages, so that an empty one can go back to the kernel.
//! A *slot* names a unit: its chunk's number, its page and its place there.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::ptr::NonNull;

use rustix::mm::{Advice, madvise};

pub(super) const UNIT: usize = 64;
/// The largest node. A larger body is boxed.
pub(super) const MOST_UNITS: usize = 16;

const UNITS_IN_PAGE: u32 = u64::BITS;
const PAGES_IN_CHUNK: u32 = 64;
const UNITS_IN_CHUNK: u32 = UNITS_IN_PAGE * PAGES_IN_CHUNK;
const PAGE: usize = UNIT * UNITS_IN_PAGE as usize;
const CHUNK: usize = UNIT * UNITS_IN_CHUNK as usize;
const CHUNK_LAYOUT: Layout = match Layout::from_size_align(CHUNK, CHUNK) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

/// Empty pages that are never given back, so that a modest ebb and flow costs no page faults.
const KEPT_PAGES: usize = 16;

/// The most that a sleeping loop keeps besides, if it has been needing them.
const MOST_NEEDED_AGAIN: usize = 256;

/// So many pages are taken one by one.
const FEW_PAGES: u32 = 4;

/// The first unit of each chunk, which any node can find from its own address.
pub(super) struct Preface {
    pub(super) owner: NonNull<()>,
    first_slot: u32,
}

/// The preface of the chunk that `unit` is in.
#[inline]
pub(super) fn preface_of(unit: NonNull<u8>) -> *const Preface {
    unit.as_ptr()
        .map_addr(|address| address & !(CHUNK - 1))
        .cast()
}

/// # Safety
/// `unit` is in a chunk.
#[inline]
pub(super) unsafe fn slot_of(unit: NonNull<u8>) -> u32 {
    // SAFETY: the caller's promise.
    let first = unsafe { (*preface_of(unit)).first_slot };
    first + (unit.addr().get() % CHUNK / UNIT) as u32
}

#[derive(Clone, Copy, Default)]
struct Page {
    /// A bit for each unit where a node can start.
    starts: u64,
    /// Those of them that are taken.
    used: u64,
    /// Its place in the list of pages that have room, while it has.
    position: u32,
}

struct Chunk {
    base: NonNull<u8>,
    pages: [Page; PAGES_IN_CHUNK as usize],
    /// A bit for each page that is empty and holds no memory.
    released: u64,
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: it came from `alloc` with this layout, and the pool outlives its nodes.
        unsafe { dealloc(self.base.as_ptr(), CHUNK_LAYOUT) }
    }
}

impl Chunk {
    /// Lets the kernel take back the memory of the `new` ones among the released pages.
    fn give_back(&self, new: u64) {
        // The first page holds the preface.
        let mut left = self.released & !1;
        while left != 0 {
            let first = left.trailing_zeros();
            let end = first + (left >> first).trailing_ones();
            let run = left & !u64::MAX.unbounded_shl(end);
            left &= !run;
            if run & new == 0 {
                continue;
            }
            self.advise(first..end, Advice::LinuxDontNeed);
        }
    }

    /// Advises the kernel on those of its own pages that lie within ours, which hold no node.
    fn advise(&self, pages: Range<u32>, advice: Advice) {
        let real_page = rustix::param::page_size();
        let start = (pages.start as usize * PAGE)
            .next_multiple_of(real_page)
            .min(CHUNK);
        let length = (pages.end as usize * PAGE / real_page * real_page).saturating_sub(start);
        // SAFETY: the range is inside the chunk, and nothing in it is in use.
        _ = unsafe { madvise(self.base.add(start).as_ptr().cast(), length, advice) };
    }
}

#[derive(Default)]
pub(super) struct Pages {
    chunks: Vec<Option<Box<Chunk>>>,
    /// By size, the pages that are in use and have room.
    with_room: [Vec<u32>; MOST_UNITS + 1],
    /// The empty pages that still hold their memory.
    empty: VecDeque<u32>,
    /// No earlier chunk is missing or has a released page.
    first_with_room: usize,
    /// Pages that were given back lately.
    given_back: usize,
    /// How many of those were needed again. The loop keeps as many more.
    needed_again: usize,
}

fn starts_for(units: usize) -> u64 {
    (0..UNITS_IN_PAGE as usize / units).fold(0, |starts, node| starts | 1 << (node * units))
}

impl Pages {
    fn page(&mut self, page: u32) -> &mut Page {
        let chunk = self.chunks[(page / PAGES_IN_CHUNK) as usize].as_mut();
        &mut chunk.expect("the page's chunk exists").pages[(page % PAGES_IN_CHUNK) as usize]
    }

    /// The node that starts at `slot`, if one does.
    #[inline]
    pub(super) fn get(&self, slot: u32) -> Option<NonNull<u8>> {
        let chunk = self
            .chunks
            .get((slot / UNITS_IN_CHUNK) as usize)?
            .as_ref()?;
        let unit = slot % UNITS_IN_CHUNK;
        let used = chunk.pages[(unit / UNITS_IN_PAGE) as usize].used;
        // SAFETY: the unit is inside the chunk.
        (used >> (unit % UNITS_IN_PAGE) & 1 != 0)
            .then(|| unsafe { chunk.base.add(unit as usize * UNIT) })
    }

    /// The slot of every node.
    pub(super) fn slots(&self) -> impl Iterator<Item = u32> {
        let chunks = self.chunks.iter().zip(0..);
        let pages = chunks
            .filter_map(|(chunk, number)| Some((chunk.as_ref()?, number * PAGES_IN_CHUNK)))
            .flat_map(|(chunk, first)| chunk.pages.iter().zip(first..));
        pages.flat_map(|(page, number)| {
            let next = |left: &u64| (*left != 0).then(|| left & (left - 1));
            std::iter::successors(Some(page.used), next)
                .take_while(|&left| left != 0)
                .map(move |left| number * UNITS_IN_PAGE + left.trailing_zeros())
        })
    }

    /// Room for a node of this size. Any new chunk will point to `owner`.
    #[inline(never)]
    pub(super) fn take(&mut self, units: usize, owner: NonNull<()>) -> NonNull<u8> {
        let number = match self.with_room[units].last() {
            Some(&number) => number,
            None => self.open_page(units, owner),
        };
        let chunk = self.chunks[(number / PAGES_IN_CHUNK) as usize]
            .as_mut()
            .expect("the page's chunk exists");
        let page = &mut chunk.pages[(number % PAGES_IN_CHUNK) as usize];
        let unit = (page.starts & !page.used).trailing_zeros() % UNITS_IN_PAGE;
        page.used |= 1 << unit;
        if page.used == page.starts {
            self.with_room[units].pop();
        }
        // SAFETY: the unit is inside the chunk.
        unsafe {
            chunk
                .base
                .add((number % PAGES_IN_CHUNK * UNITS_IN_PAGE + unit) as usize * UNIT)
        }
    }

    fn note_room(&mut self, number: u32, units: usize) {
        self.page(number).position = self.with_room[units].len() as u32;
        self.with_room[units].push(number);
    }

    #[cold]
    fn open_page(&mut self, units: usize, owner: NonNull<()>) -> u32 {
        let number = self
            .empty
            .pop_back()
            .unwrap_or_else(|| self.untouched_page(owner));
        let preface = u64::from(number.is_multiple_of(PAGES_IN_CHUNK));
        self.page(number).starts = starts_for(units) & !preface;
        self.note_room(number, units);
        number
    }

    fn untouched_page(&mut self, owner: NonNull<()>) -> u32 {
        let is_full =
            |chunk: &Option<Box<Chunk>>| chunk.as_ref().is_some_and(|it| it.released == 0);
        while self.chunks.get(self.first_with_room).is_some_and(is_full) {
            self.first_with_room += 1;
        }
        let number = self.first_with_room;
        if number == self.chunks.len() {
            self.chunks.push(None);
        }
        let first_slot = u32::try_from(number * UNITS_IN_CHUNK as usize).expect("too many sources");
        let chunk = self.chunks[number].get_or_insert_with(|| {
            // SAFETY: the layout is not empty.
            let base = NonNull::new(unsafe { alloc(CHUNK_LAYOUT) })
                .unwrap_or_else(|| handle_alloc_error(CHUNK_LAYOUT));
            // SAFETY: the first unit is never given to a node.
            unsafe { base.cast().write(Preface { owner, first_slot }) };
            Box::new(Chunk {
                base,
                pages: [Page::default(); _],
                released: u64::MAX,
            })
        });
        let page = chunk.released.trailing_zeros();
        chunk.released &= !(1 << page);
        // A pool that has outgrown its first few pages is likely to go on, and faults are dear.
        let run = (chunk.released >> page >> 1)
            .trailing_ones()
            .min(KEPT_PAGES as u32 - 1);
        if number > 0 || page >= FEW_PAGES {
            chunk.advise(page..page + 1 + run, Advice::LinuxPopulateWrite);
            chunk.released &= !(((1 << run) - 1) << page << 1);
            self.empty.extend(
                (page + 1..=page + run)
                    .rev()
                    .map(|page| number as u32 * PAGES_IN_CHUNK + page),
            );
        }
        // There was no empty page before, so those are the run.
        self.needed_again = self
            .given_back
            .min(self.needed_again + 1 + self.empty.len());
        number as u32 * PAGES_IN_CHUNK + page
    }

    /// Undoes [`take`](Self::take). Returns whether that has given memory back.
    pub(super) fn put(&mut self, slot: u32, units: usize) -> bool {
        let number = slot / UNITS_IN_PAGE;
        let page = self.page(number);
        let was_full = page.used == page.starts;
        page.used &= !(1 << (slot % UNITS_IN_PAGE));
        if page.used == 0 {
            let position = page.position;
            self.with_room[units].swap_remove(position as usize);
            if let Some(&moved) = self.with_room[units].get(position as usize) {
                self.page(moved).position = position;
            }
            self.empty.push_back(number);
            if self.has_surplus() {
                self.give_back_some();
                return true;
            }
        } else if was_full {
            self.note_room(number, units);
        }
        false
    }

    /// Gives back a slice of what a busy loop kept. Returns whether there was any.
    pub(super) fn trim(&mut self) -> bool {
        self.needed_again = self.needed_again.min(MOST_NEEDED_AGAIN);
        self.given_back = self.given_back.min(MOST_NEEDED_AGAIN);
        let has_surplus = self.has_surplus();
        if has_surplus {
            self.give_back_some();
        }
        has_surplus
    }

    fn has_surplus(&self) -> bool {
        self.empty.len() >= 2 * KEPT_PAGES + self.needed_again
    }

    /// Gives back the pages that have been empty longest.
    #[cold]
    fn give_back_some(&mut self) {
        // A slice's sort would add kilobytes to the C library, for sixteen numbers.
        let pages = BinaryHeap::from_iter(self.empty.drain(..KEPT_PAGES)).into_sorted_vec();
        self.given_back += pages.len();
        for pages in pages.chunk_by(|a, b| a / PAGES_IN_CHUNK == b / PAGES_IN_CHUNK) {
            let number = (pages[0] / PAGES_IN_CHUNK) as usize;
            self.first_with_room = self.first_with_room.min(number);
            self.chunks[number].take_if(|chunk| {
                let new = pages
                    .iter()
                    .fold(0, |new, page| new | 1 << (page % PAGES_IN_CHUNK));
                chunk.released |= new;
                // Also before freeing it, since the allocator would keep the memory.
                chunk.give_back(new);
                chunk.released == u64::MAX
            });
        }
    }
}

#[cfg(test)]
mod tests;
