//! The public API, as far as tests of it can share a process.
#![allow(
    clippy::unit_arg,
    reason = "`Ok(log.push(..))` keeps a handler on one line"
)]

#[path = "../support/mod.rs"]
mod support;

mod accept;
mod allocation;
mod bad_input;
mod batches;
mod blocking;
mod connect;
mod connections;
mod crowds;
mod defaults;
mod dispatch;
mod embedding;
mod failures;
mod flushes;
mod handles;
mod hooks;
mod inotify;
mod inspect;
mod io;
mod model;
mod periodic;
mod ratelimit;
mod reentrancy;
mod simulation;
mod storage;
mod tasks;
mod threads;
mod timers;
mod watch_path;

use std::time::Duration;

use support::Loop;

const MILLISECOND: Duration = Duration::from_millis(1);
const MICROSECOND: Duration = Duration::from_micros(1);

fn simulated() -> Loop {
    Loop::simulated().unwrap()
}

/// What runs while `duration` passes.
fn advance(ev: &Loop, duration: Duration) -> String {
    let mut log = String::new();
    ev.advance(&mut log, duration).unwrap();
    log
}

/// The loop's wake-ups while `duration` passes, counted from its start.
fn wakeups(ev: &Loop, duration: Duration) -> Vec<Duration> {
    let start = ev.now();
    ev.take_wakeups().unwrap();
    advance(ev, duration);
    let times = ev.take_wakeups().unwrap();
    times.into_iter().map(|time| time - start).collect()
}

/// Calls its closure when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
