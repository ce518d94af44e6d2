//! Loom's atomics, with the methods that it lacks.
//!
//! Loom takes a `SeqCst` access for `AcqRel`, but does model `SeqCst` fences. So such an access,
//! and no other, gets the fence that keeps a write from passing a later read.

use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};

pub(crate) use loom::sync::atomic::AtomicU32;
use loom::sync::atomic::{self, fence};

fn written<R>(order: Ordering, result: R) -> R {
    if order == SeqCst {
        fence(SeqCst);
    }
    result
}

macro_rules! wrap {
    ($name:ident$(<$parameter:ident>)?, $value:ty) => {
        pub(crate) struct $name$(<$parameter>)?(atomic::$name$(<$parameter>)?);

        impl$(<$parameter>)? $name$(<$parameter>)? {
            pub(crate) fn new(value: $value) -> Self {
                Self(atomic::$name::new(value))
            }

            pub(crate) fn load(&self, order: Ordering) -> $value {
                self.0.load(order)
            }

            pub(crate) fn swap(&self, value: $value, order: Ordering) -> $value {
                written(order, self.0.swap(value, order))
            }
        }
    };
}
wrap!(AtomicBool, bool);
wrap!(AtomicPtr<T>, *mut T);

impl AtomicBool {
    pub(crate) fn store(&self, value: bool, order: Ordering) {
        self.0.store(value, order);
        written(order, ());
    }
}

impl<T> Default for AtomicPtr<T> {
    fn default() -> Self {
        Self::new(std::ptr::null_mut())
    }
}

impl<T> AtomicPtr<T> {
    pub(crate) fn try_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        change: impl FnMut(*mut T) -> Option<*mut T>,
    ) -> Result<*mut T, *mut T> {
        let old = self.0.fetch_update(set, fetch, change)?;
        Ok(written(set, old))
    }

    pub(crate) fn fetch_or(&self, bits: usize, order: Ordering) -> *mut T {
        let or = |old: *mut T| Some(old.map_addr(|address| address | bits));
        self.try_update(order, Relaxed, or).unwrap()
    }
}
