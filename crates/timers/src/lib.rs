//! Timeouts, heartbeats and retries that call back, for programs without an event loop.
//!
//! Each [`TimerService`] is an independent instance: destroying it cancels its
//! timers and no one else's. Every call works from any thread and from inside
//! callbacks, which run with no lock held.
//!
//! ```
//! use std::sync::mpsc;
//! use std::time::Duration;
//! use sdevent_timers::{Stopped, TimerService};
//!
//! let timers = TimerService::new()?;
//! let timeout = timers.after(Duration::from_secs(3600)).start(|_| eprintln!("no answer"))?;
//!
//! let (sender, beats) = mpsc::channel();
//! timers.every(Duration::from_millis(2)).start(move |_| _ = sender.send("beat"))?;
//! assert_eq!(beats.iter().take(3).count(), 3);
//!
//! assert_eq!(timers.stop(timeout), Stopped::Prevented);
//! assert_eq!(timers.pending(), 1);
//! drop(timers); // No callback runs after this.
//! # Ok::<(), sdevent_timers::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | start a timer | [`after`](ServiceHandle::after), [`every`](ServiceHandle::every) |
//! | stop or move one | [`stop`](ServiceHandle::stop), [`stop_and_wait`](ServiceHandle::stop_and_wait), [`reschedule`](ServiceHandle::reschedule) |
//! | let many instances share a thread | [`TimerThread`] |
//! | run callbacks elsewhere | [`post_to`](ServiceBuilder::post_to), [`post_to_loop`](ServiceBuilder::post_to_loop) |
//! | start a process from a callback | [`unblock_signals_in`] |
//! | hear of panics | [`on_failure`](ServiceBuilder::on_failure) |
//!
//! A timer thread runs an [`sdevent`] loop, in which each instance is one timer
//! source. An instance keeps its timers in the loop's own kind of queue, behind
//! a lock, so that starting and stopping them seldom involves the thread.
#![forbid(unsafe_code)]

mod builder;
mod context;
mod error;
mod expiry;
mod id;
mod inbox;
mod instance;
#[cfg(test)]
mod model_checks;
#[cfg_attr(test, path = "model_checks/platform.rs")]
mod platform;
mod service;
mod start;
mod thread;
mod timetable;

pub use builder::ServiceBuilder;
pub use context::Context;
pub use error::{Cause, Error, Failure, Result};
pub use expiry::Expiry;
pub use id::TimerId;
pub use instance::Stopped;
pub use sdevent::{Accuracy, ClockId, unblock_signals_in};
pub use service::{ServiceHandle, TimerService};
pub use start::{OneShot, Periodic};
pub use thread::TimerThread;
