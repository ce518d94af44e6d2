//! Hearing a signal on whichever thread the kernel picks, beside any other library's handler.
//!
//! One handler fills the mailbox of each subscription, and then calls the handler that it
//! replaced. It takes no lock: it walks a list that only grows, whose entries are reused.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32};
use std::time::Duration;

use rustix::io::Result;

use super::inbox::Letter;
use super::mailbox::{Mailbox, Record, record_of};
use super::signal::SignalSet;
use super::signal_chain::{Chain, Handler, Handlers};
use crate::types::{Signal, SignalInfo};

struct Listener {
    next: Option<&'static Listener>,
    /// Null while the entry is vacant.
    mailbox: AtomicPtr<Mailbox>,
    pid: AtomicI32,
    /// Handlers that may be about to use the mailbox.
    users: AtomicU32,
}

struct Slot {
    listeners: AtomicPtr<Listener>,
    chain: Chain<Slot>,
}

static HANDLERS: [Handler; 4] = [
    on_signal::<0>,
    on_signal::<1>,
    on_signal::<2>,
    on_signal::<3>,
];

impl Handlers for Slot {
    const ALL: &'static [Handler; 4] = &HANDLERS;
}

static SLOTS: [Slot; 65] = [const {
    Slot {
        listeners: AtomicPtr::new(null_mut()),
        chain: Chain::new(),
    }
}; _];

fn slot_of(signal: Signal) -> &'static Slot {
    &SLOTS[signal.as_raw() as usize]
}

/// The process in which a thread is subscribing or unsubscribing, or 0. Unlike a
/// mutex, it lets a forked child see that the holder is a thread it does not have.
static CHANGER: AtomicI32 = AtomicI32::new(0);

struct Changing;

fn lock() -> Changing {
    while CHANGER.swap(own_pid(), SeqCst) == own_pid() {
        pause();
    }
    Changing
}

fn own_pid() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

/// Lets another thread finish. Yielding alone would starve one of lower realtime priority.
fn pause() {
    std::thread::sleep(Duration::from_micros(10));
}

impl Drop for Changing {
    fn drop(&mut self) {
        CHANGER.store(0, SeqCst);
    }
}

impl Slot {
    fn listeners(&self) -> impl Iterator<Item = &'static Listener> {
        // SAFETY: the pointer is null or from a leaked box, and is only shared.
        std::iter::successors(
            unsafe { self.listeners.load(SeqCst).as_ref() },
            |listener| listener.next,
        )
    }

    fn subscribers(&self) -> impl Iterator<Item = &'static Listener> {
        self.listeners()
            .filter(|listener| !listener.mailbox.load(SeqCst).is_null())
    }

    fn vacant_listener(&self) -> &'static Listener {
        let vacant = self
            .listeners()
            .find(|listener| listener.mailbox.load(SeqCst).is_null());
        vacant.unwrap_or_else(|| {
            let listener: &Listener = Box::leak(Box::new(Listener {
                next: self.listeners().next(),
                mailbox: AtomicPtr::default(),
                pid: AtomicI32::new(0),
                users: AtomicU32::new(0),
            }));
            self.listeners
                .store(std::ptr::from_ref(listener).cast_mut(), SeqCst);
            listener
        })
    }

    /// Fills every mailbox of this process but `except`. Returns whether there is any.
    fn broadcast(&self, record: Record, except: *const Mailbox) -> bool {
        let (mut heard, mut me) = (false, None);
        for listener in self.subscribers() {
            listener.users.fetch_add(1, SeqCst);
            // SAFETY: a mailbox stays alive while `users` is raised.
            if let Some(mailbox) = unsafe { listener.mailbox.load(SeqCst).as_ref() }
                && !std::ptr::eq(mailbox, except)
                && listener.pid.load(SeqCst) == *me.get_or_insert_with(own_pid)
            {
                if mailbox.ends_process() {
                    end_process(mailbox.signal);
                }
                mailbox.put(record);
                heard = true;
            }
            listener.users.fetch_sub(1, SeqCst);
        }
        heard
    }
}

fn end_process(signal: Signal) -> ! {
    // SAFETY: all these calls are async-signal-safe.
    unsafe {
        libc::signal(signal.as_raw(), libc::SIG_DFL);
        libc::pthread_sigmask(
            libc::SIG_UNBLOCK,
            &SignalSet::only(signal).to_libc(),
            null_mut(),
        );
        libc::raise(signal.as_raw());
        // Process 1 cannot die of a signal.
        libc::_exit(128 + signal.as_raw())
    }
}

extern "C" fn on_signal<const LAYER: usize>(
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: errno's location is valid for the life of the thread.
    let errno = unsafe { *libc::__errno_location() };
    // SAFETY: all zeros is a valid record.
    let mut blank = unsafe { zeroed() };
    // Another handler may pass none.
    let info = if info.is_null() { &raw mut blank } else { info };
    let slot = &SLOTS[signal as usize];
    if slot.chain.is_first_to_hear(LAYER, signal) {
        // SAFETY: the kernel passes a whole record.
        let is_heard = slot.broadcast(record_from(unsafe { &*info }), null());
        // With no loop to tell, as in a forked child, the signal must act as it would have without us.
        if !is_heard && slot.chain.next(LAYER).is_none() && slot.chain.restore(signal) {
            // SAFETY: `raise` is async-signal-safe.
            unsafe { libc::raise(signal) };
        }
    }
    slot.chain.pass_on(LAYER, signal, info, context);
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

fn record_from(info: &libc::siginfo_t) -> Record {
    // SAFETY: these fields are plain integers.
    let (pid, uid, status, value) = unsafe {
        (
            info.si_pid(),
            info.si_uid(),
            info.si_status(),
            info.si_value(),
        )
    };
    let value = value.sival_ptr.addr() as u64;
    [
        info.si_code as u32,
        pid as u32,
        uid,
        status as u32,
        value as u32,
        (value >> 32) as u32,
    ]
}

/// Tells every subscription of a signal that a signalfd has taken from the kernel.
pub(crate) fn share_signal(info: &libc::signalfd_siginfo) {
    SLOTS[info.ssi_signo as usize].broadcast(record_of(info), null());
}

/// A mailbox that hears one signal. The last to be dropped restores the disposition.
pub(crate) struct Subscription {
    listener: &'static Listener,
    mailbox: Arc<Mailbox>,
}

impl Subscription {
    pub(crate) fn new(signal: Signal, letter: Arc<Letter>) -> Result<Self> {
        let (slot, mailbox) = (slot_of(signal), Arc::new(Mailbox::new(signal, letter)));
        let _changing = lock();
        let listener = slot.vacant_listener();
        listener.pid.store(own_pid(), SeqCst);
        listener
            .mailbox
            .store(Arc::as_ptr(&mailbox).cast_mut(), SeqCst);
        if let Err(errno) = slot.chain.install(signal.as_raw()) {
            listener.vacate();
            return Err(errno);
        }
        Ok(Self { listener, mailbox })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.mailbox.is_empty()
    }

    pub(crate) fn take(&self) -> Option<SignalInfo> {
        self.mailbox.take()
    }

    /// As [`share_signal`], for all but this one.
    pub(crate) fn share_with_others(&self, info: &libc::signalfd_siginfo) {
        slot_of(self.mailbox.signal).broadcast(record_of(info), Arc::as_ptr(&self.mailbox));
    }

    /// Whether another library's handler hears the signal too, so that no signalfd may take it.
    pub(crate) fn is_shared_with_a_handler(&self) -> bool {
        let signal = self.mailbox.signal;
        slot_of(signal).chain.has_another_handler(signal.as_raw())
    }

    /// Makes a signal end the process if the one before it has been waiting for a while.
    pub(crate) fn make_fatal_if_neglected(&self) {
        self.mailbox.is_fatal_if_neglected.store(true, SeqCst);
    }

    /// Makes the next signal end the process, whatever its disposition was.
    pub(crate) fn make_fatal(&self) {
        self.mailbox.is_fatal.store(true, SeqCst);
    }
}

impl Listener {
    fn vacate(&self) {
        self.mailbox.store(null_mut(), SeqCst);
        // In a forked child, the threads that raised the count do not exist.
        if self.pid.load(SeqCst) != own_pid() {
            self.users.store(0, SeqCst);
        }
        while self.users.load(SeqCst) > 0 {
            pause();
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (signal, _changing) = (self.mailbox.signal, lock());
        self.listener.vacate();
        if slot_of(signal).subscribers().next().is_none() {
            slot_of(signal).chain.restore(signal.as_raw());
        }
    }
}
