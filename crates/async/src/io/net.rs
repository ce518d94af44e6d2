//! Accepting and connecting, with streams that are ready for tasks.

use std::net::TcpStream;
use std::ops::Deref;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, future, io};

use futures_core::Stream;
use sdevent::kind::Accept;
use sdevent::{Destination, Handle, Listener, Outcome, Result};

use super::descriptor::Async;
use crate::stream::{BuilderExt, SourceStream};
use crate::task::event_loop;

/// The clients of a `TcpListener` or a `UnixListener`. It derefs to the handle of its
/// [source](sdevent::EventLoop::accept), which rests without spinning while descriptors are short.
#[must_use = "dropping it closes the listener"]
pub struct Incoming<L: Listener>(SourceStream<Accept<L>, (L::Stream, L::Address)>);

/// Accepts the clients of `listener`.
///
/// ```
/// use std::net::TcpListener;
/// use futures_lite::{AsyncReadExt, AsyncWriteExt};
/// use sdevent_async::{connect, incoming};
///
/// sdevent_async::run(async |_| {
///     let listener = TcpListener::bind("127.0.0.1:0")?;
///     let mut client = connect(listener.local_addr()?).await?;
///     let (mut server, _address) = incoming(listener)?.accept().await?;
///
///     client.write_all(b"ping").await?;
///     Ok(server.read_exact(&mut [0; 4]).await?)
/// })?;
/// # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
/// ```
///
/// # Errors
/// [`sdevent::Error::InvalidArgument`] outside a task, and those of [`accept`](sdevent::EventLoop::accept).
pub fn incoming<L: Listener>(listener: L) -> Result<Incoming<L>> {
    event_loop()?
        .accept(listener)
        .stream_with(Some)
        .map(Incoming)
}

impl<L: Listener<Stream: AsFd>> Incoming<L> {
    /// Waits for the next client. Dropping the future loses none.
    ///
    /// # Errors
    /// Only if no client can come any more. One client's trouble is passed over, and a shortage is waited out.
    pub async fn accept(&mut self) -> Outcome<(Async<L::Stream>, L::Address)> {
        let client = future::poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await;
        client.ok_or("the listener has been turned off")?
    }
}

impl<L: Listener<Stream: AsFd>> Stream for Incoming<L> {
    type Item = Outcome<(Async<L::Stream>, L::Address)>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let client = ready!(Pin::new(&mut self.0).poll_next(cx)?);
        Poll::Ready(client.map(|(stream, address)| Ok((Async::non_blocking(stream), address))))
    }
}

impl<L: Listener> Deref for Incoming<L> {
    type Target = Handle<Accept<L>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<L: Listener> fmt::Debug for Incoming<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Incoming").field(&self.id()).finish()
    }
}

/// Connects over TCP to `"host:port"` or an address, as [`EventLoop::connect`](sdevent::EventLoop::connect) does.
///
/// # Errors
/// The connection's, which name the destination. It fails outside a task.
pub async fn connect(to: impl Into<Destination>) -> io::Result<Async<TcpStream>> {
    let stream = event_loop()?.connect(to).wait().await;
    stream.map_err(io::Error::other)?.map(Async::non_blocking)
}

/// As [`connect`], to the Unix stream socket at `path`.
///
/// # Errors
/// As [`connect`].
pub async fn connect_unix(path: impl AsRef<Path>) -> io::Result<Async<UnixStream>> {
    let stream = event_loop()?.connect_unix(path).wait().await;
    stream.map_err(io::Error::other)?.map(Async::non_blocking)
}
