//! Hearing a signal on whichever thread the kernel picks, beside any other library's handler.
//!
//! One handler fills the mailbox of each subscription, and then calls the handler that it
//! replaced. It takes no lock: it walks a list that only grows, whose entries are reused.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicUsize};
use std::time::Duration;

use rustix::io::Result;

use super::checked;
use super::inbox::Letter;
use super::mailbox::{Mailbox, Record, record_of};
use super::signal::SignalSet;
use crate::types::{Signal, SignalInfo};

/// Marks a record that we have passed on, in case the other handler passes it back.
const PASSED_ON: c_int = 0x5d_e7e7;

struct Listener {
    next: Option<&'static Listener>,
    /// Null while the entry is vacant.
    mailbox: AtomicPtr<Mailbox>,
    pid: AtomicI32,
    /// Handlers that may be about to use the mailbox.
    users: AtomicU32,
}

/// Another library's handler, as the signal handler needs to know it.
struct Foreign {
    /// `SIG_DFL` and `SIG_IGN` stand for none.
    address: AtomicUsize,
    takes_info: AtomicBool,
}

struct Slot {
    listeners: AtomicPtr<Listener>,
    /// The disposition that ours replaced. Leaked, as a handler may be reading it.
    replaced: AtomicPtr<libc::sigaction>,
    /// The handler in `replaced`.
    next: Foreign,
    /// Our handler could not be taken out, since another had been set over it and may call it.
    is_buried: AtomicBool,
    /// If so: what ours calls when it is called that way, while it is installed a second time.
    after_next: Foreign,
}

impl Foreign {
    const fn none() -> Self {
        Self {
            address: AtomicUsize::new(libc::SIG_DFL),
            takes_info: AtomicBool::new(false),
        }
    }

    fn get(&self) -> Option<usize> {
        Some(self.address.load(SeqCst)).filter(|&address| is_function(address))
    }

    fn copy(&self, other: &Self) {
        self.set(other.address.load(SeqCst), other.takes_info.load(SeqCst));
    }

    fn set(&self, address: usize, takes_info: bool) {
        self.takes_info.store(takes_info, SeqCst);
        self.address.store(address, SeqCst);
    }
}

fn is_function(disposition: libc::sighandler_t) -> bool {
    disposition != libc::SIG_DFL && disposition != libc::SIG_IGN
}

static SLOTS: [Slot; 65] = [const {
    Slot {
        listeners: AtomicPtr::new(null_mut()),
        replaced: AtomicPtr::new(null_mut()),
        next: Foreign::none(),
        is_buried: AtomicBool::new(false),
        after_next: Foreign::none(),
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

fn disposition(signal: c_int) -> Result<libc::sigaction> {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action changes nothing.
    unsafe {
        let mut current = zeroed();
        checked(libc::sigaction(signal, null(), &mut current)).map(|_| current)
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

    /// Puts our handler in charge, unless it is.
    fn install(&self, signal: c_int) -> Result<()> {
        let current = disposition(signal)?;
        if current.sa_sigaction == handler_address() || !is_function(current.sa_sigaction) {
            self.is_buried.store(false, SeqCst);
        }
        if current.sa_sigaction == handler_address() {
            return Ok(());
        }
        if self.replaced.load(SeqCst).is_null() {
            self.replaced
                .store(Box::into_raw(Box::new(current)), SeqCst);
        }
        if self.is_buried.load(SeqCst) {
            self.after_next.copy(&self.next);
        }
        self.next.set(
            current.sa_sigaction,
            current.sa_flags & libc::SA_SIGINFO != 0,
        );
        // SAFETY: all zeros is a valid `sigaction`.
        let mut action: libc::sigaction = unsafe { zeroed() };
        action.sa_sigaction = handler_address();
        // An alternate stack is small, so a handler that we call gets it only if it asked for it.
        let stack = if is_function(current.sa_sigaction) {
            current.sa_flags
        } else {
            !0
        } & libc::SA_ONSTACK;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | stack;
        // SAFETY: `replaced` is a leaked box that only the C library reads, and
        // it is filled in before the handler, which is async-signal-safe, can run.
        unsafe {
            // Otherwise each pending signal nests a frame, and std's alternate stack holds only two.
            libc::sigfillset(&mut action.sa_mask);
            self.replaced.load(SeqCst).write(current);
            checked(libc::sigaction(signal, &action, null_mut())).map(drop)
        }
    }

    /// Returns `false`, and does nothing, if the program has set another disposition since.
    fn restore(&self, signal: c_int) -> bool {
        let restored = disposition(signal).is_ok_and(|current| current.sa_sigaction == handler_address())
            // SAFETY: `replaced` is an action that the kernel gave us.
            && unsafe { libc::sigaction(signal, self.replaced.load(SeqCst), null_mut()) == 0 };
        if !restored {
            self.is_buried.store(true, SeqCst);
        } else if self.is_buried.load(SeqCst) {
            self.next.copy(&self.after_next);
        }
        restored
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
                if mailbox.is_fatal.load(SeqCst) {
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

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

fn handler_address() -> libc::sighandler_t {
    // Taken in one place, since a function may have several addresses.
    static HANDLER: Handler = on_signal;
    HANDLER as libc::sighandler_t
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: errno's location is valid for the life of the thread.
    let errno = unsafe { *libc::__errno_location() };
    // SAFETY: all zeros is a valid record.
    let mut blank = unsafe { zeroed() };
    // SAFETY: the kernel passes a whole, writable record. Another handler may pass none.
    let info = unsafe { info.as_mut() }.unwrap_or(&mut blank);
    let slot = &SLOTS[signal as usize];
    if info.si_errno == PASSED_ON {
        pass_on(&slot.after_next, signal, info, context);
    } else {
        // SAFETY: these fields are plain integers.
        let (pid, uid, status, value) = unsafe {
            (
                info.si_pid(),
                info.si_uid(),
                info.si_status(),
                info.si_value().sival_ptr.addr() as u64,
            )
        };
        let record = [
            info.si_code as u32,
            pid as u32,
            uid,
            status as u32,
            value as u32,
            (value >> 32) as u32,
        ];
        // With no loop to tell, as in a forked child, the signal must act as it would have without us.
        let is_unheard = !slot.broadcast(record, null()) && slot.next.get().is_none();
        if is_unheard && slot.restore(signal) {
            // SAFETY: `raise` is async-signal-safe.
            unsafe { libc::raise(signal) };
        }
        let before = std::mem::replace(&mut info.si_errno, PASSED_ON);
        pass_on(&slot.next, signal, info, context);
        info.si_errno = before;
    }
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

fn pass_on(foreign: &Foreign, signal: c_int, info: &mut libc::siginfo_t, context: *mut c_void) {
    let Some(address) = foreign.get() else { return };
    // SAFETY: the program gave the kernel this address as a handler of that type for this signal.
    unsafe {
        if foreign.takes_info.load(SeqCst) {
            std::mem::transmute::<usize, Handler>(address)(signal, info, context);
        } else {
            std::mem::transmute::<usize, extern "C" fn(c_int)>(address)(signal);
        }
    }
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
        let is_first = slot
            .subscribers()
            .all(|listener| listener.pid.load(SeqCst) != own_pid());
        let listener = slot.vacant_listener();
        listener.pid.store(own_pid(), SeqCst);
        listener
            .mailbox
            .store(Arc::as_ptr(&mailbox).cast_mut(), SeqCst);
        if is_first && let Err(errno) = slot.install(signal.as_raw()) {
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
        match disposition(signal.as_raw()).map(|current| current.sa_sigaction) {
            Ok(current) if current == handler_address() => slot_of(signal).next.get().is_some(),
            current => current.is_ok_and(is_function),
        }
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
            slot_of(signal).restore(signal.as_raw());
        }
    }
}
