//! smol's `LocalExecutor`.

use std::net::TcpStream;
use std::time::Duration;

use anyhow::Result;
use futures_lite::{AsyncRead, AsyncWrite};
use futures_util::FutureExt;
use hyper::rt::{Read, Write};
use smol::{Async, LocalExecutor, Timer};
use smol_hyper::rt::FuturesIo;

use super::Runtime;
use crate::drivers::tally;

pub(crate) struct Smol(LocalExecutor<'static>);

impl Runtime for Smol {
    fn new() -> Result<Self> {
        Ok(Self(LocalExecutor::new()))
    }

    fn run(&self) -> Result<()> {
        smol::block_on(self.0.run(tally::goal()));
        Ok(())
    }

    fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.0.spawn(task).detach();
    }

    fn sleep(&self, delay: Duration) -> impl Future<Output = ()> {
        // An `async` block would make each task larger.
        Timer::after(delay).map(drop)
    }

    fn unblock(&self, job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        smol::unblock(job)
    }

    fn stream(&self, socket: TcpStream) -> Result<impl AsyncRead + AsyncWrite + Unpin> {
        Ok(Async::new_nonblocking(socket)?)
    }

    fn http_stream(&self, socket: TcpStream) -> Result<impl Read + Write + Unpin> {
        Ok(FuturesIo::new(Async::new_nonblocking(socket)?))
    }
}
