//! Sources that wait for memory, CPU or I/O pressure.

mod channel;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::os::fd::AsRawFd;
use std::rc::Rc;
use std::time::Duration;

use self::channel::Channel;
use crate::engine::{Call, Driver, Inner, WatchDriver};
use crate::kind::stands_for;
use crate::{
    Builder, Context, Enabled, Error, EventLoop, Events, Handle, Outcome, Result, Source,
    SourceKind,
};

/// What tasks can be stalled on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Resource {
    /// Memory. A handler should drop caches, and ask the allocator to return what is free.
    #[doc(alias = "sd_event_trim_memory")]
    Memory,
    /// Processor time.
    Cpu,
    /// Storage.
    Io,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Io => "io",
        })
    }
}

/// Which stalls count as pressure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stall {
    /// Those of at least one task. This is the default.
    Some,
    /// Those of all busy tasks at once.
    Full,
}

/// A source that waits for pressure on a resource. See [`EventLoop::pressure`].
#[derive(Debug)]
pub struct Pressure(Resource);
stands_for!(Pressure, Pressure);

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
            self.threshold.as_micros(),
            self.window.as_micros()
        )
        .into()
    }
}

struct Detail {
    channel: Channel,
    /// `None` once it can no longer be changed.
    trigger: Cell<Option<Trigger>>,
    unsent: RefCell<Vec<u8>>,
    /// Sending failed, and is tried again when the source is next turned on.
    gave_up: Cell<bool>,
}

impl Detail {
    fn is_unsent(&self) -> bool {
        self.trigger.get().is_some() || !self.unsent.borrow().is_empty()
    }
}

impl<S: 'static> EventLoop<S> {
    /// A source that runs when tasks are stalled on `resource`: by default for 200 ms within 2 s.
    ///
    /// It listens where `$MEMORY_PRESSURE_WATCH` (or `CPU_`, `IO_`) says, else to
    /// the process's own control group, else to the whole machine. A
    /// [privileged](crate::is_privileged) program ignores the variables.
    #[doc(
        alias = "sd_event_add_memory_pressure",
        alias = "sd_event_add_cpu_pressure",
        alias = "sd_event_add_io_pressure"
    )]
    pub fn pressure(&self, resource: Resource) -> Builder<'_, S, Pressure> {
        Builder::new(self, Enabled::On, Pressure(resource))
    }
}

impl<S: 'static> Builder<'_, S, Pressure> {
    /// Adds the source. The handler's event is `()`. The source fails, and
    /// turns off, if its trigger cannot be sent or the other end hangs up.
    ///
    /// # Errors
    /// [`Error::PressureDisabled`], [`Error::PressureUnsupported`], [`Error::Environment`] or [`Error::Os`].
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &Context<S, Pressure>, ()) -> Outcome + 'static,
    ) -> Result<Source<Pressure>> {
        let Pressure(resource) = self.kind;
        self.options.ev.core.edit().map(drop)?;
        let (channel, bytes) = Channel::open(resource)?;
        let watch = (channel.fd.as_raw_fd(), channel.events());
        let has_twin = channel.has_twin();
        let trigger = Cell::new(bytes.is_none().then_some(Trigger::DEFAULT));
        let detail = Rc::new(Detail {
            channel,
            trigger,
            unsent: RefCell::new(bytes.unwrap_or_default()),
            gave_up: Cell::new(false),
        });
        let source = self.options.add_watch(
            SourceKind::Pressure,
            watch,
            Some(detail.clone()),
            move |call: Call<'_>| {
                if let Err(errno) = detail.channel.receive(call.readiness().1) {
                    // Whatever the policy, there is nothing left to wait for.
                    call.core
                        .inner()
                        .give_up(call.id.index, Error::os("reading pressure events")(errno));
                    call.core.report_failures();
                    return Ok(());
                }
                Context::enter(call, |state, cx| handler(state, cx, ()))
            },
        )?;
        let mut inner = source.core.inner();
        inner.unsent.push(source.id());
        inner.twinned.extend(has_twin.then_some(source.id().index));
        drop(inner);
        Ok(source)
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
        let detail = self.detail::<Detail>()?;
        let old = detail.trigger.get().ok_or(Error::PressureFixed)?;
        let new = change(old);
        detail.trigger.set(Some(new));
        Ok(new != old)
    }
}

/// A kernel file reports errors until it has a trigger, so a source is watched only once sending has begun.
pub(crate) struct PressureDriver;

impl Driver for PressureDriver {
    fn start(&self, inner: &mut Inner, index: u32) -> Result<()> {
        let begun = !inner.is_unsent(index) || inner.table[index].watch().events() == Events::OUT;
        if begun {
            WatchDriver.start(inner, index)?;
        }
        if inner.table.detail::<Detail>(index).gave_up.take() {
            inner.unsent.push(inner.table.id(index));
        }
        Ok(())
    }

    fn stop(&self, inner: &mut Inner, index: u32) {
        WatchDriver.stop(inner, index);
    }

    fn move_to(&self, inner: &mut Inner, index: u32, level: u32) -> Result<()> {
        WatchDriver.move_to(inner, index, level)
    }

    fn detach(&self, inner: &mut Inner, index: u32) {
        inner.twinned.retain(|&other| other != index);
    }
}

impl Inner {
    pub(crate) fn is_unsent(&mut self, index: u32) -> bool {
        self.table.detail::<Detail>(index).is_unsent()
    }

    #[inline]
    pub(crate) fn host_may_take_pressure_events(&self) -> bool {
        !self.twinned.is_empty() && self.poller.has_host()
    }

    /// Queues the sources whose event a host's poll has taken.
    pub(crate) fn recover_pressure_events(&mut self) {
        if !self.host_may_take_pressure_events() {
            return;
        }
        for at in 0..self.twinned.len() {
            let index = self.twinned[at];
            let detail = self.table.detail::<Detail>(index);
            let slot = &mut self.table[index];
            if slot.is_live() && !slot.is_pending() && detail.channel.take_kept_event() {
                slot.watch().set_revents(Events::PRI);
                self.raise(index);
            }
        }
    }

    pub(crate) fn send_pressure_triggers(&mut self) {
        for id in std::mem::take(&mut self.unsent) {
            if self.table.get(id).is_none() || !self.is_unsent(id.index) {
                continue;
            }
            match self.send_trigger(id.index) {
                Ok(()) if self.is_unsent(id.index) => self.unsent.push(id),
                Ok(()) => {}
                Err(error) => {
                    self.table.detail::<Detail>(id.index).gave_up.set(true);
                    self.let_go(id.index, error);
                }
            }
        }
    }

    fn send_trigger(&mut self, index: u32) -> Result<()> {
        let detail = self.table.detail::<Detail>(index);
        let mut bytes = detail
            .trigger
            .take()
            .map_or_else(|| detail.unsent.take(), Trigger::to_bytes);
        let sent = detail.channel.send(&mut bytes);
        let waiting = sent.is_ok() && !bytes.is_empty();
        detail.unsent.replace(bytes);
        WatchDriver.stop(self, index);
        self.set_events(
            index,
            if waiting {
                Events::OUT
            } else {
                detail.channel.events()
            },
        )?;
        sent.map_err(Error::os("sending a pressure trigger"))?;
        if self.table[index].is_live() {
            WatchDriver.start(self, index)
        } else {
            Ok(())
        }
    }
}
