//! Scenarios in which another thread wakes a loop that is asleep.

use std::thread;

use anyhow::Result;
use sdevent::{Received, Signal, Waker};
use sdevent_test_support::signals::{self, Blocking, Route, Set};

use super::common::SOON;
use crate::rig::{Rig, hear};
use crate::signals::{numbers, realtime, send_together};

/// Waits for `events`, which `action` causes on a thread that starts with every signal blocked.
pub(super) fn sleep_until(rig: &Rig, events: &[&str], action: impl FnOnce() + Send) -> Result<()> {
    thread::scope(|scope| {
        let mask = Set::of(signals::all()).block();
        let thread = scope.spawn(|| {
            thread::sleep(SOON);
            action();
        });
        mask.block_only();
        let result = rig.wait_for(events);
        thread.join().expect("the action does not panic");
        result
    })
}

pub(super) fn messages(rig: &Rig) -> Result<()> {
    let waker = rig.retry(Waker::new)?;
    let woken = rig.retry(|| rig.ev.woken_by(&waker).attach(|(), _, ()| hear("woken")))?;
    let (sender, channel) = rig.retry(|| {
        let (sender, receiver) = sdevent::unbounded_channel::<u8>()?;
        let channel = rig
            .ev
            .channel(receiver)
            .attach(|(), _, received| match received {
                Received::Messages(mut messages) => {
                    messages.try_for_each(|number| hear(format!("channel {number}")))
                }
                Received::Closed => hear("channel closed"),
            })?;
        Ok((sender, channel))
    })?;
    // Only the scenario's own thread meets faults.
    for number in [1, 2] {
        rig.call(|| (waker.wake(), sender.send(number)))?.1?;
        rig.expect(&["woken", &format!("channel {number}")])?;
    }
    sleep_until(rig, &["woken"], || waker.wake())?;
    sleep_until(rig, &["channel 3"], || assert!(sender.send(3).is_ok()))?;
    rig.call(|| drop(sender))?;
    rig.expect(&["channel closed"])?;
    rig.call(|| drop((woken, channel)))
}

pub(super) fn signals(rig: &Rig) -> Result<()> {
    let all = [Signal::USR1, Signal::HUP, realtime(3), realtime(4)];
    let names = ["USR1", "HUP", "RTMIN+3", "RTMIN+4"];
    let listen = |signal| {
        let source = || rig.ev.signal(signal);
        rig.retry(|| source().attach(|(), _, info| hear(info.signal().to_string())))
    };
    let sources = all.into_iter().map(listen).collect::<Result<Vec<_>>>()?;
    // The handler interrupts the wait.
    sleep_until(rig, &names, || send_together(&all, Route::ThreadToProcess))?;
    // It runs on the other thread, which alone does not block them.
    let blocking = Blocking::new(numbers(&all));
    sleep_until(rig, &names, || {
        send_together(&all, Route::ThreadToProcess);
        Set::of(numbers(&all)).unblock();
    })?;
    drop(blocking);
    rig.call(|| drop(sources))
}
