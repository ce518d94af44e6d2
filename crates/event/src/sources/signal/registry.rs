//! A loop's signal sources by signal, and the signals that have left the kernel for them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use libc::signalfd_siginfo;

use crate::kind::Control;
use crate::sys::share_signal;
use crate::types::NumberMap;
use crate::{Signal, SignalInfo};

/// What a source has been given from a signalfd.
pub(super) struct Taken {
    pub(super) source: Control<crate::kind::Any>,
    /// What the source is ready for.
    pub(super) current: Cell<Option<signalfd_siginfo>>,
    /// A `SIGCHLD` that the child sources took from the kernel before this one could have it.
    next: Cell<Option<signalfd_siginfo>>,
    /// It hears every signal through its subscription.
    is_subscribed: bool,
}

impl Taken {
    pub(super) fn new(source: Control<crate::kind::Any>, is_subscribed: bool) -> Self {
        Self {
            source,
            current: Cell::new(None),
            next: Cell::new(None),
            is_subscribed,
        }
    }

    /// Makes the source ready for the signal that waits for it, if it can take one.
    pub(super) fn promote(&self) {
        if self.source.is_live()
            && !self.source.is_ready()
            && let Some(info) = self.next.take()
        {
            self.current.set(Some(info));
            self.source.mark_ready();
        }
    }

    pub(super) fn take(&self) -> Option<SignalInfo> {
        let info = self.current.take().map(|raw| SignalInfo { raw, lost: 0 });
        self.promote();
        info
    }
}

#[derive(Default)]
pub(crate) struct Registry {
    pub(super) sources: RefCell<NumberMap<Signal, Rc<Taken>>>,
    /// Is asked to check whenever a `SIGCHLD` has been taken.
    pub(crate) sigchld_watcher: RefCell<Option<Control<crate::kind::Any>>>,
}

impl Registry {
    /// Whether the signal's source is waiting to run for an earlier one.
    pub(crate) fn is_queued(&self, signal: Signal) -> bool {
        self.sources
            .borrow()
            .get(&signal)
            .is_some_and(|taken| taken.source.is_live() && taken.source.is_ready())
    }

    pub(crate) fn note(&self, signal: Signal) {
        if let Some(watcher) = self
            .sigchld_watcher
            .borrow()
            .as_ref()
            .filter(|_| signal == Signal::CHLD)
        {
            watcher.request_check();
        }
    }

    /// Gives a signal that has left the kernel to all who wait for it, now or when they can take it.
    pub(crate) fn deliver(&self, info: signalfd_siginfo) {
        let Some(signal) = Signal::from_raw(info.ssi_signo as i32) else {
            return;
        };
        self.note(signal);
        share_signal(&info);
        if let Some(taken) = self
            .sources
            .borrow()
            .get(&signal)
            .filter(|taken| !taken.is_subscribed)
        {
            taken.next.update(|next| next.or(Some(info)));
            taken.promote();
        }
    }
}
