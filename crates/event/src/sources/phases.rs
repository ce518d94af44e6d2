//! Sources without an event: defer, post and exit.

use crate::kind::{Control, Kind, RunsOnce};
use crate::node::Role;
use crate::{Builder, Enabled, EventLoop, Outcome, SourceKind};

/// A source that is always ready. See [`EventLoop::defer`].
#[derive(Debug)]
pub struct Defer(());

/// A source that runs after others have. See [`EventLoop::post`].
#[derive(Debug)]
pub struct Post(());

/// A source that runs when the loop exits. See [`EventLoop::on_exit`].
#[derive(Debug)]
pub struct OnExit(());

impl<S: 'static> EventLoop<S> {
    /// A source that runs once, as soon as its priority allows. Left
    /// [on](Enabled::On), it takes turns with its equals and the loop never sleeps.
    #[doc(alias = "sd_event_add_defer")]
    pub fn defer(&self) -> Builder<'_, S, Defer> {
        self.add(Defer(()))
    }

    /// A source that becomes pending whenever a source of another kind runs.
    #[doc(alias = "sd_event_add_post")]
    pub fn post(&self) -> Builder<'_, S, Post> {
        self.add(Post(()))
    }

    /// A source that runs once, by priority, after [`exit`](Self::exit) has been called.
    #[doc(alias = "sd_event_add_exit")]
    pub fn on_exit(&self) -> Builder<'_, S, OnExit> {
        self.add(OnExit(()))
    }
}

macro_rules! phases {
    ($($kind:ident: $role:ident, $enabled:ident, $allows_ratelimit:literal;)*) => {$(
        impl Kind for $kind {
            type Event<'a> = ();
            const KIND: SourceKind = SourceKind::$role;
            const ENABLED: Enabled = Enabled::$enabled;
            const ALLOWS_RATELIMIT: bool = $allows_ratelimit;
            const ROLE: Role = Role::$role;

            #[inline(always)]
            fn dispatch(&self, _: &Control<Self>, handler: impl FnOnce(()) -> Outcome) -> Outcome {
                handler(())
            }
        }

        impl RunsOnce for $kind {}
    )*};
}

phases! {
    Defer: Defer, Oneshot, true;
    Post: Post, On, false;
    OnExit: Exit, Oneshot, false;
}
