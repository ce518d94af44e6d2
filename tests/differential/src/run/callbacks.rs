//! The functions that the library calls back.

use std::ffi::{CStr, c_int};
use std::{fmt, ptr};

use sdevent_test_support::c_api::{Source, get};
use sdevent_test_support::random::{Callback, Kind, Mode, Recipe, Slot, Window};

use super::{Entry, MACHINE, Machine};
use crate::world::stopwatch;

/// An exit source that is left on repeats, so its handler fails after this many calls.
const EXIT_REPEATS: u32 = 3;

fn machine() -> &'static Machine {
    MACHINE.get().expect("a program is running")
}

/// The kind of callback that this line of a trace enters, if any.
pub(crate) fn callback_entered(line: &str) -> Option<&str> {
    line.strip_prefix("> ")?.split(' ').next()
}

pub(super) extern "C" fn on_plain(_: Source, slot: Slot) -> c_int {
    machine().handle(slot, format_args!(""))
}

pub(super) extern "C" fn on_io(source: Source, fd: c_int, revents: u32, slot: Slot) -> c_int {
    let machine = machine();
    if let Recipe::Io {
        channel,
        drains: true,
        ..
    } = machine.called(slot).recipe
    {
        machine.channels.borrow_mut()[channel].drain();
    }
    let own = fd == (machine.lib.source.get_io_fd)(source);
    machine.handle(
        slot,
        format_args!("revents {revents:#x}, its own descriptor: {own}"),
    )
}

pub(super) extern "C" fn on_time(source: Source, time: u64, slot: Slot) -> c_int {
    let machine = machine();
    if matches!(machine.called(slot).recipe, Recipe::Time { clock, .. } if stopwatch::read(clock) < time)
    {
        machine.require(Err(format!("{slot} fired early")));
    }
    let own = time == get(machine.lib.source.get_time, source).1;
    machine.handle(slot, format_args!("its own time: {own}"))
}

pub(super) extern "C" fn on_signal(_: Source, info: &libc::signalfd_siginfo, slot: Slot) -> c_int {
    machine().handle(
        slot,
        format_args!(
            "signal {}, code {}, payload {}",
            info.ssi_signo, info.ssi_code, info.ssi_ptr
        ),
    )
}

pub(super) extern "C" fn on_child(source: Source, info: &libc::siginfo_t, slot: Slot) -> c_int {
    let machine = machine();
    if !matches!(info.si_code, libc::CLD_STOPPED | libc::CLD_CONTINUED) {
        machine.update(slot, |entry| entry.saw_exit = true);
        if machine.compared && machine.called(slot).is_spent() {
            (machine.lib.source.set_enabled)(source, Mode::Off as i32);
        }
    }
    // SAFETY: the record is about a child, so it has a status.
    let status = unsafe { info.si_status() };
    machine.handle(slot, format_args!("code {}, status {status}", info.si_code))
}

pub(super) extern "C" fn on_inotify(_: Source, event: &libc::inotify_event, slot: Slot) -> c_int {
    let after = ptr::with_exposed_provenance(ptr::from_ref(event).addr() + size_of_val(event));
    // SAFETY: a terminated name follows an event whose length is not zero.
    let name = (event.len > 0).then(|| unsafe { CStr::from_ptr(after) });
    machine().handle(slot, format_args!("mask {:#x}, name {name:?}", event.mask))
}

pub(super) extern "C" fn on_prepare(_: Source, slot: Slot) -> c_int {
    machine().react(slot, Callback::Prepare)
}

pub(super) extern "C" fn on_expiry(_: Source, slot: Slot) -> c_int {
    let machine = machine();
    machine.saw_expiry.set(true);
    machine.react(slot, Callback::Expiry)
}

pub(super) extern "C" fn on_destroy(slot: Slot) {
    let machine = machine();
    if machine.entries[slot].take().is_none_or(|entry| entry.held) {
        machine.require(Err(format!("{slot} was destroyed twice, or while in use")));
    }
    if machine.released.get() {
        machine.log(format_args!("> Destroy {slot}"));
    } else {
        machine.react(slot, Callback::Destroy);
    }
}

impl Machine {
    /// The entry of a source whose callback has just been called.
    fn called(&self, slot: Slot) -> Entry {
        self.entry(slot)
            .unwrap_or_else(|| self.abort(&format!("{slot} was called after its removal")))
    }

    fn handle(&self, slot: Slot, event: fmt::Arguments) -> c_int {
        let entry = self.called(slot);
        let kind = entry.recipe.kind();
        self.log(format_args!(
            "> {kind:?} {slot} {event}; {}",
            self.summary()
        ));
        self.update(slot, |entry| entry.handled += 1);
        if entry.window == Window::Brief {
            self.stopwatch.borrow_mut().start(self.step_start.get());
        }
        let sights = self.sights();
        self.require(self.referee.borrow_mut().dispatched(slot, sights));
        self.look();
        let result = self.react(slot, Callback::Handler);
        self.referee.borrow_mut().handler_returned(slot);
        if kind == Kind::Exit && entry.handled >= EXIT_REPEATS {
            -libc::ECANCELED
        } else {
            result
        }
    }

    /// Carries out the next reaction that the program has for this callback.
    fn react(&self, slot: Slot, callback: Callback) -> c_int {
        if callback != Callback::Handler {
            self.log(format_args!("> {callback:?} {slot}; {}", self.summary()));
            self.look();
        }
        let mut reactions = self.reactions.borrow_mut();
        let next = reactions
            .iter()
            .position(|reaction| (reaction.slot, reaction.callback) == (slot, callback));
        let Some(reaction) = next.map(|index| reactions.remove(index)) else {
            return 0;
        };
        drop(reactions);
        reaction.actions.iter().for_each(|&action| self.act(action));
        let result = if reaction.result < 0 && self.failure_meets_upstream_fault(slot) {
            0
        } else {
            reaction.result
        };
        self.log(format_args!("< {result}"));
        result
    }
}
