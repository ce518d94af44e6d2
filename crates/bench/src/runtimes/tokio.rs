//! tokio's `LocalRuntime`.

use std::net::TcpStream;
use std::time::Duration;

use anyhow::Result;
use futures_lite::{AsyncRead, AsyncWrite};
use hyper::rt::{Read, Write};
use hyper_util::rt::TokioIo;
use tokio::runtime::{Builder, LocalOptions, LocalRuntime};
use tokio_util::compat::TokioAsyncReadCompatExt;

use super::Runtime;
use crate::drivers::tally;

pub(crate) struct Tokio(LocalRuntime);

impl Runtime for Tokio {
    fn new() -> Result<Self> {
        let mut builder = Builder::new_current_thread();
        Ok(Self(
            builder.enable_all().build_local(LocalOptions::default())?,
        ))
    }

    fn run(&self) -> Result<()> {
        self.0.block_on(tally::goal());
        Ok(())
    }

    fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.0.spawn_local(task);
    }

    fn sleep(&self, delay: Duration) -> impl Future<Output = ()> {
        tokio::time::sleep(delay)
    }

    fn unblock(&self, job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        let result = self.0.spawn_blocking(job);
        async { result.await.expect("the job does not panic") }
    }

    fn stream(&self, socket: TcpStream) -> Result<impl AsyncRead + AsyncWrite + Unpin> {
        Ok(tokio::net::TcpStream::from_std(socket)?.compat())
    }

    fn http_stream(&self, socket: TcpStream) -> Result<impl Read + Write + Unpin> {
        Ok(TokioIo::new(tokio::net::TcpStream::from_std(socket)?))
    }
}
