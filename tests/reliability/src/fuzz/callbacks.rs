//! What a random program's Rust callbacks do.

use std::cell::{Cell, RefCell};
use std::panic::resume_unwind;
use std::rc::Rc;

use sdevent::kind::Kind;
use sdevent::{Context, Enabled, Handle, Outcome, Source, SourceKind, State};
use sdevent_test_support::random::Slot;

use super::world::{Mode, World};

/// The state of one callback. Dropping it is user code too.
pub(super) struct Actor {
    world: Rc<World>,
    slot: Slot,
    /// It may come to own any source, its own included.
    owned: RefCell<Vec<Source>>,
    has_run: Cell<bool>,
    /// Only a series of failures makes a source rest.
    has_failed: Cell<bool>,
}

impl Actor {
    pub(super) fn new(world: &Rc<World>, slot: Slot) -> Self {
        Self {
            world: Rc::clone(world),
            slot,
            owned: RefCell::default(),
            has_run: Cell::new(false),
            has_failed: Cell::new(false),
        }
    }

    pub(super) fn handle<K: Kind>(&self, cx: &Context<(), K>) -> Outcome {
        let source = cx.source();
        let source = source.as_any();
        // A one-shot meddler has just been told that it is off, and may have made others ready.
        if matches!(K::KIND, SourceKind::Other("meddler")) && self.world.has_meddled_on_stop.take()
        {
            return self.act(source);
        }
        self.poll(source)
    }

    /// For a task, which has no context.
    pub(super) fn poll(&self, source: &Handle) -> Outcome {
        self.world.check_priority_order(source.clone());
        self.act(source)
    }

    /// For a prepare or expiry callback.
    pub(super) fn prepare<K: Kind>(&self, cx: &Context<(), K>) -> Outcome {
        self.act(cx.source().as_any())
    }

    fn act(&self, source: &Handle) -> Outcome {
        assert!(source.exists(), "a removed source ran");
        self.world
            .handles
            .borrow_mut()
            .push((self.slot, source.clone()));
        self.world.run_as_handler(self.slot);
        if self.world.dice().one_in(12) {
            let source = self.world.take_one(&self.world.sources, None);
            self.owned.borrow_mut().extend(source);
        }
        self.maybe_panic();
        self.has_failed
            .update(|again| self.world.dice().one_in(if again { 2 } else { 16 }));
        if self.has_failed.get() {
            Err("on purpose".into())
        } else {
            Ok(())
        }
    }

    /// For a callback that returns nothing.
    pub(super) fn report(&self) {
        self.world.run_as_callback(None);
        self.maybe_panic();
    }

    fn maybe_panic(&self) {
        self.has_run.set(true);
        if self.world.dice().one_in(24) {
            resume_unwind(Box::new("on purpose"));
        }
    }
}

impl Drop for Actor {
    fn drop(&mut self) {
        if self.world.dice().one_in(3) {
            self.world.run_as_callback(None);
        }
        // A panic must not cross C, or come on top of another. Nor may it come from a call that
        // is failing, since Rust leaks the value that a function is returning then.
        if self.has_run.get()
            && self.world.mode == Mode::Rust
            && !std::thread::panicking()
            && !self.world.in_future.get()
            && self.world.may_end()
        {
            self.maybe_panic();
        }
    }
}

impl World {
    pub(super) fn run_as_callback(self: &Rc<Self>, own: Option<Slot>) {
        self.callbacks_run.update(|count| count + 1);
        crate::invariants::check_invariants(&self.ev);
        (0..self.dice().below(3)).for_each(|_| self.step(own));
    }

    pub(super) fn run_as_handler(self: &Rc<Self>, own: Slot) {
        assert!(!self.in_handler.replace(true), "handlers nest");
        self.run_as_callback(Some(own));
        self.in_handler.set(false);
    }

    fn check_priority_order(&self, running: Handle) {
        let (Ok(priority), Ok(snapshot), State::Running) =
            (running.priority(), self.ev.snapshot(), self.ev.state())
        else {
            return;
        };
        for other in snapshot.sources {
            // Posts are marked just before the handler.
            let waits = other.pending
                && other.enabled != Enabled::Off
                && !(other.ratelimited || other.resting || other.paused)
                && other.name.kind != SourceKind::Post;
            assert!(
                !waits || other.priority >= priority,
                "{} was overtaken",
                other.name
            );
        }
    }
}
