//! sdevent's tasks.

use std::future::poll_fn;
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures_lite::{AsyncRead, AsyncWrite};
use futures_util::FutureExt;
use hyper::rt::{Read, Write};
use sdevent::{Accuracy, EventLoop};
use sdevent_async::prelude::*;
use sdevent_async::{Async, blocking, sleep};

use super::Runtime;
use crate::drivers::tally;

pub(crate) struct Sdevent(EventLoop);

impl Runtime for Sdevent {
    fn new() -> Result<Self> {
        Ok(Self(EventLoop::new()?))
    }

    fn run(&self) -> Result<()> {
        let outcome = self.0.block_on(&mut (), tally::goal().map(Ok));
        outcome.map_err(|error| anyhow!(error))
    }

    fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        // An `async` block would make each task larger.
        let task = self.0.task().spawn(task.map(Ok));
        task.expect("the loop is open").detach();
    }

    fn sleep(&self, delay: Duration) -> impl Future<Output = ()> {
        let mut sleep = sleep(delay).accuracy(Accuracy::within(Duration::from_millis(1)));
        // Only the trait wants the result gone, and `map` would add a word to each task for it.
        poll_fn(move |cx| {
            sleep
                .poll_unpin(cx)
                .map(|slept| slept.expect("a task sleeps"))
        })
    }

    fn unblock(&self, job: impl FnOnce() -> usize + Send + 'static) -> impl Future<Output = usize> {
        blocking(|_| job()).map(|result| result.expect("the job does not panic"))
    }

    fn stream(&self, socket: TcpStream) -> Result<impl AsyncRead + AsyncWrite + Unpin> {
        Ok(Async::new(socket)?)
    }

    fn http_stream(&self, socket: TcpStream) -> Result<impl Read + Write + Unpin> {
        Ok(Async::new(socket)?)
    }
}
