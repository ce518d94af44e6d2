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
//!     let ev = EventLoop::<String>::new()?;
//!     let (reader, mut writer) = std::io::pipe()?;
//!
//!     ev.after(Duration::from_millis(10), Accuracy::EXACT)
//!         .once(move |_, _, _| Ok(writer.write_all(b"hello")?))?;
//!     let _input = ev.io(reader, Events::IN).attach(|text, cx, (reader, _)| {
//!         reader.read_to_string(text)?;
//!         Ok(cx.exit(0)?)
//!     })?;
//!
//!     let mut text = String::new();
//!     let exit = ev.run(&mut text)?;
//!     assert_eq!(text, "hello");
//!     Ok(exit)
//! }
//! ```
//!
//! | To run a handler | Use |
//! |---|---|
//! | when a descriptor is ready | [`io`](EventLoop::io), [`raw_io`](EventLoop::raw_io) |
//! | at a time | [`after`](EventLoop::after), [`at`](EventLoop::at), [`every`](EventLoop::every) |
//! | on a signal | [`signal`](EventLoop::signal) |
//! | when a child ends | [`spawn`](EventLoop::spawn), [`child`](EventLoop::child) |
//! | when a file changes | [`inotify`](EventLoop::inotify) |
//! | on word from another thread | [`channel`](EventLoop::channel), [`woken_by`](EventLoop::woken_by) |
//! | under resource pressure | [`pressure`](EventLoop::pressure) |
//! | when the wall clock is set | [`clock_change`](EventLoop::clock_change) |
//! | soon, after others, or last | [`defer`](EventLoop::defer), [`post`](EventLoop::post), [`on_exit`](EventLoop::on_exit) |
//!
//! Each returns a [`Builder`], whose `attach` returns the [`Source`]. Dropping
//! that removes the source. Any handler or destructor may add, change or drop
//! any source, its own included.
//!
//! To test timeouts without waiting for them, see [`EventLoop::simulated`].
//! Items carry their sd-event name as a search alias.
#![deny(unsafe_code)]

mod builder;
mod engine;
mod error;
mod event_loop;
mod handle;
mod inspect;
pub mod kind;
mod run;
mod settings;
mod simulation;
mod sources;
#[allow(unsafe_code)]
mod sys;

pub use builder::Builder;
pub use error::{Error, Failure, Outcome, Result};
pub use event_loop::{Context, EventLoop, LoopHandle};
pub use handle::{Handle, Source, SourceId};
pub use inspect::{HandlerTimes, SlowHandler, Snapshot, SourceName, SourceStatus, Statistics};
pub use kind::SourceKind;
pub use run::{Exit, State};
pub use sdevent_clock::{
    Accuracy, AnyClock, Boottime, BoottimeAlarm, Clock, ClockId, Monotonic, Realtime,
    RealtimeAlarm, TimerClock, Timestamp,
};
pub use settings::{Enabled, OnError, Priority, RateLimit};
pub use sources::channel::{
    Messages, Received, Receiver, Sender, bounded_channel, unbounded_channel,
};
pub use sources::child::{ChildEvents, ChildInfo, ChildStatus};
pub use sources::inotify::{InotifyEvent, InotifyMask};
pub use sources::io::Events;
pub use sources::periodic::Tick;
pub use sources::pressure::{Resource, Stall};
pub use sources::signal::{Delivery, Signal, SignalInfo};
pub use sources::waker::Waker;
pub use sys::launch;
pub use sys::{BackgroundThread, Origin, is_privileged, unblock_signals_in};
