//! An `sd_event_source*`, which is the loop's own handle, and adding a source for C.

use std::ffi::{c_int, c_void};
use std::mem::transmute_copy;
use std::pin::Pin;
use std::ptr::NonNull;

use sdevent::kind::{Handler, Kind};
use sdevent::{Builder, Context, Handle, OnError, Outcome};

use crate::abi::{Answer, Errno, INVALID, Out, outcome, require};
use crate::event::{LoopRef, sd_event};
use crate::foreign;
use crate::record::{Details, Record};

pub(crate) type PlainHandler = unsafe extern "C-unwind" fn(SourcePtr, *mut c_void) -> c_int;

/// A source parameter or result. Invariant: it is null, or has the bits of a handle that is alive.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct SourcePtr(Option<NonNull<()>>);

impl SourcePtr {
    pub(crate) const NULL: Self = Self(None);

    #[inline]
    fn to(source: &Handle) -> Self {
        // SAFETY: a handle is one pointer that is never null.
        Self(unsafe { transmute_copy(source) })
    }

    /// The handle must not be used after a call that can free the source.
    #[inline]
    pub(crate) fn get(&self) -> Answer<&Handle> {
        let address = self.0.map_or(0, |pointer| pointer.addr().get());
        if !foreign::may_be_our_source(address) {
            return Err(foreign::refuse(address));
        }
        // SAFETY: the type's invariant, and it is not null.
        Ok(unsafe { &*std::ptr::from_ref(self).cast() })
    }

    /// The source, if it is of this kind.
    #[inline]
    pub(crate) fn of<K: Kind>(&self) -> Answer<&Handle<K>> {
        self.get()?.downcast().map_err(|_| Errno(libc::EDOM))
    }

    #[inline]
    pub(crate) fn record(&self) -> Answer<&Record> {
        self.get()?.data().ok_or(INVALID)
    }

    /// As [`record`](Self::record), but it refuses a source of the process that this one was forked from.
    pub(crate) fn record_here(&self) -> Answer<&Record> {
        require(!self.get()?.event_loop().is_forked(), libc::ECHILD)?;
        self.record()
    }

    /// The source's details, made if need be.
    pub(crate) fn details(&self) -> Answer<&Details> {
        Ok(self.record_here()?.details(self.get()?))
    }

    /// What `read` makes of the details, or its default if the source has none.
    pub(crate) fn detail<T: Default>(&self, read: impl FnOnce(&Details) -> T) -> Answer<T> {
        Ok(self
            .record_here()?
            .details_if_any()
            .map(read)
            .unwrap_or_default())
    }

    pub(crate) fn retain(self) -> Answer<()> {
        let source = self.get()?;
        self.record()
            .map(|record| record.details(source).retain(source))
    }

    #[inline]
    pub(crate) fn release(self) -> Answer<()> {
        let record = self.record()?;
        if let Some(last) = record.release(self.get()?) {
            last.remove();
            record
                .details_if_any()
                .inspect(|details| details.clean_up_if_unused(&last));
        }
        Ok(())
    }

    /// Takes a reference to the loop, if its sources hold any and this one does not float.
    #[cold]
    fn hold_loop(self) -> Answer<()> {
        let (source, record) = (self.get()?, self.record()?);
        LoopRef::of(source)
            .filter(|event| event.is_held_by_sources.get())
            .inspect(|event| event.give_to(source, record));
        Ok(())
    }

    /// Returns whether that changed anything.
    pub(crate) fn set_floating(self, floating: bool) -> Answer<bool> {
        if self.record_here()?.is_floating() == floating {
            return Ok(false);
        }
        let (source, details) = (self.get()?, self.details()?);
        require(
            !details.is_detached.get() && details.references.get() > 0,
            libc::ESTALE,
        )?;
        details.is_floating.set(floating);
        if floating {
            details.retain(source);
            drop(details.held_loop.take());
        } else {
            self.hold_loop()?;
            self.release()?;
        }
        Ok(true)
    }
}

/// A prepare or expiry callback.
pub(crate) fn hook(
    callback: PlainHandler,
) -> impl FnMut(&mut (), &Context<(), sdevent::kind::Any>) -> Outcome {
    move |(), cx| {
        let source = SourcePtr::to(cx.as_ref());
        let userdata = source
            .record()
            .map_or(std::ptr::null_mut(), Record::userdata);
        // SAFETY: C gave us this function for this source.
        outcome(unsafe { callback(source, userdata) })
    }
}

/// Calls C's handler, whose type is `H`, through `F`.
struct Calls<H, F>(F, std::marker::PhantomData<fn(H)>);

impl<K, H, F> Handler<(), K> for Calls<H, F>
where
    K: Kind,
    H: 'static,
    F: Fn(H, SourcePtr, K::Event<'_>, *mut c_void) -> c_int + 'static,
{
    type Data = Record;

    #[inline(always)]
    fn handle(
        self: Pin<&mut Self>,
        record: &Record,
        (): &mut (),
        cx: &Context<(), K>,
        event: K::Event<'_>,
    ) -> Outcome {
        let (handler, userdata) = record.call();
        let Some(handler) = handler else {
            return Ok(cx.exit(userdata.addr() as c_int)?);
        };
        // SAFETY: `NewSource::add` stored an `H`.
        outcome(self.0(
            unsafe { transmute_copy(&handler) },
            SourcePtr::to(cx.as_ref().as_any()),
            event,
            userdata,
        ))
    }

    #[inline]
    fn dropped(record: &Record, source: &Handle<K>) {
        record.detach(source.as_any());
    }
}

/// What every `sd_event_add_*` is given.
pub(crate) struct NewSource<'a, H> {
    pub(crate) event: &'a sd_event,
    pub(crate) ret: Out<'a, SourcePtr>,
    /// A function pointer. Without one, the source exits the loop.
    pub(crate) handler: Option<H>,
    pub(crate) userdata: *mut c_void,
}

impl<H: Copy + 'static> NewSource<'_, H> {
    /// Adds the source. `call` passes an event to the handler.
    #[inline(always)]
    pub(crate) fn add<K: Kind>(
        self,
        builder: Builder<'_, (), K>,
        call: impl Fn(H, SourcePtr, K::Event<'_>, *mut c_void) -> c_int + 'static,
    ) -> Answer<SourcePtr> {
        const { assert!(size_of::<H>() == size_of::<usize>()) };
        // SAFETY: a function pointer as an address, which is only ever cast back.
        let record = Record::new(
            self.handler
                .map(|handler| unsafe { transmute_copy(&handler) }),
            self.userdata,
        );
        let source = builder
            .on_error(OnError::Disable)
            .attach_with(record, Calls(call, std::marker::PhantomData))?;
        let source = source.erase().float();
        let pointer = SourcePtr::to(&source);
        pointer.record()?.adopt(source);
        match self.ret {
            Some(ret) => _ = ret.write(pointer),
            // The loop's reference takes the place of C's.
            None => pointer.details()?.is_floating.set(true),
        }
        if self.event.is_held_by_sources.get() {
            pointer.hold_loop()?;
        }
        Ok(pointer)
    }
}
