//! Makes sources.

use std::os::fd::AsRawFd;
use std::time::Instant;

use sdevent_test_support::c_api::{SIGNAL_PROCMASK, Source};
use sdevent_test_support::random::{Blueprint, Recipe, Resource, Slot, When, Window};

use super::callbacks::{on_child, on_destroy, on_inotify, on_io, on_plain, on_signal, on_time};
use super::{Counterpart, Entry, Machine};
use crate::world::child::Child;
use crate::world::pressure::Peer;
use crate::world::{files, stopwatch};

impl Machine {
    pub(super) fn add(
        &self,
        slot: Slot,
        Blueprint {
            recipe,
            priority,
            null_handler,
        }: Blueprint,
    ) {
        let mut source = Source::default();
        let (result, counterpart) = self.make(&mut source, slot, recipe, !null_handler);
        let serial = self.counterparts.borrow().len();
        self.counterparts.borrow_mut().push(counterpart);
        if !self.result(result) {
            return;
        }
        self.entries[slot].set(Some(Entry {
            source,
            recipe,
            serial,
            held: true,
            floating: false,
            null_handler,
            window: Window::ZERO,
            notifies_expiry: false,
            born: self.iteration(),
            handled: 0,
            saw_exit: false,
        }));
        (self.lib.source.set_destroy_callback)(source, on_destroy);
        self.result((self.lib.source.set_priority)(source, priority));
    }

    fn make(
        &self,
        source: &mut Source,
        slot: Slot,
        recipe: Recipe,
        handled: bool,
    ) -> (i32, Counterpart) {
        let (event, ev) = (&self.lib.event, self.ev);
        let plain = handled.then_some(on_plain as _);
        let mut counterpart = Counterpart::None;
        let result = match recipe {
            Recipe::Io {
                channel,
                events,
                owned,
                ..
            } => self.lend(channel, owned, |fd| {
                let result = (event.add_io)(ev, source, fd, events, handled.then_some(on_io), slot);
                if result < 0 {
                    result
                } else {
                    (self.lib.source.set_io_fd_own)(*source, owned.into())
                }
            }),
            Recipe::Time {
                clock,
                when,
                accuracy,
            } => {
                let add = if matches!(when, When::Relative(_)) {
                    event.add_time_relative
                } else {
                    event.add_time
                };
                add(
                    ev,
                    source,
                    clock,
                    self.micros(clock, when),
                    accuracy,
                    handled.then_some(on_time),
                    slot,
                )
            }
            Recipe::Signal { signal, procmask } => {
                let signal = if procmask {
                    signal | SIGNAL_PROCMASK
                } else {
                    signal
                };
                (event.add_signal)(ev, source, signal, handled.then_some(on_signal), slot)
            }
            Recipe::Child {
                options,
                by_pidfd,
                exits_at_once,
            } => {
                let child = Child::spawn(exits_at_once);
                let (add, id) = if by_pidfd {
                    (event.add_child_pidfd, child.pidfd())
                } else {
                    (event.add_child, child.pid())
                };
                counterpart = Counterpart::Child(child);
                add(ev, source, id, options, handled.then_some(on_child), slot)
            }
            Recipe::Defer => (event.add_defer)(ev, source, plain, slot),
            Recipe::Post => (event.add_post)(ev, source, plain, slot),
            Recipe::Exit => (event.add_exit)(ev, source, plain, slot),
            Recipe::Inotify {
                file,
                mask,
                by_fd: true,
            } => (event.add_inotify_fd)(
                ev,
                source,
                files::open(file).as_raw_fd(),
                mask,
                handled.then_some(on_inotify),
                slot,
            ),
            Recipe::Inotify {
                file,
                mask,
                by_fd: false,
            } => (event.add_inotify)(
                ev,
                source,
                files::provide(file).as_ptr(),
                mask,
                handled.then_some(on_inotify),
                slot,
            ),
            Recipe::Pressure {
                resource,
                socket,
                greets,
            } => {
                let add = match resource {
                    Resource::Memory => event.add_memory_pressure,
                    Resource::Cpu => event.add_cpu_pressure,
                    Resource::Io => event.add_io_pressure,
                };
                let mut result = 0;
                let peer = Peer::around(resource, socket, greets, || {
                    result = add(ev, source, plain, slot);
                    result >= 0
                });
                counterpart = peer
                    .expect("making a pressure peer")
                    .map_or(Counterpart::None, Counterpart::Peer);
                result
            }
            _ => unreachable!("C has no {recipe:?}"),
        };
        (result, counterpart)
    }

    /// Passes a channel's descriptor to `take`. For a source that will own it, that is a duplicate.
    pub(super) fn lend(&self, channel: usize, owned: bool, take: impl FnOnce(i32) -> i32) -> i32 {
        let fd = self.channels.borrow()[channel].descriptor(owned);
        let result = take(fd);
        if owned && result < 0 {
            // SAFETY: the duplicate was refused, so it is still ours.
            unsafe { libc::close(fd) };
        }
        result
    }

    /// The number to pass for a timer's time.
    pub(super) fn micros(&self, clock: i32, when: When) -> u64 {
        match when {
            When::Absolute(micros) | When::Relative(micros) => micros,
            When::Ago(micros) => stopwatch::read(clock) - micros,
            When::Brief => {
                let mut watch = self.stopwatch.borrow_mut();
                watch.start(Instant::now());
                stopwatch::read(clock) + watch.brief_micros()
            }
        }
    }
}
