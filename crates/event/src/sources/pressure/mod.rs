//! Sources that wait for memory, CPU or I/O pressure.

mod channel;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::time::Duration;

use sdevent_clock::micros_rounded_up;

use self::channel::Channel;
use crate::kind::{Cause, Control, Kind};
use crate::{
    Builder, Error, EventLoop, Events, Handle, Outcome, Resource, Result, SourceKind, State,
};

/// Which stalls count as pressure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stall {
    /// Those of at least one task. This is the default.
    Some,
    /// Those of all busy tasks at once.
    Full,
}

/// A source that waits for pressure on a resource. See [`EventLoop::pressure`].
pub struct Pressure {
    channel: Channel,
    /// `None` once it can no longer be changed.
    trigger: Cell<Option<Trigger>>,
    unsent: RefCell<Vec<u8>>,
    /// What the channel has reported since the last run.
    reported: Cell<Events>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Trigger {
    stall: Stall,
    threshold: Duration,
    window: Duration,
}

impl Trigger {
    const DEFAULT: Self = Self {
        stall: Stall::Some,
        threshold: Duration::from_millis(200),
        window: Duration::from_secs(2),
    };

    fn to_bytes(self) -> Vec<u8> {
        let stall = if self.stall == Stall::Some {
            "some"
        } else {
            "full"
        };
        format!(
            "{stall} {} {}\0",
            micros_rounded_up(self.threshold),
            micros_rounded_up(self.window)
        )
        .into()
    }
}

impl Pressure {
    fn open(resource: Resource) -> Result<Self> {
        let (channel, bytes) = Channel::open(resource)?;
        Ok(Self {
            channel,
            trigger: Cell::new(bytes.is_none().then_some(Trigger::DEFAULT)),
            unsent: RefCell::new(bytes.unwrap_or_default()),
            reported: Cell::default(),
        })
    }

    fn is_unsent(&self) -> bool {
        self.trigger.get().is_some() || !self.unsent.borrow().is_empty()
    }

    /// A kernel file reports errors until it has a trigger, so it is watched only once sending has begun.
    fn send_trigger(&self, source: &Control<Self>) -> Result<()> {
        let mut bytes = self
            .trigger
            .take()
            .map_or_else(|| self.unsent.take(), Trigger::to_bytes);
        let sent = self.channel.send(&mut bytes);
        self.unsent.replace(bytes);
        source.unwatch(&self.channel.fd);
        sent.map_err(Error::os("sending a pressure trigger"))?;
        source.watch(
            &self.channel.fd,
            if self.is_unsent() {
                Events::OUT
            } else {
                self.channel.events()
            },
        )
    }

    fn report(&self, source: &Control<Self>, events: Events) {
        self.reported.update(|before| {
            if source.is_ready() {
                before | events
            } else {
                events
            }
        });
        source.mark_ready();
    }
}

impl Kind for Pressure {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Pressure;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        source.request_flush();
        Ok(())
    }

    /// Sending that has failed is tried again.
    fn started(&self, source: &Control<Self>) -> Result<()> {
        if self.is_unsent() {
            source.request_flush();
            return Ok(());
        }
        source.watch(&self.channel.fd, self.channel.events())
    }

    fn flush(&self, source: &Control<Self>) -> Outcome {
        if source.ev().state() == State::Exiting {
            return Ok(());
        }
        if self.is_unsent()
            && let Err(error) = self.send_trigger(source)
        {
            source.fail_without_exit(error);
            return Ok(());
        }
        // A host's poll of the loop takes a kernel file's event, so each iteration looks for one.
        if source.is_live()
            && !source.is_ready()
            && source.ev().is_embedded()
            && self.channel.take_kept_event()
        {
            self.report(source, Events::PRI);
        }
        if self.is_unsent() || self.channel.is_opened_twice() {
            source.request_flush();
        }
        Ok(())
    }

    fn notice(&self, source: &Control<Self>, cause: Cause) -> Result<()> {
        if let Cause::Descriptor(_, events) = cause
            && !self.is_unsent()
        {
            self.report(source, events);
        }
        Ok(())
    }

    fn dispatch(&self, source: &Control<Self>, handler: impl FnOnce(()) -> Outcome) -> Outcome {
        match self.channel.receive(self.reported.take()) {
            Ok(()) => return handler(()),
            // Whatever the policy, there is nothing left to wait for.
            Err(errno) => source.fail(Error::os("reading pressure events")(errno)),
        }
        Ok(())
    }
}

impl fmt::Debug for Pressure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pressure").finish_non_exhaustive()
    }
}

impl<S: 'static> EventLoop<S> {
    /// A source that runs when tasks are stalled on `resource`: by default for 200 ms within 2 s.
    ///
    /// It listens where `$MEMORY_PRESSURE_WATCH` (or `CPU_`, `IO_`) says, else to
    /// the process's own control group, else to the whole machine. A
    /// [privileged](crate::is_privileged) program ignores the variables.
    ///
    /// The source fails, and turns off, if its trigger cannot be sent or the other end hangs up.
    ///
    /// # Errors
    /// From `attach`: [`Error::PressureDisabled`], [`Error::PressureUnsupported`], [`Error::Environment`] or [`Error::Os`].
    #[doc(
        alias = "sd_event_add_memory_pressure",
        alias = "sd_event_add_cpu_pressure",
        alias = "sd_event_add_io_pressure"
    )]
    pub fn pressure(&self, resource: Resource) -> Builder<'_, S, Pressure> {
        self.try_add(
            self.core
                .check_open()
                .and_then(|()| Pressure::open(resource)),
        )
    }
}

impl Handle<Pressure> {
    /// Sets which stalls count. Returns whether that changed anything.
    ///
    /// # Errors
    /// [`Error::PressureFixed`] if the environment set the trigger, or the loop has run since the source was added.
    #[doc(alias = "sd_event_source_set_memory_pressure_type")]
    #[doc(
        alias = "sd_event_source_set_cpu_pressure_type",
        alias = "sd_event_source_set_io_pressure_type"
    )]
    pub fn set_stall(&self, stall: Stall) -> Result<bool> {
        self.change_trigger(|trigger| Trigger { stall, ..trigger })
    }

    /// Makes the source run when stalls add up to `threshold` within `window`. Returns whether that changed anything.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] for a zero threshold or one over the window, and those of [`set_stall`](Self::set_stall).
    #[doc(alias = "sd_event_source_set_memory_pressure_period")]
    #[doc(
        alias = "sd_event_source_set_cpu_pressure_period",
        alias = "sd_event_source_set_io_pressure_period"
    )]
    pub fn set_period(&self, threshold: Duration, window: Duration) -> Result<bool> {
        if threshold.as_micros() == 0 || threshold > window {
            return Err(Error::InvalidArgument(
                "a pressure threshold must be above zero and within its window",
            ));
        }
        self.change_trigger(|trigger| Trigger {
            threshold,
            window,
            ..trigger
        })
    }

    fn change_trigger(&self, change: impl FnOnce(Trigger) -> Trigger) -> Result<bool> {
        self.with_kind(|pressure, _| {
            let old = pressure.trigger.get().ok_or(Error::PressureFixed)?;
            let new = change(old);
            pressure.trigger.set(Some(new));
            Ok(new != old)
        })?
    }
}
