//! Handing out and taking back the memory of nodes.

use std::cell::{Cell, Ref, RefCell};
use std::marker::PhantomData;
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
    /// By size. Their pages count them as used, and their count of references is zero.
    recent: [Recent; MOST_UNITS + 1],
    pages: RefCell<Pages>,
}

/// A stack of freed nodes, each of which points to the next from its first unit's last word.
#[derive(Default)]
struct Recent {
    top: Cell<Option<NonNull<u8>>>,
    len: Cell<usize>,
}

impl Recent {
    const LINK: usize = UNIT - size_of::<usize>();

    /// # Safety
    /// `node` is a node's memory that nothing refers to.
    #[inline(always)]
    unsafe fn push(&self, node: NonNull<u8>) {
        // SAFETY: the caller's promise. The header, which may still be read, ends before the link.
        unsafe {
            node.add(Self::LINK)
                .cast()
                .write(self.top.replace(Some(node)))
        };
        self.len.update(|len| len + 1);
    }

    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let node = self.top.get()?;
        // SAFETY: `push` wrote the link.
        self.top.set(unsafe { node.add(Self::LINK).cast().read() });
        self.len.update(|len| len - 1);
        Some(node)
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
            recent: Default::default(),
            pages: RefCell::default(),
        })
    }

    /// Room for a node, which the caller must fill before anything else uses the pool.
    #[inline(always)]
    pub(super) fn allocate(self: &Rc<Self>, units: usize) -> NonNull<u8> {
        // SAFETY: an `Rc` is one pointer that is not null. The node takes over this reference.
        let owner = unsafe { std::mem::transmute::<Rc<Self>, NonNull<()>>(Rc::clone(self)) };
        // The borrow also proves that nobody is reading the header of a recent node.
        let mut pages = self.pages.borrow_mut();
        let node = self.recent[units]
            .pop()
            .unwrap_or_else(|| pages.take(units, owner));
        set_poisoned(node, units * UNIT, false);
        node
    }

    /// Takes back what [`allocate`](Self::allocate) gave, and with it a reference to `this`.
    ///
    /// # Safety
    /// `node` came from `this` with that size, and nothing refers to it.
    #[inline(always)]
    pub(super) unsafe fn free(this: Rc<Self>, node: NonNull<u8>, units: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if (0..MOST_RECENT).contains(&this.recent[units].len.get()) {
                this.recent[units].push(node)
            } else {
                this.put(node, units)
            }
        }
    }

    /// # Safety
    /// As [`free`](Self::free).
    #[inline(never)]
    unsafe fn put(&self, node: NonNull<u8>, units: usize) {
        let put = |node| {
            set_poisoned(node, units * UNIT, true);
            // SAFETY: the caller's promise, which holds for the recent nodes too.
            self.pages.borrow_mut().put(unsafe { slot_of(node) }, units)
        };
        // A peak is ebbing, and its first nodes to go must not keep their pages.
        if put(node) {
            std::iter::from_fn(|| self.recent[units].pop()).for_each(|node| _ = put(node));
        }
    }

    /// The nodes by slot. None can be made or freed meanwhile.
    #[inline]
    pub(crate) fn headers(&self) -> Headers<'_, O> {
        Headers(self.pages.borrow(), PhantomData)
    }

    /// Gives back a slice of the memory that a busy loop kept. Returns whether there was any.
    pub(crate) fn trim_pool(&self) -> bool {
        self.pages.borrow_mut().trim()
    }
}

pub(crate) struct Headers<'a, O>(Ref<'a, Pages>, PhantomData<O>);

impl<O> Headers<'_, O> {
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

impl<O> TimerStore for Headers<'_, O> {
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
    // SAFETY: they only change the sanitizer's records for memory that the pool owns.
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
