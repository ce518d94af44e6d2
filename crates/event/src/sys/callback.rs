//! A boxed closure that needs no box when it fits in a pointer.
//!
//! A timer's handler usually holds one id or one reference. Storing that in
//! place saves an allocation for each timer, which costs as much as all the
//! rest of adding and dropping it.

use std::any::Any;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, needs_drop};
use std::rc::Rc;

use crate::engine::{Call, Core};
use crate::{Outcome, SourceId};

type Word = MaybeUninit<*mut ()>;

struct Methods {
    /// It takes a [`Call`] field by field, so that each travels in a register.
    call: unsafe fn(&mut Word, &mut dyn Any, &Rc<Core>, u64, u64) -> Outcome,
    drop: Option<unsafe fn(&mut Word)>,
}

/// Invariant: `word` holds a live value of the type that `methods` was made for.
pub(crate) struct Callback {
    methods: &'static Methods,
    word: Word,
    owns: PhantomData<Box<dyn FnMut()>>,
}

impl Callback {
    #[inline]
    pub(crate) fn new<F: FnMut(Call<'_>) -> Outcome + 'static>(closure: F) -> Self {
        if fits::<F>() {
            Self::in_place(closure)
        } else {
            Self::in_place(Box::new(closure))
        }
    }

    #[inline]
    fn in_place<F: FnMut(Call<'_>) -> Outcome + 'static>(closure: F) -> Self {
        assert!(fits::<F>());
        let mut word = Word::uninit();
        // SAFETY: the word is large and aligned enough for an `F`, as just checked.
        unsafe { word.as_mut_ptr().cast::<F>().write(closure) };
        let methods = const {
            &Methods {
                call: call_as::<F>,
                drop: if needs_drop::<F>() {
                    Some(drop_as::<F>)
                } else {
                    None
                },
            }
        };
        Self {
            methods,
            word,
            owns: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn call(&mut self, call: Call<'_>) -> Outcome {
        // SAFETY: the type's invariant.
        unsafe {
            (self.methods.call)(
                &mut self.word,
                call.state,
                call.core,
                call.id.to_bits(),
                call.word,
            )
        }
    }
}

impl Drop for Callback {
    #[inline]
    fn drop(&mut self) {
        if let Some(drop) = self.methods.drop {
            // SAFETY: the type's invariant, and the word is not used again.
            unsafe { drop(&mut self.word) }
        }
    }
}

const fn fits<F>() -> bool {
    size_of::<F>() <= size_of::<Word>() && align_of::<F>() <= align_of::<Word>()
}

/// # Safety
/// `word` holds a live `F`.
unsafe fn call_as<F: FnMut(Call<'_>) -> Outcome>(
    word: &mut Word,
    state: &mut dyn Any,
    core: &Rc<Core>,
    id: u64,
    event: u64,
) -> Outcome {
    // SAFETY: the caller's promise; the reference is as exclusive as `word`.
    let closure = unsafe { &mut *word.as_mut_ptr().cast::<F>() };
    closure(Call {
        state,
        core,
        id: SourceId::from_bits(id),
        word: event,
    })
}

/// # Safety
/// `word` holds a live `F`, which is not used again.
unsafe fn drop_as<F>(word: &mut Word) {
    // SAFETY: the caller's promise.
    unsafe { word.as_mut_ptr().cast::<F>().drop_in_place() }
}
