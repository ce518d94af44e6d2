//! Storms of signals, by both ways of delivery, and of messages from a thread.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use sdevent::{Received, Signal};

use super::{Loop, Senders, Sent};
use crate::signals::{realtime, send};

/// The realtime signal that every thread blocks, so that it goes through signalfd.
pub(super) const BLOCKED: u8 = 1;
const HANDLED: u8 = 2;

const PER_BEAT: usize = 250;
const KINDS: [&str; 4] = [
    "realtime signals, signalfd",
    "realtime signals, handler",
    "standard signals, merged",
    "channel messages",
];

#[derive(Default)]
pub(super) struct Storms {
    blocked: u64,
    /// With those that the loop reported as lost.
    handled: u64,
    /// How many standard signals had been sent when the handler last ran.
    merged: u64,
    messages: u64,
}

impl Storms {
    pub(super) fn delivered(&self) -> Sent {
        KINDS
            .into_iter()
            .zip([self.blocked, self.handled, self.merged, self.messages])
            .collect()
    }
}

pub(super) fn start(ev: &Loop, senders: &mut Senders) -> Result<()> {
    let standard_sent = Arc::new(AtomicU64::new(0));
    let seen = Arc::clone(&standard_sent);
    let (sender, receiver) = sdevent::bounded_channel::<u64>(PER_BEAT / 2)?;
    ev.signal(realtime(BLOCKED))
        .priority(-1)
        .attach(|soak, _, info| {
            assert_eq!(
                info.value() as u32,
                soak.storms.blocked as u32,
                "signals are out of order"
            );
            soak.storms.blocked += 1;
            Ok(())
        })?
        .float();
    ev.signal(realtime(HANDLED))
        .priority(-2)
        .attach(|soak, _, info| {
            soak.storms.handled += 1 + u64::from(info.lost());
            Ok(())
        })?
        .float();
    ev.signal(Signal::USR1)
        .attach(move |soak, _, _| {
            soak.storms.merged = seen.load(SeqCst);
            Ok(())
        })?
        .float();
    ev.channel(receiver)
        .attach(|soak, _, received| {
            if let Received::Messages(messages) = received {
                for number in messages {
                    assert_eq!(number, soak.storms.messages, "messages are out of order");
                    soak.storms.messages += 1;
                }
            }
            Ok(())
        })?
        .float();

    senders.start(KINDS, move |[blocked, handled, standard, messages]| {
        for _ in 0..PER_BEAT {
            *blocked += u64::from(send(realtime(BLOCKED), *blocked as usize));
            *handled += u64::from(send(realtime(HANDLED), 0));
            *standard = standard_sent.fetch_add(1, SeqCst) + 1;
            send(Signal::USR1, 0);
            sender.send(*messages)?;
            *messages += 1;
        }
        Ok(())
    });
    Ok(())
}
