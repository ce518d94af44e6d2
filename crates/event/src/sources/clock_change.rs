//! Noticing that the wall clock was set.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use rustix::io::Errno;
use sdevent_clock::Timerfd;

use super::waker::Bell;
use crate::engine::Call;
use crate::kind::stands_for;
use crate::sys::descriptor::above_stdio;
use crate::{
    Builder, ClockId, Context, Enabled, Error, EventLoop, Events, Outcome, Result, Source,
    SourceKind,
};

/// A source that runs when the wall clock is set. See [`EventLoop::clock_change`].
#[derive(Debug)]
pub struct ClockChange(());
stands_for!(ClockChange, ClockChange);

enum Sensor {
    Kernel(Timerfd),
    Simulated(Arc<Bell>),
}

impl Sensor {
    fn new<S: 'static>(ev: &EventLoop<S>) -> Result<Self> {
        if ev.is_simulated() {
            let bell = Bell::new()?;
            ev.core
                .inner()
                .simulation
                .clock_bells
                .push(Arc::downgrade(&bell));
            return Ok(Self::Simulated(bell));
        }
        let timerfd =
            Timerfd::open(ClockId::Realtime, above_stdio).map_err(Error::os("timerfd_create"))?;
        timerfd
            .watch_clock_changes()
            .map_err(Error::os("timerfd_settime"))?;
        Ok(Self::Kernel(timerfd))
    }

    fn take_change(&self) -> bool {
        match self {
            Self::Kernel(timerfd) => rustix::io::read(timerfd, &mut [0; 8]) == Err(Errno::CANCELED),
            Self::Simulated(bell) => bell.silence(),
        }
    }
}

impl<S: 'static> EventLoop<S> {
    /// A source that runs after the wall clock has jumped against the monotonic
    /// one: it was set, or the machine resumed. Changes in quick succession merge.
    pub fn clock_change(&self) -> Builder<'_, S, ClockChange> {
        Builder::new(self, Enabled::On, ClockChange(()))
    }
}

impl<S: 'static> Builder<'_, S, ClockChange> {
    /// Adds the source. The handler's event is `()`.
    ///
    /// # Errors
    /// [`Error::Os`], as when no descriptor is left.
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &Context<S, ClockChange>, ()) -> Outcome + 'static,
    ) -> Result<Source<ClockChange>> {
        let sensor = Sensor::new(self.options.ev)?;
        let fd = match &sensor {
            Sensor::Kernel(timerfd) => timerfd.as_fd().as_raw_fd(),
            Sensor::Simulated(bell) => bell.fd(),
        };
        self.options.add_watch(
            SourceKind::ClockChange,
            (fd, Events::IN),
            None,
            move |call: Call<'_>| {
                if sensor.take_change() {
                    Context::enter(call, |state, cx| handler(state, cx, ()))
                } else {
                    call.false_alarm()
                }
            },
        )
    }
}
