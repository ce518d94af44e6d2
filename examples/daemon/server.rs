//! Accepting connections and echoing what they send.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpListener;
use std::os::fd::AsFd;
use std::time::Duration;

use sdevent::{Accuracy, EventLoop, Events, Outcome, Source};
use slab::Slab;

use crate::config::Config;

pub(crate) const ACCEPT_WINDOW: Duration = Duration::from_millis(100);
pub(crate) const ACCEPTS_PER_WINDOW: u32 = 100;

/// The state that every handler gets.
#[derive(Default)]
pub(crate) struct Server {
    pub(crate) config: Config,
    connections: Slab<Source>,
    accepted: u64,
    timed_out: u64,
    echoed: u64,
}

/// Serves the clients of `listener`.
pub(crate) fn accept_from(ev: &EventLoop<Server>, listener: TcpListener) -> Outcome {
    ev.accept(listener)
        .description("listener")
        .ratelimit(ACCEPT_WINDOW, ACCEPTS_PER_WINDOW)
        .attach(|server, cx, (stream, _)| server.serve(cx, stream))?
        .float();
    Ok(())
}

impl Server {
    /// Echoes on `stream` until it ends, fails or idles.
    pub(crate) fn serve(
        &mut self,
        ev: &EventLoop<Self>,
        stream: impl Read + Write + AsFd + 'static,
    ) -> Outcome {
        let id = self.connections.vacant_key();
        let idle = ev
            .after(self.config.idle_timeout, Accuracy::DEFAULT)
            .attach(move |server, _, _| {
                server.timed_out += 1;
                server.close(id)
            })?;

        // The handler owns the timer, so closing the connection removes both.
        let mut unsent = Vec::new();
        let source = ev
            .io(stream, Events::IN)
            .attach(move |server, cx, (stream, _)| {
                match echo(stream, &mut unsent) {
                    Ok(sent) => server.echoed += sent as u64,
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    Err(_) => return server.close(id),
                }
                idle.restart(server.config.idle_timeout)?;
                // Nothing is read from a slow reader until it catches up, so memory stays bounded.
                let wanted = if unsent.is_empty() {
                    Events::IN
                } else {
                    Events::OUT
                };
                Ok(cx.source().set_events(wanted)?)
            })?;
        self.connections.insert(source.erase());
        self.accepted += 1;
        Ok(())
    }

    fn close(&mut self, id: usize) -> Outcome {
        drop(self.connections.remove(id));
        Ok(())
    }
}

/// Sends what is unsent, or else what has just arrived. The stream's end counts as an error.
fn echo(stream: &mut (impl Read + Write), unsent: &mut Vec<u8>) -> io::Result<usize> {
    if unsent.is_empty() {
        let mut buffer = [0; 16 * 1024];
        match stream.read(&mut buffer)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => unsent.extend(&buffer[..count]),
        }
    }
    let sent = stream.write(unsent)?;
    unsent.drain(..sent);
    Ok(sent)
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            accepted,
            timed_out,
            echoed,
            ..
        } = self;
        let open = self.connections.len();
        write!(
            f,
            "{open} open, {accepted} accepted, {timed_out} timed out, {echoed} bytes echoed"
        )
    }
}
