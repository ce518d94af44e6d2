//! Awaiting work on the loop's pool.

use sdevent::{Cancellation, Outcome};

use crate::stream::{BuilderExt, Wait};
use crate::task::event_loop;

/// Hands `work` to the loop's [pool](sdevent::EventLoop::blocking) now, and waits for its result.
/// Dropping the future drops work that has not begun, and [tells](Cancellation) work that has.
///
/// ```
/// sdevent_async::run(async |_| {
///     let version = sdevent_async::blocking(|_| std::fs::read_to_string("/proc/version")).await??;
///     Ok(assert!(version.starts_with("Linux")))
/// })?;
/// # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
/// ```
///
/// # Errors
/// [`Panicked`](sdevent::Panicked), and those of the source. It fails outside a task.
pub fn blocking<T: Send + 'static>(
    work: impl FnOnce(&Cancellation) -> T + Send + 'static,
) -> impl Future<Output = Outcome<T>> {
    let result = Wait(event_loop().and_then(|ev| ev.blocking(work).stream()));
    async { Ok(result.await??) }
}
