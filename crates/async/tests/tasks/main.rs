//! Tasks, on simulated time wherever that can be.
#![allow(clippy::unit_arg)]

#[cfg(feature = "dbus")]
mod dbus;
mod descriptors;
mod dispatch;
mod failures;
#[cfg(feature = "http")]
mod http;
mod net;
mod own_process;
mod ownership;
mod sources;
mod threads;
mod time;

use std::time::Duration;

use sdevent::{EventLoop, Outcome, Priority};
use sdevent_async::prelude::*;
use sdevent_async::{Task, with_state};

const SECOND: Duration = Duration::from_secs(1);
/// How long a test waits for a thread or a child before it fails.
const PATIENCE: Duration = Duration::from_secs(60);

/// Its state is a log.
type Loop = EventLoop<String>;

fn simulated() -> Loop {
    Loop::simulated().unwrap()
}

fn say(text: impl ToString) {
    with_state(|log: &mut String| log.push_str(&text.to_string())).unwrap();
}

fn start(
    ev: &Loop,
    priority: impl Into<Priority>,
    future: impl Future<Output = Outcome> + 'static,
) -> Task {
    ev.task().priority(priority).spawn(future).unwrap()
}

/// What is said while `duration` passes.
fn advance(ev: &Loop, duration: Duration) -> String {
    let mut log = String::new();
    ev.advance(&mut log, duration).unwrap();
    log
}

fn drain(ev: &Loop) -> String {
    advance(ev, Duration::ZERO)
}

/// What is said in `count` iterations.
fn steps(ev: &Loop, count: usize) -> String {
    let mut log = String::new();
    (0..count).for_each(|_| _ = ev.run_once(&mut log, Some(Duration::ZERO)).unwrap());
    log
}

/// Runs `future` to its end, without moving time.
fn finish<T: 'static>(ev: &Loop, future: impl Future<Output = Outcome<T>> + 'static) -> Outcome<T> {
    ev.block_on(&mut String::new(), future)
}
