//! Signals that a program sends to itself.

use std::ffi::c_int;

use sdevent_test_support::random::watchable_signals;
use sdevent_test_support::signals::{Set, queue};

/// They start unblocked, since they are ignored by default. Only their mask may change.
const HARMLESS: [c_int; 2] = [libc::SIGWINCH, libc::SIGURG];

/// Blocks the others, so that they wait in the kernel while nothing watches.
pub(crate) fn reset_mask() {
    let watchable = watchable_signals().into_iter();
    let others = watchable.filter(|signal| !HARMLESS.contains(signal));
    Set::of(others.chain([libc::SIGTERM, libc::SIGINT])).block_only();
}

pub(crate) fn mask(signal: c_int, blocked: bool) {
    if blocked {
        Set::of([signal]).block();
    } else if HARMLESS.contains(&signal) {
        Set::of([signal]).unblock();
    }
}

pub(crate) fn raise(signal: c_int, payload: usize) {
    assert!(queue(signal, payload));
}

/// Runs `change`, which says whether it changed a child's state, and returns with that SIGCHLD pending.
///
/// `waitid` can see a stop or a continuation before the child has sent the
/// signal, so only the signal's arrival shows that the change is complete.
pub(crate) fn with_sigchld(change: impl FnOnce() -> bool) {
    let take = || assert_eq!(Set::of([libc::SIGCHLD]).take(), libc::SIGCHLD);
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
