//! The signals that have come for one subscriber. Any handler may add one, without a lock.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Instant;

use super::inbox::Letter;
use super::signal::blank_info;
use crate::types::{Signal, SignalInfo};

/// How many realtime signals can wait. It divides 2³², so that positions can wrap.
const REALTIME_ROOM: u32 = 4096;

/// How long a signal must have waited to count as neglected, in milliseconds. A wrapper
/// that forwards the terminal's Ctrl-C makes two that come closer together.
const PATIENCE: u32 = 100;

/// Code, sender's pid and uid, a child's status or the payload's integer, and the payload's two halves.
pub(super) type Record = [u32; 6];

#[derive(Default)]
struct Place {
    record: [AtomicU32; 6],
    is_filled: AtomicBool,
}

pub(super) struct Mailbox {
    pub(super) signal: Signal,
    /// One for a standard signal, which later ones merge with.
    places: Box<[Place]>,
    /// The places that are filled or being filled.
    len: AtomicU32,
    front: AtomicU32,
    back: AtomicU32,
    lost: AtomicU32,
    /// The next signal ends the process.
    pub(super) is_fatal: AtomicBool,
    /// So does one that finds an earlier one neglected.
    pub(super) is_fatal_if_neglected: AtomicBool,
    made: Instant,
    /// When the last signal that found room came, in milliseconds since then. It wraps.
    filled_at: AtomicU32,
    letter: Arc<Letter>,
}

impl Mailbox {
    pub(super) fn new(signal: Signal, letter: Arc<Letter>) -> Self {
        let room = if signal.as_raw() >= libc::SIGRTMIN() {
            REALTIME_ROOM
        } else {
            1
        };
        Self {
            signal,
            places: (0..room).map(|_| Place::default()).collect(),
            len: AtomicU32::new(0),
            front: AtomicU32::new(0),
            back: AtomicU32::new(0),
            lost: AtomicU32::new(0),
            is_fatal: AtomicBool::new(false),
            is_fatal_if_neglected: AtomicBool::new(false),
            made: Instant::now(),
            filled_at: AtomicU32::new(0),
            letter,
        }
    }

    fn place(&self, position: u32) -> &Place {
        &self.places[position as usize % self.places.len()]
    }

    fn now(&self) -> u32 {
        self.made.elapsed().as_millis() as u32
    }

    /// Whether a signal that comes now ends the process. It is async-signal-safe.
    pub(super) fn ends_process(&self) -> bool {
        let is_neglected = || {
            !self.is_empty() && {
                let filled_at = self.filled_at.load(SeqCst);
                self.now().wrapping_sub(filled_at) >= PATIENCE
            }
        };
        self.is_fatal.load(SeqCst) || self.is_fatal_if_neglected.load(SeqCst) && is_neglected()
    }

    /// It is async-signal-safe.
    pub(super) fn put(&self, record: Record) {
        let room = self.places.len() as u32;
        if self
            .len
            .try_update(SeqCst, SeqCst, |len| (len < room).then_some(len + 1))
            .is_ok()
        {
            let place = self.place(self.back.fetch_add(1, SeqCst));
            place
                .record
                .iter()
                .zip(record)
                .for_each(|(field, value)| field.store(value, SeqCst));
            if self.is_fatal_if_neglected.load(SeqCst) {
                self.filled_at.store(self.now(), SeqCst);
            }
            place.is_filled.store(true, SeqCst);
        } else if room > 1 {
            self.lost.fetch_add(1, SeqCst);
        }
        self.letter.post();
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.place(self.front.load(SeqCst)).is_filled.load(SeqCst)
    }

    /// The oldest signal. Only the subscriber may call it.
    pub(super) fn take(&self) -> Option<SignalInfo> {
        if self.is_empty() {
            return None;
        }
        let place = self.place(self.front.fetch_add(1, SeqCst));
        let record = place.record.each_ref().map(|field| field.load(SeqCst));
        place.is_filled.store(false, SeqCst);
        // A signal that merged until now is handled along with this one.
        self.len.fetch_sub(1, SeqCst);
        Some(SignalInfo {
            raw: self.expand(record),
            lost: self.lost.swap(0, SeqCst),
        })
    }

    fn expand(&self, [code, pid, uid, status, low, high]: Record) -> libc::signalfd_siginfo {
        let mut info = blank_info();
        info.ssi_signo = self.signal.as_raw() as u32;
        info.ssi_code = code as i32;
        // A `siginfo_t` is a union, and the code says which of its fields mean anything.
        let (has_sender, has_payload) = match info.ssi_code {
            libc::SI_TIMER => (false, true),
            libc::SI_SIGIO => (false, false),
            ..0 => (true, true),
            libc::SI_USER | libc::SI_KERNEL => (true, false),
            _ if self.signal == Signal::CHLD => {
                info.ssi_status = status as i32;
                (true, false)
            }
            _ => (false, false),
        };
        if has_sender {
            (info.ssi_pid, info.ssi_uid) = (pid, uid);
        }
        if has_payload {
            (info.ssi_int, info.ssi_ptr) = (status as i32, u64::from(high) << 32 | u64::from(low));
        }
        info
    }
}

/// The record of a signal that a signalfd gave.
pub(super) fn record_of(info: &libc::signalfd_siginfo) -> Record {
    let status = if info.ssi_code < 0 {
        info.ssi_int
    } else {
        info.ssi_status
    };
    let payload = info.ssi_ptr;
    [
        info.ssi_code as u32,
        info.ssi_pid,
        info.ssi_uid,
        status as u32,
        payload as u32,
        (payload >> 32) as u32,
    ]
}
