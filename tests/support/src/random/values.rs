//! The arguments of random calls.

use libc::{EPOLLET, EPOLLIN, EPOLLOUT, EPOLLRDHUP, WCONTINUED, WEXITED, WNOWAIT, WSTOPPED};

use super::blueprint::{CHANNELS, FILES, Kind, Recipe, Resource, When, watchable_signals};
use super::dice::Dice;
use super::profile::Values;
use super::program::{Change, Mode, Window};

const SECOND: u64 = 1_000_000;

/// Draws the arguments of one program.
pub(super) struct Arguments<'a> {
    pub(super) dice: &'a Dice,
    pub(super) values: Values,
    /// Whether brief timers and windows, which cost real time, may be used.
    pub(super) timed: bool,
    /// Whether timers may be on the wall clock.
    pub(super) wall_clock: bool,
}

impl Arguments<'_> {
    fn is_odd(&self) -> bool {
        self.values == Values::Extreme && self.dice.one_in(6)
    }

    pub(super) fn recipe(&self, kind: Kind) -> Recipe {
        let dice = self.dice;
        match kind {
            Kind::Io => Recipe::Io {
                channel: dice.below(CHANNELS),
                events: self.io_events(),
                owned: dice.one_in(2),
                drains: !dice.one_in(3),
            },
            Kind::Time => Recipe::Time {
                clock: self.clock(),
                when: self.when(),
                accuracy: self.accuracy(),
            },
            Kind::Signal => Recipe::Signal {
                signal: dice.pick(&watchable_signals()),
                procmask: dice.one_in(2),
            },
            Kind::Child => Recipe::Child {
                options: if self.is_odd() { 0 } else { WEXITED }
                    | dice.pick(&[0, 0, WSTOPPED, WCONTINUED, WSTOPPED | WCONTINUED])
                    | dice.pick(&[0, 0, 0, WNOWAIT]),
                by_pidfd: dice.one_in(2),
                exits_at_once: dice.one_in(5),
            },
            Kind::Inotify => Recipe::Inotify {
                file: dice.below(FILES),
                mask: self.inotify_mask(),
                by_fd: dice.one_in(3),
            },
            Kind::Pressure => Recipe::Pressure {
                resource: dice.pick(&[Resource::Memory, Resource::Cpu, Resource::Io]),
                socket: dice.one_in(2),
                greets: dice.one_in(2),
            },
            Kind::Periodic => Recipe::Periodic {
                clock: self.clock(),
                period: self.micros(),
                accuracy: self.accuracy(),
                fixed_delay: dice.one_in(2),
            },
            Kind::Defer => Recipe::Defer,
            Kind::Post => Recipe::Post,
            Kind::Exit => Recipe::Exit,
            Kind::ClockChange => Recipe::ClockChange,
            Kind::Waker => Recipe::Waker,
            Kind::Channel => Recipe::Channel,
        }
    }

    /// A change that only a source of this kind takes, if there is one.
    pub(super) fn setting(&self, kind: Kind) -> Change {
        let (dice, extreme) = (self.dice, self.values == Values::Extreme);
        match kind {
            Kind::Io if extreme && dice.one_in(3) => dice.pick(&[Change::Borrow, Change::TakeBack]),
            Kind::Io if dice.one_in(2) => Change::IoEvents(self.io_events()),
            Kind::Io => Change::IoChannel(dice.below(CHANNELS)),
            Kind::Time if dice.one_in(5) => Change::Accuracy(self.accuracy()),
            Kind::Time | Kind::Periodic => Change::Time(self.when()),
            Kind::Child if dice.one_in(3) => Change::OwnProcess(!dice.one_in(4)),
            Kind::Child => {
                Change::SignalChild(dice.pick(&[libc::SIGSTOP, libc::SIGCONT, libc::SIGKILL, 0]))
            }
            Kind::Pressure if extreme => Change::Stall,
            _ => dice.pick(&[Change::Enabled(Mode::Oneshot), Change::Inspect]),
        }
    }

    pub(super) fn ratelimit(&self) -> Change {
        let window = match self.values {
            Values::Repeatable => {
                let usual = if self.timed {
                    Window::Brief
                } else {
                    Window::LONG
                };
                self.dice
                    .weighted(&[(4, usual), (1, Window::LONG), (1, Window::ZERO)])
            }
            Values::Close => Window::Micros(self.dice.between(1, 39) as u64),
            Values::Extreme => Window::Micros(self.micros()),
        };
        Change::Ratelimit {
            window,
            burst: self.dice.pick(&[1, 1, 1, 2, 2, 3, 0]),
            notify: !self.dice.one_in(3),
        }
    }

    fn io_events(&self) -> u32 {
        let wanted = self.dice.weighted(&[
            (4, EPOLLIN),
            (1, EPOLLIN | EPOLLRDHUP),
            (1, EPOLLIN | EPOLLOUT),
            (1, EPOLLOUT),
            (1, 0),
        ]);
        (wanted | self.dice.pick(&[0, 0, EPOLLET])) as u32
    }

    fn inotify_mask(&self) -> u32 {
        use libc::{IN_ATTRIB, IN_DELETE, IN_DELETE_SELF, IN_MODIFY};
        let dice = self.dice;
        let events = if self.is_odd() {
            dice.pick(&[0, libc::IN_ALL_EVENTS, libc::IN_ALL_EVENTS])
        } else {
            dice.pick(&[IN_MODIFY, IN_ATTRIB, IN_MODIFY | IN_ATTRIB])
                | dice.pick(&[0, IN_DELETE | IN_DELETE_SELF])
        };
        let unlinked = if self.is_odd() {
            libc::IN_EXCL_UNLINK
        } else {
            0
        };
        events | unlinked | dice.pick(&[0, 0, 0, libc::IN_ONESHOT])
    }

    fn clock(&self) -> i32 {
        // On a real loop, these could wake the machine.
        let alarms = [libc::CLOCK_REALTIME_ALARM, libc::CLOCK_BOOTTIME_ALARM];
        match self.dice.below(5) {
            0 if self.wall_clock => libc::CLOCK_REALTIME,
            1 => libc::CLOCK_BOOTTIME,
            2 | 3 if self.values == Values::Close => self.dice.pick(&alarms),
            2 if self.is_odd() => 99,
            _ => libc::CLOCK_MONOTONIC,
        }
    }

    pub(super) fn when(&self) -> When {
        let dice = self.dice;
        match (self.values, dice.below(16)) {
            (Values::Close, 0 | 1) => When::Ago(dice.between(1, 3) as u64),
            (Values::Close, _) => When::Relative(dice.between(0, 24) as u64),
            (Values::Extreme, 0..4) => When::Absolute(self.micros()),
            (Values::Extreme, _) => When::Relative(self.micros()),
            (_, 0..6) if self.timed => When::Brief,
            (_, 0..8) => When::Absolute(dice.below(4) as u64),
            (_, 8 | 9) => When::Ago(0),
            (_, 10 | 11) => When::Relative(0),
            (_, 12 | 13) => When::Relative((100 * SECOND) << dice.below(20)),
            (_, 14) => When::Absolute(u64::MAX),
            _ => When::Relative(u64::MAX - dice.below(2) as u64),
        }
    }

    fn accuracy(&self) -> u64 {
        match self.values {
            Values::Extreme => self.micros(),
            _ => (self.dice).pick(&[0, 0, 1, 1, 1, 1000, 60 * SECOND, u64::MAX - 1, u64::MAX]),
        }
    }

    /// A span of time.
    pub(super) fn micros(&self) -> u64 {
        match self.values {
            Values::Close => self.dice.between(1, 11) as u64,
            _ if self.dice.one_in(5) => u64::MAX - self.dice.below(2) as u64,
            _ => (self.dice).pick(&[0, 0, 1, 50, 1000, 300_000, 61 * SECOND, 1 << 40]),
        }
    }
}
