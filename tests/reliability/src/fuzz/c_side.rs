//! What a random program holds in C, and its C callbacks.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::ptr::with_exposed_provenance_mut;
use std::rc::{Rc, Weak};

use anyhow::{Result, ensure};
use sdevent::{EventLoop, LoopHandle};
use sdevent_capi::SharedLoop;
use sdevent_test_support::c_api::{Loop, Source, Userdata};
use sdevent_test_support::random::Slot;

use super::world::{BySlot, World};
use crate::c_library::{C, pointer_to};

/// The program's references, one entry for each.
#[derive(Default)]
pub(super) struct CSide {
    pub(super) loops: RefCell<Vec<Loop>>,
    pub(super) sources: BySlot<Source>,
    /// The source whose callback is running.
    pub(super) running: Cell<Option<(Slot, Source)>>,
}

thread_local! {
    /// For the callbacks, whose userdata is their slot.
    pub(super) static WORLD: RefCell<Weak<World>> = const { RefCell::new(Weak::new()) };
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

fn world() -> Rc<World> {
    WORLD
        .with_borrow(Weak::upgrade)
        .expect("a program is running")
}

pub(super) extern "C" fn on_plain(source: Source, slot: Userdata) -> c_int {
    let world = world();
    world.c.running.set(Some((slot, source)));
    world.run_as_handler(slot);
    if world.may_end() && world.dice().one_in(4) {
        world.c.release_all();
    }
    world.c.running.set(None);
    // A source outlives its callback, whatever that did.
    assert_eq!((C.source.get_userdata)(source), slot);
    if world.dice().one_in(16) {
        -libc::EIO
    } else {
        0
    }
}

pub(super) extern "C" fn on_io(source: Source, _: c_int, _: u32, slot: Userdata) -> c_int {
    on_plain(source, slot)
}

pub(super) extern "C" fn on_time(source: Source, _: u64, slot: Userdata) -> c_int {
    on_plain(source, slot)
}

pub(super) extern "C" fn on_record<T: Copy>(source: Source, record: &T, slot: Userdata) -> c_int {
    let code = on_plain(source, slot);
    // The record too must outlive the callback.
    std::hint::black_box(*record);
    code
}

/// Its source has a count on the world, so a call too many or too few shows.
pub(super) extern "C" fn on_destroy(_: Userdata) {
    // SAFETY: the count was taken when this callback was set.
    unsafe { Rc::from_raw(Rc::as_ptr(&world())) }.run_as_callback(None);
}
