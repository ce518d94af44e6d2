//! Awaiting any source: one adapter for all kinds.

mod awaitable;
mod buffer;

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use sdevent::kind::Kind;
use sdevent::{Builder, Enabled, Handle, Outcome, Priority, Result, Source};

pub use self::awaitable::Awaitable;
use self::buffer::{Buffer, Fills};
use crate::task::{Waiter, current};

/// Ends any source's builder with something to await, in place of a handler.
pub trait BuilderExt<K: Kind>: Sized {
    /// Adds the source now, and waits for its first event. Dropping the future removes the source.
    ///
    /// ```
    /// use std::process::Command;
    /// use sdevent_async::prelude::*;
    ///
    /// sdevent_async::run(async |ev| {
    ///     let ending = ev.spawn(&mut Command::new("true")).wait().await?;
    ///     Ok(assert!(ending.status().success()))
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
    /// ```
    ///
    /// # Errors
    /// Those of `attach` and of [`recv`](SourceStream::recv), or that the source ended without an event.
    fn wait<How: 'static>(self) -> Wait<K, K::Item>
    where
        K: Awaitable<How>,
    {
        Wait(self.stream())
    }

    /// Adds the source, and returns its events as a stream.
    ///
    /// # Errors
    /// Those of `attach`.
    fn stream<How: 'static>(self) -> Result<SourceStream<K, K::Item>>
    where
        K: Awaitable<How>,
    {
        self.stream_with(K::item)
    }

    /// As [`stream`](Self::stream), with the items that `item` makes of the events. `None` skips one.
    ///
    /// # Errors
    /// Those of `attach`.
    fn stream_with<T: 'static>(
        self,
        item: impl FnMut(K::Event<'_>) -> Option<T> + 'static,
    ) -> Result<SourceStream<K, T>>;
}

impl<S: 'static, K: Kind> BuilderExt<K> for Builder<'_, S, K> {
    fn stream_with<T: 'static>(
        self,
        item: impl FnMut(K::Event<'_>) -> Option<T> + 'static,
    ) -> Result<SourceStream<K, T>> {
        let source = self
            .on_failure(|_, cx, failure| Buffer::<T>::of(cx.as_ref()).note(failure))
            .attach_with(Buffer::new(), Fills(item))?;
        let stream = SourceStream {
            follows_task: source.priority()? == Priority::NORMAL,
            source,
            item: PhantomData,
        };
        // An inotify source's priority is fixed once the loop has run.
        stream.take_priority_of_task();
        Ok(stream)
    }
}

/// Owns a source, and hands out its events. It ends when the source is off or removed.
///
/// No event is lost, also if a wait for one is dropped: the stream holds at most two, and
/// [pauses](Handle::pause) the source until they have been taken. A source that was left at the
/// normal priority takes that of the task which reads it. The stream derefs to the source's handle.
#[must_use = "dropping a stream removes its source"]
pub struct SourceStream<K, T> {
    source: Source<K>,
    follows_task: bool,
    item: PhantomData<fn() -> T>,
}

impl<K: Kind, T: 'static> SourceStream<K, T> {
    /// Waits for the next event. `None` says that the source is removed, was off already, or has turned
    /// itself off. Turning it off from elsewhere only prolongs a wait, so to end one, remove it.
    ///
    /// # Errors
    /// The failure that turned the source off, which the loop has reported too, and those of [`Handle::resume`].
    pub async fn recv(&mut self) -> Outcome<Option<T>> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    fn poll_recv(&self, cx: &Context<'_>) -> Poll<Outcome<Option<T>>> {
        let buffer = Buffer::<T>::of(&self.source);
        if buffer.has_news() {
            return Poll::Ready(buffer.take());
        }
        if !matches!(self.source.enabled(), Ok(Enabled::On | Enabled::Oneshot)) {
            return Poll::Ready(Ok(None));
        }
        self.take_priority_of_task();
        // Resuming may make the source fail at once, which must find the waiter.
        buffer.waiter.set(Waiter::new(cx));
        buffer.make_room(&self.source)?;
        Poll::Pending
    }

    fn take_priority_of_task(&self) {
        if self.follows_task {
            _ = current::with(|current| self.source.set_priority(current.task.priority()?));
        }
    }
}

impl<K: Kind, T: 'static> Stream for SourceStream<K, T> {
    type Item = Outcome<T>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Outcome<T>>> {
        self.poll_recv(cx).map(Result::transpose)
    }
}

/// The future of [`wait`](BuilderExt::wait).
#[must_use = "dropping a wait removes its source"]
#[derive(Debug)]
pub struct Wait<K, T>(pub(crate) Result<SourceStream<K, T>>);

impl<K: Kind, T: 'static> Future for Wait<K, T> {
    type Output = Outcome<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Outcome<T>> {
        let stream = self.0.as_ref().map_err(Clone::clone)?;
        let event = ready!(stream.poll_recv(cx))?;
        Poll::Ready(
            event.ok_or_else(|| format!("the {} source ended without an event", K::KIND).into()),
        )
    }
}

impl<K, T> Deref for SourceStream<K, T> {
    type Target = Handle<K>;

    fn deref(&self) -> &Handle<K> {
        &self.source
    }
}

impl<K, T> fmt::Debug for SourceStream<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SourceStream").field(&self.id()).finish()
    }
}
