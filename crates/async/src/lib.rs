//! Async tasks on the [`sdevent`] loop. A task is a source: it has a strict priority, a rate limit
//! and a name, shares its thread and state with callbacks, and runs on simulated time in tests.
//!
//! ```
//! use std::os::unix::net::UnixStream;
//! use std::time::Duration;
//! use futures_lite::{AsyncReadExt, AsyncWriteExt};
//! use sdevent::{Exit, Outcome};
//! use sdevent_async::{Async, sleep, spawn, timeout};
//!
//! fn main() -> Outcome<Exit> {
//!     sdevent_async::run(async |_| {
//!         let (ours, theirs) = UnixStream::pair()?;
//!         let writer = spawn(async {
//!             sleep(Duration::from_millis(10)).await?;
//!             Ok(Async::new(theirs)?.write_all(b"hello").await?)
//!         })?;
//!
//!         let (mut stream, mut text) = (Async::new(ours)?, String::new());
//!         timeout(Duration::from_secs(60), stream.read_to_string(&mut text)).await??;
//!         assert_eq!(text, "hello");
//!         writer.await
//!     })
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | start a task | [`spawn`] in a task, [`task`](EventLoopExt::task) anywhere, [`TaskSet`] for many |
//! | run one to its end | [`run`], [`block_on`](EventLoopExt::block_on) |
//! | reach the loop or its state | [`event_loop`], [`with_state`] |
//! | wait for a time | [`sleep`], [`sleep_until`], [`timeout`], [`interval`] |
//! | read and write | [`Async`], [`incoming`], [`connect`], [`connect_unix`] |
//! | do work that blocks | [`blocking`] |
//! | await a signal, a child or any other source | [`wait`](BuilderExt::wait), [`stream`](BuilderExt::stream) |
//!
//! Combinators, locks and channels come from other crates, such as futures-lite, async-lock and
//! async-channel. Calls that need a task fail outside one, with [`sdevent::Error::InvalidArgument`].
#![forbid(unsafe_code)]

// Each layer uses only those before it: task, stream, blocking, time, io, event_loop, glue.
mod blocking;
mod event_loop;
mod glue;
mod io;
mod stream;
mod task;
mod time;

/// The traits that give the loop and its builders their methods for tasks.
pub mod prelude {
    pub use crate::{BuilderExt as _, EventLoopExt as _, TaskBuilderExt as _};
}

pub use blocking::blocking;
pub use event_loop::{EventLoopExt, run};
#[cfg(feature = "dbus")]
pub use glue::dbus;
#[cfg(feature = "http")]
pub use glue::http;
pub use io::{Async, Incoming, connect, connect_unix, incoming};
pub use stream::{Awaitable, BuilderExt, SourceStream, Wait};
pub use task::{Cancelled, Task, TaskBuilderExt, TaskKind, TaskSet, event_loop, spawn, with_state};
pub use time::{Sleep, Timeout, interval, sleep, sleep_on, sleep_until, timeout};
