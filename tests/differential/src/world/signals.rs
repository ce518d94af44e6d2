//! Signals that a program sends to itself.

use std::mem::MaybeUninit;
use std::ptr;

use libc::{c_int, sigset_t};

/// Blocked from the start, so that they wait in the kernel while nothing watches.
fn blocked_at_start() -> [c_int; 7] {
    let realtime = libc::SIGRTMIN();
    [
        libc::SIGUSR1,
        libc::SIGHUP,
        realtime + 1,
        realtime + 2,
        libc::SIGCHLD,
        libc::SIGTERM,
        libc::SIGINT,
    ]
}

/// The signals that sources may watch. The last two start unblocked, and are ignored by default.
pub(crate) fn watchable() -> [c_int; 7] {
    let [a, b, c, d, e, ..] = blocked_at_start();
    [a, b, c, d, e, libc::SIGWINCH, libc::SIGURG]
}

#[derive(Clone, Copy)]
pub(crate) struct Set(sigset_t);

impl Set {
    fn filled_by(fill: impl FnOnce(*mut sigset_t) -> c_int) -> Self {
        let mut set = MaybeUninit::zeroed();
        assert_eq!(fill(set.as_mut_ptr()), 0);
        // SAFETY: a set is plain integers.
        Self(unsafe { set.assume_init() })
    }

    fn of(signals: &[c_int]) -> Self {
        // SAFETY: the pointer is to a set, which is empty when zeroed.
        let add = |set, signal| unsafe { libc::sigaddset(set, signal) };
        Self::filled_by(|set| signals.iter().map(|&signal| add(set, signal)).sum())
    }

    pub(crate) fn pending() -> Self {
        // SAFETY: the pointer is to a set.
        Self::filled_by(|set| unsafe { libc::sigpending(set) })
    }

    pub(crate) fn blocked() -> Self {
        // SAFETY: the pointer is to a set.
        Self::filled_by(|set| unsafe { libc::sigprocmask(libc::SIG_BLOCK, ptr::null(), set) })
    }

    pub(crate) fn contains(&self, signal: c_int) -> bool {
        // SAFETY: the pointer is to a set.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    pub(crate) fn members(self) -> Vec<c_int> {
        (1..=libc::SIGRTMAX())
            .filter(|&signal| self.contains(signal))
            .collect()
    }
}

pub(crate) fn reset_mask() {
    // SAFETY: the pointer is to a set.
    unsafe {
        libc::sigprocmask(
            libc::SIG_SETMASK,
            &Set::of(&blocked_at_start()).0,
            ptr::null_mut(),
        )
    };
}

pub(crate) fn raise(signal: c_int, payload: usize) {
    let value = libc::sigval {
        sival_ptr: ptr::without_provenance_mut(payload),
    };
    // SAFETY: the payload is never used as a pointer.
    assert_eq!(unsafe { libc::sigqueue(libc::getpid(), signal, value) }, 0);
}

/// Runs `change`, which says whether it changed a child's state, and returns with that SIGCHLD pending.
///
/// `waitid` can see a stop or a continuation before the child has sent the
/// signal, so only the signal's arrival shows that the change is complete.
pub(crate) fn with_sigchld(change: impl FnOnce() -> bool) {
    let take = || {
        // SAFETY: the pointer is to a set.
        let taken = unsafe { libc::sigwaitinfo(&Set::of(&[libc::SIGCHLD]).0, ptr::null_mut()) };
        assert_eq!(taken, libc::SIGCHLD);
    };
    let was_pending = Set::pending().contains(libc::SIGCHLD);
    if was_pending {
        take();
    }
    let changed = change();
    if changed {
        take();
    }
    if was_pending || changed {
        raise(libc::SIGCHLD, 0);
    }
}
