//! Adding a random program's sources through the Rust API.

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use sdevent::kind::Kind;
use sdevent::{
    Accuracy, Builder, ChildEvents, ClockId, Delivery, Enabled, Events, InotifyMask, OnError,
    Received, Resource, Signal, Source, Timestamp,
};
use sdevent_async::prelude::*;
use sdevent_test_support::random::{self, Blueprint, Change, Mode, Recipe, Slot, When, Window};

use super::callbacks::Actor;
use super::meddler::Meddler;
use super::world::World;

pub(super) fn duration(micros: u64) -> Duration {
    match micros {
        u64::MAX => Duration::MAX,
        _ => Duration::from_micros(micros),
    }
}

pub(super) fn within(micros: u64) -> Accuracy {
    Accuracy::within(duration(micros))
}

pub(super) fn enabled(mode: Mode) -> Enabled {
    match mode {
        Mode::Off => Enabled::Off,
        Mode::On => Enabled::On,
        Mode::Oneshot => Enabled::Oneshot,
    }
}

fn clock_id(clock: i32) -> Result<ClockId> {
    let index = random::clock_index(clock).context("Rust cannot name this clock")?;
    Ok(ClockId::ALL[index])
}

impl World {
    pub(super) fn add_in_rust(self: &Rc<Self>, slot: Slot, blueprint: Blueprint) -> Result<()> {
        let block = self.make_building_block(slot, blueprint);
        let source = block.unwrap_or_else(|| self.make_in_rust(slot, blueprint))?;
        self.handles.borrow_mut().push((slot, source.handle()));
        if self.dice().one_in(self.floating_odds) {
            source.float();
        } else {
            self.sources.borrow_mut().push((slot, source));
        }
        Ok(())
    }

    fn make_in_rust(self: &Rc<Self>, slot: Slot, blueprint: Blueprint) -> Result<Source> {
        let (ev, outside, dice) = (&self.ev, &self.outside, self.dice());
        let actor = Actor::new(self, slot);
        macro_rules! set_up {
            ($builder:expr) => {
                self.set_up($builder.priority(blueprint.priority), slot)
            };
        }
        macro_rules! attach {
            ($builder:expr) => {
                match set_up!($builder) {
                    builder if dice.one_in(6) => self.add_as_stream(builder, slot)?,
                    builder => (builder.attach(move |(), cx, _| actor.handle(cx))?).erase(),
                }
            };
        }
        Ok(match blueprint.recipe {
            Recipe::Io {
                channel,
                events,
                owned,
                drains,
            } => {
                let events = Events::from_bits_retain(events);
                if !owned {
                    return Ok(attach!(ev.raw_io(outside.lend(channel, dice), events)));
                }
                if dice.one_in(2) {
                    let meddler = Meddler::new(self, slot, outside.descriptor(channel)?);
                    return Ok(attach!(ev.add(meddler)));
                }
                let world = Rc::clone(self);
                let source = set_up!(ev.io(outside.descriptor(channel)?, events));
                let source = source.attach(move |(), cx, (fd, _)| {
                    if !drains {
                        *fd = world.outside.descriptor(slot % random::CHANNELS)?;
                    }
                    let outcome = actor.handle(cx);
                    if world.dice().one_in(6) {
                        let heir = Actor::new(&world, slot);
                        cx.hand_over(move |(), _, _| {
                            heir.report();
                            Ok(())
                        })?;
                    }
                    outcome
                });
                source?.erase()
            }
            Recipe::Time {
                clock,
                when,
                accuracy,
            } => {
                let clock = clock_id(clock)?;
                let time = Timestamp::from_micros(match when {
                    When::Absolute(micros) => micros,
                    When::Relative(micros) => ev.now_on(clock).as_micros().saturating_add(micros),
                    _ => unreachable!("{when:?} is not in the profile"),
                });
                let timer = set_up!(ev.at_on(clock, time, within(accuracy)));
                let timer = timer.attach(move |(), cx, time| {
                    let steady = clock != ClockId::Realtime;
                    assert!(!steady || cx.now_on(clock) >= time, "a timer fired early");
                    actor.handle(cx)
                });
                timer?.erase()
            }
            Recipe::Periodic {
                clock,
                period,
                accuracy,
                fixed_delay,
            } => {
                let timer = ev
                    .every(duration(period), within(accuracy))
                    .clock(clock_id(clock)?);
                attach!(if fixed_delay {
                    timer.fixed_delay()
                } else {
                    timer
                })
            }
            Recipe::Signal { signal, procmask } => {
                let delivery = match procmask {
                    true => dice.pick(&[Delivery::Auto, Delivery::Block, Delivery::AlreadyBlocked]),
                    false => Delivery::Auto,
                };
                let signal = Signal::from_raw(signal).context("no such signal")?;
                attach!(ev.signal(signal).delivery(delivery))
            }
            Recipe::Child {
                options,
                by_pidfd,
                exits_at_once,
            } => {
                // Starting a process is slow.
                if exits_at_once && dice.one_in(3) {
                    let mut command = Command::new("true");
                    return Ok(attach!(ev.spawn(&mut command).kill_on_drop(dice.one_in(2))));
                }
                let child = match outside.child(exits_at_once, dice)? {
                    (_, pidfd) if by_pidfd => {
                        // SAFETY: it stays open to the end of the program.
                        let pidfd = unsafe { BorrowedFd::borrow_raw(pidfd) };
                        ev.child_by_pidfd(pidfd.try_clone_to_owned()?)
                    }
                    (pid, _) => ev.child(pid),
                };
                let child = child.events(ChildEvents::from_bits_retain(options));
                attach!(child.kill_on_drop(dice.one_in(3)))
            }
            Recipe::Inotify { file, mask, by_fd } => {
                let (path, mask) = (outside.path(file), InotifyMask::from_bits_retain(mask));
                if by_fd {
                    attach!(ev.inotify_fd(File::open(path)?, mask))
                } else {
                    attach!(ev.inotify(path, mask))
                }
            }
            Recipe::Pressure { resource, .. } => attach!(ev.pressure(match resource {
                random::Resource::Memory => Resource::Memory,
                random::Resource::Cpu => Resource::Cpu,
                random::Resource::Io => Resource::Io,
            })),
            Recipe::Post => attach!(ev.post()),
            Recipe::Exit => attach!(ev.on_exit()),
            Recipe::ClockChange => attach!(ev.clock_change()),
            Recipe::Defer | Recipe::Waker if dice.one_in(2) => {
                self.add_task(set_up!(ev.task()), slot)?
            }
            Recipe::Waker => attach!(ev.woken_by(outside.waker(slot))),
            Recipe::Channel => {
                let (sender, receiver) = sdevent::bounded_channel(2)?;
                outside.senders.borrow_mut().insert(slot, sender);
                let channel = set_up!(ev.channel(receiver)).attach(move |(), cx, received| {
                    if let Received::Messages(mut messages) = received {
                        messages.next();
                    }
                    actor.handle(cx)
                });
                channel?.erase()
            }
            Recipe::Defer if dice.one_in(3) => {
                let once = set_up!(ev.defer()).once(move |(), _, ()| {
                    actor.report();
                    Ok(())
                });
                once?.into_source().erase()
            }
            Recipe::Defer => attach!(ev.defer()),
        })
    }

    pub(super) fn set_up<'a, K: Kind>(
        self: &Rc<Self>,
        mut builder: Builder<'a, (), K>,
        slot: Slot,
    ) -> Builder<'a, (), K> {
        let callback = || {
            let actor = Actor::new(self, slot);
            move |(): &mut (), cx: &sdevent::Context<(), K>| actor.prepare(cx)
        };
        for setting in self.program.first_settings() {
            builder = match setting {
                Change::Enabled(mode) => builder.enabled(enabled(mode)),
                Change::Prepare(_) => builder.prepare(callback()),
                Change::Ratelimit {
                    window: Window::Micros(interval),
                    burst,
                    notify,
                } => {
                    let limited = builder.ratelimit(duration(interval), burst);
                    if notify {
                        limited.on_ratelimit_expiry(callback())
                    } else {
                        limited
                    }
                }
                _ => unreachable!("no source starts with {setting:?}"),
            };
        }
        match self.dice().below(6) {
            0 => builder.on_error(self.on_error()),
            1 => builder.description("random"),
            2 => {
                let actor = Actor::new(self, slot);
                builder.on_failure(move |(), _, _| actor.report())
            }
            _ => builder,
        }
    }

    pub(super) fn on_error(&self) -> OnError {
        if self.may_end() {
            OnError::Exit
        } else {
            self.dice().pick(&[
                OnError::Auto,
                OnError::Disable,
                OnError::Continue,
                OnError::Remove,
            ])
        }
    }
}
