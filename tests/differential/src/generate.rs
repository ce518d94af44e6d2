//! Makes a program from a seed.
//!
//! Each program draws its own few source kinds and habits. Rare combinations,
//! such as four children and a rate limit, come up far more often that way than
//! if every program drew from everything.

use fastrand::Rng;
use libc::{EPOLLET, EPOLLIN, EPOLLOUT, EPOLLRDHUP, WCONTINUED, WEXITED, WNOWAIT, WSTOPPED};

use crate::program::{
    Action, Blueprint, CHANNELS, Callback, Change, Control, FILES, Kind, Mode, Program, Reaction,
    Recipe, Resource, SLOTS, Sleeper, Slot, Step, Trigger, When, Window,
};
use crate::world::signals;

const SECOND: u64 = 1_000_000;

/// The program for `seed`. One in three has tied priorities.
pub(crate) fn program(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let palette: Vec<Kind> = (0..rng.usize(1..=6))
        .map(|_| pick(&mut rng, &Kind::ALL))
        .collect();
    let timed = rng.u8(..4) == 0;
    Generator {
        kinds: (0..rng.usize(2..=SLOTS))
            .map(|_| pick(&mut rng, &palette))
            .collect(),
        tied: seed.is_multiple_of(3),
        timed,
        limited: rng.u8(..4) < if timed { 3 } else { 1 },
        prepared: rng.bool(),
        signal_exit: rng.u8(..8) == 0,
        sleeper: pick(&mut rng, &[Sleeper::Loop, Sleeper::Host]),
        rng,
    }
    .program()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

struct Generator {
    rng: Rng,
    /// The kind of source that each slot holds.
    kinds: Vec<Kind>,
    tied: bool,
    /// Whether brief timers and windows, which cost real time, may be used.
    timed: bool,
    limited: bool,
    prepared: bool,
    signal_exit: bool,
    sleeper: Sleeper,
}

impl Generator {
    fn one_in(&mut self, n: u32) -> bool {
        self.rng.u32(..n) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    fn slot(&mut self) -> Slot {
        self.rng.usize(..self.kinds.len())
    }

    fn program(mut self) -> Program {
        let mut actions = Vec::new();
        for slot in 0..self.kinds.len() {
            actions.push(self.add(slot));
            if self.limited && !self.one_in(3) {
                actions.push(Action::Change(slot, self.ratelimit()));
            }
            if self.prepared && self.rng.bool() {
                actions.push(Action::Change(slot, Change::Prepare(true)));
            }
            if self.one_in(3) {
                actions.push(Action::Change(slot, Change::Enabled(Mode::On)));
            }
        }
        let mut steps: Vec<Step> = actions.into_iter().map(Step::Act).collect();
        steps.extend((0..self.rng.usize(20..90)).map(|_| self.step()));
        Program {
            tied: self.tied,
            steps,
            reactions: (0..self.rng.usize(..30)).map(|_| self.reaction()).collect(),
            drops_loop_first: self.rng.bool(),
        }
    }

    fn step(&mut self) -> Step {
        match self.rng.u8(..20) {
            0..5 => Step::Run,
            5..8 => Step::NextPhase,
            8 => Step::Sleep(self.sleeper),
            9 | 10 if self.timed => Step::Elapse(self.sleeper),
            _ => Step::Act(self.action(None)),
        }
    }

    fn reaction(&mut self) -> Reaction {
        let slot = self.slot();
        let callback = match self.rng.u8(..10) {
            0..3 if self.prepared => Callback::Prepare,
            3..6 if self.timed && self.limited => Callback::Expiry,
            6 => Callback::Destroy,
            _ => Callback::Handler,
        };
        Reaction {
            slot,
            callback,
            actions: (0..self.rng.usize(..5))
                .map(|_| self.action(Some(slot)))
                .collect(),
            result: self.pick(&[0, 0, 0, 0, 0, 0, 1, -libc::EIO]),
        }
    }

    /// A callback's actions favour its `own` source.
    fn action(&mut self, own: Option<Slot>) -> Action {
        let slot = own
            .filter(|_| self.one_in(3))
            .unwrap_or_else(|| self.slot());
        match self.rng.u8(..40) {
            0..6 => self.add(slot),
            6..15 => Action::Trigger(slot, Trigger::Fire),
            15 => Action::Trigger(slot, Trigger::Disrupt),
            16 => Action::Trigger(slot, Trigger::Calm),
            17..22 if self.kinds[slot] == Kind::Child => {
                Action::Trigger(slot, self.pick(&[Trigger::Disrupt, Trigger::Calm]))
            }
            22 => Action::Control(self.control()),
            _ => Action::Change(slot, self.change(slot)),
        }
    }

    fn control(&mut self) -> Control {
        match self.rng.u8(..12) {
            0 => Control::Exit(self.rng.i32(-2..3)),
            1..4 => Control::ExitOnIdle(self.rng.bool()),
            4..9 if self.signal_exit => Control::SignalExit(!self.one_in(4)),
            9..11 if self.signal_exit => Control::RaiseTerm,
            _ => Control::WrongPhases,
        }
    }

    fn change(&mut self, slot: Slot) -> Change {
        match self.rng.u8(..32) {
            0..9 => Change::Enabled(self.pick(&[Mode::Off, Mode::On, Mode::On, Mode::Oneshot])),
            9..13 => Change::Priority(self.priority(slot)),
            13..16 => self.pick(&[Change::Unref, Change::Unref, Change::DisableUnref]),
            16 => Change::Floating(!self.one_in(3)),
            17 if self.prepared => Change::Prepare(!self.one_in(3)),
            18 => Change::ExitOnFailure(self.one_in(3)),
            19 | 20 if self.limited => self.ratelimit(),
            21 if self.limited => Change::LeaveRatelimit,
            22 => Change::Inspect,
            23 => {
                let any_kind = self.pick(&Kind::ALL);
                self.change_for(any_kind)
            }
            _ => self.change_for(self.kinds[slot]),
        }
    }

    fn change_for(&mut self, kind: Kind) -> Change {
        match kind {
            Kind::Io if self.rng.bool() => Change::IoEvents(self.io_events()),
            Kind::Io => Change::IoChannel(self.rng.usize(..CHANNELS)),
            Kind::Time if self.one_in(5) => Change::Accuracy(self.accuracy()),
            Kind::Time => Change::Time(self.when()),
            Kind::Child if self.one_in(3) => Change::OwnProcess(!self.one_in(4)),
            Kind::Child => {
                Change::SignalChild(self.pick(&[libc::SIGSTOP, libc::SIGCONT, libc::SIGKILL, 0]))
            }
            _ if self.rng.bool() => Change::Enabled(Mode::Oneshot),
            _ => Change::Inspect,
        }
    }

    fn ratelimit(&mut self) -> Change {
        let usual = if self.timed {
            Window::Brief
        } else {
            Window::Long
        };
        Change::Ratelimit {
            window: self.pick(&[usual, usual, usual, usual, Window::Long, Window::Zero]),
            burst: self.pick(&[1, 1, 1, 2, 2, 3, 0]),
            notify: !self.one_in(3),
        }
    }

    fn priority(&mut self, slot: Slot) -> i64 {
        if self.tied {
            return self.pick(&[0, 0, 0, 0, 0, 1, 1, -1]);
        }
        // Every source is born at 0, where signal-exit also lives. Kinds that
        // share a descriptor per priority would meet there, so they stay off it.
        let avoids_zero =
            self.signal_exit || matches!(self.kinds[0], Kind::Signal | Kind::Inotify | Kind::Child);
        let offset = slot as i64 + i64::from(avoids_zero);
        match self.rng.u8(..16) {
            0 => i64::MIN + offset,
            1 => i64::MAX - offset,
            _ => self.rng.i64(-2..=2) * 16 + offset,
        }
    }

    fn add(&mut self, slot: Slot) -> Action {
        let kind = self.kinds[slot];
        Action::Add(
            slot,
            Blueprint {
                recipe: self.recipe(kind),
                priority: self.priority(slot),
                null_handler: self.one_in(60),
            },
        )
    }

    fn recipe(&mut self, kind: Kind) -> Recipe {
        match kind {
            Kind::Io => Recipe::Io {
                channel: self.rng.usize(..CHANNELS),
                events: self.io_events(),
                owned: self.rng.bool(),
                drains: !self.one_in(3),
            },
            Kind::Time => Recipe::Time {
                clock: self.clock(),
                when: self.when(),
                accuracy: self.accuracy(),
            },
            Kind::Signal => Recipe::Signal {
                signal: self.pick(&signals::watchable()),
                procmask: self.rng.bool(),
            },
            Kind::Child => Recipe::Child {
                options: WEXITED
                    | self.pick(&[0, 0, WSTOPPED, WCONTINUED, WSTOPPED | WCONTINUED])
                    | self.pick(&[0, 0, 0, WNOWAIT]),
                by_pidfd: self.rng.bool(),
                exits_at_once: self.one_in(5),
            },
            Kind::Defer => Recipe::Defer,
            Kind::Post => Recipe::Post,
            Kind::Exit => Recipe::Exit,
            Kind::Inotify => Recipe::Inotify {
                file: self.rng.usize(..FILES),
                mask: self.pick(&[
                    libc::IN_MODIFY,
                    libc::IN_ATTRIB,
                    libc::IN_MODIFY | libc::IN_ATTRIB,
                ]) | self.pick(&[0, libc::IN_DELETE | libc::IN_DELETE_SELF])
                    | self.pick(&[0, 0, 0, libc::IN_ONESHOT]),
                by_fd: self.one_in(3),
            },
            Kind::Pressure => Recipe::Pressure {
                resource: self.pick(&[Resource::Memory, Resource::Cpu, Resource::Io]),
                socket: self.rng.bool(),
                greets: self.rng.bool(),
            },
        }
    }

    fn io_events(&mut self) -> u32 {
        let wanted = [
            EPOLLIN,
            EPOLLIN,
            EPOLLIN,
            EPOLLIN,
            EPOLLIN | EPOLLRDHUP,
            EPOLLIN | EPOLLOUT,
            EPOLLOUT,
            0,
        ];
        (self.pick(&wanted) | self.pick(&[0, 0, 0, EPOLLET])) as u32
    }

    fn clock(&mut self) -> i32 {
        match self.rng.u8(..4) {
            // Upstream sees a timer on this clock an iteration late if a limit's end makes it due.
            0 if self.tied || !(self.timed && self.limited) => libc::CLOCK_REALTIME,
            1 => libc::CLOCK_BOOTTIME,
            _ => libc::CLOCK_MONOTONIC,
        }
    }

    fn when(&mut self) -> When {
        match self.rng.u8(..16) {
            0..6 if self.timed => When::Brief,
            0..8 => When::Absolute(self.rng.u64(..4)),
            8 | 9 => When::JustNow,
            10 | 11 => When::Relative(0),
            12 | 13 => When::Relative((100 * SECOND) << self.rng.u32(..20)),
            14 => When::Absolute(u64::MAX),
            _ => When::Relative(u64::MAX - self.rng.u64(..2)),
        }
    }

    fn accuracy(&mut self) -> u64 {
        self.pick(&[0, 0, 1, 1, 1, 1000, 60 * SECOND, u64::MAX - 1, u64::MAX])
    }
}
