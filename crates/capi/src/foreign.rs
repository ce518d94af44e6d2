//! Refusing the loops and sources of another sd-event library.
//!
//! If libsystemd comes first in the link order, it makes every loop, and we get only the calls that
//! it is too old to have. A loop that it has made for itself may reach us too.

use std::io::{Write, stderr};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::abi::{Errno, INVALID};

/// How each of our loops starts. libsystemd asserts that its own do not start with a zero, and so
/// stops before it writes to one of ours.
pub(crate) const LOOP_TAG: [u32; 2] = [0, u32::from_be_bytes(*b"sdev")];

/// No address up to this one is a source of ours: any at all until a loop is made, and then only null.
static NOT_OURS: AtomicUsize = AtomicUsize::new(usize::MAX);

pub(crate) fn note_a_loop_of_ours() {
    NOT_OURS.store(0, Relaxed);
}

/// It takes the place of a check for null, and costs no more.
#[inline]
pub(crate) fn may_be_our_source(address: usize) -> bool {
    address > NOT_OURS.load(Relaxed)
}

/// The error for a pointer that is not ours. The first that is not null is explained on stderr.
#[cold]
pub(crate) fn refuse(address: usize) -> Errno {
    static EXPLAINED: AtomicBool = AtomicBool::new(false);
    if address != 0 && !EXPLAINED.swap(true, Relaxed) {
        let _ = stderr().write_all(
            b"sdevent: refusing a loop or source that another sd-event library has made. \
              Link with -lsdevent before -lsystemd.\n",
        );
    }
    INVALID
}
