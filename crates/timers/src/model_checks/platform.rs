//! Stands in for `platform.rs`: loom's locks and threads, and a loop whose clock jumps to each alarm.
//!
//! Like the real loop, it looks at an instance only for an alarm or a message.
//! A lost wake-up therefore shows as a deadlock.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};
pub(crate) use loom::thread;

use sdevent::{ClockId, Result};
use sdevent_clock::micros_rounded_up;

use crate::thread::{Member, Message, Started};

/// A delay that no model waits out.
pub(crate) const FAR: Duration = Duration::from_secs(3600);

thread_local! {
    /// All the threads of a model share one real thread, and so this clock.
    static CLOCK: Cell<u64> = const { Cell::new(0) };
}

pub(crate) fn reset_clock() {
    CLOCK.set(1);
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

pub(crate) fn start_thread(_: Vec<ClockId>) -> Result<Started> {
    let inbox = Arc::new(Inbox {
        messages: Mutex::default(),
        filled: Condvar::new(),
    });
    Ok(Started {
        inbox: Sender(Arc::clone(&inbox)),
        handle: spawn(move || serve(&inbox)),
        refused: Vec::new(),
    })
}

fn serve(inbox: &Inbox<Message>) {
    let mut members = BTreeMap::<u64, Member>::new();
    let mut alarms = BTreeMap::<u64, u64>::new();
    loop {
        let near = alarms
            .iter()
            .filter(|alarm| *alarm.1 < micros_rounded_up(FAR));
        let first = near.map(|(&number, &time)| (time, number)).min();
        let (number, alarm) = match inbox.pop(first.is_none()) {
            Some(None) => return,
            Some(Some(Message::Admit(member))) => {
                members.insert(member.0.number, member);
                continue;
            }
            Some(Some(Message::Changed(number))) => {
                let alarm = members.get(&number).and_then(|it| it.0.take_alarm());
                if alarm.is_none() {
                    members.remove(&number);
                }
                (number, alarm)
            }
            None => {
                let (time, number) = first.unwrap();
                CLOCK.set(time.max(CLOCK.get()));
                (number, members[&number].0.take_turn())
            }
        };
        match alarm {
            Some(window) => alarms.insert(number, window.earliest),
            None => alarms.remove(&number),
        };
    }
}
