//! Handing out and taking back the memory of nodes.

use std::cell::{Ref, RefCell};
use std::ops::Deref;
use std::ptr::NonNull;
use std::rc::Rc;

use sdevent_clock::{Timer, TimerStore};

use super::header::Header;
use super::pages::{MOST_UNITS, Pages, UNIT, slot_of};

/// How many freed nodes of each size wait for the next source, while they are still in the cache.
/// AddressSanitizer must see every node as freed.
const MOST_RECENT: usize = if cfg!(sdevent_asan) { 0 } else { 16 };

/// An `O`, and the pool of its nodes. Each node keeps both alive.
pub(crate) struct Pooled<O> {
    owner: O,
    pool: RefCell<Pool>,
}

#[derive(Default)]
struct Pool {
    /// By size. Their pages count them as used, and their count of references is zero.
    recent: [Vec<NonNull<u8>>; MOST_UNITS + 1],
    pages: Pages,
}

impl Pool {
    /// # Safety
    /// `node` came from this pool with that size, and nothing refers to it.
    #[inline(never)]
    unsafe fn put(&mut self, node: NonNull<u8>, units: usize) {
        let mut put = |node| {
            set_poisoned(node, units * UNIT, true);
            // SAFETY: the caller's promise, which holds for the recent nodes too.
            self.pages.put(unsafe { slot_of(node) }, units)
        };
        // A peak is ebbing, and its first nodes to go must not keep their pages.
        if put(node) {
            self.recent[units].drain(..).for_each(|node| _ = put(node));
        }
    }
}

impl<O> Deref for Pooled<O> {
    type Target = O;

    #[inline]
    fn deref(&self) -> &O {
        &self.owner
    }
}

impl<O> Pooled<O> {
    pub(crate) fn new(owner: O) -> Rc<Self> {
        Rc::new(Self {
            owner,
            pool: RefCell::default(),
        })
    }

    /// Room for a node, which the caller must fill before anything else uses the pool.
    #[inline]
    pub(super) fn allocate(self: &Rc<Self>, units: usize) -> NonNull<u8> {
        // SAFETY: an `Rc` is one pointer that is not null. The node takes over this reference.
        let owner = unsafe { std::mem::transmute::<Rc<Self>, NonNull<()>>(Rc::clone(self)) };
        let mut pool = self.pool.borrow_mut();
        let node = pool.recent[units]
            .pop()
            .unwrap_or_else(|| pool.pages.take(units, owner));
        set_poisoned(node, units * UNIT, false);
        node
    }

    /// Takes back what [`allocate`](Self::allocate) gave, and with it a reference to `this`.
    ///
    /// # Safety
    /// `node` came from `this` with that size, and nothing refers to it.
    #[inline]
    pub(super) unsafe fn free(this: Rc<Self>, node: NonNull<u8>, units: usize) {
        let mut pool = this.pool.borrow_mut();
        if (0..MOST_RECENT).contains(&pool.recent[units].len()) {
            pool.recent[units].push(node);
        } else {
            // SAFETY: the caller's promise.
            unsafe { pool.put(node, units) }
        }
    }

    /// The nodes by slot. None can be made or freed meanwhile.
    #[inline]
    pub(crate) fn headers(&self) -> Headers<'_> {
        Headers(Ref::map(self.pool.borrow(), |pool| &pool.pages))
    }

    /// Gives back a slice of the memory that a busy loop kept. Returns whether there was any.
    pub(crate) fn trim_pool(&self) -> bool {
        self.pool.borrow_mut().pages.trim()
    }
}

pub(crate) struct Headers<'a>(Ref<'a, Pages>);

impl Headers<'_> {
    /// The node at `slot`, which may be one that was freed recently.
    #[inline]
    pub(super) fn get(&self, slot: u32) -> Option<(NonNull<u8>, &Header)> {
        // SAFETY: every node starts with its header, which stays valid while its page counts it.
        self.0
            .get(slot)
            .map(|node| (node, unsafe { node.cast().as_ref() }))
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = u32> {
        self.0.slots()
    }

    #[inline]
    fn of_timer(&self, slot: u32) -> &Header {
        self.get(slot).expect("a queued timer has a node").1
    }
}

impl TimerStore for Headers<'_> {
    #[inline]
    fn timer(&self, slot: u32) -> &Timer {
        &self.of_timer(slot).timer
    }

    #[inline]
    fn rank(&self, slot: u32) -> u64 {
        self.of_timer(slot).serial
    }
}

/// Without this, the pool would hide every use after free from AddressSanitizer.
#[cfg(sdevent_asan)]
fn set_poisoned(start: NonNull<u8>, size: usize, poisoned: bool) {
    unsafe extern "C" {
        fn __asan_poison_memory_region(start: NonNull<u8>, size: usize);
        fn __asan_unpoison_memory_region(start: NonNull<u8>, size: usize);
    }
    // SAFETY: they only change the sanitizer's books for memory that the pool owns.
    unsafe {
        if poisoned {
            __asan_poison_memory_region(start, size)
        } else {
            __asan_unpoison_memory_region(start, size)
        }
    }
}

#[cfg(not(sdevent_asan))]
#[inline]
fn set_poisoned(_: NonNull<u8>, _: usize, _: bool) {}
