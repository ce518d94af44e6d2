//! The crate's only unsafe code, and the system calls that rustix lacks.

mod callback;
pub(crate) mod descriptor;
pub(crate) mod environment;
mod fork;
pub mod launch;
pub(crate) mod process;
pub(crate) mod signal;
mod signal_handler;
mod thread;
pub(crate) mod zeroed;

pub(crate) use callback::Callback;
pub use environment::is_privileged;
pub use fork::Origin;
pub use process::unblock_signals_in;
pub(crate) use signal_handler::Subscription;
pub use thread::BackgroundThread;

use rustix::io::Errno;

/// The result of a libc call that reports failure as -1 and `errno`.
fn checked<T: PartialOrd + From<i8>>(result: T) -> Result<T, Errno> {
    if result < T::from(0) {
        Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO))
    } else {
        Ok(result)
    }
}
