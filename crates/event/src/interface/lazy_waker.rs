//! std's wakers, for a kind that polls a future.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::ptr::null;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::{Wake, Waker};

use super::control::Control;
use crate::api::EventLoop;
use crate::engine::Core;
use crate::sys::{Letter, waker};
use crate::types::Result;

thread_local! {
    /// This thread's loops that have lent a waker.
    static LOOPS: RefCell<Vec<Weak<Core>>> = const { RefCell::new(Vec::new()) };
    /// The waker that is lent out on this thread, until it wakes itself.
    static LENT: Cell<*const Letter> = const { Cell::new(null()) };
}

/// One source's [`Waker`], which takes memory only while a future keeps a clone of it.
///
/// Woken by a handler of the source's own loop, it does [`Control::mark_ready_in_batch`]. From
/// anywhere else it works as a [`Remote`](super::Remote). It is not for signal handlers.
pub struct LazyWaker(Cell<Option<Arc<Letter>>>);

impl LazyWaker {
    /// A waker for a source of `ev`.
    ///
    /// # Errors
    /// As [`Control::remote`].
    #[inline]
    pub fn new<S>(ev: &EventLoop<S>) -> Result<Self> {
        ev.core.check_open()?;
        ev.core.open_inbox().map(|_| Self(Cell::new(None)))
    }

    /// Lends the waker of `source` to `action`.
    ///
    /// # Panics
    /// If `source` is not of the loop that this was made for.
    #[inline(always)]
    pub fn lend<K, R>(&self, source: &Control<K>, action: impl FnOnce(&Waker) -> R) -> R {
        let core = source.node.owner();
        let letter = self.0.take().unwrap_or_else(|| {
            let letter = core.spare_letter.take().unwrap_or_else(|| new_letter(core));
            letter.set_address(source.id());
            letter
        });
        let outer = RestoresLent(LENT.replace(Arc::as_ptr(&letter)));
        let result = waker::lend(&letter, action);
        if LENT.get().is_null() && source.exists() {
            core.mark_ready_in_batch(&source.node);
        }
        drop(outer);
        // Even a posted letter counts, so none that is passed on can still be woken.
        if Arc::strong_count(&letter) == 1 {
            core.spare_letter.set(Some(letter));
        } else {
            self.0.set(Some(letter));
        }
        result
    }
}

struct RestoresLent(*const Letter);

impl Drop for RestoresLent {
    #[inline]
    fn drop(&mut self) {
        LENT.set(self.0);
    }
}

#[inline(never)]
fn new_letter(core: &Rc<Core>) -> Arc<Letter> {
    // While the thread ends, wakers take the way of other threads.
    _ = LOOPS.try_with(|loops| {
        let mut loops = loops.borrow_mut();
        if !loops.iter().any(|known| known.as_ptr() == Rc::as_ptr(core)) {
            loops.retain(|known| known.strong_count() > 0);
            loops.push(Rc::downgrade(core));
        }
    });
    Letter::new(core.inbox().expect("the waker was made for this loop"))
}

impl Wake for Letter {
    #[inline]
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    #[inline]
    fn wake_by_ref(self: &Arc<Self>) {
        if LENT.get() == Arc::as_ptr(self) {
            LENT.set(null());
        } else {
            wake_another(self);
        }
    }
}

#[inline(never)]
fn wake_another(letter: &Arc<Letter>) {
    // A loop that is not running may be waiting in a host, which only the eventfd wakes.
    let runs_here = |core: &Rc<Core>| {
        let is_its_inbox = |inbox| Arc::ptr_eq(inbox, &letter.inbox);
        core.is_running.get() && core.inbox().is_some_and(is_its_inbox)
    };
    let own = LOOPS.try_with(|loops| {
        let loops = loops.borrow();
        loops.iter().filter_map(Weak::upgrade).find(runs_here)
    });
    match own {
        Ok(Some(core)) => {
            if let Some(node) = core.addressee(letter) {
                core.mark_ready_in_batch(&node);
            }
        }
        _ => letter.post(),
    }
}

impl fmt::Debug for LazyWaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LazyWaker").finish_non_exhaustive()
    }
}
