//! Each thread's default loop, which the thread holds no reference to.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Shared, so that a loop can resign from another thread, even after its own has ended.
type Seat = Arc<AtomicPtr<()>>;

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
    pub(crate) fn new() -> Self {
        // SAFETY: it takes no argument.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t;
        Self {
            seat: Seat::default(),
            thread,
        }
    }

    /// Makes `event`, the loop that has this mark, this thread's default.
    pub(crate) fn take_seat(&self, event: *mut ()) {
        self.seat.store(event, Release);
        SEAT.with(|slot| slot.set(Some(Arc::clone(&self.seat))));
    }

    pub(crate) fn resign(&self) {
        self.seat.store(null_mut(), Release);
        // On its own thread, this frees the seat.
        current();
    }

    pub(crate) fn is_this_threads(&self) -> bool {
        current().is_some_and(|event| event.as_ptr() == self.seat.load(Acquire))
    }
}

pub(crate) fn current() -> Option<NonNull<()>> {
    SEAT.with(|slot| {
        let seat = slot.take()?;
        let event = NonNull::new(seat.load(Acquire))?;
        slot.set(Some(seat));
        Some(event)
    })
}
