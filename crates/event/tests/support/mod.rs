//! Sources that write their one-letter name to a log when they run, and ways to read it.

use std::cell::RefCell;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd};
use rustix::fs::{OFlags, fcntl_getfl};
use sdevent::kind::{Defer, Io, Timer};
use sdevent::{Accuracy, Context, EventLoop, Events, Outcome, Source};

pub(crate) type Loop = EventLoop<String>;

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// A wait this long means that the loop would have hung.
pub(crate) const FOREVER: Duration = Duration::from_secs(10);

/// A descriptor that is readable while it is raised. Clones share it.
#[derive(Debug, Clone)]
pub(crate) struct Flag(Rc<OwnedFd>);

impl Flag {
    pub(crate) fn lowered() -> Self {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        Self(Rc::new(eventfd(0, flags).unwrap()))
    }

    pub(crate) fn raised() -> Self {
        let flag = Self::lowered();
        flag.raise();
        flag
    }

    pub(crate) fn raise(&self) {
        rustix::io::write(self, &1_u64.to_ne_bytes()).unwrap();
    }

    pub(crate) fn lower(&self) {
        _ = rustix::io::read(self, &mut [0; 8]);
    }
}

impl AsFd for Flag {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub(crate) fn say<K, E>(name: char) -> impl FnMut(&mut String, &Context<String, K>, E) -> Outcome {
    move |log, _, _| Ok(log.push(name))
}

pub(crate) fn defer(ev: &Loop, name: char, priority: i64) -> Source<Defer> {
    ev.defer().priority(priority).attach(say(name)).unwrap()
}

pub(crate) fn timer(ev: &Loop, name: char, priority: i64, delay: Duration) -> Source<Timer> {
    let timer = ev.after(delay, Accuracy::EXACT).priority(priority);
    timer.attach(say(name)).unwrap()
}

/// Runs once each time `flag` is raised.
pub(crate) fn reader(ev: &Loop, name: char, priority: i64, flag: &Flag) -> Source<Io<Flag>> {
    let reader = ev.io(flag.clone(), Events::IN).priority(priority);
    reader
        .attach(move |log, _, (flag, _)| {
            flag.lower();
            Ok(log.push(name))
        })
        .unwrap()
}

/// What runs until the loop is idle.
pub(crate) fn drain(ev: &Loop) -> String {
    let mut log = String::new();
    ev.run_until_idle(&mut log).unwrap();
    log
}

/// What runs in `count` iterations that do not wait.
pub(crate) fn steps(ev: &Loop, count: usize) -> String {
    let mut log = String::new();
    for _ in 0..count {
        ev.run_once(&mut log, Some(Duration::ZERO)).unwrap();
    }
    log
}

/// Lets the loop sleep as it sees fit until `done`, which must not take [`FOREVER`].
pub(crate) fn run_until<S: 'static>(ev: &EventLoop<S>, state: &mut S, done: impl Fn(&S) -> bool) {
    let start = Instant::now();
    while !done(state) {
        ev.run_once(state, Some(FOREVER)).unwrap();
        assert!(start.elapsed() < FOREVER, "the loop hung");
    }
}

/// The next `count` names to be logged.
pub(crate) fn wait_for(ev: &Loop, count: usize) -> String {
    let mut log = String::new();
    run_until(ev, &mut log, |log| log.len() >= count);
    log
}

pub(crate) fn is_readable(fd: impl AsFd, within: Duration) -> bool {
    let (fds, timeout) = (&mut [PollFd::new(&fd, PollFlags::IN)], within.try_into());
    rustix::event::poll(fds, Some(&timeout.unwrap())).unwrap() == 1
}

pub(crate) fn is_blocking(fd: impl AsFd) -> bool {
    !fcntl_getfl(fd).unwrap().contains(OFlags::NONBLOCK)
}

/// Collects what the error hook hears.
pub(crate) fn failures<S: 'static>(ev: &EventLoop<S>) -> Rc<RefCell<Vec<String>>> {
    let heard = Rc::new(RefCell::new(Vec::new()));
    let sink = Rc::clone(&heard);
    ev.set_error_hook(move |failure| sink.borrow_mut().push(failure.to_string()));
    heard
}
