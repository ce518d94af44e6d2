//! One descriptor for all of a kind's sources of one priority, as signals and inotify have.

use std::cell::{OnceCell, RefCell};
use std::ops::Deref;
use std::os::fd::AsFd;
use std::rc::{Rc, Weak};

use crate::kind::{Cause, Control, Kind};
use crate::types::NumberMap;
use crate::{EventLoop, Events, OnError, Outcome, Priority, Result, Source, SourceKind};

/// What a group keeps, and how it reads its descriptor.
pub(super) trait Reads: AsFd + Sized + 'static {
    fn notice(&self, reader: &Control<Reader<Self>>, cause: Cause) -> Result<()>;

    fn flush(&self, _reader: &Control<Reader<Self>>) {}
}

/// Each member holds its group, which goes with the last.
pub(super) struct Group<T: Reads> {
    /// It comes first, so that the descriptor leaves epoll before it is closed.
    reader: OnceCell<Source<Reader<T>>>,
    value: T,
    priority: Priority,
    all: Rc<Groups<T>>,
}

struct Groups<T: Reads>(RefCell<NumberMap<Priority, Weak<Group<T>>>>);

impl<T: Reads> Group<T> {
    /// The loop's group for `priority`, made with `open` if there is none.
    pub(super) fn join(
        ev: &EventLoop,
        priority: Priority,
        open: impl FnOnce() -> Result<T>,
    ) -> Result<Rc<Self>> {
        let all = ev.shared(|| Groups::<T>(RefCell::default()));
        if let Some(group) = all.0.borrow().get(&priority).and_then(Weak::upgrade) {
            return Ok(group);
        }
        let group = Rc::new(Self {
            reader: OnceCell::new(),
            value: open()?,
            priority,
            all,
        });
        let reader = ev.add_helper(Reader(Rc::downgrade(&group)), priority)?;
        group.reader.get_or_init(|| reader);
        group
            .all
            .0
            .borrow_mut()
            .insert(priority, Rc::downgrade(&group));
        Ok(group)
    }

    pub(super) fn request_flush(&self) {
        _ = self
            .reader
            .get()
            .map(|reader| reader.with_kind(|_, reader| reader.request_flush()));
    }

    /// A member whose handler fails and causes its own next event must be seen to stay ready, or
    /// it would never rest.
    pub(super) fn look_after_failure<K>(&self, member: &Control<K>) {
        if member.is_live() && matches!(member.on_error(), Ok(OnError::Auto | OnError::Continue)) {
            self.look_for_more();
        }
    }

    /// Reads the descriptor now, as a poll would.
    pub(super) fn look_for_more(&self) {
        let cause = Cause::Descriptor(-1, Events::IN);
        _ = self
            .reader
            .get()
            .map(|reader| reader.with_kind(|_, reader| self.value.notice(reader, cause)));
    }
}

impl<T: Reads> Deref for Group<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Reads> Drop for Group<T> {
    fn drop(&mut self) {
        self.all.0.borrow_mut().remove(&self.priority);
    }
}

/// The helper that watches a group's descriptor.
pub(super) struct Reader<T: Reads>(Weak<Group<T>>);

impl<T: Reads> Kind for Reader<T> {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Other("reader");

    fn added(&self, reader: &Control<Self>) -> Result<()> {
        self.0
            .upgrade()
            .map_or(Ok(()), |group| reader.watch(&group.value, Events::IN))
    }

    fn notice(&self, reader: &Control<Self>, cause: Cause) -> Result<()> {
        self.0
            .upgrade()
            .map_or(Ok(()), |group| group.value.notice(reader, cause))
    }

    fn flush(&self, reader: &Control<Self>) -> Outcome {
        self.0.upgrade().inspect(|group| group.value.flush(reader));
        Ok(())
    }

    fn dispatch(&self, _: &Control<Self>, _: impl FnOnce(()) -> Outcome) -> Outcome {
        Ok(())
    }
}
