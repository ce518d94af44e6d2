//! Giving the memory of vacant slots back without moving their neighbours.
//!
//! A table of separately allocated pages would need no unsafe code, but its
//! second lookup made dispatching and adding a timer markedly slower.

use rustix::mm::{Advice, madvise};

use crate::engine::Slot;

/// The compiler rejects this unless all zeros is a valid slot.
// SAFETY: checked at compile time, as just said.
pub(crate) const ZEROED_SLOT: Slot = unsafe { std::mem::zeroed() };

/// Makes each slot [`ZEROED_SLOT`], and lets the kernel have the memory until it is next written.
pub(crate) fn release_slots(slots: &mut [Slot]) {
    let count = slots.len();
    let bytes = slots.as_mut_ptr_range();
    let (start, end) = (bytes.start.cast::<u8>(), bytes.end.addr());
    // rustix would panic on a kernel before 6.4 that has no /proc or no descriptor left.
    // SAFETY: it takes only a number.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let first = start.addr().next_multiple_of(page);
    let length = end.saturating_sub(first) / page * page;
    // SAFETY: all zeros is a valid slot, and the range is exclusively borrowed. The whole pages in
    // it keep reading as zeros, since `MADV_FREE` succeeds only on private anonymous memory.
    unsafe {
        bytes.start.write_bytes(0, count);
        if madvise(start.with_addr(first).cast(), length, Advice::LinuxFree).is_ok() {
            _ = madvise(start.with_addr(first).cast(), length, Advice::LinuxDontNeed);
        }
    }
}
