//! What makes a type a kind of source.

use std::convert::Infallible;
use std::ops::Deref;

use super::control::Control;
use crate::api::{Any, Handle};
use crate::engine::{Node, Parts};
use crate::node::{Hooks, Notice, Role};
use crate::types::{Cause, Enabled, Error, Outcome, Priority, Result, SourceKind};

/// A kind of source: what it waits for, and the event that its handler gets.
///
/// ```
/// use std::cell::RefCell;
/// use sdevent::kind::{Control, Kind};
/// use sdevent::{EventLoop, Outcome, SourceKind};
///
/// /// Hands out one word in each run.
/// struct Words(RefCell<Vec<&'static str>>);
///
/// impl Kind for Words {
///     type Event<'a> = &'static str;
///     const KIND: SourceKind = SourceKind::Other("words");
///
///     fn started(&self, source: &Control<Self>) -> sdevent::Result<()> {
///         source.mark_ready();
///         Ok(())
///     }
///
///     fn dispatch(&self, source: &Control<Self>, handler: impl FnOnce(&'static str) -> Outcome) -> Outcome {
///         let Some(word) = self.0.borrow_mut().pop() else { return Ok(()) };
///         source.mark_ready();
///         handler(word)
///     }
/// }
///
/// let (ev, mut text) = (EventLoop::<String>::new()?, String::new());
/// let words = Words(RefCell::new(vec!["world", "hello "]));
/// let _source = ev.add(words).attach(|text, _, word| Ok(text.push_str(word)))?;
/// ev.run_until_idle(&mut text)?;
/// assert_eq!(text, "hello world");
/// # Ok::<(), sdevent::Error>(())
/// ```
///
/// Hooks run with nothing of the loop's borrowed, and may add, change or drop any source. They
/// take `&self` because they nest: a handler that turns its source off causes
/// [`stopped`](Self::stopped) inside [`dispatch`](Self::dispatch). So let go of a `RefCell` before
/// calling the handler. In a forked child no hook runs, and the kind is only dropped.
#[allow(unused_variables)]
pub trait Kind: Sized + 'static {
    /// What the handler gets.
    type Event<'a>;

    /// What reports and snapshots call it.
    const KIND: SourceKind;

    /// How its sources start, unless their builder says otherwise.
    const ENABLED: Enabled = Enabled::On;

    /// Whether its sources can have a rate limit.
    const ALLOWS_RATELIMIT: bool = true;

    /// Whether a failure removes the source under [`OnError::Auto`](crate::OnError::Auto).
    const IS_CONNECTION: bool = false;

    #[doc(hidden)]
    const ROLE: Role = Role::Open;

    /// Runs a source that is ready: takes one event and calls `handler` with it. If there is none
    /// after all, it does not call it, and a one-shot source has not had its shot.
    ///
    /// # Errors
    /// The handler's, or the kind's own. Either is the source's failure.
    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(Self::Event<'_>) -> Outcome,
    ) -> Outcome;

    /// The source has been added, and is still off. This is where it says what it waits for.
    ///
    /// # Errors
    /// `attach` returns them, and the source is [removed](Self::removed).
    fn added(&self, source: &Control<Self>) -> Result<()> {
        Ok(())
    }

    /// Nothing can fail any more, and `attach` is about to return the source.
    fn attached(&self, source: &Control<Self>) {}

    /// The source has become live. Being turned off took its mark away, so a kind that still has
    /// events marks it ready here.
    ///
    /// # Errors
    /// The call that made it live returns them, and is undone.
    fn started(&self, source: &Control<Self>) -> Result<()> {
        Ok(())
    }

    /// The source is no longer live. For a one-shot source this comes just before its dispatch.
    fn stopped(&self, source: &Control<Self>) {}

    /// The source is about to get another priority.
    ///
    /// # Errors
    /// `set_priority` returns them, and changes nothing.
    fn changing_priority(&self, source: &Control<Self>, to: Priority) -> Result<()> {
        Ok(())
    }

    /// The source has left its loop. The kind is dropped next, or when a running handler returns.
    fn removed(&self, source: &Control<Self>) {}

    /// A poll has found something for the source, which is marked ready unless this says otherwise.
    /// It comes before any handler, whatever the priorities, so leave reading to `dispatch`.
    ///
    /// # Errors
    /// The source [fails](Control::fail).
    fn notice(&self, source: &Control<Self>, cause: Cause) -> Result<()> {
        source.mark_ready();
        Ok(())
    }

    /// Sends what the kind has buffered, once for each [request](Control::request_flush), and also
    /// while the source is off. It may ask for the next flush, which does not keep the loop awake.
    ///
    /// # Errors
    /// They count as the handler's.
    fn flush(&self, source: &Control<Self>) -> Outcome {
        Ok(())
    }

    #[doc(hidden)]
    #[inline]
    fn is_kind_of(source: &Handle) -> bool {
        source.node.is_of_kind::<Self>()
    }
}

/// A kind whose builder has [`once`](crate::Builder::once).
pub trait RunsOnce: Kind {}

/// A kind whose handles have methods of their own.
///
/// Another crate cannot add methods to [`Handle`] but through a trait, which its users would have
/// to import. So it implements that trait for `Handle<Self>`, and names it here as `dyn Trait`.
pub trait HasMethods: Kind {
    /// What its handles dereference to.
    type Methods: ?Sized;

    /// For a `dyn Trait`, this is just `handle`.
    fn methods(handle: &Handle<Self>) -> &Self::Methods;
}

impl<K: HasMethods> Deref for Handle<K> {
    type Target = K::Methods;

    fn deref(&self) -> &K::Methods {
        K::methods(self)
    }
}

impl Kind for Any {
    type Event<'a> = Infallible;
    const KIND: SourceKind = SourceKind::Other("any");

    fn dispatch(&self, _: &Control<Self>, _: impl FnOnce(Infallible) -> Outcome) -> Outcome {
        match *self {}
    }

    fn is_kind_of(_: &Handle) -> bool {
        true
    }
}

impl<K: Kind> Hooks<Parts> for K {
    fn notify(&self, node: &Node, notice: Notice) -> Result<()> {
        let source = Control::view(node);
        match notice {
            Notice::Started => return self.started(source),
            Notice::MovingTo(priority) => return self.changing_priority(source, priority),
            Notice::Event(cause) => return self.notice(source, cause),
            Notice::Stopped => self.stopped(source),
            Notice::Removed { was_live } => {
                if was_live {
                    self.stopped(source);
                }
                self.removed(source);
            }
        }
        Ok(())
    }

    fn flush(&self, node: &Node) -> Outcome {
        Kind::flush(self, Control::view(node))
    }
}

impl<K: Kind> Handle<K> {
    /// Lends the source's kind to `action`, also from inside its handler. This is how a kind
    /// gives its handles methods of their own.
    ///
    /// # Errors
    /// [`Error::WrongKind`] if the handle has lost its kind's type.
    #[inline]
    pub fn with_kind<R>(&self, action: impl FnOnce(&K, &Control<K>) -> R) -> Result<R> {
        let lent = self
            .core()?
            .lend_kind(&self.node, |kind| action(kind, Control::view(&self.node)));
        lent.ok_or(Error::WrongKind(self.node.class().kind))
    }

    /// This handle as one of kind `T`.
    ///
    /// # Errors
    /// [`Error::WrongKind`] if the source is of another, even one that has been removed.
    #[inline]
    pub fn downcast<T: Kind>(&self) -> Result<&Handle<T>> {
        if T::is_kind_of(self.as_any()) {
            Ok(Handle::view(&self.node))
        } else {
            Err(Error::WrongKind(self.node.class().kind))
        }
    }
}
