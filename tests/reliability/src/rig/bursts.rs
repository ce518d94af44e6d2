//! Signals that arrive together while a scenario goes about something else.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::{Result, ensure};
use sdevent::{LoopHandle, Signal};
use sdevent_test_support::signals::Route;

use crate::signals::{realtime, send_together};

/// Above, among and below a scenario's own sources.
const PRIORITIES: [i64; 6] = [-200, -200, 0, 0, 0, 200];

pub(super) struct Bursts {
    /// Realtime ones, which the kernel does not merge, and which no scenario uses.
    signals: Vec<Signal>,
    sent: Cell<usize>,
    heard: Rc<Cell<usize>>,
}

impl Bursts {
    pub(super) fn on(ev: &LoopHandle) -> Result<Self> {
        let signals: Vec<_> = (10..).map(realtime).take(PRIORITIES.len()).collect();
        let heard = Rc::<Cell<usize>>::default();
        for (&signal, priority) in signals.iter().zip(PRIORITIES) {
            let heard = Rc::clone(&heard);
            let source = ev
                .signal(signal)
                .priority(priority)
                .attach(move |(), _, _| {
                    heard.update(|count| count + 1);
                    Ok(())
                });
            source?.float();
        }
        let sent = Cell::new(0);
        Ok(Self {
            signals,
            sent,
            heard,
        })
    }

    /// Sends them by every route.
    pub(super) fn send(&self) {
        for route in Route::ALL {
            send_together(&self.signals, route);
            self.sent.update(|count| count + self.signals.len());
        }
    }

    pub(super) fn require_all_heard(&self) -> Result<()> {
        let (sent, heard) = (self.sent.get(), self.heard.get());
        ensure!(heard == sent, "heard {heard} of {sent} signals in bursts");
        Ok(())
    }
}
