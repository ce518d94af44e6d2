//! Sources that wait for a signal.

mod groups;
mod number;

use std::cell::Cell;
use std::os::fd::{AsFd, AsRawFd};
use std::rc::Rc;

pub(crate) use self::groups::{Groups, SignalfdDriver};
pub use self::number::{Signal, SignalInfo};
use crate::engine::{Call, Data};
use crate::kind::stands_for;
use crate::sys::Subscription;
use crate::sys::signal::{Blocked, is_blocked};
use crate::{
    Builder, Context, Enabled, Error, EventLoop, Events, Handle, Outcome, Result, Source,
    SourceKind,
};

/// How a signal gets to its source.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Through signalfd if this thread blocks the signal, else through a signal
    /// handler. That works with any threads, blocks nothing for a child to
    /// inherit, and tells every subscribed loop. The last source to go restores
    /// the disposition.
    #[default]
    Auto,
    /// Through signalfd, blocking the signal in this thread for as long as the
    /// source exists. Every other thread must block it too.
    #[doc(alias = "SD_EVENT_SIGNAL_PROCMASK")]
    Block,
    /// Through signalfd, as in C: it is an error unless the signal is blocked.
    AlreadyBlocked,
}

/// A source that waits for a signal. See [`EventLoop::signal`].
#[derive(Debug)]
pub struct Signals {
    signal: Signal,
    delivery: Delivery,
}
stands_for!(Signals, Signal);

struct Detail {
    signal: Signal,
    /// What a signalfd gave, while the source is pending.
    current: Cell<Option<libc::signalfd_siginfo>>,
    /// A `SIGCHLD` that the child sources took from the kernel before this one could have it.
    next: Cell<Option<libc::signalfd_siginfo>>,
    _blocked: Option<Blocked>,
}

/// A handler cannot return from these, or cannot be set for them.
const UNHANDLED: [Signal; 6] = [
    Signal::KILL,
    Signal::STOP,
    Signal::SEGV,
    Signal::BUS,
    Signal::ILL,
    Signal::FPE,
];

impl<S: 'static> EventLoop<S> {
    /// A source that runs whenever `signal` arrives. Standard signals that come
    /// before the handler runs are merged; realtime ones are queued.
    ///
    /// ```no_run
    /// use sdevent::{EventLoop, Priority, Signal};
    ///
    /// let ev = EventLoop::<u32>::new()?;
    /// ev.signal(Signal::HUP).priority(Priority::IMPORTANT).attach(|reloads, _, _| {
    ///     *reloads += 1;
    ///     Ok(())
    /// })?.float();
    /// ev.set_signal_exit(true)?;
    /// ev.run(&mut 0)?;
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    #[doc(alias = "sd_event_add_signal")]
    pub fn signal(&self, signal: Signal) -> Builder<'_, S, Signals> {
        Builder::new(
            self,
            Enabled::On,
            Signals {
                signal,
                delivery: Delivery::Auto,
            },
        )
    }

    /// Makes `SIGINT` and `SIGTERM` exit the loop with 0, or stops that. Returns whether it changed anything.
    ///
    /// # Errors
    /// [`Error::SignalTaken`] if either has a source.
    #[doc(alias = "sd_event_set_signal_exit")]
    pub fn set_signal_exit(&self, enable: bool) -> Result<bool> {
        self.set_signal_exit_by(enable, Delivery::Auto)
    }

    /// Like [`set_signal_exit`](Self::set_signal_exit), with a choice of delivery.
    ///
    /// # Errors
    /// Those of attaching a signal source.
    pub fn set_signal_exit_by(&self, enable: bool, delivery: Delivery) -> Result<bool> {
        let current = self.core.edit()?.signals.exit_sources;
        let exit_on = |signal: Signal| {
            self.signal(signal)
                .delivery(delivery)
                .description(signal.to_string())
                .attach(|_, cx, _| Ok(cx.exit(0)?))
        };
        let new = match current {
            None if enable => Some(
                [exit_on(Signal::INT)?, exit_on(Signal::TERM)?].map(|source| source.float().id()),
            ),
            Some(ids) if !enable => {
                ids.into_iter().for_each(|id| self.core.remove(id));
                None
            }
            _ => return Ok(false),
        };
        self.core.inner().signals.exit_sources = new;
        Ok(true)
    }
}

impl<S: 'static> Builder<'_, S, Signals> {
    /// Chooses how the signal gets here, which is otherwise [`Delivery::Auto`].
    pub fn delivery(mut self, delivery: Delivery) -> Self {
        self.kind.delivery = delivery;
        self
    }

    /// Adds the source.
    ///
    /// # Errors
    /// [`Error::SignalTaken`], [`Error::SignalNotBlocked`] or [`Error::Os`];
    /// [`Error::InvalidArgument`] for `KILL`, `STOP` and the signals of faults, unless blocked.
    pub fn attach(
        self,
        mut handler: impl FnMut(&mut S, &Context<S, Signals>, &SignalInfo) -> Outcome + 'static,
    ) -> Result<Source<Signals>> {
        let Signals { signal, delivery } = self.kind;
        if self.options.ev.core.edit()?.signal_source(signal).is_some() {
            return Err(Error::SignalTaken(signal));
        }
        let by_signalfd = delivery == Delivery::Block || is_blocked(signal);
        let blocked = (delivery == Delivery::Block)
            .then(|| Blocked::new(signal))
            .flatten();
        let detail = Rc::new(Detail {
            signal,
            current: Cell::new(None),
            next: Cell::new(None),
            _blocked: blocked,
        });
        let source = if by_signalfd {
            let callback = move |call: Call<'_>| {
                let Some(raw) = call.core.inner().take_signal(call.id.index) else {
                    return Ok(());
                };
                Context::enter(call, |state, cx| {
                    handler(state, cx, &SignalInfo { raw, lost: 0 })
                })
            };
            self.options
                .add(SourceKind::Signal, Data::NONE, callback, |inner, index| {
                    inner.table.set_detail(index, &detail);
                    inner.join_signal_group(index, inner.table[index].level)
                })
        } else if delivery == Delivery::AlreadyBlocked {
            Err(Error::SignalNotBlocked(signal))
        } else if UNHANDLED.contains(&signal) {
            Err(Error::InvalidArgument(
                "this signal cannot wait for a loop to handle it",
            ))
        } else {
            let pipe = Subscription::new(signal).map_err(Error::os("setting a signal handler"))?;
            self.options.add_watch(
                SourceKind::Signal,
                (pipe.as_fd().as_raw_fd(), Events::IN),
                Some(detail),
                move |call: Call<'_>| {
                    let Some((raw, lost)) = pipe.take().map_err(Error::os("read"))? else {
                        return call.false_alarm();
                    };
                    Context::enter(call, |state, cx| {
                        handler(state, cx, &SignalInfo { raw, lost })
                    })
                },
            )
        }?;
        source
            .core
            .inner()
            .signals
            .sources
            .insert(signal, source.id());
        Ok(source)
    }
}

impl Handle<Signals> {
    /// The signal that the source waits for.
    #[doc(alias = "sd_event_source_get_signal")]
    pub fn signal(&self) -> Result<Signal> {
        Ok(self.detail::<Detail>()?.signal)
    }
}
