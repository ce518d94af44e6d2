//! What a random program holds in C.

use std::cell::{Cell, RefCell};
use std::ptr::with_exposed_provenance_mut;

use anyhow::{Result, ensure};
use sdevent::{EventLoop, LoopHandle};
use sdevent_capi::SharedLoop;
use sdevent_test_support::c_api::{Loop, Source};
use sdevent_test_support::random::Slot;

use crate::c_library::{C, pointer_to};

/// What the program has for each slot, the newest last. A slot's older sources live on.
pub(super) type BySlot<T> = RefCell<Vec<(Slot, T)>>;

/// The program's references, one entry for each.
#[derive(Default)]
pub(super) struct CSide {
    pub(super) loops: RefCell<Vec<Loop>>,
    pub(super) sources: BySlot<Source>,
    /// The source whose callback is running.
    pub(super) running: Cell<Option<(Slot, Source)>>,
}

impl CSide {
    /// Borrows Rust's loop, or makes one.
    pub(super) fn new(owner: Option<&EventLoop>, as_default: bool) -> Result<(Self, LoopHandle)> {
        let mut e = Loop::default();
        let made = match owner {
            Some(owner) => return Ok(Self::holding(&SharedLoop::new(owner))),
            None if as_default => (C.event.default)(&mut e) == 1,
            None => (C.event.new)(&mut e) == 0,
        };
        ensure!(made, "no new loop");
        // SAFETY: the loop is live, and this thread's alone.
        let shared = unsafe { SharedLoop::from_ptr(with_exposed_provenance_mut(e.0)) }?;
        (C.event.unref)(e);
        Ok(Self::holding(&shared))
    }

    fn holding(shared: &SharedLoop) -> (Self, LoopHandle) {
        let this = Self::default();
        this.loops
            .borrow_mut()
            .push((C.event.add_ref)(pointer_to(shared)));
        (this, shared.handle())
    }

    pub(super) fn release_all(&self) {
        for e in self.loops.take() {
            (C.event.unref)(e);
        }
        for (_, source) in self.sources.take() {
            (C.source.unref)(source);
        }
    }
}
