//! Running one handler.

use std::any::Any;
use std::cell::RefMut;
use std::rc::Rc;

use super::callbacks::{Ending, guarded};
use super::{Call, Core, Data, Flags, Inner, Life};
use crate::sys::Callback;
use crate::{Enabled, SourceId, SourceKind, State};

impl Core {
    /// Runs the next handler, if there is one. Returns `false` if instead the loop has finished.
    #[inline(always)]
    pub(super) fn dispatch_next(
        self: &Rc<Self>,
        state: &mut dyn Any,
        mut inner: RefMut<'_, Inner>,
    ) -> bool {
        let next = if inner.exit_code.is_none() {
            self.phase.set(State::Running);
            inner.take_pending()
        } else {
            self.phase.set(State::Exiting);
            let Some(index) = inner.next_exit() else {
                self.life.set(Life::Finished);
                return false;
            };
            Some(index)
        };
        if let Some(index) = next {
            self.run_handler(state, inner, index);
        }
        true
    }

    #[inline(always)]
    fn run_handler(self: &Rc<Self>, state: &mut dyn Any, mut inner: RefMut<'_, Inner>, index: u32) {
        let id = inner.table.id(index);
        let slot = &mut inner.table[index];
        slot.flags -= Flags::PENDING;
        let word = match &slot.data {
            Data::Timer(timer) => timer.time(),
            Data::Watch(watch) => watch.word(),
        };
        let marks_posts = slot.kind != SourceKind::Post;
        let mut callback = slot.callback.take().expect("handlers do not nest");
        if slot.enabled == Enabled::Oneshot {
            inner.turn_off(index);
        }
        if marks_posts {
            inner.mark_posts();
        }
        inner.running = Some(id);
        let timed = inner.times_handlers();
        drop(inner);

        let ending = if timed {
            self.call_timed(&mut callback, state, id, word)
        } else {
            guarded(|| {
                callback.call(Call {
                    state,
                    core: self,
                    id,
                    word,
                })
            })
        };

        let orphan = self.put_back(id, callback, marks_posts);
        self.conclude(id, ending);
        if let Some(orphan) = orphan {
            // Its destructor counts as part of the handler, and may add a post.
            drop(orphan);
            if marks_posts && let Ok(mut inner) = self.edit() {
                inner.mark_posts();
            }
        }
    }

    #[cold]
    fn call_timed(
        self: &Rc<Self>,
        callback: &mut Callback,
        state: &mut dyn Any,
        id: SourceId,
        word: u64,
    ) -> Ending {
        let timing = self.start_timing(id);
        guarded(|| {
            let outcome = callback.call(Call {
                state,
                core: self,
                id,
                word,
            });
            self.finish_timing(timing);
            outcome
        })
    }

    /// Returns the handler if its source is gone.
    #[inline(always)]
    fn put_back(&self, id: SourceId, callback: Callback, marks_posts: bool) -> Option<Callback> {
        let mut inner = self.inner.borrow_mut();
        inner.running = None;
        if inner.table.get(id).is_none() {
            return Some(callback);
        }
        let slot = &mut inner.table[id.index];
        let empty = slot.callback.replace(callback);
        std::mem::forget(empty);
        // A descriptor needs nothing done to be reported again.
        let waits = !slot.is_io()
            && slot.is_live()
            && !slot.flags.intersects(Flags::PENDING | Flags::PARKED);
        if (waits || inner.idle_posts.first().is_some()) && !self.is_forked() {
            // Posts go ahead of a defer that runs again.
            if marks_posts {
                inner.mark_posts();
            }
            if waits {
                inner.await_next_event(id.index);
            }
        }
        None
    }
}

impl Inner {
    /// The source to run, unless there is none or it has just reached its rate limit.
    #[inline(always)]
    fn take_pending(&mut self) -> Option<u32> {
        let index = self.pending.pop(&mut self.table)?;
        (!self.table[index].flags.contains(Flags::HAS_RATELIMIT) || self.admit(index))
            .then_some(index)
    }

    /// Readies a source that stayed live through its handler. Doing it
    /// afterwards puts it behind any equal that the handler made pending.
    #[inline(always)]
    fn await_next_event(&mut self, index: u32) {
        match self.table[index].kind {
            SourceKind::Defer => self.raise(index),
            SourceKind::Timer | SourceKind::Periodic => self.queue_timer(index),
            SourceKind::Post => self.park_post(index),
            SourceKind::Exit => self.requeue_exit(index),
            _ => {}
        }
    }
}
