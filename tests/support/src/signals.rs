//! A test's own hand on signals: masks, dispositions, and the ways to send them.

use std::ffi::c_int;
use std::mem::zeroed;
use std::ptr::{null, null_mut, without_provenance_mut};
use std::thread;

/// Every signal that a program may use. The C library keeps the numbers in the gap.
pub fn all() -> impl Iterator<Item = c_int> {
    (1..32).chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

/// A set of signals.
#[derive(Clone, Copy)]
pub struct Set(libc::sigset_t);

impl Set {
    /// The set with exactly these members.
    pub fn of(signals: impl IntoIterator<Item = c_int>) -> Self {
        // SAFETY: all zeros is the empty set.
        let mut set = unsafe { zeroed() };
        for signal in signals {
            // SAFETY: the set is valid.
            assert_eq!(unsafe { libc::sigaddset(&mut set, signal) }, 0);
        }
        Self(set)
    }

    /// The blocked signals that wait for this thread or for the process.
    pub fn pending() -> Self {
        let mut set = Self::of([]);
        // SAFETY: the set is valid.
        assert_eq!(unsafe { libc::sigpending(&mut set.0) }, 0);
        set
    }

    /// This thread's mask.
    pub fn blocked() -> Self {
        Self::of([]).block()
    }

    /// Whether `signal` is a member.
    pub fn contains(&self, signal: c_int) -> bool {
        // SAFETY: the set is valid.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    /// The members, by number.
    pub fn members(&self) -> Vec<c_int> {
        all().filter(|&signal| self.contains(signal)).collect()
    }

    /// Adds the members to this thread's mask, and returns the mask as it was.
    pub fn block(&self) -> Self {
        self.change_mask(libc::SIG_BLOCK)
    }

    /// Takes the members out of this thread's mask.
    pub fn unblock(&self) {
        self.change_mask(libc::SIG_UNBLOCK);
    }

    /// Makes this thread block the members and nothing else.
    pub fn block_only(&self) {
        self.change_mask(libc::SIG_SETMASK);
    }

    fn change_mask(&self, how: c_int) -> Self {
        let mut before = Self::of([]);
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    /// Waits for a member, which must be blocked, and takes it from the kernel.
    pub fn take(&self) -> c_int {
        // SAFETY: the set is valid.
        unsafe { libc::sigwaitinfo(&self.0, null_mut()) }
    }
}

/// Blocks signals in this thread until it is dropped. Those that are still pending then are discarded.
pub struct Blocking(Set);

impl Blocking {
    /// Blocks `signals`.
    pub fn new(signals: impl IntoIterator<Item = c_int>) -> Self {
        let set = Set::of(signals);
        set.block();
        Self(set)
    }
}

impl Drop for Blocking {
    fn drop(&mut self) {
        // SAFETY: the set is valid, and all zeros is a timeout.
        while unsafe { libc::sigtimedwait(&self.0.0, null_mut(), &zeroed()) } > 0 {}
        self.0.unblock();
    }
}

/// What the process does on `signal`: `SIG_DFL`, `SIG_IGN` or the address of a handler.
pub fn disposition(signal: c_int) -> libc::sighandler_t {
    // SAFETY: all zeros is a valid action, and a null new one changes nothing.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, null(), &mut action);
        action.sa_sigaction
    }
}

/// Makes the process ignore `signal`.
pub fn ignore(signal: c_int) {
    // SAFETY: this disposition runs no code.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
}

/// Undoes what `nohup` or a shell may have passed on, and blocks exactly `blocked`.
pub fn reset(blocked: Set) {
    blocked.block_only();
    for signal in 1..32 {
        // SAFETY: the default disposition runs no code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Sends `signal` to this thread. Unless it is blocked, it has been handled on return.
pub fn raise(signal: c_int) {
    // SAFETY: it takes only a number.
    assert_eq!(unsafe { libc::raise(signal) }, 0);
}

/// Sends `signal` with `value` to this process. Returns whether the kernel took it.
pub fn queue(signal: c_int, value: usize) -> bool {
    let value = libc::sigval {
        sival_ptr: without_provenance_mut(value),
    };
    // SAFETY: nothing reads through the value.
    unsafe { libc::sigqueue(libc::getpid(), signal, value) == 0 }
}

/// Who sends the signals of [`send_together`], and to whom.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    /// This thread, to itself.
    HereToHere,
    /// Another thread, to this one.
    ThreadToHere,
    /// Another thread, to the process.
    ThreadToProcess,
    /// Another thread, to itself. It has this thread's mask, so blocked signals end with it.
    ThreadToThread,
}

impl Route {
    /// Every route.
    pub const ALL: [Self; 4] = [
        Self::HereToHere,
        Self::ThreadToHere,
        Self::ThreadToProcess,
        Self::ThreadToThread,
    ];
}

/// Blocks `signals`, sends them, and puts the mask back, so that all arrive at once.
/// On return each has been handled or is blocked, unless a third thread can take it.
pub fn send_together(signals: &[c_int], route: Route) {
    let mask = Set::of(signals.iter().copied()).block();
    // SAFETY: neither has preconditions.
    let (process, here) = unsafe { (libc::getpid(), libc::gettid()) };
    let send = || {
        for &signal in signals {
            match route {
                Route::HereToHere | Route::ThreadToThread => raise(signal),
                Route::ThreadToProcess => assert!(queue(signal, 0)),
                Route::ThreadToHere => {
                    // SAFETY: it takes only numbers.
                    let sent = unsafe { libc::syscall(libc::SYS_tgkill, process, here, signal) };
                    assert_eq!(sent, 0);
                }
            }
        }
        if route == Route::ThreadToThread {
            mask.block_only();
        }
    };
    if route == Route::HereToHere {
        send();
    } else {
        // Unlike the end of the scope, joining waits until the thread is wholly gone.
        thread::scope(|scope| scope.spawn(send).join()).expect("sending signals");
    }
    mask.block_only();
}
