//! A kind of the program's own, whose every hook makes random calls.

use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use sdevent::kind::{Cause, Control, Kind};
use sdevent::{Accuracy, Error, Events, Handle, Outcome, Priority, Result, SourceKind};
use sdevent_test_support::random::Slot;

use super::callbacks::Actor;
use super::world::World;

pub(super) struct Meddler {
    world: Rc<World>,
    slot: Slot,
    fd: OwnedFd,
    /// For the hooks that may panic: those that only the running loop calls.
    actor: Actor,
}

impl Meddler {
    pub(super) fn new(world: &Rc<World>, slot: Slot, fd: OwnedFd) -> Self {
        Self {
            world: Rc::clone(world),
            slot,
            fd,
            actor: Actor::new(world, slot),
        }
    }

    fn meddle(&self, source: &Control<Self>) -> Result<()> {
        let (world, dice) = (&self.world, self.world.dice());
        let soon = source.ev().now() + Duration::from_millis(dice.pick(&[0, 1, 1000]));
        match dice.below(16) {
            0 | 1 => source.mark_ready(),
            2 => source.mark_ready_in_batch(),
            3 => source.clear_ready(),
            4 | 5 => source.watch(
                &self.fd,
                dice.pick(&[Events::IN, Events::OUT | Events::EDGE]),
            )?,
            6 => source.unwatch(&self.fd),
            7 | 8 => source.set_deadline(soon, Accuracy::EXACT)?,
            9 => source.clear_deadline(),
            10 => source.request_flush(),
            11 => source.request_check(),
            12 => source.remote()?.wake(),
            13 if dice.one_in(4) => source.fail_without_exit("on purpose"),
            14 if dice.one_in(2) => return Err(Error::InvalidArgument("on purpose")),
            _ => {}
        }
        if dice.one_in(2) {
            let handle = Handle::as_any(source).clone();
            world.handles.borrow_mut().push((self.slot, handle));
            world.run_as_callback(Some(self.slot));
        }
        Ok(())
    }
}

impl Kind for Meddler {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Other("meddler");

    fn added(&self, source: &Control<Self>) -> Result<()> {
        source.watch(&self.fd, Events::IN)?;
        self.meddle(source)
    }

    fn attached(&self, source: &Control<Self>) {
        _ = self.meddle(source);
    }

    fn started(&self, source: &Control<Self>) -> Result<()> {
        self.meddle(source)
    }

    fn stopped(&self, source: &Control<Self>) {
        _ = self.meddle(source);
        self.world.has_meddled_on_stop.set(true);
    }

    fn changing_priority(&self, source: &Control<Self>, _: Priority) -> Result<()> {
        self.meddle(source)
    }

    fn removed(&self, source: &Control<Self>) {
        assert!(!source.exists(), "a source hears of its removal first");
        _ = self.meddle(source);
    }

    fn notice(&self, source: &Control<Self>, _: Cause) -> Result<()> {
        assert!(source.exists(), "a removed source was told of an event");
        source.mark_ready();
        self.actor.report();
        self.meddle(source)
    }

    fn flush(&self, source: &Control<Self>) -> Outcome {
        assert!(source.exists(), "a removed source was flushed");
        self.actor.report();
        Ok(self.meddle(source)?)
    }

    fn dispatch(&self, source: &Control<Self>, handler: impl FnOnce(()) -> Outcome) -> Outcome {
        source.take_expired_deadline();
        if !self.world.dice().one_in(4) {
            handler(())?;
        }
        Ok(self.meddle(source)?)
    }
}
