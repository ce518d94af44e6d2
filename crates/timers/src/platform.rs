//! The locks, the clocks, and the sdevent loop on a timer thread.
//!
//! Unit tests replace this file with `model_checks/platform.rs`, so that the
//! rest of the crate runs unchanged under the model checker.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, io, ptr};

pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};

use sdevent::kind::Timer;
use sdevent::{
    Accuracy, AnyClock, ClockId, Enabled, Error, EventLoop, Handle, OnError, Received, Receiver,
    Result, Source, Timekeeper, Timestamp,
};
pub(crate) use sdevent::{BackgroundThread, Sender};
use sdevent_clock::{NEVER, Window};

use crate::inbox::{Message, Served};

/// Tells living threads apart. On some processors std's ids take a lock, which a forked child may
/// inherit locked.
pub(crate) type ThreadId = usize;

pub(crate) fn current_thread() -> ThreadId {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// Writes a line to stderr, past std's lock for the same reason.
pub(crate) fn report(problem: impl fmt::Display) {
    let line = format!("sdevent-timers: {problem}\n");
    _ = rustix::io::retry_on_intr(|| rustix::io::write(io::stderr(), line.as_bytes()));
}

#[inline]
pub(crate) fn now(clock: ClockId) -> u64 {
    Timekeeper::real().read(clock)
}

/// It saturates at the time that never comes.
#[inline]
pub(crate) fn deadline_after(clock: ClockId, delay: Duration) -> u64 {
    Timekeeper::real().after(clock, delay).unwrap_or(NEVER)
}

/// The clocks that a thread was asked for and could not open.
pub(crate) type ClockErrors = Vec<(ClockId, Error)>;

/// Returns once the thread's loop has all the descriptors that it will ever need.
pub(crate) fn start_thread(
    clocks: Vec<ClockId>,
) -> Result<(Sender<Message>, BackgroundThread, ClockErrors)> {
    let (inbox, messages) = sdevent::unbounded_channel()?;
    let opened = Arc::new(OnceLock::new());
    let outcome = Arc::clone(&opened);
    let thread = BackgroundThread::spawn(c"sdevent-timers", move || match open_loop(messages) {
        Ok(ev) => {
            let errors = clocks
                .into_iter()
                .filter_map(|clock| clock_error(&ev, clock));
            _ = outcome.set(Ok(errors.collect()));
            serve(&ev);
        }
        Err(error) => _ = outcome.set(Err(error)),
    })?;
    match opened.wait().clone() {
        Ok(clock_errors) => Ok((inbox, thread, clock_errors)),
        Err(error) => {
            thread.join();
            Err(error)
        }
    }
}

/// The loop's state: each instance, by its number, with the source that is its alarm.
type ServedInstances = HashMap<u64, (Served, Source<Timer<AnyClock>>)>;

fn open_loop(messages: Receiver<Message>) -> Result<EventLoop<ServedInstances>> {
    let ev = EventLoop::new()?;
    let inbox = ev.channel(messages).on_error(OnError::Exit);
    let inbox = inbox.attach(|served, cx, received| {
        Ok(match received {
            Received::Messages(mut messages) => {
                messages.try_for_each(|message| handle(served, cx, message))
            }
            Received::Closed => cx.exit(0),
        }?)
    })?;
    inbox.float();
    Ok(ev)
}

/// Has the loop open `clock`, which it then keeps. Returns why it could not.
fn clock_error(ev: &EventLoop<ServedInstances>, clock: ClockId) -> Option<(ClockId, Error)> {
    let timer = ev.at_on(clock, Timestamp::NEVER, Accuracy::EXACT);
    Some((clock, timer.attach(|_, _, _| Ok(())).err()?))
}

fn serve(ev: &EventLoop<ServedInstances>) {
    match ev.run(&mut ServedInstances::new()) {
        // A callback has forked, and returned in the child.
        Ok(_) | Err(Error::Forked) => {}
        Err(error) => report(format_args!("a thread ends: {error}")),
    }
}

fn handle(
    served: &mut ServedInstances,
    ev: &EventLoop<ServedInstances>,
    message: Message,
) -> Result<()> {
    match message {
        Message::Add {
            number,
            clock,
            instance,
        } => {
            let timers = Arc::clone(&instance.0);
            let alarm = ev.at_on(clock, Timestamp::NEVER, Accuracy::EXACT);
            let alarm = alarm.on_error(OnError::Exit).attach(move |_, cx, _| {
                let next = Arc::clone(&timers).run_due_timers();
                Ok(next.map_or(Ok(()), |window| set_alarm(&cx.source(), window))?)
            })?;
            served.insert(number, (instance, alarm));
        }
        Message::Changed(number) => {
            if let Some((instance, alarm)) = served.get(&number) {
                match instance.0.take_alarm() {
                    Some(window) => set_alarm(alarm, window)?,
                    None => _ = served.remove(&number),
                }
            }
        }
    }
    Ok(())
}

/// The loop sleeps on a timerfd, to which the thread's timer slack does not apply.
fn set_alarm(alarm: &Handle<Timer<AnyClock>>, Window { earliest, latest }: Window) -> Result<()> {
    alarm.set_time(Timestamp::from_micros(earliest))?;
    alarm.set_accuracy(Accuracy::from_micros(latest - earliest))?;
    alarm.set_enabled(Enabled::Oneshot)
}
