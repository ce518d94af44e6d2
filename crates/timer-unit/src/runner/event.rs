//! What the runner's parts hear from the loop.

use rustix::process::Pid;
use sdevent::{Accuracy, LoopHandle, Source};

use crate::source::Job;
use crate::span::TimeSpan;

pub(super) enum Event {
    Elapsed {
        timer: String,
        job: Job,
    },
    /// The timer's next time has come while its job runs.
    Overrun {
        timer: String,
    },
    /// A process has something to say of its set-up, or is done with it.
    SetUpReport {
        pid: Pid,
    },
    /// The run of this service has waited long enough.
    Deadline {
        service: String,
    },
    FilesChanged,
    FilesSettled,
    GraceOver,
}

/// The loop's state. The parts know it only as this, so that none needs to know the whole.
pub(super) trait Listener: 'static {
    fn hear(&mut self, event: Event);
}

/// A timer for `event`, unless the wait has no end.
pub(super) fn after<S: Listener>(
    ev: &LoopHandle<S>,
    wait: TimeSpan,
    event: Event,
) -> sdevent::Result<Option<Source>> {
    const A_CENTURY: u64 = 100 * 365 * crate::span::DAY;
    if wait.as_micros() > A_CENTURY {
        return Ok(None);
    }
    let mut event = Some(event);
    let timer = ev
        .after(wait.as_duration(), Accuracy::EXACT)
        .attach(move |listener, _, _| {
            event
                .take()
                .into_iter()
                .for_each(|event| listener.hear(event));
            Ok(())
        })?;
    Ok(Some(timer.erase()))
}
