//! Lending a waker without touching its reference count.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::task::{Wake, Waker};

#[inline(always)]
pub(crate) fn lend<W: Wake + Send + Sync + 'static, R>(
    target: &Arc<W>,
    action: impl FnOnce(&Waker) -> R,
) -> R {
    // SAFETY: the copy is never dropped, and `target` keeps its reference for as long as it is used.
    let waker = ManuallyDrop::new(Waker::from(unsafe { std::ptr::read(target) }));
    action(&waker)
}
