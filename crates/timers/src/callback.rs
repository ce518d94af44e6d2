//! What a timer runs, and when a periodic one runs next.

use std::ops::Deref;
use std::time::Duration;

use sdevent_clock::Grid;

use crate::{ServiceHandle, TimerId};

/// What a callback knows: its instance, which this derefs to, and its own timer.
#[derive(Debug)]
pub struct Context {
    pub(crate) service: ServiceHandle,
    pub(crate) id: TimerId,
    pub(crate) missed: u64,
}

impl Context {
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

pub(crate) enum Callback {
    Once(Box<dyn FnOnce(&Context) + Send>),
    Repeating(Box<Repeating>),
}

pub(crate) struct Repeating {
    pub(crate) rhythm: Rhythm,
    pub(crate) call: Box<dyn FnMut(&Context) + Send>,
}

pub(crate) enum Rhythm {
    FixedRate(Grid),
    FixedDelay(Duration),
}
