//! A kind of source: a connection that carries one message in each line.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use sdevent::kind::{Cause, Control, Kind, make_non_blocking};
use sdevent::{Accuracy, Error, Events, Handle, Outcome, Result, SourceKind};

use crate::buffers::{Buffers, Incoming};

pub(crate) trait Stream: Read + Write + AsFd + 'static {}

impl<T: Read + Write + AsFd + 'static> Stream for T {}

/// A peer that is silent for `keep_alive` is sent `PING`. If it stays silent as long again, the
/// source fails. The handler sees neither that line nor its answer, `PONG`.
pub(crate) struct Connection<T> {
    keep_alive: Duration,
    buffers: RefCell<Buffers<T>>,
    awaits_pong: Cell<bool>,
}

impl<T: Stream> Connection<T> {
    pub(crate) fn new(stream: T, keep_alive: Duration) -> Self {
        Self {
            keep_alive,
            buffers: RefCell::new(Buffers::new(stream)),
            awaits_pong: Cell::new(false),
        }
    }

    fn queue(&self, source: &Control<Self>, message: &str) {
        self.buffers.borrow_mut().push(message);
        source.request_flush();
    }

    fn restart_keep_alive(&self, source: &Control<Self>, awaits_pong: bool) -> Result<()> {
        self.awaits_pong.set(awaits_pong);
        source.set_deadline(source.ev().now() + self.keep_alive, Accuracy::DEFAULT)
    }

    /// Does the reading and writing that the next event needs, and takes that event.
    fn next(&self, source: &Control<Self>) -> Outcome<Option<Incoming>> {
        if self.buffers.borrow_mut().exchange()? {
            self.restart_keep_alive(source, false)?;
        } else if source.take_expired_deadline().is_some() {
            if self.awaits_pong.get() {
                return Err(io::Error::from(ErrorKind::TimedOut).into());
            }
            self.queue(source, "PING");
            self.restart_keep_alive(source, true)?;
        }
        let incoming = self.buffers.borrow_mut().pop()?;
        Ok(match incoming {
            Some(Incoming::Message(message)) if message == "PING" => {
                self.queue(source, "PONG");
                None
            }
            Some(Incoming::Message(message)) if message == "PONG" => None,
            incoming => incoming,
        })
    }

    /// Tells the loop what the buffers wait for. No descriptor announces what has been read already.
    fn wait(&self, source: &Control<Self>) -> Result<()> {
        let buffers = self.buffers.borrow();
        if buffers.has_incoming() {
            source.mark_ready_in_batch();
        }
        let mut events = Events::empty();
        events.set(Events::IN, buffers.takes_input());
        events.set(Events::OUT, buffers.is_stuck());
        source.watch(buffers.stream(), events)
    }
}

impl<T: Stream> Kind for Connection<T> {
    type Event<'a> = Incoming;
    const KIND: SourceKind = SourceKind::Other("connection");
    const IS_CONNECTION: bool = true;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        count("added");
        make_non_blocking(self.buffers.borrow().stream().as_fd()).map_err(Error::io("fcntl"))?;
        self.restart_keep_alive(source, false)
    }

    fn started(&self, source: &Control<Self>) -> Result<()> {
        count("started");
        self.wait(source)
    }

    fn notice(&self, source: &Control<Self>, _: Cause) -> Result<()> {
        count("notice");
        source.mark_ready();
        Ok(())
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(Incoming) -> Outcome,
    ) -> Outcome {
        count("dispatch");
        let incoming = self.next(source)?;
        self.wait(source)?;
        if incoming == Some(Incoming::End) {
            source.remove();
        }
        // Nothing is borrowed, so the handler can send.
        incoming.map_or(Ok(()), handler)
    }

    fn flush(&self, source: &Control<Self>) -> Outcome {
        count("flush");
        self.buffers.borrow_mut().write()?;
        Ok(self.wait(source)?)
    }

    /// Last words are sent if there is room for them.
    fn removed(&self, _: &Control<Self>) {
        count("removed");
        _ = self.buffers.borrow_mut().write();
    }
}

/// What this kind adds to its handles.
pub(crate) trait Sends {
    /// Queues `message`, to be written with the others before the loop sleeps or exits.
    fn send(&self, message: &str) -> Result<()>;
}

impl<T: Stream> Sends for Handle<Connection<T>> {
    fn send(&self, message: &str) -> Result<()> {
        if message.contains('\n') {
            return Err(Error::InvalidArgument("a message is one line"));
        }
        self.with_kind(|connection, source| connection.queue(source, message))
    }
}

/// The tests count the loop's calls.
fn count(_hook: &'static str) {
    #[cfg(test)]
    crate::tests::count(_hook);
}
