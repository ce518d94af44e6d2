//! A reference to a node, and the calls that reach its body without knowing its type.

use std::any::TypeId;
use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, needs_drop, offset_of};
use std::ops::Deref;
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;

use super::header::Header;
use super::pages::{MOST_UNITS, UNIT, preface_of, slot_of};
use super::pool::{Headers, Pooled};
use crate::types::{Cause, Outcome, Priority, Result, SourceId, SourceKind};

/// How the loop serves a source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It is nothing but a deadline.
    Timer,
    /// It is nothing but a descriptor.
    Io,
    /// It is always ready.
    Defer,
    /// It is ready after any other has run.
    Post,
    /// It runs when the loop exits.
    Exit,
    /// Its kind says what it waits for, and hears what happens to it.
    Open,
}

/// What all sources of one type have in common.
pub(crate) struct Class {
    pub(crate) role: Role,
    pub(crate) kind: SourceKind,
    pub(crate) allows_ratelimit: bool,
    pub(crate) is_connection: bool,
    /// It works for other sources, and the program does not see it.
    pub(crate) is_helper: bool,
}

/// What an [open](Role::Open) kind hears of.
#[derive(Clone, Copy)]
pub(crate) enum Notice {
    Started,
    Stopped,
    MovingTo(Priority),
    Removed { was_live: bool },
    Event(Cause),
}

pub(crate) trait Hooks<O>: 'static {
    fn notify(&self, node: &NodeRef<O>, notice: Notice) -> Result<()>;
    fn flush(&self, node: &NodeRef<O>) -> Outcome;
}

/// The parts of one type of node, and how it runs.
pub(crate) trait Behaviour<O>: 'static {
    /// Lives as long as the node.
    type Data: 'static;
    type Kind: Hooks<O>;
    type Handler: 'static;
    const CLASS: Class;
    /// Whether [`dropped`](Self::dropped) does anything.
    const HEARS_OF_DROP: bool;

    fn dispatch(
        node: &NodeRef<O>,
        parts: (&Self::Data, &Self::Kind, Pin<&mut Self::Handler>),
        state: &mut ErasedState<'_>,
    ) -> Outcome;

    /// The body has been dropped.
    fn dropped(node: &NodeRef<O>, data: &Self::Data);
}

/// The program's state. Unlike `dyn Any`, it gives its type without a call.
#[derive(Debug)]
pub struct ErasedState<'a> {
    pointer: NonNull<()>,
    type_id: TypeId,
    borrow: PhantomData<&'a mut ()>,
}

impl<'a> ErasedState<'a> {
    /// Forgets the type of `state`.
    #[inline]
    pub fn new<S: 'static>(state: &'a mut S) -> Self {
        Self {
            pointer: NonNull::from(state).cast(),
            type_id: TypeId::of::<S>(),
            borrow: PhantomData,
        }
    }

    /// The state, if it is an `S`. Any state will do for `()`.
    #[inline]
    pub fn get<S: 'static>(&mut self) -> Option<&mut S> {
        let fits = TypeId::of::<S>() == TypeId::of::<()>() || TypeId::of::<S>() == self.type_id;
        // SAFETY: it points to an `S` that `self` borrows exclusively, or `S` has no size.
        fits.then(|| unsafe { self.pointer.cast().as_mut() })
    }
}

/// The kind comes first, and so is dropped first.
struct Body<K, H>(K, UnsafeCell<H>);

#[repr(C)]
struct Head<O: 'static, D = ()> {
    header: Header,
    vtable: &'static Vtable<O>,
    data: D,
}

#[repr(C)]
struct Node<O: 'static, D, B>(Head<O, D>, B);

const _: () = assert!(size_of::<Head<(), [usize; 2]>>() <= UNIT);

struct Vtable<O: 'static> {
    class: Class,
    units: u8,
    kind_type: TypeId,
    data_type: TypeId,
    dispatch: unsafe fn(&NodeRef<O>, &mut ErasedState<'_>) -> Outcome,
    hooks: unsafe fn(&NodeRef<O>) -> &dyn Hooks<O>,
    drop_body: Option<unsafe fn(&NodeRef<O>)>,
    drop_data: Option<unsafe fn(NonNull<Head<O>>)>,
}

/// The layout and the functions of `B`'s nodes. Each function must be given such a node.
struct Typed<O, B>(PhantomData<(O, B)>);

type BodyOf<O, B> = Body<<B as Behaviour<O>>::Kind, <B as Behaviour<O>>::Handler>;
type InPlace<O, B> = Node<O, <B as Behaviour<O>>::Data, BodyOf<O, B>>;
type Boxed<O, B> = Node<O, <B as Behaviour<O>>::Data, *mut BodyOf<O, B>>;

const fn fits<T>() -> bool {
    size_of::<T>() <= MOST_UNITS * UNIT && align_of::<T>() <= UNIT
}

impl<O: 'static, B: Behaviour<O>> Typed<O, B> {
    const IS_IN_PLACE: bool = fits::<InPlace<O, B>>();
    const UNITS: usize = {
        assert!(
            fits::<Boxed<O, B>>(),
            "a source's data is too large; box it"
        );
        if Self::IS_IN_PLACE {
            size_of::<InPlace<O, B>>()
        } else {
            size_of::<Boxed<O, B>>()
        }
        .div_ceil(UNIT)
    };
    const VTABLE: Vtable<O> = Vtable {
        class: B::CLASS,
        units: Self::UNITS as u8,
        kind_type: TypeId::of::<B::Kind>(),
        data_type: TypeId::of::<B::Data>(),
        dispatch: Self::dispatch,
        hooks: Self::hooks,
        drop_body: if needs_drop::<BodyOf<O, B>>() || !Self::IS_IN_PLACE || B::HEARS_OF_DROP {
            Some(Self::drop_body)
        } else {
            None
        },
        drop_data: if needs_drop::<B::Data>() {
            Some(Self::drop_data)
        } else {
            None
        },
    };

    #[inline]
    unsafe fn body(node: &NodeRef<O>) -> *mut BodyOf<O, B> {
        // SAFETY: `new` wrote the node in the same one of the two layouts.
        unsafe {
            if Self::IS_IN_PLACE {
                &raw mut (*node.0.cast::<InPlace<O, B>>().as_ptr()).1
            } else {
                (*node.0.cast::<Boxed<O, B>>().as_ptr()).1
            }
        }
    }

    /// The body must exist, and the caller must have marked the handler as running.
    unsafe fn dispatch(node: &NodeRef<O>, state: &mut ErasedState<'_>) -> Outcome {
        // SAFETY: the caller's promises. The handler never moves, and is dropped where it is.
        let parts = unsafe {
            let Body(kind, handler) = &*Self::body(node);
            (
                node.data_unchecked(),
                kind,
                Pin::new_unchecked(&mut *handler.get()),
            )
        };
        B::dispatch(node, parts, state)
    }

    /// The body must exist for as long as the result is used.
    unsafe fn hooks(node: &NodeRef<O>) -> &dyn Hooks<O> {
        // SAFETY: the caller's promises.
        unsafe { &(*Self::body(node)).0 }
    }

    /// The body must exist, and never be used again.
    unsafe fn drop_body(node: &NodeRef<O>) {
        // SAFETY: the caller's promises.
        unsafe {
            if Self::IS_IN_PLACE {
                Self::body(node).drop_in_place();
            } else {
                drop(Box::from_raw(Self::body(node)));
            }
            B::dropped(node, node.data_unchecked());
        }
    }

    /// Nothing may refer to the node.
    unsafe fn drop_data(head: NonNull<Head<O>>) {
        // SAFETY: the caller's promises.
        unsafe { (&raw mut (*head.cast::<Head<O, B::Data>>().as_ptr()).data).drop_in_place() }
    }
}

/// The bits of a header's `usage`.
const RUNNING: u8 = 1 << 0;
const LENT: u8 = 1 << 1;
const DROPPED: u8 = 1 << 2;

/// Puts a header's `usage` back, also when user code unwinds.
struct Usage<'a>(&'a Cell<u8>, u8);

impl Drop for Usage<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

/// A counted reference to a node.
#[repr(transparent)]
pub(crate) struct NodeRef<O: 'static>(NonNull<Head<O>>);

impl<O> NodeRef<O> {
    #[inline(always)]
    pub(crate) fn new<B: Behaviour<O>>(
        owner: &Rc<Pooled<O>>,
        header: Header,
        (data, kind, handler): (B::Data, B::Kind, B::Handler),
    ) -> Self {
        // One for the result, and one for the body.
        header.references.set(2);
        let head = Head {
            header,
            vtable: &Typed::<O, B>::VTABLE,
            data,
        };
        let body = Body(kind, UnsafeCell::new(handler));
        // SAFETY: the memory is large enough for the layout that is chosen, and aligned to a unit.
        unsafe {
            if Typed::<O, B>::IS_IN_PLACE {
                let node = owner.allocate(Typed::<O, B>::UNITS);
                node.cast().write(Node(head, body));
                Self(node.cast())
            } else {
                let body = Box::into_raw(Box::new(body));
                let node = owner.allocate(Typed::<O, B>::UNITS);
                node.cast().write(Node(head, body));
                Self(node.cast())
            }
        }
    }

    /// The node at `slot`, if there is one.
    #[inline]
    pub(crate) fn at(owner: &Pooled<O>, slot: u32) -> Option<Self> {
        Self::among(&owner.headers(), slot)
    }

    #[inline(always)]
    pub(crate) fn among(headers: &Headers<'_, O>, slot: u32) -> Option<Self> {
        let (node, _) = headers
            .get(slot)
            .filter(|(_, header)| header.references.get() > 0)?;
        Some(Self::clone(&ManuallyDrop::new(Self(node.cast()))))
    }

    #[inline]
    pub(crate) fn owner(&self) -> &Rc<Pooled<O>> {
        // SAFETY: the preface lives as long as the node, and holds the bits of the `Rc` that
        // the node keeps a reference to.
        unsafe { &*(&raw const (*preface_of(self.0.cast())).owner).cast() }
    }

    #[inline]
    pub(crate) fn slot(&self) -> u32 {
        // SAFETY: every node is in a chunk.
        unsafe { slot_of(self.0.cast()) }
    }

    #[inline]
    pub(crate) fn id(&self) -> SourceId {
        SourceId {
            serial: self.serial,
            slot: self.slot(),
        }
    }

    #[inline]
    fn vtable(&self) -> &'static Vtable<O> {
        // SAFETY: the head is valid, and never changes but through cells.
        unsafe { (*self.0.as_ptr()).vtable }
    }

    #[inline]
    pub(crate) fn class(&self) -> &'static Class {
        &self.vtable().class
    }

    #[inline]
    pub(crate) fn is_of_kind<K: 'static>(&self) -> bool {
        self.vtable().kind_type == TypeId::of::<K>()
    }

    #[inline]
    pub(crate) fn data<D: 'static>(&self) -> Option<&D> {
        // SAFETY: the type has been checked.
        (self.vtable().data_type == TypeId::of::<D>()).then(|| unsafe { self.data_unchecked() })
    }

    /// The node's data must be a `D`.
    #[inline]
    unsafe fn data_unchecked<D>(&self) -> &D {
        // SAFETY: the caller's promise, and the data lives as long as the node.
        unsafe {
            self.0
                .byte_add(offset_of!(Head<O, D>, data))
                .cast()
                .as_ref()
        }
    }

    /// Runs the handler, unless it is running already or has been dropped.
    #[inline(always)]
    pub(crate) fn dispatch(&self, state: &mut ErasedState<'_>) -> Outcome {
        let before = self.usage.get();
        if before & (RUNNING | DROPPED) != 0 {
            return Ok(());
        }
        self.usage.set(before | RUNNING);
        let _restore = Usage(&self.usage, before);
        // SAFETY: the vtable is this node's, and `RUNNING` keeps the body alive and the handler ours.
        unsafe { (self.vtable().dispatch)(self, state) }
    }

    /// Lends the kind to `action`, unless the body has been dropped.
    #[inline]
    pub(crate) fn lend<R>(&self, action: impl FnOnce(&dyn Hooks<O>) -> R) -> Option<R> {
        let before = self.usage.get();
        if before & DROPPED != 0 {
            return None;
        }
        self.usage.set(before | LENT);
        let _restore = Usage(&self.usage, before);
        // SAFETY: the vtable is this node's, and `LENT` keeps the body alive.
        Some(action(unsafe { (self.vtable().hooks)(self) }))
    }

    /// As [`lend`](Self::lend), if the kind is a `K`.
    #[inline]
    pub(crate) fn lend_as<K: 'static, R>(&self, action: impl FnOnce(&K) -> R) -> Option<R> {
        // SAFETY: the type is checked first.
        let typed = |kind: &dyn Hooks<O>| action(unsafe { &*std::ptr::from_ref(kind).cast() });
        self.is_of_kind::<K>().then(|| self.lend(typed))?
    }

    /// Whether the body exists and is not in use.
    #[inline]
    pub(crate) fn can_drop_body(&self) -> bool {
        self.usage.get() == 0
    }

    /// Drops the kind and the handler, if that [can](Self::can_drop_body) be done.
    #[inline]
    pub(crate) fn drop_body(&self) {
        if self.can_drop_body() {
            self.usage.set(DROPPED);
            // The body's own reference. `self` is another.
            self.references.update(|count| count - 1);
            if let Some(drop_body) = self.vtable().drop_body {
                // SAFETY: the vtable is this node's, and `DROPPED` keeps everyone else away.
                unsafe { drop_body(self) }
            }
        }
    }

    /// The last reference is going.
    #[inline(never)]
    unsafe fn free(head: NonNull<Head<O>>) {
        /// Frees the memory also if the data's destructor unwinds.
        struct Memory<O: 'static>(NonNull<Head<O>>, usize);
        impl<O> Drop for Memory<O> {
            #[inline(always)]
            fn drop(&mut self) {
                let node = ManuallyDrop::new(NodeRef(self.0));
                // SAFETY: nothing refers to the node, which gives up its reference to the owner.
                unsafe { Pooled::free(std::ptr::read(node.owner()), self.0.cast(), self.1) }
            }
        }
        let vtable = ManuallyDrop::new(Self(head)).vtable();
        match vtable.drop_data {
            // A constant size lets the next node be taken before this one's has been loaded.
            None if vtable.units == 1 => drop(Memory(head, 1)),
            drop_data => {
                let _memory = Memory(head, vtable.units.into());
                // SAFETY: the vtable is this node's, and nothing refers to it.
                drop_data.inspect(|drop_data| unsafe { drop_data(head) });
            }
        }
    }
}

impl<O> Deref for NodeRef<O> {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: this reference keeps the node alive.
        unsafe { &(*self.0.as_ptr()).header }
    }
}

impl<O> Clone for NodeRef<O> {
    #[inline]
    fn clone(&self) -> Self {
        let count = self.references.get().checked_add(1);
        self.references
            .set(count.expect("too many handles to one source"));
        Self(self.0)
    }
}

impl<O> PartialEq for NodeRef<O> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<O> Drop for NodeRef<O> {
    #[inline]
    fn drop(&mut self) {
        self.references.update(|count| count - 1);
        if self.references.get() == 0 {
            // SAFETY: this was the last reference.
            unsafe { Self::free(self.0) }
        }
    }
}
