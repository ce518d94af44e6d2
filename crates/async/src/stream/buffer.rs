//! Where an awaited source's handler leaves its events.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;

use sdevent::kind::{Handler, Kind};
use sdevent::{Context, Failure, Handle, OnError, Outcome, Result};

use crate::task::{WaiterSlot, copy_of};

pub(super) struct Buffer<T> {
    items: RefCell<VecDeque<Outcome<T>>>,
    pub(super) waiter: WaiterSlot,
    /// The program may have paused the source too, and that is not ours to undo.
    has_paused: Cell<bool>,
}

impl<T: 'static> Buffer<T> {
    pub(super) fn new() -> Self {
        Self {
            items: RefCell::default(),
            waiter: WaiterSlot::default(),
            has_paused: Cell::default(),
        }
    }

    pub(super) fn of<K>(source: &Handle<K>) -> &Self {
        source.data().expect("`stream_with` attached it with this")
    }

    pub(super) fn has_news(&self) -> bool {
        !self.items.borrow().is_empty()
    }

    pub(super) fn take(&self) -> Outcome<Option<T>> {
        self.items.borrow_mut().pop_front().transpose()
    }

    pub(super) fn make_room<K>(&self, source: &Handle<K>) -> Result<()> {
        if self.has_paused.get() {
            source.resume()?;
            self.has_paused.set(false);
        }
        Ok(())
    }

    /// Keeps a failure that ends the stream.
    pub(super) fn note(&self, failure: &Failure) {
        if failure.action != OnError::Continue {
            let error = copy_of(&*failure.error);
            self.items.borrow_mut().push_back(Err(error));
            self.waiter.wake();
        }
    }
}

/// The handler, around what makes an item of an event.
pub(super) struct Fills<F>(pub(super) F);

impl<F> Unpin for Fills<F> {}

impl<S, K: Kind, T: 'static, F> Handler<S, K> for Fills<F>
where
    F: FnMut(K::Event<'_>) -> Option<T> + 'static,
{
    type Data = Buffer<T>;

    fn handle(
        self: Pin<&mut Self>,
        buffer: &Buffer<T>,
        _: &mut S,
        cx: &Context<S, K>,
        event: K::Event<'_>,
    ) -> Outcome {
        let item = (self.get_mut().0)(event);
        buffer.items.borrow_mut().extend(item.map(Ok));
        // Pausing may take a system call, so a reader that keeps up is spared it.
        // Even a skipped event wakes, since it may have been the last.
        if !buffer.waiter.wake() && buffer.has_news() {
            buffer.has_paused.set(cx.as_ref().pause().is_ok());
        }
        Ok(())
    }

    fn dropped(buffer: &Buffer<T>, _: &Handle<K>) {
        buffer.waiter.wake();
    }
}
