//! What the loop keeps for one source.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::os::fd::RawFd;
use std::rc::Rc;

use sdevent_clock::Timer;

use super::Hook;
use super::prepare::Prepare;
use super::ratelimit::Limit;
use super::watch::Watch;
use crate::sys::Callback;
use crate::{ClockId, Enabled, Error, HandlerTimes, OnError, Result, SourceKind};

/// The fields that dispatching and postponing touch. Those of postponing are
/// side by side, so that they seldom span two cache lines.
#[repr(C)]
pub(crate) struct Slot {
    pub(crate) data: Data,
    /// Counts creations from 1; 0 in a vacant or spare slot. Its low half is the id's generation.
    pub(crate) serial: u64,
    pub(crate) kind: SourceKind,
    /// A timer's clock.
    pub(crate) clock: ClockId,
    pub(crate) enabled: Enabled,
    pub(crate) flags: Flags,
    /// Links in whichever list holds the source. A waiting timer or an exit source keeps its place here.
    pub(crate) previous: u32,
    pub(super) next: u32,
    /// Stands for the priority.
    pub(crate) level: u32,
    /// `None` while it runs. Removal takes it out, so the table need never visit a slot to drop it.
    pub(super) callback: ManuallyDrop<Option<Callback>>,
}

// With a 16-byte handle and its place in the queue, a timer takes under 80 bytes.
const _: () = assert!(size_of::<Slot>() <= 56);

pub(crate) enum Data {
    Timer(Timer),
    Watch(Watch),
}

impl Data {
    /// For a source with neither a time nor a descriptor. A third variant would make the slot larger.
    pub(crate) const NONE: Self = Self::watch(-1);

    pub(crate) const fn watch(fd: RawFd) -> Self {
        Self::Watch(Watch::new(fd))
    }
}

bitflags::bitflags! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Flags: u8 {
        /// It has an event.
        const PENDING = 1 << 0;
        /// It is in its priority's queue: pending and live.
        const QUEUED = 1 << 1;
        /// It is in a side list: an idle post, or a due timer awaiting a full poll.
        const PARKED = 1 << 2;
        const LIMITED = 1 << 3;
        /// It has a [`Cold`] record.
        const COLD = 1 << 4;
        const HAS_RATELIMIT = 1 << 5;
        const CONTINUE_ON_ERROR = 1 << 6;
        const REMOVE_ON_ERROR = Self::ON_ERROR.bits();
        /// The two bits that hold the four policies.
        const ON_ERROR = Self::EXIT_ON_ERROR.bits() | Self::CONTINUE_ON_ERROR.bits();
        const EXIT_ON_ERROR = 1 << 7;
    }
}

impl Slot {
    /// Makes a newly taken slot a source that is off.
    #[inline(always)]
    pub(super) fn fill(&mut self, kind: SourceKind, data: Data, level: u32, callback: Callback) {
        self.callback = ManuallyDrop::new(Some(callback));
        self.data = data;
        self.level = level;
        self.kind = kind;
        self.clock = ClockId::Monotonic;
        self.enabled = Enabled::Off;
        self.flags = Flags::empty();
    }

    /// Whether it is neither off nor rate-limited.
    #[inline]
    pub(crate) fn is_live(&self) -> bool {
        self.enabled != Enabled::Off && !self.flags.contains(Flags::LIMITED)
    }

    #[inline]
    pub(super) fn is_io(&self) -> bool {
        matches!(self.kind, SourceKind::Io | SourceKind::RawIo)
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.kind == SourceKind::Defer || self.flags.contains(Flags::PENDING)
    }

    pub(crate) fn refuse(&self, kinds: &[SourceKind]) -> Result<()> {
        if kinds.contains(&self.kind) {
            Err(Error::WrongKind(self.kind))
        } else {
            Ok(())
        }
    }

    pub(crate) fn on_error(&self) -> OnError {
        match self.flags & Flags::ON_ERROR {
            Flags::EXIT_ON_ERROR => OnError::Exit,
            Flags::CONTINUE_ON_ERROR => OnError::Continue,
            Flags::REMOVE_ON_ERROR => OnError::Remove,
            _ => OnError::Disable,
        }
    }

    pub(crate) fn set_on_error(&mut self, on_error: OnError) -> Result<()> {
        if on_error == OnError::Exit {
            self.refuse(&[SourceKind::Exit])?;
        }
        self.flags -= Flags::ON_ERROR;
        self.flags |= match on_error {
            OnError::Disable => Flags::empty(),
            OnError::Continue => Flags::CONTINUE_ON_ERROR,
            OnError::Remove => Flags::REMOVE_ON_ERROR,
            OnError::Exit => Flags::EXIT_ON_ERROR,
        };
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn timer(&mut self) -> &mut Timer {
        match &mut self.data {
            Data::Timer(timer) => timer,
            _ => unreachable!("only timers are asked for their time"),
        }
    }

    #[inline(always)]
    pub(crate) fn watch(&mut self) -> &mut Watch {
        match &mut self.data {
            Data::Watch(watch) => watch,
            _ => unreachable!("only watches are asked for their descriptor"),
        }
    }
}

/// The fields that most timers do without.
#[derive(Default)]
pub(crate) struct Cold {
    pub(crate) description: String,
    pub(super) limit: Option<Limit>,
    pub(crate) expiry: Option<Hook>,
    pub(super) prepare: Option<Prepare>,
    /// Outlives the callback, so that clearing and setting it cannot make it run twice in an iteration.
    pub(super) last_prepared: u64,
    pub(crate) times: HandlerTimes,
    /// What the kind keeps, and shares with the handler.
    pub(crate) detail: Option<Rc<dyn Any>>,
}
