use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use sdevent_timers::{Context, Failure, ServiceBuilder, ServiceHandle, TimerService};

pub(crate) const MS: Duration = Duration::from_millis(1);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// Long enough that only a hang reaches it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn service() -> TimerService {
    TimerService::new().unwrap()
}

pub(crate) fn reporting(builder: ServiceBuilder) -> (TimerService, Receiver<Failure>) {
    let (sender, failures) = mpsc::channel();
    let builder = builder.on_failure(move |failure| _ = sender.send(failure.clone()));
    (builder.build().unwrap(), failures)
}

/// A callback that sends what `observe` returns, and where that arrives.
pub(crate) fn observing<T: Send>(
    mut observe: impl FnMut(&Context) -> T + Send,
) -> (impl FnMut(&Context) + Send, Receiver<T>) {
    let (sender, receiver) = mpsc::channel();
    (move |cx: &Context| _ = sender.send(observe(cx)), receiver)
}

#[track_caller]
pub(crate) fn next<T>(receiver: &Receiver<T>) -> T {
    receiver.recv_timeout(PATIENCE).unwrap()
}

/// Whether the callback has been dropped, and has sent nothing more.
pub(crate) fn is_over<T>(receiver: &Receiver<T>) -> bool {
    receiver.try_recv().err() == Some(TryRecvError::Disconnected)
}

/// Returns once every timer that is due within `delay` has had its turn.
#[track_caller]
pub(crate) fn run_past(timers: &ServiceHandle, delay: Duration) {
    let (callback, fired) = observing(|_| ());
    timers.after(delay).start(callback).unwrap();
    next(&fired);
}

#[track_caller]
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(MS);
    }
}

/// Holds a callback in the middle of its call.
pub(crate) struct Gate {
    pub(crate) entered: Receiver<()>,
    opener: Sender<()>,
}

impl Gate {
    pub(crate) fn new() -> (impl FnMut(&Context) + Send, Self) {
        let (opener, opened) = mpsc::channel();
        let (mut enter, entered) = observing(|_| ());
        let callback = move |cx: &Context| {
            enter(cx);
            _ = opened.recv();
        };
        (callback, Self { entered, opener })
    }

    pub(crate) fn open(&self) {
        _ = self.opener.send(());
    }

    /// Opens the gate a while after `wait` has begun, which must outlast the callback.
    #[track_caller]
    pub(crate) fn is_awaited_by(&self, wait: impl FnOnce()) -> bool {
        let opener = self.opener.clone();
        thread::spawn(move || {
            thread::sleep(30 * MS);
            opener.send(())
        });
        wait();
        is_over(&self.entered)
    }
}
