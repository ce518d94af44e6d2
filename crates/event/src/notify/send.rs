//! Sending a message, which may wait, and a watchdog's ping, which must not.

use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::{
    self, AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketAddrUnix,
    SocketFlags, SocketType, UCred, sockopt,
};
use rustix::process::{Pid, getgid, getuid};

use super::address::{Address, Family};
use crate::sys::Uncancellable;
use crate::sys::descriptor::above_stdio;
use crate::sys::vsock::Endpoint;

/// One notification. Only its text crosses a vsock.
#[derive(Debug, Clone, Copy)]
pub struct Message<'a> {
    /// Assignments, one to a line, such as `READY=1`.
    pub text: &'a [u8],
    /// Descriptors that go along.
    pub fds: &'a [BorrowedFd<'a>],
    /// A process to name as the sender. If the kernel refuses that, this process is named.
    pub sender: Option<Pid>,
}

/// The kernel's limit for one message.
const MOST_FDS: usize = 253;

impl Message<'_> {
    /// Sends it, waiting if the manager's queue is full.
    ///
    /// # Errors
    /// `E2BIG` for more than 253 descriptors, and those of the socket.
    pub fn send_to(self, address: &Address) -> Result<()> {
        if self.fds.len() > MOST_FDS {
            return Err(Errno::TOOBIG);
        }
        match &address.0 {
            Family::Unix(address) => self.send_locally(&unix_socket()?, address),
            Family::Vsock(endpoint) => {
                let (socket, mut rest) = (endpoint.connect(SocketFlags::empty())?, self.text);
                while !rest.is_empty() {
                    let sent = retry_on_intr(|| net::send(&socket, rest, SendFlags::NOSIGNAL))?;
                    rest = rest.get(sent..).unwrap_or_default();
                }
                Ok(())
            }
        }
    }

    fn send_locally(self, socket: &OwnedFd, address: &SocketAddrUnix) -> Result<()> {
        let mut space =
            [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FDS), ScmCredentials(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !self.fds.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(self.fds));
        }
        if let Some(pid) = self.sender {
            let (uid, gid) = (getuid(), getgid());
            control.push(SendAncillaryMessage::ScmCredentials(UCred {
                pid,
                uid,
                gid,
            }));
        }
        let text = [IoSlice::new(self.text)];
        let send = || net::sendmsg_addr(socket, address, &text, &mut control, SendFlags::NOSIGNAL);
        match retry_on_intr(send) {
            Err(Errno::PERM | Errno::SRCH) if self.sender.is_some() => {
                let sender = None;
                Self { sender, ..self }.send_locally(socket, address)
            }
            sent => sent.map(drop),
        }
    }
}

/// Sends a watchdog's pings, and never waits.
#[derive(Debug)]
pub(crate) struct Pinger {
    /// Kept open, so that a service which runs out of descriptors is not killed for it.
    socket: OwnedFd,
    /// A vsock that was not ready for the last ping.
    connecting: Option<(Endpoint, OwnedFd)>,
}

impl Pinger {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            socket: above_stdio(unix_socket()?)?,
            connecting: None,
        })
    }

    /// Tells the manager at `address` that the service is alive.
    ///
    /// # Errors
    /// `EAGAIN` if another try, soon, may succeed. Otherwise those of the socket.
    pub(crate) fn ping(&mut self, address: &Address) -> Result<()> {
        let _uncancellable = Uncancellable::begin();
        match self.try_ping(address) {
            Err(Errno::INTR | Errno::NOBUFS | Errno::NOMEM | Errno::MFILE | Errno::NFILE) => {
                Err(Errno::AGAIN)
            }
            sent => sent.map(drop),
        }
    }

    fn try_ping(&mut self, address: &Address) -> Result<usize> {
        const PING: &[u8] = b"WATCHDOG=1";
        const AT_ONCE: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);
        let connecting = self.connecting.take();
        match address.0 {
            Family::Unix(ref address) => net::sendto(&self.socket, PING, AT_ONCE, address),
            Family::Vsock(endpoint) => {
                let socket = match connecting {
                    Some((same, socket)) if same == endpoint => socket,
                    _ => above_stdio(endpoint.connect(SocketFlags::NONBLOCK)?)?,
                };
                sockopt::socket_error(&socket)??;
                match net::send(&socket, PING, AT_ONCE) {
                    Err(Errno::NOTCONN | Errno::AGAIN) => {
                        self.connecting = Some((endpoint, socket));
                        Err(Errno::AGAIN)
                    }
                    sent => sent,
                }
            }
        }
    }
}

fn unix_socket() -> Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC;
    net::socket_with(AddressFamily::UNIX, SocketType::DGRAM, flags, None)
}
