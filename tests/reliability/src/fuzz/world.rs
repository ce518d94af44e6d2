//! What one random program holds, and its life from first call to last.

use std::cell::{Cell, RefCell};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::rc::Rc;

use anyhow::{Result, ensure};
use rustix::process::{Pid, WaitOptions, waitpid};
use sdevent::{EventLoop, Handle, LoopHandle, Source};

use super::c_calls::CSide;
use super::outside::Files;
use crate::check_invariants;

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
    rng: RefCell<fastrand::Rng>,
    pub(super) mode: Mode,
    /// One in so many sources floats. If all do, little keeps a C loop alive.
    pub(super) floating_odds: usize,
    pub(super) ev: LoopHandle,
    pub(super) owner: Cell<Option<EventLoop>>,
    pub(super) sources: RefCell<Vec<Source>>,
    /// Those of removed sources stay.
    pub(super) handles: RefCell<Vec<Handle>>,
    pub(super) c: CSide,
    pub(super) files: Files,
    steps_left: Cell<u32>,
    /// How deep steps are nested in callbacks.
    depth: Cell<u32>,
    pub(super) in_handler: Cell<bool>,
    pub(super) callbacks_run: Cell<u32>,
}

/// Only deliberate panics unwind.
fn ignore_panic(action: impl FnOnce()) {
    _ = catch_unwind(AssertUnwindSafe(action));
}

impl World {
    /// Returns how many steps and callbacks ran.
    pub(super) fn run(seed: u64, mode: Mode, files: Files) -> Result<(u32, u32)> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let owner = match mode {
            Mode::C | Mode::LentToRust => None,
            _ if rng.u8(..4) == 0 => Some(EventLoop::new()?),
            _ => Some(EventLoop::simulated()?),
        };
        let (c, ev) = CSide::new(owner.as_ref(), rng.bool())?;
        ev.set_error_hook(|_| {});
        let world = Rc::new(Self {
            floating_odds: rng.choice([1, 5, 5]).unwrap_or(1),
            rng: RefCell::new(rng),
            mode,
            ev,
            owner: Cell::new(owner),
            sources: RefCell::default(),
            handles: RefCell::default(),
            c,
            files,
            steps_left: Cell::new(STEPS),
            depth: Cell::new(0),
            in_handler: Cell::new(false),
            callbacks_run: Cell::new(0),
        });
        while world.steps_left.get() > 0 {
            world.step();
            if world.one_in(4000) {
                world.finish_in_a_fork()?;
            }
        }
        world.finish();
        // Each callback holds the world, as does each C source's userdata.
        let kept = Rc::strong_count(&world) - 1;
        ensure!(kept == 0, "{kept} callbacks were never dropped");
        Ok((STEPS, world.callbacks_run.get()))
    }

    /// Makes one random call, unless the program is over.
    pub(super) fn step(self: &Rc<Self>) {
        if self.steps_left.get() == 0 || self.depth.get() > 3 {
            return;
        }
        self.steps_left.update(|left| left - 1);
        self.depth.update(|depth| depth + 1);
        let in_c = self.mode == Mode::C || self.mode != Mode::Rust && self.one_in(2);
        let step = || match self.below(10) {
            0..2 => self.stimulate(),
            2..4 if in_c => self.add_in_c(),
            4..7 if in_c => self.change_in_c(),
            _ if in_c => self.drive_in_c(),
            2..4 => _ = self.add_in_rust(),
            4..7 => _ = self.change_in_rust(),
            _ => _ = self.drive_in_rust(),
        };
        ignore_panic(step);
        self.depth.update(|depth| depth - 1);
        check_invariants(&self.ev);
    }

    /// Whether a call that ends the loop would still leave most of the program to test a live one.
    pub(super) fn may_end(&self) -> bool {
        self.steps_left.get() < STEPS / 3 && self.one_in(4)
    }

    /// Lets go of everything, in a random order.
    fn finish(&self) {
        self.steps_left.set(0);
        let first = self.below(3);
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
        // SAFETY: there is no other thread.
        let Some(child) = Pid::from_raw(unsafe { libc::fork() }) else {
            self.finish();
            // SAFETY: it has no preconditions.
            unsafe { libc::_exit(0) }
        };
        let status = waitpid(Some(child), WaitOptions::empty())?.map(|(_, status)| status.as_raw());
        ensure!(
            status == Some(0),
            "a forked child: {:?}",
            status.map(ExitStatus::from_raw)
        );
        Ok(())
    }

    pub(super) fn below(&self, bound: usize) -> usize {
        self.rng.borrow_mut().usize(..bound)
    }

    pub(super) fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub(super) fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Removes a random item. Dropping it is for after the borrow.
    pub(super) fn take_one<T>(&self, items: &RefCell<Vec<T>>) -> Option<T> {
        let mut items = items.borrow_mut();
        let count = items.len();
        (count > 0).then(|| items.swap_remove(self.below(count)))
    }

    /// Mostly equal, so that batches form.
    pub(super) fn priority(&self) -> i64 {
        self.pick(&[0, 0, 0, 0, 0, 1, 1, -1, -100, i64::MIN, i64::MAX])
    }

    pub(super) fn micros(&self) -> u64 {
        self.pick(&[
            0,
            0,
            1,
            50,
            1000,
            300_000,
            61_000_000,
            1 << 40,
            u64::MAX - 1,
            u64::MAX,
        ])
    }
}
