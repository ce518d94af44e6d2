//! The kind, which gets its signal in one of two ways.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::blocked::SharedSignalfd;
use super::registry::{Registry, Taken};
use super::subscribed::Subscribed;
use crate::kind::{Cause, Control, Kind};
use crate::sources::group::Group;
use crate::sys::Subscription;
use crate::sys::signal::{MaskChange, is_blocked};
use crate::{
    Builder, Error, EventLoop, Handle, Outcome, Priority, Result, Signal, SignalInfo, SourceKind,
};

/// How a signal gets to its source.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// Through a signal handler, or a signalfd while every thread blocks it. That works with any
    /// threads and masks, and blocks nothing for a child to inherit. Every subscribed loop hears
    /// it, and so does a handler that was there before. The last source to go restores that.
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
pub struct Signals {
    signal: Signal,
    delivery: Delivery,
    registry: Rc<Registry>,
    /// Present from when it is added until it is removed, so that its handler can add a successor.
    link: RefCell<Option<Link>>,
}

struct Link {
    taken: Rc<Taken>,
    route: Route,
}

enum Route {
    Blocked {
        group: Rc<Group<SharedSignalfd>>,
        _mask: Option<MaskChange>,
    },
    Subscribed(Subscribed),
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

impl Signals {
    fn with_link<R: Default>(&self, action: impl FnOnce(&Taken, &Route) -> R) -> R {
        self.link
            .borrow()
            .as_ref()
            .map(|link| action(&link.taken, &link.route))
            .unwrap_or_default()
    }

    fn open_route(&self, source: &Control<Self>) -> Result<Route> {
        let Self {
            signal, delivery, ..
        } = *self;
        let mask = (delivery == Delivery::Block).then(|| MaskChange::new(signal, true));
        if delivery == Delivery::Auto && !UNHANDLED.contains(&signal) {
            Subscribed::new(signal, source).map(Route::Subscribed)
        } else if mask.is_some() || is_blocked(signal) {
            let group = SharedSignalfd::join(source.ev(), source.priority()?)?;
            Ok(Route::Blocked {
                group,
                _mask: mask.flatten(),
            })
        } else if delivery == Delivery::AlreadyBlocked {
            Err(Error::SignalNotBlocked(signal))
        } else {
            Err(Error::InvalidArgument(
                "this signal cannot wait for a loop to handle it",
            ))
        }
    }

    /// Marks a subscribed source ready if a signal waits for it.
    fn look(&self) {
        self.with_link(|taken, route| match route {
            Route::Subscribed(subscribed)
                if subscribed.has_signal(taken) && taken.source.is_live() =>
            {
                taken.source.mark_ready()
            }
            _ => {}
        });
    }

    pub(super) fn with_subscription(&self, action: fn(&Subscription)) {
        self.with_link(|_, route| {
            if let Route::Subscribed(subscribed) = route {
                action(&subscribed.subscription);
            }
        });
    }

    fn group(&self) -> Option<Rc<Group<SharedSignalfd>>> {
        self.with_link(|_, route| match route {
            Route::Blocked { group, .. } => Some(Rc::clone(group)),
            Route::Subscribed(_) => None,
        })
    }

    fn unlink(&self) {
        if let Some(_link) = self.link.take() {
            self.registry.sources.borrow_mut().remove(&self.signal);
        }
    }
}

impl Kind for Signals {
    type Event<'a> = &'a SignalInfo;
    const KIND: SourceKind = SourceKind::Signal;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        if self.registry.sources.borrow().contains_key(&self.signal) {
            return Err(Error::SignalTaken(self.signal));
        }
        let route = self.open_route(source)?;
        let taken = Rc::new(Taken::new(
            source.as_any().clone(),
            matches!(route, Route::Subscribed(_)),
        ));
        self.registry
            .sources
            .borrow_mut()
            .insert(self.signal, Rc::clone(&taken));
        self.link.replace(Some(Link { taken, route }));
        Ok(())
    }

    fn started(&self, _: &Control<Self>) -> Result<()> {
        self.group()
            .map_or(Ok(()), |group| group.listen(self.signal, true))?;
        self.with_link(|taken, _| taken.promote());
        self.look();
        Ok(())
    }

    fn stopped(&self, _: &Control<Self>) {
        // If this fails, the signal is read anyway and kept for the source.
        _ = self.group().map(|group| group.listen(self.signal, false));
    }

    fn changing_priority(&self, source: &Control<Self>, to: Priority) -> Result<()> {
        if let Some(Link {
            route: Route::Blocked { group, .. },
            ..
        }) = &mut *self.link.borrow_mut()
        {
            let new = SharedSignalfd::join(source.ev(), to)?;
            if source.is_live() {
                new.listen(self.signal, true)?;
                _ = group.listen(self.signal, false);
            }
            *group = new;
        }
        Ok(())
    }

    fn removed(&self, _: &Control<Self>) {
        self.unlink();
    }

    fn notice(&self, _: &Control<Self>, cause: Cause) -> Result<()> {
        let fetched = self.with_link(|taken, route| match (route, cause) {
            (Route::Subscribed(subscribed), Cause::Descriptor(..)) => subscribed.fetch(taken).err(),
            _ => None,
        });
        self.registry.note(self.signal);
        self.look();
        fetched.map_or(Ok(()), Err)
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(&SignalInfo) -> Outcome,
    ) -> Outcome {
        let info = self.with_link(|taken, route| match route {
            Route::Subscribed(subscribed) => subscribed.take(taken),
            Route::Blocked { .. } => taken.take(),
        });
        let outcome = info.map_or(Ok(()), |info| handler(&info));
        self.look();
        outcome.inspect_err(|_| _ = self.group().map(|group| group.look_after_failure(source)))
    }
}

/// In a forked child, this is all that it hears of its removal.
impl Drop for Signals {
    fn drop(&mut self) {
        self.unlink();
    }
}

impl fmt::Debug for Signals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signals").field(&self.signal).finish()
    }
}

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
    ///
    /// # Errors
    /// From `attach`: [`Error::SignalTaken`], [`Error::SignalNotBlocked`] or [`Error::Os`];
    /// [`Error::InvalidArgument`] for `KILL`, `STOP` and the signals of faults, unless blocked.
    #[doc(alias = "sd_event_add_signal")]
    pub fn signal(&self, signal: Signal) -> Builder<'_, S, Signals> {
        let registry = self.shared(Registry::default);
        self.add(Signals {
            signal,
            delivery: Delivery::Auto,
            registry,
            link: RefCell::new(None),
        })
    }
}

impl<S: 'static> Builder<'_, S, Signals> {
    /// Chooses how the signal gets here, which is otherwise [`Delivery::Auto`].
    pub fn delivery(self, delivery: Delivery) -> Self {
        self.configure(|signals| signals.delivery = delivery)
    }
}

impl Handle<Signals> {
    /// The signal that the source waits for.
    #[doc(alias = "sd_event_source_get_signal")]
    pub fn signal(&self) -> Result<Signal> {
        self.with_kind(|signals, _| signals.signal)
    }
}
