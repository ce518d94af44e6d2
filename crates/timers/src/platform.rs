//! The locks, the clocks, and the sdevent loop on a timer thread.
//!
//! Unit tests replace this file with `model_checks/platform.rs`, so that the
//! rest of the crate runs unchanged under the model checker.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::time::Duration;

pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
pub(crate) use std::thread;

pub(crate) use sdevent::Sender;
use sdevent::kind::Timer;
use sdevent::{
    Accuracy, AnyClock, ClockId, Enabled, Error, EventLoop, Handle, OnError, Received, Receiver,
    Result, Source, Timestamp,
};
use sdevent_clock::{Timekeeper, Window, micros_rounded_up};

use crate::thread::{Member, Message, Started};

/// What C gives a thread, and so what C callbacks expect. Only pages that are used take memory.
const STACK_BYTES: usize = 8 << 20;

#[inline]
pub(crate) fn now(clock: ClockId) -> u64 {
    Timekeeper::real().read(clock)
}

/// It saturates at the time that never comes.
#[inline]
pub(crate) fn deadline_after(clock: ClockId, delay: Duration) -> u64 {
    // A reading is rounded down. Making up for that here is quicker than adding nanoseconds to it.
    let micros = micros_rounded_up(delay).saturating_add((!delay.is_zero()).into());
    now(clock).saturating_add(micros)
}

/// Returns once the thread's loop has all the descriptors that it will ever need.
pub(crate) fn start_thread(clocks: Vec<ClockId>) -> Result<Started> {
    let (inbox, messages) = sdevent::unbounded_channel()?;
    let (report, reported) = mpsc::sync_channel(1);
    let builder = thread::Builder::new().name("sdevent-timers".into());
    let handle =
        sdevent::spawn_with_signals_blocked(
            builder.stack_size(STACK_BYTES),
            move || match open_loop(messages) {
                Ok(ev) => {
                    let refused = clocks.into_iter().filter_map(|clock| refusal(&ev, clock));
                    _ = report.send(Ok(refused.collect()));
                    serve(&ev);
                }
                Err(error) => _ = report.send(Err(error)),
            },
        );
    let handle = handle.map_err(|error| Error::Os {
        call: "pthread_create",
        errno: error.raw_os_error().unwrap_or_default(),
    })?;
    match reported.recv().expect("the thread reports before it ends") {
        Ok(refused) => Ok(Started {
            inbox,
            handle,
            refused,
        }),
        Err(error) => {
            _ = handle.join();
            Err(error)
        }
    }
}

/// The loop's state: each instance, by its number, with the source that is its alarm.
type Members = HashMap<u64, (Member, Source<Timer<AnyClock>>)>;

fn open_loop(messages: Receiver<Message>) -> Result<EventLoop<Members>> {
    let ev = EventLoop::new()?;
    let inbox = ev.channel(messages).on_error(OnError::Exit);
    let inbox = inbox.attach(|members, cx, received| {
        Ok(match received {
            Received::Messages(mut messages) => {
                messages.try_for_each(|message| take_in(members, cx, message))
            }
            Received::Closed => cx.exit(0),
        }?)
    })?;
    inbox.float();
    Ok(ev)
}

/// Has the loop open `clock`, which it then keeps. Returns why it could not.
fn refusal(ev: &EventLoop<Members>, clock: ClockId) -> Option<(ClockId, Error)> {
    let timer = ev.at_on(clock, Timestamp::NEVER, Accuracy::EXACT);
    Some((clock, timer.attach(|_, _, _| Ok(())).err()?))
}

fn serve(ev: &EventLoop<Members>) {
    match ev.run(&mut Members::new()) {
        // A callback has forked, and returned in the child.
        Ok(_) | Err(Error::Forked) => {}
        Err(error) => _ = writeln!(io::stderr(), "sdevent-timers: a thread ends: {error}"),
    }
}

fn take_in(members: &mut Members, ev: &EventLoop<Members>, message: Message) -> Result<()> {
    match message {
        Message::Admit(member) => {
            let instance = Arc::clone(&member.0);
            let alarm = ev.at_on(instance.clock, Timestamp::NEVER, Accuracy::EXACT);
            let alarm = alarm.on_error(OnError::Exit).attach(move |_, cx, _| {
                let next = instance.take_turn();
                Ok(next.map_or(Ok(()), |window| set_alarm(&cx.source(), window))?)
            })?;
            members.insert(member.0.number, (member, alarm));
        }
        Message::Changed(number) => {
            if let Some((member, alarm)) = members.get(&number) {
                match member.0.take_alarm() {
                    Some(window) => set_alarm(alarm, window)?,
                    None => _ = members.remove(&number),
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
