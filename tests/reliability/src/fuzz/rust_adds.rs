//! Adding random sources through the Rust API.

use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use sdevent::kind::Kind;
use sdevent::{
    Accuracy, Builder, ChildEvents, ClockId, Delivery, Enabled, Events, InotifyMask, OnError,
    Received, Resource, Source, Timestamp,
};

use super::callbacks::Actor;
use super::world::World;

impl World {
    pub(super) fn add_in_rust(self: &Rc<Self>) -> Result<()> {
        let (ev, actor) = (&self.ev, Actor::new(self));
        macro_rules! attach {
            ($builder:expr) => {
                self.dress($builder)
                    .attach(move |(), cx, _| actor.handle(cx))?
                    .erase()
            };
        }
        let clock = self.pick(&[
            ClockId::Monotonic,
            ClockId::Monotonic,
            ClockId::Realtime,
            ClockId::Boottime,
        ]);
        let source: Source = match self.below(22) {
            0 => attach!(ev.io(self.descriptor()?, self.events())),
            1 => {
                let world = Rc::clone(self);
                let builder = self.dress(ev.io(self.descriptor()?, self.events()));
                let swapper = builder.attach(move |(), cx, (fd, _)| {
                    *fd = world.descriptor()?;
                    actor.handle(cx)
                });
                swapper?.erase()
            }
            2 | 3 => attach!(ev.raw_io(self.lent_descriptor(), self.events())),
            4..7 => {
                let time = ev.now_on(clock).as_micros().saturating_add(self.micros());
                let timer =
                    self.dress(ev.at_on(clock, Timestamp::from_micros(time), self.accuracy()));
                let timer = timer.attach(move |(), cx, time| {
                    let steady = clock != ClockId::Realtime;
                    assert!(!steady || cx.now_on(clock) >= time, "a timer fired early");
                    actor.handle(cx)
                });
                timer?.erase()
            }
            7 => attach!(ev.every(self.duration(), self.accuracy()).clock(clock)),
            8 => attach!(ev.every(self.duration(), self.accuracy()).fixed_delay()),
            9 | 10 => {
                let delivery =
                    self.pick(&[Delivery::Auto, Delivery::Block, Delivery::AlreadyBlocked]);
                attach!(ev.signal(self.signal()).delivery(delivery))
            }
            11 if self.one_in(12) => attach!(
                ev.spawn(&mut Command::new("true"))
                    .kill_on_drop(self.one_in(2))
            ),
            11 if self.one_in(2) => {
                let child = ev.child(self.child()?.0).events(self.child_events());
                attach!(child.kill_on_drop(self.one_in(3)))
            }
            12 | 13 => attach!(ev.inotify(self.path(), self.inotify_mask())),
            14 => attach!(ev.pressure(Resource::Memory)),
            15 => attach!(ev.post()),
            16 => attach!(ev.on_exit()),
            17 if self.one_in(2) => attach!(ev.clock_change()),
            17 => attach!(ev.woken_by(&self.pick(&self.files.wakers))),
            18 => {
                let (sender, receiver) = sdevent::bounded_channel(2)?;
                self.files.senders.borrow_mut().push(sender);
                let channel = self
                    .dress(ev.channel(receiver))
                    .attach(move |(), cx, received| {
                        if let Received::Messages(mut messages) = received {
                            messages.next();
                        }
                        actor.handle(cx)
                    });
                channel?.erase()
            }
            19 => self
                .dress(ev.defer())
                .once(move |(), _, ()| {
                    actor.report();
                    Ok(())
                })?
                .into_source()
                .erase(),
            _ => attach!(ev.defer()),
        };
        self.handles.borrow_mut().push(source.handle());
        if self.one_in(self.floating_odds) {
            source.float();
        } else {
            self.sources.borrow_mut().push(source);
        }
        Ok(())
    }

    fn dress<'a, K: Kind>(self: &Rc<Self>, mut builder: Builder<'a, (), K>) -> Builder<'a, (), K> {
        builder = builder.priority(self.priority());
        for _ in 0..self.below(3) {
            let actor = || Actor::new(self);
            builder = match self.below(6) {
                0 | 1 => builder.enabled(self.enabled()),
                2 => builder.on_error(self.on_error()),
                3 => {
                    let actor = actor();
                    builder.prepare(move |(), cx| actor.prepare(cx))
                }
                4 => builder.description("random"),
                _ => {
                    let actor = actor();
                    builder
                        .ratelimit(self.duration(), 1)
                        .on_ratelimit_expiry(move |(), cx| actor.prepare(cx))
                }
            };
        }
        builder
    }

    pub(super) fn duration(&self) -> Duration {
        if self.one_in(20) {
            Duration::MAX
        } else {
            Duration::from_micros(self.micros())
        }
    }

    pub(super) fn accuracy(&self) -> Accuracy {
        Accuracy::within(self.duration())
    }

    pub(super) fn enabled(&self) -> Enabled {
        self.pick(&[Enabled::Off, Enabled::On, Enabled::Oneshot])
    }

    pub(super) fn on_error(&self) -> OnError {
        if self.may_end() {
            OnError::Exit
        } else {
            self.pick(&[OnError::Disable, OnError::Continue, OnError::Remove])
        }
    }

    pub(super) fn events(&self) -> Events {
        self.pick(&[
            Events::IN,
            Events::IN,
            Events::IN | Events::EDGE,
            Events::OUT | Events::EDGE,
            Events::OUT,
            Events::empty(),
        ])
    }

    pub(super) fn child_events(&self) -> ChildEvents {
        let exited = ChildEvents::EXITED;
        self.pick(&[
            exited,
            ChildEvents::STOPPED,
            ChildEvents::all(),
            ChildEvents::all() - ChildEvents::NO_REAP,
        ])
    }

    pub(super) fn inotify_mask(&self) -> InotifyMask {
        let flag = self.pick(&[
            InotifyMask::empty(),
            InotifyMask::ONESHOT,
            InotifyMask::EXCL_UNLINK,
        ]);
        flag | self.pick(&[
            InotifyMask::ALL_EVENTS,
            InotifyMask::MODIFY,
            InotifyMask::empty(),
        ])
    }
}
