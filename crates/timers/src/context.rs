//! What a callback is given.

use std::ops::Deref;
use std::sync::Arc;

use crate::id::TimerId;
use crate::instance::Run;
use crate::service::ServiceHandle;

/// What a callback knows: its instance, which this derefs to, and its own timer.
#[derive(Debug)]
pub struct Context {
    service: ServiceHandle,
    id: TimerId,
    missed: u64,
}

impl Context {
    pub(crate) fn new(run: Run) -> Self {
        Self {
            service: ServiceHandle(Arc::clone(run.instance)),
            id: run.instance.id(run.serial),
            missed: run.missed,
        }
    }

    /// The timer whose callback is running. It is known here even if `start` has not returned yet.
    pub fn id(&self) -> TimerId {
        self.id
    }

    /// How many further ticks of a fixed-rate timer came due before this one
    /// could run. They are not made up for. Other timers miss none.
    pub fn missed(&self) -> u64 {
        self.missed
    }
}

impl Deref for Context {
    type Target = ServiceHandle;

    fn deref(&self) -> &ServiceHandle {
        &self.service
    }
}
