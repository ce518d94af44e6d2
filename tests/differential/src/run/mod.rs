//! The interpreter: runs one program on one library and writes its trace.
//!
//! Any call into the library may call back, so no `RefCell` is borrowed across one.

mod add;
mod callbacks;
mod change;
mod faults;
mod observe;
mod steps;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, setrlimit};
use sdevent_test_support::c_api::{Api, Loop, Source, get};
use sdevent_test_support::process;
use sdevent_test_support::random::{
    Action, Burst, CHANNELS, Control, Program, Reaction, Recipe, Slot, Trigger, Window,
};
use sdevent_test_support::signals::{Set, send_together};

pub(crate) use self::callbacks::callback_entered;
use crate::profile::SLOTS;
use crate::promises::Referee;
use crate::world::channel::Channel;
use crate::world::child::Child;
use crate::world::pressure::Peer;
use crate::world::stopwatch::Stopwatch;
use crate::world::{self, files, signals};

thread_local! {
    /// For the callbacks, whose userdata is their slot.
    static MACHINE: Cell<Option<&'static Machine>> = const { Cell::new(None) };
}

/// Starts the line of a trace that reports a broken promise.
pub(crate) const BROKEN: &str = "BROKEN:";

/// What the program knows of one of its sources.
#[derive(Clone, Copy)]
struct Entry {
    source: Source,
    recipe: Recipe,
    /// Counts the sources made before this one. It indexes their children and peers.
    serial: usize,
    /// Whether the program still has its reference.
    held: bool,
    floating: bool,
    null_handler: bool,
    window: Window,
    notifies_expiry: bool,
    /// The iteration in which it was added.
    born: u64,
    handled: u32,
    /// Whether the handler has been told of its child's exit.
    saw_exit: bool,
}

impl Entry {
    fn signal(self) -> Option<i32> {
        match self.recipe {
            Recipe::Signal { signal, .. } => Some(signal),
            _ => None,
        }
    }
}

/// What a source watches, where that is its alone.
enum Counterpart {
    None,
    Child(Child),
    Peer(Peer),
}

struct Machine {
    lib: &'static Api,
    ev: Loop,
    trace: File,
    /// Whether the trace will be compared with upstream's.
    compared: bool,
    entries: [Cell<Option<Entry>>; SLOTS],
    reactions: RefCell<Vec<Reaction>>,
    channels: RefCell<Vec<Channel>>,
    counterparts: RefCell<Vec<Counterpart>>,
    stopwatch: RefCell<Stopwatch>,
    referee: RefCell<Referee>,
    /// When the present step began.
    step_start: Cell<Instant>,
    signals_raised: Cell<usize>,
    exit_on_idle: Cell<bool>,
    /// Whether a rate limit's expiry callback has run in the present call.
    saw_expiry: Cell<bool>,
    /// Whether the program has let go of the loop.
    released: Cell<bool>,
}

/// Runs `program` in `folder`, and returns an exit code. It takes over the process.
pub(crate) fn execute(
    lib: &'static Api,
    program: &Program,
    compared: bool,
    folder: &Path,
    brief: Duration,
    trace: File,
) -> i32 {
    std::env::set_current_dir(folder).expect("entering the folder");
    // A library that spins is killed soon, and one that blocks by the judge.
    for (resource, limit) in [(Resource::Cpu, 2), (Resource::Core, 0)] {
        setrlimit(
            resource,
            Rlimit {
                current: Some(limit),
                maximum: Some(limit),
            },
        )
        .expect("lowering a limit");
    }
    signals::reset_mask();

    let descriptors = world::open_descriptors();
    let mut ev = Loop::default();
    assert_eq!((lib.event.new)(&mut ev), 0, "making a loop");
    let machine = Box::leak(Box::new(Machine {
        lib,
        ev,
        trace,
        compared,
        entries: Default::default(),
        reactions: program.reactions.clone().into(),
        channels: RefCell::new(
            (0..CHANNELS)
                .map(|index| Channel::new(index).expect("making a channel"))
                .collect(),
        ),
        counterparts: RefCell::default(),
        stopwatch: Stopwatch::new(brief).into(),
        referee: RefCell::default(),
        step_start: Instant::now().into(),
        signals_raised: Cell::default(),
        exit_on_idle: Cell::default(),
        saw_expiry: Cell::default(),
        released: Cell::default(),
    }));
    MACHINE.set(Some(machine));
    program.steps.iter().for_each(|&step| machine.step(step));
    machine.wind_down();
    machine.release(program.drops_loop_first);
    // Upstream leaks one if a child is still watched for stops when the loop finishes.
    if world::open_descriptors() != descriptors && !lib.is_upstream {
        machine.abort("a descriptor is left open");
    }
    machine.log(format_args!("end"));
    0
}

impl Machine {
    fn log(&self, line: fmt::Arguments) {
        // Unbuffered, so that the trace survives a crash.
        (&self.trace)
            .write_all(format!("{line}\n").as_bytes())
            .expect("writing the trace");
    }

    /// Ends the run if a promise is broken.
    fn require(&self, promise: Result<(), String>) {
        if let Err(broken) = promise {
            self.stopwatch.borrow().check();
            self.abort(&broken);
        }
    }

    fn abort(&self, broken: &str) -> ! {
        self.log(format_args!("{BROKEN} {broken}"));
        process::exit(0)
    }

    /// The slot's source, if the program may still use it.
    fn entry(&self, slot: Slot) -> Option<Entry> {
        self.entries[slot]
            .get()
            .filter(|entry| entry.held || entry.floating)
    }

    fn entries(&self) -> impl Iterator<Item = (Slot, Entry)> {
        (0..SLOTS).filter_map(|slot| Some((slot, self.entry(slot)?)))
    }

    fn update(&self, slot: Slot, change: impl FnOnce(&mut Entry)) {
        if let Some(mut entry) = self.entries[slot].get() {
            change(&mut entry);
            self.entries[slot].set(Some(entry));
        }
    }

    fn iteration(&self) -> u64 {
        get(self.lib.event.get_iteration, self.ev).1
    }

    fn act(&self, action: Action) {
        let possible = match action {
            Action::Add(slot, _) => self.entries[slot].get().is_none(),
            Action::Change(slot, _) | Action::Trigger(slot, _) => self.entry(slot).is_some(),
            Action::Control(_) => true,
        };
        if !possible || self.meets_upstream_fault(action) {
            return;
        }
        self.log(format_args!("{action:?}"));
        match action {
            Action::Add(slot, blueprint) => self.add(slot, blueprint),
            Action::Change(slot, change) => self.change(slot, change),
            Action::Trigger(slot, trigger) => self.trigger(slot, trigger),
            Action::Control(control) => self.control(control),
        }
        self.look();
    }

    fn result(&self, result: i32) -> bool {
        self.log(format_args!("  = {result}"));
        result >= 0
    }

    fn raise(&self, signal: i32) {
        self.signals_raised.update(|count| count + 1);
        signals::raise(signal, self.signals_raised.get());
    }

    fn trigger(&self, slot: Slot, trigger: Trigger) {
        let Some(entry) = self.entry(slot) else {
            return;
        };
        let mut channels = self.channels.borrow_mut();
        match (
            entry.recipe,
            &mut self.counterparts.borrow_mut()[entry.serial],
            trigger,
        ) {
            (Recipe::Io { channel, .. }, _, Trigger::Fire) => channels[channel].write(),
            (Recipe::Io { channel, .. }, _, Trigger::Calm) => channels[channel].drain(),
            (Recipe::Io { channel, .. }, _, Trigger::Disrupt) => channels[channel].hang_up(),
            (Recipe::Signal { signal, .. }, _, _) => self.raise(signal),
            (Recipe::Inotify { file, .. }, _, Trigger::Disrupt) => files::delete(file),
            (Recipe::Inotify { file, .. }, _, _) => files::touch(file),
            (_, Counterpart::Child(child), Trigger::Fire) => child.signal(libc::SIGKILL),
            (_, Counterpart::Child(child), Trigger::Calm) => child.signal(libc::SIGCONT),
            (_, Counterpart::Child(child), Trigger::Disrupt) => child.signal(libc::SIGSTOP),
            (_, Counterpart::Peer(peer), _) => peer.report_pressure(),
            (_, Counterpart::None, _) => {}
        }
    }

    fn control(&self, control: Control) {
        let event = &self.lib.event;
        let result = match control {
            Control::Exit(code) => (event.exit)(self.ev, code),
            Control::ExitOnIdle(on) => {
                self.exit_on_idle.set(on);
                (event.set_exit_on_idle)(self.ev, on.into())
            }
            Control::SignalExit(on) => (event.set_signal_exit)(self.ev, on.into()),
            Control::RaiseTerm => return self.raise(libc::SIGTERM),
            Control::WrongPhases => return self.call_wrong_phases(),
            Control::Burst(burst) => return self.burst(burst),
            Control::Mask { signal, blocked } => return signals::mask(signal, blocked),
            _ => unreachable!("{control:?} is not in the profile"),
        };
        self.result(result);
    }

    fn burst(&self, burst: Burst) {
        let is_harmless = |&signal: &i32| {
            let mut watchers = self
                .entries()
                .filter(|(_, entry)| entry.signal() == Some(signal));
            !watchers
                .any(|(slot, _)| self.meets_upstream_fault(Action::Trigger(slot, Trigger::Fire)))
        };
        // The children count on one SIGCHLD at most, and a thread can have a second of its own.
        let signals = burst.signals().filter(|&signal| signal != libc::SIGCHLD);
        send_together(
            &signals.filter(is_harmless).collect::<Vec<_>>(),
            burst.route,
        );
    }

    /// Drops every reference, and records what that leaves behind.
    fn release(&self, loop_first: bool) {
        self.released.set(true);
        let unref_held = |floating: bool| {
            for (slot, entry) in self
                .entries()
                .filter(|(_, entry)| entry.held && entry.floating == floating)
            {
                self.update(slot, |entry| entry.held = false);
                (self.lib.source.unref)(entry.source);
            }
        };
        // Upstream cannot cope with a floating source that outlives its loop.
        unref_held(true);
        if !loop_first {
            unref_held(false);
        }
        self.log(format_args!("unref the loop"));
        (self.lib.event.unref)(self.ev);
        unref_held(false);

        let (blocked, pending) = (Set::blocked().members(), Set::pending().members());
        let pending: Vec<_> = pending
            .into_iter()
            .filter(|&signal| signal != libc::SIGCHLD)
            .collect();
        self.log(format_args!(
            "signals blocked {blocked:?}, pending {pending:?}"
        ));
        for (serial, counterpart) in self.counterparts.take().into_iter().enumerate() {
            if let Counterpart::Child(child) = counterpart {
                self.log(format_args!(
                    "child {serial} is a zombie: {:?}",
                    child.has_news(libc::WEXITED)
                ));
            }
        }
        self.channels.take();
    }
}
