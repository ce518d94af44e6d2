//! Sources without an event: defer, post and exit.

use sdevent_prioq::Heap;

use crate::builder::once;
use crate::engine::{Call, Data, Driver, Flags, Inner};
use crate::kind::stands_for;
use crate::{Builder, Context, Enabled, EventLoop, Handle, Outcome, Result, Source, SourceKind};

/// A source that is always ready. See [`EventLoop::defer`].
#[derive(Debug)]
pub struct Defer(());
stands_for!(Defer, Defer);

/// A source that runs after others have. See [`EventLoop::post`].
#[derive(Debug)]
pub struct Post(());
stands_for!(Post, Post);

/// A source that runs when the loop exits. See [`EventLoop::on_exit`].
#[derive(Debug)]
pub struct OnExit(());
stands_for!(OnExit, Exit);

impl<S: 'static> EventLoop<S> {
    /// A source that runs once, as soon as its priority allows. Left
    /// [on](Enabled::On), it takes turns with its equals and the loop never sleeps.
    #[doc(alias = "sd_event_add_defer")]
    pub fn defer(&self) -> Builder<'_, S, Defer> {
        Builder::new(self, Enabled::Oneshot, Defer(()))
    }

    /// A source that becomes pending whenever a source of another kind runs.
    #[doc(alias = "sd_event_add_post")]
    pub fn post(&self) -> Builder<'_, S, Post> {
        Builder::new(self, Enabled::On, Post(()))
    }

    /// A source that runs once, by priority, after [`exit`](Self::exit) has been called.
    #[doc(alias = "sd_event_add_exit")]
    pub fn on_exit(&self) -> Builder<'_, S, OnExit> {
        Builder::new(self, Enabled::Oneshot, OnExit(()))
    }
}

macro_rules! attach_task {
    ($($kind:ident => $label:ident),*) => {$(
        impl<S: 'static> Builder<'_, S, $kind> {
            /// Adds the source. The handler's event is `()`.
            pub fn attach(
                self,
                mut handler: impl FnMut(&mut S, &Context<S, $kind>, ()) -> Outcome + 'static,
            ) -> Result<Source<$kind>> {
                let callback = move |call: Call<'_>| Context::enter(call, |state, cx| handler(state, cx, ()));
                self.options.add(SourceKind::$label, Data::NONE, callback, |_, _| Ok(()))
            }

            /// Adds a source that the loop owns, and removes when it runs.
            pub fn once(
                self,
                handler: impl FnOnce(&mut S, &Context<S, $kind>, ()) -> Outcome + 'static,
            ) -> Result<Handle<$kind>> {
                self.attach(once(handler)).map(Source::float)
            }
        }
    )*};
}
attach_task!(Defer => Defer, Post => Post, OnExit => Exit);

pub(crate) struct DeferDriver;

impl Driver for DeferDriver {
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()> {
        inner.table[index].flags |= Flags::PENDING;
        Ok(())
    }

    fn stop(&self, _: &mut Inner, _: u32) {}
}

/// Live posts that are not pending wait in a list, so that marking them costs nothing for the rest.
pub(crate) struct PostDriver;

impl Driver for PostDriver {
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()> {
        inner.park_post(index);
        Ok(())
    }

    fn stop(&self, inner: &mut Inner, index: u32) {
        if inner.table[index].flags.contains(Flags::PARKED) {
            inner.table[index].flags -= Flags::PARKED;
            inner.idle_posts.remove(&mut inner.table, index);
        }
    }
}

/// The enabled exit sources, by priority and then by turn.
#[derive(Default)]
pub(crate) struct Exits {
    pub(crate) heap: Heap<(i64, u64), u32>,
    turns: u64,
}

pub(crate) struct ExitDriver;

impl ExitDriver {
    fn enqueue(inner: &mut Inner, index: u32, priority: i64) {
        inner.exits.turns += 1;
        inner
            .exits
            .heap
            .push((priority, inner.exits.turns), index, |&index, at| {
                inner.table[index].previous = at as u32
            });
    }
}

impl Driver for ExitDriver {
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()> {
        Self::enqueue(inner, index, inner.priority(index));
        Ok(())
    }

    fn stop(&self, inner: &mut Inner, index: u32) {
        let position = inner.table[index].previous as usize;
        inner.exits.heap.remove(position, |&index, at| {
            inner.table[index].previous = at as u32
        });
    }

    fn move_to(&self, inner: &mut Inner, index: u32, level: u32) -> Result<()> {
        if inner.table[index].is_live() {
            self.stop(inner, index);
            Self::enqueue(inner, index, inner.pending.priority(level));
        }
        Ok(())
    }
}

impl Inner {
    pub(crate) fn park_post(&mut self, index: u32) {
        self.table[index].flags |= Flags::PARKED;
        self.idle_posts.push(&mut self.table, index);
    }

    #[inline]
    pub(crate) fn mark_posts(&mut self) {
        if self.idle_posts.first().is_some() {
            self.raise_idle_posts();
        }
    }

    #[inline(never)]
    fn raise_idle_posts(&mut self) {
        while let Some(index) = self.idle_posts.first() {
            PostDriver.stop(self, index);
            self.raise(index);
        }
    }

    /// The exit source to run, which counts as an iteration.
    #[cold]
    pub(crate) fn next_exit(&mut self) -> Option<u32> {
        let (_, &index) = self.exits.heap.peek()?;
        self.iteration += 1;
        Some(index)
    }

    /// Puts an exit source that stays on behind its equals.
    #[cold]
    pub(crate) fn requeue_exit(&mut self, index: u32) {
        ExitDriver.stop(self, index);
        ExitDriver::enqueue(self, index, self.priority(index));
    }
}
