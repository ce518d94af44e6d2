//! How each kind's events become items that can be kept.

use std::marker::PhantomData;

use sdevent::Received;
use sdevent::kind::{Channel, Kind};

/// A kind whose events can be kept for a task: any whose event is an owned value or a reference
/// to one that can be cloned, and channels, whose item is one message. The compiler works out `How`.
/// For other kinds there is [`stream_with`](super::BuilderExt::stream_with).
pub trait Awaitable<How>: Kind {
    /// What the task gets.
    type Item: 'static;

    /// The item for `event`, if there is one.
    fn item(event: Self::Event<'_>) -> Option<Self::Item>;
}

/// Keeps the implementations below from overlapping.
#[derive(Debug)]
pub struct Moved<T>(PhantomData<T>);
#[derive(Debug)]
pub struct Cloned<T>(PhantomData<T>);
#[derive(Debug)]
pub struct OneMessage;

impl<T: 'static, K: for<'a> Kind<Event<'a> = T>> Awaitable<Moved<T>> for K {
    type Item = T;

    fn item(event: T) -> Option<T> {
        Some(event)
    }
}

impl<T: Clone + 'static, K: for<'a> Kind<Event<'a> = &'a T>> Awaitable<Cloned<T>> for K {
    type Item = T;

    fn item(event: Self::Event<'_>) -> Option<T> {
        Some(event.clone())
    }
}

impl<T: 'static> Awaitable<OneMessage> for Channel<T> {
    type Item = T;

    fn item(event: Received<'_, T>) -> Option<T> {
        match event {
            Received::Messages(mut messages) => messages.next(),
            Received::Closed => None,
        }
    }
}
