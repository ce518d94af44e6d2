//! Every single-threaded async runtime behind one trait, one small file each.

mod sdevent;
mod smol;
mod tokio;

use std::net::TcpStream;
use std::time::Duration;

use anyhow::Result;
use futures_lite::{AsyncRead, AsyncWrite};

use crate::drivers::tally;

pub(crate) use self::sdevent::Sdevent;
pub(crate) use self::smol::Smol;
pub(crate) use self::tokio::Tokio;

pub(crate) trait Runtime: Sized + 'static {
    fn new() -> Result<Self>;

    /// Runs tasks until the [`tally`] has reached its goal. It is called again and again.
    fn run(&self) -> Result<()>;

    /// Starts a task that nobody waits for.
    fn spawn(&self, task: impl Future<Output = ()> + 'static);

    /// Waits on the monotonic clock, with an accuracy of 1 ms.
    fn sleep(&self, delay: Duration) -> impl Future<Output = ()>;

    /// Hands `job` to the pool for blocking work at once, before the result is awaited.
    fn unblock(&self, job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize>;

    /// Takes a non-blocking socket over. Only a task calls this.
    fn stream(&self, socket: TcpStream) -> Result<impl AsyncRead + AsyncWrite + Unpin>;

    /// The same for hyper.
    fn http_stream(
        &self,
        socket: TcpStream,
    ) -> Result<impl hyper::rt::Read + hyper::rt::Write + Unpin>;

    /// Runs until tasks have reported at least `calls` more, and returns how many.
    fn run_for(&self, calls: u64) -> Result<u64> {
        tally::count(calls, || self.run())
    }
}
