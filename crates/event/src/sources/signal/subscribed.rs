//! Signals as Rust hears them by default, whatever the threads, masks and other libraries.
//!
//! A handler hears a signal that some thread can take. One that all threads block waits in the
//! kernel, where a signalfd sees it; the loop that takes it from there tells the other loops.

use super::registry::Taken;
use crate::kind::Control;
use crate::sys::Subscription;
use crate::sys::signal::{MaskChange, SignalSet, Signalfd, is_blocked};
use crate::{Error, Events, Result, Signal, SignalInfo};

pub(super) struct Subscribed {
    signal: Signal,
    pub(super) subscription: Subscription,
    fd: Signalfd,
}

impl Subscribed {
    pub(super) fn new<K>(signal: Signal, source: &Control<K>) -> Result<Self> {
        let fd = Signalfd::new(SignalSet::only(signal)).map_err(Error::os("signalfd"))?;
        let subscription = Subscription::new(signal, source.remote()?.0)
            .map_err(Error::os("setting a signal handler"))?;
        // While this thread takes the signal, the handler's flag keeps it urgent.
        if is_blocked(signal) {
            source.watch(&fd, Events::IN)?;
        } else {
            source.watch_in_background(&fd, Events::IN)?;
        }
        Ok(Self {
            signal,
            subscription,
            fd,
        })
    }

    pub(super) fn has_signal(&self, taken: &Taken) -> bool {
        !self.subscription.is_empty() || taken.current.get().is_some()
    }

    /// Takes one signal out of the kernel. While one waits here, the rest are safer there.
    pub(super) fn fetch(&self, taken: &Taken) -> Result<()> {
        if self.has_signal(taken) {
            return Ok(());
        }
        if self.subscription.is_shared_with_a_handler() {
            // Only the kernel can call that handler properly, and does so before this returns.
            drop(MaskChange::new(self.signal, false));
        } else if let Some(info) = self.fd.take().map_err(Error::os("reading a signalfd"))? {
            self.subscription.share_with_others(&info);
            taken.current.set(Some(info));
        }
        Ok(())
    }

    pub(super) fn take(&self, taken: &Taken) -> Option<SignalInfo> {
        taken.take().or_else(|| self.subscription.take())
    }
}
