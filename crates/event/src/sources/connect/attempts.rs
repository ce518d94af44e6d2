//! Trying a list of addresses. One that is slow to answer gets a head start, and then the next joins it.

use std::collections::VecDeque;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, SocketAddrAny, SocketFlags, SocketType, sockopt};

use crate::kind::{Any, Control};
use crate::sys::descriptor::above_stdio;
use crate::sys::file::is_ready;
use crate::{Events, Timestamp};

/// As RFC 8305 recommends.
const HEAD_START: Duration = Duration::from_millis(250);

/// A Unix socket whose queue is full does not say when it has room again.
const RETRY_WHEN_FULL: Duration = Duration::from_millis(10);

pub(super) struct Attempts {
    untried: VecDeque<SocketAddrAny>,
    /// The source watches each.
    connecting: Vec<OwnedFd>,
    next_start: Timestamp,
    /// Set once an attempt has failed.
    error: Option<Errno>,
}

impl Attempts {
    pub(super) fn new(addresses: Vec<SocketAddrAny>) -> Self {
        Self {
            untried: addresses.into(),
            connecting: Vec::new(),
            next_start: Timestamp::ZERO,
            error: None,
        }
    }

    /// When the next address is due.
    pub(super) fn next_start(&self) -> Timestamp {
        match self.untried.is_empty() {
            true => Timestamp::NEVER,
            false => self.next_start,
        }
    }

    pub(super) fn awaits_an_answer(&self) -> bool {
        !self.connecting.is_empty()
    }

    /// Gives the first socket to connect, or an error when all have failed.
    pub(super) fn go_on(
        &mut self,
        source: &Control<Any>,
        now: Timestamp,
    ) -> Result<Option<OwnedFd>> {
        let is_answered = |socket: &OwnedFd| is_ready(socket.as_raw_fd(), Events::OUT);
        while let Some(place) = self.connecting.iter().position(is_answered) {
            let socket = self.connecting.remove(place);
            source.unwatch(&socket);
            match check(&socket) {
                Ok(()) => return Ok(Some(socket)),
                Err(errno) => self.note_failure(errno),
            }
        }
        while let Some(address) = self.untried.pop_front_if(|_| self.next_start <= now) {
            match start(source, &address) {
                Ok(socket) => {
                    self.connecting.push(socket);
                    self.next_start = now + HEAD_START;
                }
                Err(Errno::AGAIN) if address.address_family() == AddressFamily::UNIX => {
                    self.untried.push_front(address);
                    self.next_start = now + RETRY_WHEN_FULL;
                }
                Err(errno) => self.note_failure(errno),
            }
        }
        if self.untried.is_empty() && self.connecting.is_empty() {
            return Err(self.error.unwrap_or(Errno::DESTADDRREQ));
        }
        Ok(None)
    }

    /// A refusal says more than that this machine has no IPv6.
    fn note_failure(&mut self, errno: Errno) {
        self.next_start = Timestamp::ZERO;
        if self.error != Some(Errno::CONNREFUSED) {
            self.error = Some(errno);
        }
    }

    pub(super) fn abandon(self, source: &Control<Any>) {
        for socket in self.connecting {
            source.unwatch(&socket);
        }
    }
}

fn start(source: &Control<Any>, address: &SocketAddrAny) -> Result<OwnedFd> {
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    let socket = net::socket_with(address.address_family(), SocketType::STREAM, flags, None)
        .and_then(above_stdio)?;
    match net::connect(&socket, address) {
        Ok(()) | Err(Errno::INPROGRESS) => {}
        Err(errno) => return Err(errno),
    }
    let watched = source.watch(&socket, Events::OUT);
    watched.map_err(|error| Errno::from_raw_os_error(error.errno()))?;
    Ok(socket)
}

fn check(socket: &OwnedFd) -> Result<()> {
    sockopt::socket_error(socket)??;
    // With nothing listening on a local port, the kernel may pick that very port, and connect it to itself.
    let is_itself = net::getpeername(socket)? == Some(net::getsockname(socket)?);
    (!is_itself).then_some(()).ok_or(Errno::CONNREFUSED)
}
