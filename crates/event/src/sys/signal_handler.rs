//! Hearing a signal without blocking it, on whichever thread the kernel picks.
//!
//! One handler writes a record to the pipe of each subscription. It takes no
//! lock: it walks a list that only grows, whose entries are reused and never freed.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32};
use std::time::Duration;

use rustix::io::{Errno, Result};
use rustix::pipe::{PipeFlags, pipe_with};

use super::checked;
use super::descriptor::above_stdio;
use super::signal::blank_info;
use crate::Signal;

/// Code, sender's pid and uid, a child's status, and the payload's two halves.
type Record = [[u8; 4]; 6];

const VACANT: i32 = -1;

struct Listener {
    next: Option<&'static Listener>,
    /// The pipe to write to, or [`VACANT`].
    pipe: AtomicI32,
    pid: AtomicI32,
    /// Set while the pipe holds a standard signal, which later ones merge with.
    queued: AtomicBool,
    lost: AtomicU32,
    /// Handlers that may be about to write to the pipe.
    writers: AtomicU32,
}

struct Slot {
    listeners: AtomicPtr<Listener>,
    /// The disposition that ours replaced. Leaked, as a handler may be reading it.
    previous: AtomicPtr<libc::sigaction>,
}

static SLOTS: [Slot; 65] = [const {
    Slot {
        listeners: AtomicPtr::new(null_mut()),
        previous: AtomicPtr::new(null_mut()),
    }
}; 65];

/// The process in which a thread is subscribing or unsubscribing, or 0. Unlike a
/// mutex, it lets a forked child see that the holder is a thread it does not have.
static CHANGER: AtomicI32 = AtomicI32::new(0);

struct Changing;

fn lock() -> Changing {
    let me = rustix::process::getpid().as_raw_pid();
    while CHANGER.swap(me, SeqCst) == me {
        pause();
    }
    Changing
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

    fn is_subscribed(&self) -> bool {
        self.listeners()
            .any(|listener| listener.pipe.load(SeqCst) != VACANT)
    }

    fn vacant_listener(&self) -> &'static Listener {
        let vacant = self
            .listeners()
            .find(|listener| listener.pipe.load(SeqCst) == VACANT);
        vacant.unwrap_or_else(|| {
            let listener: &Listener = Box::leak(Box::new(Listener {
                next: self.listeners().next(),
                pipe: AtomicI32::new(VACANT),
                pid: AtomicI32::new(0),
                queued: AtomicBool::new(false),
                lost: AtomicU32::new(0),
                writers: AtomicU32::new(0),
            }));
            self.listeners
                .store(std::ptr::from_ref(listener).cast_mut(), SeqCst);
            listener
        })
    }

    fn install(&self, signal: c_int) -> Result<()> {
        // SAFETY: all zeros is a valid `sigaction`.
        let mut action: libc::sigaction = unsafe { zeroed() };
        if self.previous.load(SeqCst).is_null() {
            self.previous.store(Box::into_raw(Box::new(action)), SeqCst);
        }
        action.sa_sigaction = handler_address();
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        // Otherwise each pending signal nests a frame, and std's alternate stack holds only two.
        // SAFETY: the set is valid for writing.
        unsafe { libc::sigfillset(&mut action.sa_mask) };
        // SAFETY: `previous` is a leaked box that only the C library touches, and
        // it is filled in before the handler, which is async-signal-safe, can run.
        unsafe {
            checked(libc::sigaction(signal, null(), self.previous.load(SeqCst)))?;
            checked(libc::sigaction(signal, &action, null_mut())).map(drop)
        }
    }

    /// Returns `false`, and does nothing, if the program has set another disposition since.
    fn restore(&self, signal: c_int) -> bool {
        // SAFETY: all zeros is a valid `sigaction`, and `previous` is one that the kernel gave us.
        unsafe {
            let mut current: libc::sigaction = zeroed();
            libc::sigaction(signal, null(), &mut current);
            current.sa_sigaction == handler_address()
                && libc::sigaction(signal, self.previous.load(SeqCst), null_mut()) == 0
        }
    }
}

fn handler_address() -> libc::sighandler_t {
    // Taken in one place, since a function may have several addresses.
    static HANDLER: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) = on_signal;
    HANDLER as libc::sighandler_t
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: errno's location is valid for the life of the thread.
    let errno = unsafe { *libc::__errno_location() };
    // SAFETY: the kernel passes a whole `siginfo_t`, and these fields are plain integers.
    let (fields, value) = unsafe {
        let info = &*info;
        (
            [
                info.si_code,
                info.si_pid(),
                info.si_uid() as i32,
                info.si_status(),
            ],
            info.si_value().sival_ptr.addr() as u64,
        )
    };
    let [code, pid, uid, status] = fields;
    let record: Record =
        [code, pid, uid, status, value as i32, (value >> 32) as i32].map(i32::to_ne_bytes);
    let slot = &SLOTS[signal as usize];
    let me = rustix::process::getpid().as_raw_pid();
    let (mut heard, mut inherited) = (false, false);
    for listener in slot.listeners() {
        listener.writers.fetch_add(1, SeqCst);
        let pipe = listener.pipe.load(SeqCst);
        if pipe != VACANT && listener.pid.load(SeqCst) != me {
            inherited = true;
        } else if pipe != VACANT {
            heard = true;
            if signal >= libc::SIGRTMIN() || !listener.queued.swap(true, SeqCst) {
                // SAFETY: the record is valid, and the pipe stays open while `writers` is raised.
                if unsafe { libc::write(pipe, record.as_ptr().cast(), size_of::<Record>()) } < 0 {
                    listener.queued.store(false, SeqCst);
                    listener.lost.fetch_add(1, SeqCst);
                }
            }
        }
        listener.writers.fetch_sub(1, SeqCst);
    }
    // A forked child has no loop to tell, so the signal must act as it would have without us.
    if inherited && !heard && slot.restore(signal) {
        // SAFETY: `raise` is async-signal-safe.
        unsafe { libc::raise(signal) };
    }
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

/// A pipe that hears one signal. The last to be dropped restores the disposition.
pub(crate) struct Subscription {
    signal: Signal,
    listener: &'static Listener,
    reader: OwnedFd,
    _writer: OwnedFd,
}

impl Subscription {
    pub(crate) fn new(signal: Signal) -> Result<Self> {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        let (reader, writer) = (above_stdio(reader)?, above_stdio(writer)?);
        let slot = &SLOTS[signal.as_raw() as usize];
        let me = rustix::process::getpid().as_raw_pid();
        let _changing = lock();
        let first = !slot
            .listeners()
            .any(|it| it.pipe.load(SeqCst) != VACANT && it.pid.load(SeqCst) == me);
        if first && slot.is_subscribed() {
            // The parent's handler may still be installed, and must not become `previous`.
            slot.restore(signal.as_raw());
        }
        let listener = slot.vacant_listener();
        listener.pid.store(me, SeqCst);
        listener.queued.store(false, SeqCst);
        listener.lost.store(0, SeqCst);
        listener.pipe.store(writer.as_raw_fd(), SeqCst);
        if first {
            slot.install(signal.as_raw())
                .inspect_err(|_| listener.pipe.store(VACANT, SeqCst))?;
        }
        Ok(Self {
            signal,
            listener,
            reader,
            _writer: writer,
        })
    }

    /// The oldest signal, if there is one, and how many did not fit in the pipe since the last call.
    pub(crate) fn take(&self) -> Result<Option<(libc::signalfd_siginfo, u32)>> {
        let mut record = Record::default();
        match rustix::io::read(&self.reader, record.as_flattened_mut()) {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
            result => result?,
        };
        // A signal that merged until now is handled along with this one.
        self.listener.queued.store(false, SeqCst);
        let [code, pid, uid, status, low, high] = record.map(u32::from_ne_bytes);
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
        Ok(Some((info, self.listener.lost.swap(0, SeqCst))))
    }
}

impl AsFd for Subscription {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let slot = &SLOTS[self.signal.as_raw() as usize];
        let _changing = lock();
        self.listener.pipe.store(VACANT, SeqCst);
        if !slot.is_subscribed() {
            slot.restore(self.signal.as_raw());
        }
        // In a forked child, the threads that raised the count do not exist.
        if self.listener.pid.load(SeqCst) != rustix::process::getpid().as_raw_pid() {
            self.listener.writers.store(0, SeqCst);
        }
        while self.listener.writers.load(SeqCst) > 0 {
            pause();
        }
    }
}
