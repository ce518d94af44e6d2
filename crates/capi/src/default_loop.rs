//! Each thread's default loop, which the thread holds no reference to.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::abi::Answer;
use crate::event::{LoopRef, sd_event};

/// Shared, so that a loop can resign from another thread, even after its own has ended.
type Seat = Arc<AtomicPtr<sd_event>>;

thread_local! {
    /// It has no destructor, so it still works in `atexit` handlers and other destructors.
    static SEAT: ManuallyDrop<Cell<Option<Seat>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// What makes a loop a thread's default.
pub(crate) struct DefaultMark {
    seat: Seat,
    pub(crate) thread: libc::pid_t,
}

impl DefaultMark {
    pub(crate) fn resign(&self) {
        self.seat.store(null_mut(), Release);
        // On its own thread, this frees the seat.
        current();
    }

    pub(crate) fn is_this_threads(&self) -> bool {
        current().is_some_and(|event| event.as_ptr() == self.seat.load(Acquire))
    }
}

pub(crate) fn current() -> Option<NonNull<sd_event>> {
    SEAT.with(|slot| {
        let seat = slot.take()?;
        let event = NonNull::new(seat.load(Acquire))?;
        slot.set(Some(seat));
        Some(event)
    })
}

pub(crate) fn create() -> Answer<LoopRef> {
    let seat = Seat::default();
    let thread = rustix::thread::gettid().as_raw_pid();
    let event = LoopRef::create(Some(DefaultMark {
        seat: Arc::clone(&seat),
        thread,
    }))?;
    seat.store(event.as_ptr(), Release);
    SEAT.with(|slot| slot.set(Some(seat)));
    Ok(event)
}
