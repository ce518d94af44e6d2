//! Accepting connections.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::{self, UnixListener, UnixStream};

use rustix::io::{Errno, ioctl_fionbio};
use rustix::net::{SocketAddrAny, SocketFlags, acceptfrom_with, sockopt};

use crate::kind::{Control, Kind};
use crate::sys::descriptor::above_stdio;
use crate::sys::file::is_ready;
use crate::{Builder, Error, EventLoop, Events, Outcome, Result, SourceKind};

/// What `accept` reports for a client that has gone or been refused meanwhile. The listener is fine.
const ONE_CLIENTS_ERRORS: [Errno; 10] = [
    Errno::AGAIN,
    Errno::INTR,
    Errno::CONNABORTED,
    Errno::PROTO,
    Errno::NOPROTOOPT,
    Errno::NETDOWN,
    Errno::NETUNREACH,
    Errno::NONET,
    Errno::HOSTDOWN,
    Errno::HOSTUNREACH,
];

/// What [`EventLoop::accept`] takes: a [`TcpListener`] or a [`UnixListener`].
pub trait Listener: AsFd + 'static {
    /// A connection.
    type Stream: From<OwnedFd> + 'static;
    /// A client's address.
    type Address: 'static;

    #[doc(hidden)]
    fn address(stream: &Self::Stream, given: Option<SocketAddrAny>) -> io::Result<Self::Address>;
}

impl Listener for TcpListener {
    type Stream = TcpStream;
    type Address = SocketAddr;

    /// The socket no longer tells once the client has reset it.
    fn address(_: &TcpStream, given: Option<SocketAddrAny>) -> io::Result<SocketAddr> {
        Ok(given.ok_or(Errno::AFNOSUPPORT)?.try_into()?)
    }
}

impl Listener for UnixListener {
    type Stream = UnixStream;
    type Address = net::SocketAddr;

    fn address(stream: &UnixStream, _: Option<SocketAddrAny>) -> io::Result<net::SocketAddr> {
        stream.peer_addr()
    }
}

/// A source that accepts the clients of a listener. See [`EventLoop::accept`].
#[derive(Debug)]
pub struct Accept<L>(L);

impl<L: Listener> Accept<L> {
    fn has(&self, events: Events) -> bool {
        is_ready(self.0.as_fd().as_raw_fd(), events)
    }
}

impl<L: Listener> Kind for Accept<L> {
    type Event<'a> = (L::Stream, L::Address);
    const KIND: SourceKind = SourceKind::Other("accept");

    fn added(&self, source: &Control<Self>) -> Result<()> {
        if !sockopt::socket_acceptconn(&self.0).map_err(Error::os("getsockopt"))? {
            return Err(Error::InvalidArgument("the socket is not listening"));
        }
        ioctl_fionbio(&self.0, true).map_err(Error::os("ioctl"))?;
        source.watch(&self.0, Events::IN)
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(Self::Event<'_>) -> Outcome,
    ) -> Outcome {
        let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
        let (socket, address) = match acceptfrom_with(&self.0, flags) {
            Ok(accepted) => accepted,
            // It has been shut down, and will be ready for ever.
            Err(Errno::INVAL | Errno::AGAIN) if self.has(Events::RDHUP) => {
                source.fail("the listener has been shut down");
                return Ok(());
            }
            Err(errno) if ONE_CLIENTS_ERRORS.contains(&errno) => return Ok(()),
            // The listener stays ready, so the loop rests it.
            Err(errno) => return Err(Error::os("accept")(errno).into()),
        };
        let stream = above_stdio(socket).map_err(Error::os("fcntl"))?.into();
        let address = L::address(&stream, address)?;
        // With one client for each poll, a busy loop would let the queue overflow.
        // Asking is cheaper than a failed `accept`, and costs no run of a rate limit.
        if self.has(Events::IN) {
            source.mark_ready_in_batch();
        }
        handler((stream, address))
    }
}

impl<S: 'static> EventLoop<S> {
    /// A source that runs for each client of `listener`, with its stream and its address.
    /// The listener becomes non-blocking, and so is each stream.
    ///
    /// ```
    /// use std::io::Write;
    /// use std::net::{TcpListener, TcpStream};
    ///
    /// let ev = sdevent::EventLoop::new()?;
    /// let listener = TcpListener::bind("127.0.0.1:0")?;
    /// let client = TcpStream::connect(listener.local_addr()?)?;
    /// let _server = ev.accept(listener).attach(|(), cx, (mut stream, address)| {
    ///     write!(stream, "hello, {}", address.ip())?;
    ///     Ok(cx.exit(0)?)
    /// })?;
    ///
    /// ev.run(&mut ())?;
    /// assert_eq!(std::io::read_to_string(client)?, "hello, 127.0.0.1");
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// While descriptors or memory are short, the source fails and so [rests](crate::OnError::Continue),
    /// and clients wait in the kernel's queue. Its [failure callback](Builder::on_failure) can make room.
    ///
    /// # Errors
    /// From `attach`: [`Error::InvalidArgument`] for a socket that is not listening; [`Error::Os`].
    pub fn accept<L: Listener>(&self, listener: L) -> Builder<'_, S, Accept<L>> {
        self.add(Accept(listener))
    }
}
