//! What a callback knows of its surroundings, and giving a source its lesser callbacks.

use std::cell::RefCell;
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use super::event_loop::EventLoop;
use super::handle::Handle;
use crate::engine::{FailureHook, Hook, Node, Parts};
use crate::node::{ErasedState, view};
use crate::types::{Error, Failure, Outcome, Result};

view! {
    /// What a handler knows of its surroundings: the loop, which it derefs to, and its own source.
    pub struct Context<S, K>(node: Node);
}

impl<S, K> Context<S, K> {
    /// The source whose handler is running.
    #[inline]
    pub fn source(&self) -> Handle<K> {
        Handle::wrap(self.node.clone())
    }
}

impl<S, K> Deref for Context<S, K> {
    type Target = EventLoop<S>;

    #[inline]
    fn deref(&self) -> &EventLoop<S> {
        EventLoop::view(self.node.owner())
    }
}

/// The source, without taking a reference to it.
impl<S, K> AsRef<Handle<K>> for Context<S, K> {
    #[inline]
    fn as_ref(&self) -> &Handle<K> {
        Handle::view(&self.node)
    }
}

impl<S, K> fmt::Debug for Context<S, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Context").field(&self.node.id()).finish()
    }
}

pub(crate) fn hook<S: 'static, K>(
    mut callback: impl FnMut(&mut S, &Context<S, K>) -> Outcome + 'static,
) -> Hook<Parts> {
    Rc::new(RefCell::new(
        move |node: &Node, state: &mut ErasedState<'_>| {
            callback(state.get().ok_or(Error::WrongState)?, Context::view(node))
        },
    ))
}

pub(crate) fn failure_hook<S: 'static, K>(
    earlier: Option<FailureHook<Parts>>,
    mut callback: impl FnMut(&mut S, &Context<S, K>, &Failure) + 'static,
) -> FailureHook<Parts> {
    Rc::new(RefCell::new(
        move |node: &Node, state: &mut ErasedState<'_>, failure: &Failure| {
            if let Some(earlier) = &earlier {
                earlier.borrow_mut()(node, state, failure);
            }
            if let Some(state) = state.get() {
                callback(state, Context::view(node), failure);
            }
        },
    ))
}

impl<S: 'static> EventLoop<S> {
    /// Runs `callback` in each iteration before the loop polls, for as long as
    /// `source` is enabled and not rate-limited. Its errors count as the source's.
    ///
    /// # Errors
    /// [`Error::WrongKind`] for an exit source; [`Error::InvalidArgument`] for another loop's source.
    #[doc(alias = "sd_event_source_set_prepare")]
    pub fn set_prepare<K>(
        &self,
        source: &Handle<K>,
        callback: impl FnMut(&mut S, &Context<S, K>) -> Outcome + 'static,
    ) -> Result<()> {
        self.own(source)?
            .core_if_open()?
            .set_prepare(&source.node, Some(hook(callback)))
    }

    /// Runs `callback` whenever `source` comes back from being rate-limited
    /// because the interval is over. Its errors count as the source's.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] for another loop's source.
    #[doc(alias = "sd_event_source_set_ratelimit_expire_callback")]
    pub fn set_ratelimit_expiry<K>(
        &self,
        source: &Handle<K>,
        callback: impl FnMut(&mut S, &Context<S, K>) -> Outcome + 'static,
    ) -> Result<()> {
        self.own(source)?
            .core()?
            .extras(&source.node)
            .expiry
            .replace(Some(hook(callback)));
        Ok(())
    }

    fn own<'a, K>(&self, source: &'a Handle<K>) -> Result<&'a Handle<K>> {
        Rc::ptr_eq(&self.core, source.node.owner())
            .then_some(source)
            .ok_or(Error::InvalidArgument("the source belongs to another loop"))
    }
}
