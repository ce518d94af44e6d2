//! The system calls that rustix lacks, the signal handler, and the queue between threads.

mod cancellation;
pub(crate) mod clock;
pub(crate) mod descriptor;
pub(crate) mod environment;
pub(crate) mod file;
mod fork;
mod inbox;
pub mod launch;
mod mailbox;
pub(crate) mod process;
pub(crate) mod signal;
mod signal_chain;
mod signal_handler;
mod thread;
pub(crate) mod vsock;
pub(crate) mod waker;

pub(crate) use cancellation::Descriptor;
pub use cancellation::Uncancellable;
pub use environment::is_privileged;
pub use fork::Origin;
pub(crate) use inbox::{Inbox, Letter};
pub use process::unblock_signals_in;
pub(crate) use signal_handler::{Subscription, share_signal};
pub use thread::BackgroundThread;
pub(crate) use thread::SignalMask;

// The inbox takes these from here, so that its test can give it loom's.
use std::sync::atomic;

use rustix::io::Errno;

/// The result of a libc call that reports failure as -1 and `errno`.
fn checked<T: PartialOrd + From<i8>>(result: T) -> Result<T, Errno> {
    if result < T::from(0) {
        Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
    } else {
        Ok(result)
    }
}
