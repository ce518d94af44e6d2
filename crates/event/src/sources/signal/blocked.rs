//! Signals as C hears them: blocked, with one signalfd for each priority, read one signal at a time.
//!
//! A signalfd listens only for live sources, so other signals wait in the
//! kernel. Whether a group may read is worked out from its sources each time,
//! so no change to one of them can stall the rest.

use std::cell::Cell;
use std::os::fd::{AsFd, BorrowedFd};
use std::rc::Rc;

use super::registry::Registry;
use crate::kind::{Cause, Control};
use crate::sources::group::{Group, Reader, Reads};
use crate::sys::signal::{SignalSet, Signalfd};
use crate::{Error, EventLoop, Priority, Result, Signal};

pub(super) struct SharedSignalfd {
    fd: Signalfd,
    live: Cell<SignalSet>,
    registry: Rc<Registry>,
}

impl SharedSignalfd {
    pub(super) fn join(ev: &EventLoop, priority: Priority) -> Result<Rc<Group<Self>>> {
        Group::join(ev, priority, || {
            let fd = Signalfd::new(SignalSet::EMPTY).map_err(Error::os("signalfd"))?;
            Ok(Self {
                fd,
                live: Cell::new(SignalSet::EMPTY),
                registry: ev.shared(Registry::default),
            })
        })
    }

    pub(super) fn listen(&self, signal: Signal, listen: bool) -> Result<()> {
        let live = self.live.get().with(signal, listen);
        self.fd.listen_for(live).map_err(Error::os("signalfd"))?;
        self.live.set(live);
        Ok(())
    }
}

impl AsFd for SharedSignalfd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Reads for SharedSignalfd {
    /// Takes one signal, unless the last is still waiting to run.
    fn notice(&self, _: &Control<Reader<Self>>, _: Cause) -> Result<()> {
        if !self
            .live
            .get()
            .iter()
            .any(|signal| self.registry.is_queued(signal))
            && let Some(info) = self.fd.take().map_err(Error::os("reading a signalfd"))?
        {
            self.registry.deliver(info);
        }
        Ok(())
    }
}
