//! Giving up on a future.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use sdevent::{Clock, Error, Monotonic, Result};

use super::sleep::Sleep;

pin_project! {
    /// The future of [`timeout`].
    #[must_use = "a timeout does nothing unless it is awaited"]
    #[derive(Debug)]
    pub struct Timeout<F, C = Monotonic> {
        #[pin]
        future: F,
        limit: Sleep<C>,
    }
}

/// Awaits `future` until `limit`: a `Duration`, a [`Timestamp`](sdevent::Timestamp) on any clock,
/// or a [`Sleep`] with an accuracy. A result that is there when the time is up still counts.
///
/// # Errors
/// [`Error::TimedOut`], and those of a [`Sleep`].
pub fn timeout<F: IntoFuture, C: Clock>(
    limit: impl Into<Sleep<C>>,
    future: F,
) -> Timeout<F::IntoFuture, C> {
    Timeout {
        future: future.into_future(),
        limit: limit.into(),
    }
}

impl<F: Future, C: Clock> Future for Timeout<F, C> {
    type Output = Result<F::Output>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(output) = this.future.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        Poll::Ready(ready!(Pin::new(this.limit).poll(cx)).and(Err(Error::TimedOut)))
    }
}
