//! Signals that arrive together on any thread, while the loop's thread changes its mask.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use sdevent::Signal;
use sdevent_test_support::signals::{Route, Set};

use super::{BEAT, Loop, Senders, Soak, Tally};
use crate::signals::{numbers, realtime, send_together};

#[derive(Default)]
pub(super) struct Bursts {
    sent: Arc<AtomicU64>,
    /// With those that the loop reported as lost.
    heard: u64,
}

fn signals() -> Vec<Signal> {
    (10..18).map(realtime).collect()
}

fn send_by_every_route(sent: &AtomicU64) {
    let signals = signals();
    for route in Route::ALL {
        sent.fetch_add(signals.len() as u64, SeqCst);
        send_together(&signals, route);
    }
}

pub(super) fn start(ev: &Loop, soak: &mut Soak, senders: &mut Senders) -> Result<()> {
    for (signal, priority) in signals().into_iter().zip(-3..) {
        let source = ev
            .signal(signal)
            .priority(priority)
            .attach(|soak, _, info| {
                soak.bursts.heard += 1 + u64::from(info.lost());
                Ok(())
            });
        source?.float();
    }
    let sent = Arc::clone(&soak.bursts.sent);
    senders.start([], move |[]| {
        send_by_every_route(&sent);
        Ok(())
    });
    soak.every(ev, BEAT, |soak, _| {
        unblock();
        send_by_every_route(&soak.bursts.sent);
        Set::of(numbers(&signals()).into_iter().filter(|_| fastrand::bool())).block();
        Ok(())
    })
}

pub(super) fn unblock() {
    Set::of(numbers(&signals())).unblock();
}

impl Bursts {
    pub(super) fn tally(&self) -> Tally {
        ("signals in bursts", self.sent.load(SeqCst), self.heard)
    }
}
