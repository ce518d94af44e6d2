//! systemd's sd-event loop, written anew: one thread, strict priorities,
//! coalesced timers, and a clock that tests can move.
//!
//! An [`EventLoop`] runs the handlers of its sources one at a time. Each gets
//! the program's state by `&mut`, a [`Context`], and its event.
//!
//! ```
//! use std::io::{Read, Write};
//! use std::time::Duration;
//! use sdevent::{Accuracy, EventLoop, Events, Exit, Outcome};
//!
//! fn main() -> Outcome<Exit> {
//!     let ev = EventLoop::<Vec<u8>>::new()?;
//!     let (reader, mut writer) = std::io::pipe()?;
//!
//!     ev.after(Duration::from_millis(10), Accuracy::EXACT)
//!         .once(move |_, _, _| Ok(writer.write_all(b"hello")?))?;
//!     let _input = ev.io(reader, Events::IN).attach(|bytes, cx, (reader, _)| {
//!         // One read for each run: the loop calls again while there is more.
//!         let mut buffer = [0; 4096];
//!         match reader.read(&mut buffer)? {
//!             0 => cx.exit(0)?,
//!             count => bytes.extend(&buffer[..count]),
//!         }
//!         Ok(())
//!     })?;
//!
//!     let mut bytes = Vec::new();
//!     let exit = ev.run(&mut bytes)?;
//!     assert_eq!(bytes, b"hello");
//!     Ok(exit)
//! }
//! ```
//!
//! | To run a handler | Use |
//! |---|---|
//! | when a descriptor is ready | [`io`](EventLoop::io), [`raw_io`](EventLoop::raw_io) |
//! | for each client of a listener | [`accept`](EventLoop::accept) |
//! | when a connection is made | [`connect`](EventLoop::connect), [`connect_unix`](EventLoop::connect_unix) |
//! | at a time | [`after`](EventLoop::after), [`at`](EventLoop::at), [`every`](EventLoop::every) |
//! | on a signal | [`signal`](EventLoop::signal) |
//! | when a child ends | [`spawn`](EventLoop::spawn), [`child`](EventLoop::child) |
//! | with a command's output | [`output`](EventLoop::output) |
//! | when a file is saved | [`watch_path`](EventLoop::watch_path) |
//! | on each change to a file or folder | [`inotify`](EventLoop::inotify) |
//! | on word from another thread | [`channel`](EventLoop::channel), [`woken_by`](EventLoop::woken_by) |
//! | when work on another thread is done | [`blocking`](EventLoop::blocking) |
//! | under resource pressure | [`pressure`](EventLoop::pressure) |
//! | when the wall clock is set | [`clock_change`](EventLoop::clock_change) |
//! | soon, after others, or last | [`defer`](EventLoop::defer), [`post`](EventLoop::post), [`on_exit`](EventLoop::on_exit) |
//! | on anything else | [`add`](EventLoop::add), with a [`kind`] of your own |
//!
//! Each returns a [`Builder`], whose `attach` returns the [`Source`]. Dropping
//! that removes the source. Any handler or destructor may add, change or drop
//! any source, its own included.
//!
//! To test timeouts without waiting for them, see [`EventLoop::simulated`].
//! Items carry their sd-event name as a search alias.
#![deny(unsafe_code)]

// Each layer uses only those before it: types, sys, notify, node, engine, api, interface, sources.
mod api;
mod engine;
mod interface;
#[allow(unsafe_code)]
mod node;
#[doc(hidden)]
pub mod notify;
mod sources;
#[allow(unsafe_code)]
mod sys;
mod types;

/// The kinds of source, and the interface for adding one.
///
/// A kind is the `K` of [`Source<K>`]. Any crate can make one by implementing [`Kind`](kind::Kind),
/// and its sources get the same builder, handle, priority, rate limit, error policy and line in the
/// snapshot as the others.
pub mod kind {
    pub use crate::api::Any;
    pub use crate::interface::{Control, Handler, HasMethods, Kind, LazyWaker, Remote, RunsOnce};
    pub use crate::node::ErasedState;
    pub use crate::sources::accept::Accept;
    pub use crate::sources::blocking::Blocking;
    pub use crate::sources::channel::Channel;
    pub use crate::sources::child::{Child, CommandOutput};
    pub use crate::sources::clock_change::ClockChange;
    pub use crate::sources::connect::Connect;
    pub use crate::sources::inotify::Inotify;
    pub use crate::sources::io::{Io, IoKind, RawIo};
    pub use crate::sources::periodic::Periodic;
    pub use crate::sources::phases::{Defer, OnExit, Post};
    pub use crate::sources::pressure::Pressure;
    pub use crate::sources::signal::Signals;
    pub use crate::sources::timer::Timer;
    pub use crate::sources::waker::Woken;
    pub use crate::sources::watch_path::WatchPath;
    pub use crate::sys::file::make_non_blocking;
    pub use crate::types::Cause;
}

pub use api::{Context, EventLoop, Exit, Handle, LoopHandle, Snapshot, Source, SourceStatus};
pub use interface::Builder;
pub use sdevent_clock::{
    Accuracy, AnyClock, Boottime, BoottimeAlarm, Clock, ClockId, Monotonic, Realtime,
    RealtimeAlarm, TimerClock, Timestamp,
};
pub use sources::accept::Listener;
pub use sources::blocking::{Cancellation, Panicked};
pub use sources::channel::{
    Messages, Received, Receiver, Sender, bounded_channel, unbounded_channel,
};
pub use sources::child::{ChildEvents, ChildInfo, ChildStatus, OutputError};
pub use sources::connect::Destination;
pub use sources::inotify::{InotifyEvent, InotifyMask};
pub use sources::periodic::Tick;
pub use sources::pressure::Stall;
pub use sources::signal::Delivery;
pub use sources::waker::Waker;
pub use sources::watch_path::PathChange;
pub use sys::launch;
pub use sys::{BackgroundThread, Origin, is_privileged, unblock_signals_in};
#[doc(hidden)]
pub use sys::{Uncancellable, clock::Timekeeper};
pub use types::{
    Enabled, Error, Events, Failure, HandlerTimes, OnError, Outcome, Priority, RateLimit, Resource,
    Result, Signal, SignalInfo, SlowHandler, SourceId, SourceKind, SourceName, State, Statistics,
};
