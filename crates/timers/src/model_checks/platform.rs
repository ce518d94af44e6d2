//! Stands in for `platform.rs`: loom's locks and threads, and a loop whose clock jumps to each alarm.
//!
//! Like the real loop, it looks at an instance only for an alarm or a message.
//! A lost wake-up therefore shows as a deadlock.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};
use loom::thread;
pub(crate) use loom::thread::ThreadId;

use sdevent::{ClockId, Error, Result};
use sdevent_clock::micros_rounded_up;

use crate::inbox::{Message, Served};

/// A delay that no model waits out.
pub(crate) const FAR: Duration = Duration::from_secs(3600);

thread_local! {
    /// All the threads of a model share one real thread, and so this clock.
    static CLOCK: Cell<u64> = const { Cell::new(0) };
}

pub(crate) fn reset_clock() {
    CLOCK.set(1);
}

pub(crate) fn current_thread() -> ThreadId {
    thread::current().id()
}

pub(crate) fn report(problem: impl std::fmt::Display) {
    eprintln!("{problem}");
}

pub(crate) fn now(_: ClockId) -> u64 {
    CLOCK.get()
}

pub(crate) fn deadline_after(_: ClockId, delay: Duration) -> u64 {
    CLOCK.get() + micros_rounded_up(delay)
}

struct Inbox<T> {
    /// `None` says that the sender is gone.
    messages: Mutex<VecDeque<Option<T>>>,
    filled: Condvar,
}

impl<T> Inbox<T> {
    fn push(&self, message: Option<T>) {
        self.messages.lock().unwrap().push_back(message);
        self.filled.notify_one();
    }

    fn pop(&self, wait: bool) -> Option<Option<T>> {
        let mut messages = self.messages.lock().unwrap();
        while wait && messages.is_empty() {
            messages = self.filled.wait(messages).unwrap();
        }
        messages.pop_front()
    }
}

pub(crate) struct Sender<T>(Arc<Inbox<T>>);

impl<T> Sender<T> {
    pub(crate) fn send(&self, message: T) -> Result<()> {
        self.0.push(Some(message));
        Ok(())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.push(None);
    }
}

/// Starts a model thread. Loom's own stacks are too small for a panic.
pub(crate) fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    let builder = thread::Builder::new().stack_size(0x4000);
    builder.spawn(work).unwrap()
}

#[derive(Debug)]
pub(crate) struct BackgroundThread(thread::JoinHandle<()>);

impl BackgroundThread {
    pub(crate) fn join(self) {
        if self.0.thread().id() != current_thread() {
            _ = self.0.join();
        }
    }
}

pub(crate) type ClockErrors = Vec<(ClockId, Error)>;

pub(crate) fn start_thread(
    _: Vec<ClockId>,
) -> Result<(Sender<Message>, BackgroundThread, ClockErrors)> {
    let inbox = Arc::new(Inbox {
        messages: Mutex::default(),
        filled: Condvar::new(),
    });
    let sender = Sender(Arc::clone(&inbox));
    let thread = BackgroundThread(spawn(move || serve(&inbox)));
    Ok((sender, thread, Vec::new()))
}

fn serve(inbox: &Inbox<Message>) {
    let mut served = BTreeMap::<u64, Served>::new();
    let mut alarms = BTreeMap::<u64, u64>::new();
    loop {
        let near = alarms
            .iter()
            .filter(|alarm| *alarm.1 < micros_rounded_up(FAR));
        let first = near.map(|(&number, &time)| (time, number)).min();
        let (number, alarm) = match inbox.pop(first.is_none()) {
            Some(None) => return,
            Some(Some(Message::Add {
                number, instance, ..
            })) => {
                served.insert(number, instance);
                continue;
            }
            Some(Some(Message::Changed(number))) => {
                let alarm = served.get(&number).and_then(|it| it.0.take_alarm());
                if alarm.is_none() {
                    served.remove(&number);
                }
                (number, alarm)
            }
            None => {
                let (time, number) = first.unwrap();
                CLOCK.set(time.max(CLOCK.get()));
                (number, Arc::clone(&served[&number].0).run_due_timers())
            }
        };
        match alarm {
            Some(window) => alarms.insert(number, window.earliest),
            None => alarms.remove(&number),
        };
    }
}
