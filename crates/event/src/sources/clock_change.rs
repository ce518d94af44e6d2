//! Noticing that the wall clock was set.

use std::rc::Rc;

use rustix::io::Errno;

use crate::api::ClockWatchers;
use crate::kind::{Cause, Control, Kind};
use crate::sys::clock::Timerfd;
use crate::sys::descriptor::above_stdio;
use crate::{Builder, ClockId, Error, EventLoop, Events, Outcome, Result, SourceKind};

/// A source that runs when the wall clock is set. See [`EventLoop::clock_change`].
#[derive(Debug)]
pub struct ClockChange(Sensor);

#[derive(Debug)]
enum Sensor {
    Kernel(Timerfd),
    Simulated(Rc<ClockWatchers>),
}

impl Kind for ClockChange {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::ClockChange;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        match &self.0 {
            Sensor::Kernel(timerfd) => source.watch(timerfd, Events::IN)?,
            Sensor::Simulated(watchers) => _ = watchers.0.borrow_mut().insert(source.id(), false),
        }
        Ok(())
    }

    fn started(&self, source: &Control<Self>) -> Result<()> {
        match &self.0 {
            Sensor::Simulated(watchers) if watchers.0.borrow()[&source.id()] => {
                self.notice(source, Cause::Check)
            }
            _ => Ok(()),
        }
    }

    fn removed(&self, source: &Control<Self>) {
        if let Sensor::Simulated(watchers) = &self.0 {
            watchers.0.borrow_mut().remove(&source.id());
        }
    }

    fn dispatch(&self, source: &Control<Self>, handler: impl FnOnce(()) -> Outcome) -> Outcome {
        let has_changed = match &self.0 {
            Sensor::Kernel(timerfd) => {
                rustix::io::read(timerfd, &mut [0; 8]) == Err(Errno::CANCELED)
            }
            Sensor::Simulated(watchers) => {
                watchers.0.borrow_mut().insert(source.id(), false) == Some(true)
            }
        };
        if has_changed { handler(()) } else { Ok(()) }
    }
}

fn open_timerfd() -> Result<Timerfd> {
    let timerfd =
        Timerfd::open(ClockId::Realtime, above_stdio).map_err(Error::os("timerfd_create"))?;
    timerfd
        .watch_clock_changes()
        .map_err(Error::os("timerfd_settime"))?;
    Ok(timerfd)
}

impl<S: 'static> EventLoop<S> {
    /// A source that runs after the wall clock has jumped against the monotonic
    /// one: it was set, or the machine resumed. Changes in quick succession merge.
    ///
    /// # Errors
    /// From `attach`: [`Error::Os`], as when no descriptor is left.
    pub fn clock_change(&self) -> Builder<'_, S, ClockChange> {
        let sensor = if self.is_simulated() {
            Ok(Sensor::Simulated(self.shared(ClockWatchers::default)))
        } else {
            open_timerfd().map(Sensor::Kernel)
        };
        self.try_add(sensor.map(ClockChange))
    }
}
