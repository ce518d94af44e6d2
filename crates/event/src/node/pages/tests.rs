//! Where nodes are put, and which pages hold memory.

use std::collections::BTreeMap;
use std::ptr::NonNull;

use super::{
    FEW_PAGES, KEPT_PAGES, MOST_NEEDED_AGAIN, MOST_UNITS, PAGES_IN_CHUNK, Pages, UNIT,
    UNITS_IN_PAGE, preface_of, slot_of,
};

const PAGE_BYTES: usize = UNIT * UNITS_IN_PAGE as usize;
const LARGEST_IN_PAGE: usize = UNITS_IN_PAGE as usize / MOST_UNITS;

/// Pages whose nodes are each filled with a byte of their own.
#[derive(Default)]
struct Filled {
    pages: Pages,
    nodes: BTreeMap<u32, (NonNull<u8>, usize)>,
}

fn filling(slot: u32) -> u8 {
    (slot % 255) as u8 + 1
}

/// # Safety
/// The bytes are in a chunk, and have been written.
unsafe fn is_all(start: NonNull<u8>, length: usize, byte: u8) -> bool {
    // SAFETY: the caller's promise.
    vec![byte; length] == unsafe { NonNull::slice_from_raw_parts(start, length).as_ref() }
}

impl Filled {
    fn take(&mut self, units: usize) -> u32 {
        let node = self.pages.take(units, NonNull::dangling());
        assert_ne!(preface_of(node), node.as_ptr().cast());
        assert!(node.addr().get() % PAGE_BYTES + units * UNIT <= PAGE_BYTES);
        // SAFETY: the node is in a chunk, and ours.
        let slot = unsafe {
            node.write_bytes(filling(slot_of(node)), units * UNIT);
            slot_of(node)
        };
        assert_eq!(self.pages.get(slot), Some(node));
        assert_eq!(self.nodes.insert(slot, (node, units)), None);
        slot
    }

    fn put(&mut self, slot: u32) -> bool {
        let (node, units) = self.nodes.remove(&slot).unwrap();
        // SAFETY: `take` filled it.
        assert!(unsafe { is_all(node, units * UNIT, filling(slot)) });
        let gave_back = self.pages.put(slot, units);
        assert_eq!(self.pages.get(slot), None);
        gave_back
    }

    /// Takes about so many pages' worth of the largest nodes.
    fn rise(&mut self, pages: usize) -> Vec<u32> {
        let nodes = 0..pages * LARGEST_IN_PAGE - 1;
        nodes.map(|_| self.take(MOST_UNITS)).collect()
    }

    /// Rises and falls. Returns how often memory was given back.
    fn wave(&mut self, pages: usize) -> usize {
        let slots = self.rise(pages);
        slots.into_iter().filter(|&slot| self.put(slot)).count()
    }

    /// The pages that hold memory, by the records.
    fn held(&self) -> usize {
        let chunks = self.pages.chunks.iter().flatten();
        chunks.map(|it| it.released.count_zeros() as usize).sum()
    }

    fn check_books(&self) {
        assert!(self.pages.slots().eq(self.nodes.keys().copied()));
        let used = self.nodes.keys().map(|slot| slot / UNITS_IN_PAGE);
        let mut listed: Vec<_> = used.collect();
        listed.dedup();
        listed.extend(&self.pages.empty);
        listed.sort_unstable();
        let holds_memory = |page: &u32| {
            let chunk = self.pages.chunks[(page / PAGES_IN_CHUNK) as usize].as_ref();
            chunk.is_some_and(|it| it.released & 1 << (page % PAGES_IN_CHUNK) == 0)
        };
        let all = 0..self.pages.chunks.len() as u32 * PAGES_IN_CHUNK;
        assert_eq!(listed, all.filter(holds_memory).collect::<Vec<_>>());
    }
}

#[test]
fn nodes_of_all_sizes_keep_their_bytes_while_others_come_and_go() {
    let (mut random, mut filled) = (fastrand::Rng::with_seed(1), Filled::default());
    let mut slots = Vec::new();
    for goal in [1500, 20, 900, 300, 2000, 0, 700, 3, 1200, 0] {
        while slots.len() != goal {
            if slots.is_empty() || (slots.len() < goal) == (random.u8(..8) > 0) {
                slots.push(filled.take(random.usize(1..=MOST_UNITS)));
            } else {
                filled.put(slots.swap_remove(random.usize(..slots.len())));
            }
        }
        filled.check_books();
    }
}

#[test]
fn nodes_fill_their_pages_and_the_holes_in_them() {
    for units in 1..=MOST_UNITS {
        let (mut filled, in_page) = (Filled::default(), UNITS_IN_PAGE as usize / units);
        // The preface takes one place.
        let slots: Vec<_> = (1..3 * in_page).map(|_| filled.take(units)).collect();
        for &slot in slots.iter().step_by(2) {
            filled.put(slot);
        }
        slots.iter().step_by(2).for_each(|_| _ = filled.take(units));
        assert_eq!(filled.held(), 3, "{units} units");
    }
}

#[test]
fn a_pool_grows_by_single_pages_at_first_and_then_by_runs() {
    let (mut filled, mut steps) = (Filled::default(), Vec::new());
    while filled.held() < 2 * PAGES_IN_CHUNK as usize {
        let before = filled.held();
        filled.take(MOST_UNITS);
        steps.extend(Some(filled.held() - before).filter(|&step| step > 0));
    }
    let (few, run) = (FEW_PAGES as usize, KEPT_PAGES);
    let runs = vec![run, run, run, run - few, run, run, run, run];
    assert_eq!(steps, [vec![1; few], runs].concat());
}

#[test]
fn the_kernel_gets_empty_pages_back_from_between_used_ones() {
    let mut filled = Filled::default();
    let mut slots = filled.rise(4 * PAGES_IN_CHUNK as usize);
    let stays = |slot: &u32| matches!(slot / UNITS_IN_PAGE % PAGES_IN_CHUNK, 5 | 7 | 50);
    slots.retain(|slot| !stays(slot));
    fastrand::Rng::with_seed(1).shuffle(&mut slots);
    slots.into_iter().for_each(|slot| _ = filled.put(slot));
    assert!(filled.held() < 4 * 3 + 2 * KEPT_PAGES);

    // The kernel takes only whole pages of its own, and they then read as zeros.
    let real_page = rustix::param::page_size();
    let ours_in_real = real_page / PAGE_BYTES;
    for chunk in filled.pages.chunks.iter().flatten() {
        for first in (ours_in_real..PAGES_IN_CHUNK as usize).step_by(ours_in_real) {
            let is_released = (chunk.released >> first).trailing_ones() as usize >= ours_in_real;
            // SAFETY: every page was filled.
            let is_zero = unsafe { is_all(chunk.base.add(first * PAGE_BYTES), real_page, 0) };
            assert_eq!(is_zero, is_released, "page {first}");
        }
        // SAFETY: the chunk starts with its preface.
        let owner = unsafe { (*preface_of(chunk.base)).owner };
        assert_eq!(owner, NonNull::dangling());
    }
    let rest: Vec<_> = filled.nodes.keys().copied().collect();
    rest.into_iter().for_each(|slot| _ = filled.put(slot));
}

#[test]
fn pages_of_two_chunks_that_go_back_together_spare_their_neighbours() {
    for far_chunk in [1, PAGES_IN_CHUNK] {
        let (mut filled, far) = (Filled::default(), far_chunk * PAGES_IN_CHUNK);
        let slots = filled.rise((far + PAGES_IN_CHUNK) as usize);
        while !filled.pages.empty.is_empty() {
            filled.take(MOST_UNITS);
        }
        let emptied = [1].into_iter().chain(far + 2..).take(2 * KEPT_PAGES);
        let emptied: Vec<_> = emptied.collect();
        let goes = |slot: &&u32| emptied.contains(&(*slot / UNITS_IN_PAGE));
        assert!(slots.iter().filter(goes).any(|&slot| filled.put(slot)));
        filled.check_books();
    }
}

#[test]
fn the_kernel_is_told_only_of_the_runs_that_have_new_pages() {
    let mut filled = Filled::default();
    filled.rise(PAGES_IN_CHUNK as usize);
    let chunk = filled.pages.chunks[0].as_mut().unwrap();
    // Each is 64 KiB, and so whole pages for kernels with large ones too.
    let (old, new) = (0xffff << 16, 0xffff << 48);
    chunk.released = old | new;
    chunk.give_back(new);
    // SAFETY: every page was filled.
    let is_zero = |page| unsafe { is_all(chunk.base.add(page * PAGE_BYTES), PAGE_BYTES, 0) };
    assert_eq!([16, 48].map(is_zero), [false, true]);
}

#[test]
fn a_single_peak_leaves_a_few_pages_and_no_empty_chunk() {
    let mut filled = Filled::default();
    assert!(filled.wave(300) > 0);
    assert!((KEPT_PAGES..2 * KEPT_PAGES).contains(&filled.held()));
    assert!(filled.pages.chunks.iter().flatten().count() <= 2);
    assert!(!filled.pages.trim());
}

#[test]
fn a_modest_ebb_and_flow_gives_nothing_back() {
    let mut filled = Filled::default();
    assert_eq!([(); 3].map(|()| filled.wave(KEPT_PAGES)), [0; 3]);
}

#[test]
fn peaks_that_repeat_keep_their_pages_until_the_loop_sleeps() {
    let mut filled = Filled::default();
    let waves = [(); 3].map(|()| filled.wave(2 * MOST_NEEDED_AGAIN));
    assert!(waves[0] > 0 && waves[2] == 0, "{waves:?}");
    // The chunks that were freed have been used again.
    assert!(filled.pages.chunks.len() <= 2 * MOST_NEEDED_AGAIN / PAGES_IN_CHUNK as usize + 1);

    let mut held = filled.held();
    while filled.pages.trim() {
        held -= KEPT_PAGES;
        assert_eq!(filled.held(), held);
    }
    assert!((KEPT_PAGES..2 * KEPT_PAGES).contains(&(held - MOST_NEEDED_AGAIN)));
    filled.check_books();
}
