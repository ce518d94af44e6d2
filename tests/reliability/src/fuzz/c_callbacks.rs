//! The callbacks of a random program's C sources.

use std::cell::RefCell;
use std::ffi::c_int;
use std::rc::{Rc, Weak};

use sdevent_test_support::c_api::{Source, Userdata};

use super::world::World;
use crate::c_library::C;

thread_local! {
    /// For the callbacks, whose userdata is their slot.
    pub(super) static WORLD: RefCell<Weak<World>> = const { RefCell::new(Weak::new()) };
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
