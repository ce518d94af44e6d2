//! A source's handler, and how the loop calls it without knowing its type.

use std::marker::PhantomData;
use std::pin::Pin;

use super::control::Control;
use super::definition::Kind;
use crate::api::{Context, Handle};
use crate::engine::{Node, Parts};
use crate::node::{Behaviour, Class, ErasedState, Role};
use crate::types::{Error, Outcome};

/// A handler that needs more than a closure: data that handles can reach, or a place that never
/// moves, as a future does. See [`Builder::attach_with`](crate::Builder::attach_with).
pub trait Handler<S, K: Kind>: 'static {
    /// Stored with the source, for [`Handle::data`].
    type Data: 'static;

    /// Handles one event.
    ///
    /// # Errors
    /// They are the source's failure.
    fn handle(
        self: Pin<&mut Self>,
        data: &Self::Data,
        state: &mut S,
        cx: &Context<S, K>,
        event: K::Event<'_>,
    ) -> Outcome;

    /// What the loop calls. A handler that replaces it gets the state whatever `S` it was attached with.
    ///
    /// # Errors
    /// As [`handle`](Self::handle).
    #[inline(always)]
    fn handle_erased(
        self: Pin<&mut Self>,
        data: &Self::Data,
        state: &mut ErasedState<'_>,
        cx: &Context<S, K>,
        event: K::Event<'_>,
    ) -> Outcome
    where
        S: 'static,
    {
        self.handle(data, state.get().ok_or_else(wrong_state)?, cx, event)
    }

    /// The source has been removed, and its kind and handler have been dropped.
    fn dropped(_data: &Self::Data, _source: &Handle<K>) {}

    /// Whether there is any need to call [`dropped`](Self::dropped).
    const HEARS_OF_DROP: bool = true;
}

pub(super) struct Closure<F>(pub(super) F);

/// It never pins the closure.
impl<F> Unpin for Closure<F> {}

impl<S, K: Kind, F> Handler<S, K> for Closure<F>
where
    F: FnMut(&mut S, &Context<S, K>, K::Event<'_>) -> Outcome + 'static,
{
    type Data = ();
    const HEARS_OF_DROP: bool = false;

    #[inline(always)]
    fn handle(
        self: Pin<&mut Self>,
        (): &(),
        state: &mut S,
        cx: &Context<S, K>,
        event: K::Event<'_>,
    ) -> Outcome {
        (self.get_mut().0)(state, cx, event)
    }
}

/// A handler that removes its source and then calls `handler`.
pub(crate) fn once<S, K: Kind>(
    handler: impl FnOnce(&mut S, &Context<S, K>, K::Event<'_>) -> Outcome,
) -> impl FnMut(&mut S, &Context<S, K>, K::Event<'_>) -> Outcome {
    let mut handler = Some(handler);
    move |state, cx, event| {
        cx.as_ref().remove();
        handler
            .take()
            .map_or(Ok(()), |handler| handler(state, cx, event))
    }
}

/// The nodes of one kind with one handler.
pub(super) struct Typed<S, K, H, const IS_HELPER: bool>(PhantomData<(S, K, H)>);

impl<S: 'static, K: Kind, H: Handler<S, K>, const IS_HELPER: bool> Behaviour<Parts>
    for Typed<S, K, H, IS_HELPER>
{
    type Data = H::Data;
    type Kind = K;
    type Handler = H;

    const CLASS: Class = Class {
        role: K::ROLE,
        kind: K::KIND,
        allows_ratelimit: K::ALLOWS_RATELIMIT,
        is_connection: K::IS_CONNECTION,
        is_helper: IS_HELPER,
    };
    const HEARS_OF_DROP: bool = H::HEARS_OF_DROP;

    #[inline(always)]
    fn dispatch(
        node: &Node,
        (data, kind, handler): (&H::Data, &K, Pin<&mut H>),
        state: &mut ErasedState<'_>,
    ) -> Outcome {
        let mut had_event = false;
        let outcome = kind.dispatch(Control::view(node), |event| {
            had_event = true;
            handler.handle_erased(data, state, Context::view(node), event)
        });
        if K::ROLE == Role::Open && !had_event {
            return outcome.and(node.owner().give_shot_back(node).map_err(Into::into));
        }
        outcome
    }

    #[inline]
    fn dropped(node: &Node, data: &H::Data) {
        H::dropped(data, Handle::view(node));
    }
}

#[cold]
fn wrong_state() -> Box<dyn std::error::Error + Send + Sync> {
    Error::WrongState.into()
}
