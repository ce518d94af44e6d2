//! What one random program holds, and its life from first call to last.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::task::Waker;

use anyhow::{Result, ensure};
use sdevent::{EventLoop, Handle, LoopHandle, Source};
use sdevent_test_support::process;
use sdevent_test_support::random::{Action, Control, Dice, Generator, Kind, Slot, Step};

use super::c_side::{BySlot, CSide};
use super::outside::Outside;
use super::profile;
use crate::invariants::check_invariants;

const STEPS: u32 = 400;

/// Who makes the loop, and who calls it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Rust,
    C,
    /// Rust owns the loop, and both use it.
    LentToC,
    /// C owns the loop, and both use it.
    LentToRust,
}

impl Mode {
    pub(super) const ALL: [Self; 5] = [
        Self::Rust,
        Self::C,
        Self::LentToC,
        Self::Rust,
        Self::LentToRust,
    ];
}

pub(super) struct World {
    pub(super) program: Generator,
    pub(super) mode: Mode,
    /// One in so many sources floats. If all do, little keeps a C loop alive.
    pub(super) floating_odds: usize,
    pub(super) ev: LoopHandle,
    pub(super) owner: Cell<Option<EventLoop>>,
    pub(super) sources: BySlot<Source>,
    /// Those of removed sources stay.
    pub(super) handles: BySlot<Handle>,
    pub(super) c: CSide,
    pub(super) outside: Outside,
    /// That of the last task to wait for another.
    pub(super) last_waker: Cell<Option<Waker>>,
    steps_left: Cell<u32>,
    /// How deep steps are nested in callbacks.
    depth: Cell<u32>,
    wants_fork: Cell<bool>,
    pub(super) in_handler: Cell<bool>,
    /// A task's future is being polled or dropped.
    pub(super) in_future: Cell<bool>,
    pub(super) has_meddled_on_stop: Cell<bool>,
    pub(super) callbacks_run: Cell<u32>,
}

/// Only deliberate panics unwind.
fn ignore_panic(action: impl FnOnce()) {
    _ = catch_unwind(AssertUnwindSafe(action));
}

impl World {
    /// Returns how many steps and callbacks ran.
    pub(super) fn run(seed: u64, mode: Mode) -> Result<(u32, u32)> {
        let program = match mode {
            Mode::C => Generator::new(&profile::WITHOUT_RUST, seed),
            _ => Generator::new(&profile::WITH_RUST, seed),
        };
        let outside = Outside::new()?;
        let owner = match mode {
            Mode::C | Mode::LentToRust => None,
            _ if program.dice.one_in(4) => Some(EventLoop::new()?),
            _ => Some(EventLoop::simulated()?),
        };
        let (c, ev) = CSide::new(owner.as_ref(), program.dice.one_in(2))?;
        // The others report failures in the default way.
        if !program.dice.one_in(6) {
            ev.set_error_hook(|_| {});
        }
        let world = Rc::new(Self {
            floating_odds: program.dice.pick(&[1, 5, 5]),
            program,
            mode,
            ev,
            owner: Cell::new(owner),
            sources: RefCell::default(),
            handles: RefCell::default(),
            c,
            outside,
            last_waker: Cell::default(),
            steps_left: Cell::new(STEPS),
            depth: Cell::new(0),
            wants_fork: Cell::new(false),
            in_handler: Cell::new(false),
            in_future: Cell::default(),
            has_meddled_on_stop: Cell::default(),
            callbacks_run: Cell::new(0),
        });
        while world.steps_left.get() > 0 {
            world.step(None);
            if world.wants_fork.take() {
                world.finish_in_a_fork()?;
            }
        }
        world.finish();
        // Each callback holds the world, as does each C source's userdata.
        let kept = Rc::strong_count(&world) - 1;
        ensure!(kept == 0, "{kept} callbacks were never dropped");
        Ok((STEPS, world.callbacks_run.get()))
    }

    /// Makes one random call, unless the program is over. A callback gives its `own` slot.
    pub(super) fn step(self: &Rc<Self>, own: Option<Slot>) {
        if self.steps_left.get() == 0 || self.depth.get() > 3 {
            return;
        }
        self.steps_left.update(|left| left - 1);
        self.depth.update(|depth| depth + 1);
        ignore_panic(|| _ = self.carry_out(self.program.step(own)));
        self.depth.update(|depth| depth - 1);
        check_invariants(&self.ev);
    }

    /// Errors are expected.
    fn carry_out(self: &Rc<Self>, step: Step) -> Result<()> {
        let in_c = self.mode == Mode::C || self.mode != Mode::Rust && self.dice().one_in(2);
        let Step::Act(action) = step else {
            let whole = matches!(step, Step::Run);
            return if in_c {
                self.drive_in_c(whole)
            } else {
                self.drive_in_rust(whole)
            };
        };
        match action {
            Action::Add(slot, blueprint) => {
                self.outside.note(slot, blueprint.recipe);
                if in_c && Kind::IN_C.contains(&blueprint.recipe.kind()) {
                    self.add_in_c(slot, blueprint)?;
                } else {
                    self.add_in_rust(slot, blueprint)?;
                }
            }
            Action::Change(slot, change) if in_c => self.change_in_c(slot, change)?,
            Action::Change(slot, change) => self.change_in_rust(slot, change)?,
            Action::Trigger(slot, trigger) => self.outside.trigger(slot, trigger, self.dice()),
            Action::Control(Control::Burst(burst)) => self.outside.burst(burst),
            Action::Control(Control::Mask { signal, blocked }) => {
                self.outside.mask(signal, blocked)
            }
            Action::Control(Control::Neighbour) => self.outside.start_neighbour(),
            Action::Control(Control::Fork) => self.wants_fork.set(true),
            Action::Control(control) if in_c => self.control_in_c(control),
            Action::Control(control) => self.control_in_rust(control)?,
        }
        Ok(())
    }

    /// Whether a call that ends the loop would still leave most of the program to test a live one.
    pub(super) fn may_end(&self) -> bool {
        self.steps_left.get() < STEPS / 3 && self.dice().one_in(4)
    }

    /// Lets go of everything, in a random order.
    fn finish(&self) {
        self.steps_left.set(0);
        let first = self.dice().below(3);
        for turn in first..first + 3 {
            ignore_panic(|| match turn % 3 {
                0 => drop(self.sources.take()),
                1 => drop(self.owner.take()),
                _ => self.c.release_all(),
            });
        }
        // A dropped loop still takes hooks.
        ignore_panic(|| self.ev.set_error_hook(|_| {}));
        ignore_panic(|| self.ev.set_statistics(false));
    }

    /// The parent goes on as if nothing had happened.
    fn finish_in_a_fork(&self) -> Result<()> {
        self.outside.join_neighbour();
        // SAFETY: there is no other thread.
        let Some(child) = (unsafe { process::fork() })? else {
            self.finish();
            process::exit(0)
        };
        let status = process::wait(child);
        ensure!(
            status.exit_status() == Some(0),
            "a forked child: {status:?}"
        );
        Ok(())
    }

    pub(super) fn dice(&self) -> &Dice {
        &self.program.dice
    }

    /// Removes one of the slot's items, if it has any, or else any item. Dropping it is for after the borrow.
    pub(super) fn take_one<T>(&self, items: &BySlot<T>, slot: Option<Slot>) -> Option<T> {
        let mut items = items.borrow_mut();
        let any = (!items.is_empty()).then(|| self.dice().below(items.len()))?;
        let index = items.iter().rposition(|item| Some(item.0) == slot);
        Some(items.remove(index.unwrap_or(any)).1)
    }
}
