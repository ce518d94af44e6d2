//! What the loop keeps for every source. With a handler of two words it fills one cache line.

use std::cell::Cell;
use std::os::fd::RawFd;

use sdevent_clock::{NEVER, Timer};

use crate::types::{Enabled, Events, OnError};

bitflags::bitflags! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Flags: u16 {
        const ENABLED = 1 << 0;
        /// Without `ENABLED`, its last dispatch has turned it off.
        const ONESHOT = 1 << 1;
        const PAUSED = 1 << 2;
        /// It waits out its rate limit, or rests after failing.
        const HELD_BACK = 1 << 3;
        const REMOVED = 1 << 4;
        /// It has an event.
        const PENDING = 1 << 5;
        /// It is in the ready queue: pending and live.
        const QUEUED = 1 << 6;
        /// It is an idle post, a waiting exit source, or a due timer that awaits a full poll.
        const PARKED = 1 << 7;
        const HAS_EXTRAS = 1 << 8;
        const HAS_RATELIMIT = 1 << 9;
        /// Its last run failed.
        const FAILING = 1 << 10;
        /// Its deadline has come, and its kind has not taken note.
        const EXPIRED = 1 << 11;
        const WANTS_FLUSH = 1 << 12;
        const WANTS_CHECK = 1 << 13;
        /// Another thread is at work for it.
        const WORKING = 1 << 14;
        /// A descriptor that epoll refuses is an error, where it would be always ready.
        const POLLABLE_ONLY = 1 << 15;
    }
}

impl Flags {
    #[inline]
    pub(crate) fn of(enabled: Enabled) -> Self {
        match enabled {
            Enabled::Off => Self::empty(),
            Enabled::On => Self::ENABLED,
            Enabled::Oneshot => Self::ENABLED | Self::ONESHOT,
        }
    }

    #[inline]
    pub(crate) fn enabled(self) -> Enabled {
        match (self.contains(Self::ENABLED), self.contains(Self::ONESHOT)) {
            (false, _) => Enabled::Off,
            (true, false) => Enabled::On,
            (true, true) => Enabled::Oneshot,
        }
    }

    /// Whether it is neither off nor paused, and so will run again.
    #[inline]
    pub(crate) fn is_active(self) -> bool {
        self & (Self::ENABLED | Self::PAUSED) == Self::ENABLED
    }

    /// Whether it is active and not held back.
    #[inline]
    pub(crate) fn is_live(self) -> bool {
        self & (Self::ENABLED | Self::PAUSED | Self::HELD_BACK) == Self::ENABLED
    }
}

/// The descriptor of an I/O source.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Watch {
    pub(crate) fd: RawFd,
    pub(crate) events: Events,
    /// Meaningful while the source is pending or running.
    pub(crate) revents: Events,
}

const LANE_BITS: u8 = 5;
const NO_LANE: u8 = (1 << LANE_BITS) - 1;

#[repr(C)]
pub(crate) struct Header {
    /// Counts the loop's sources from 1.
    pub(crate) serial: u64,
    /// An I/O source has no deadline, and keeps its [`Watch`] in place of the time.
    pub(crate) timer: Timer,
    /// Its place in the queue that holds it.
    pub(crate) position: Cell<u32>,
    pub(super) references: Cell<u32>,
    /// `i32::MIN` if the priority does not fit, and is among the source's extras.
    pub(crate) narrow_priority: Cell<i32>,
    pub(crate) flags: Cell<Flags>,
    /// The timer's lane, and above that the error policy.
    packed: Cell<u8>,
    pub(super) usage: Cell<u8>,
}

impl Header {
    #[inline]
    pub(crate) fn new(serial: u64, on_error: OnError) -> Self {
        Self {
            serial,
            timer: Timer::new(NEVER),
            position: Cell::new(0),
            references: Cell::new(0),
            narrow_priority: Cell::new(0),
            flags: Cell::new(Flags::empty()),
            packed: Cell::new((on_error as u8) << LANE_BITS | NO_LANE),
            usage: Cell::new(0),
        }
    }

    /// Whether it has any of `flags`.
    #[inline]
    pub(crate) fn has(&self, flags: Flags) -> bool {
        self.flags.get().intersects(flags)
    }

    #[inline]
    pub(crate) fn set(&self, flags: Flags) {
        self.flags.update(|old| old | flags);
    }

    #[inline]
    pub(crate) fn clear(&self, flags: Flags) {
        self.flags.update(|old| old - flags);
    }

    /// Clears `flag`, and returns whether it was set.
    #[inline]
    pub(crate) fn take(&self, flag: Flags) -> bool {
        let had = self.has(flag);
        self.clear(flag);
        had
    }

    #[inline]
    pub(crate) fn is_live(&self) -> bool {
        self.flags.get().is_live()
    }

    /// The number of its timer's lane. If it has none, no lane has this number.
    #[inline]
    pub(crate) fn lane(&self) -> usize {
        (self.packed.get() & NO_LANE).into()
    }

    #[inline]
    pub(crate) fn has_lane(&self) -> bool {
        self.packed.get() & NO_LANE != NO_LANE
    }

    #[inline]
    pub(crate) fn set_lane(&self, lane: usize) {
        self.packed.update(|packed| packed & !NO_LANE | lane as u8);
    }

    pub(crate) fn on_error(&self) -> OnError {
        OnError::ALL[usize::from(self.packed.get() >> LANE_BITS)]
    }

    pub(crate) fn set_on_error(&self, on_error: OnError) {
        self.packed
            .update(|packed| packed & NO_LANE | (on_error as u8) << LANE_BITS);
    }

    #[inline]
    pub(crate) fn watch(&self) -> Watch {
        let word = self.timer.time();
        // The kernel reports no bit above the sixteenth, and of those a source asks only for `EDGE`.
        let asked = word as u32 >> 16;
        Watch {
            fd: (word >> 32) as RawFd,
            events: Events::from_bits_truncate(asked | asked << 16 & Events::EDGE.bits()),
            revents: Events::from_bits_retain((word as u16).into()),
        }
    }

    pub(crate) fn set_watch(
        &self,
        Watch {
            fd,
            events,
            revents,
        }: Watch,
    ) {
        let asked = (events.bits() >> 16 | events.bits()) as u16;
        self.timer
            .set_time(u64::from(fd.cast_unsigned()) << 32 | u64::from(asked) << 16);
        self.set_revents(revents);
    }

    #[inline]
    pub(crate) fn set_revents(&self, revents: Events) {
        self.timer
            .set_time(self.timer.time() & !0xffff | u64::from(revents.bits() as u16));
    }
}
