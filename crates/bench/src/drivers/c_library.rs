//! Loads C libraries at run time, so that the benchmarks build without them.
//!
//! A call goes through one function pointer, as it does in a C program that links the library.

use std::ffi::OsStr;
use std::ptr::NonNull;

use anyhow::{Context, Result};
use libloading::Library;

use crate::harness::Missing;

pub(super) fn load(name: impl AsRef<OsStr>) -> Result<&'static Library> {
    // SAFETY: the peers' initialisers are harmless, and a library is never unloaded.
    let library = unsafe { Library::new(name) }.map_err(|error| Missing(error.to_string()))?;
    Ok(Box::leak(Box::new(library)))
}

/// Declares `Api`, a table of C functions, with `Api::load` and a global `api()` for callbacks.
macro_rules! c_api {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        static API: std::sync::OnceLock<Api> = std::sync::OnceLock::new();

        impl Api {
            /// Only the first call loads: a process measures one peer.
            fn load(
                library: impl FnOnce() -> anyhow::Result<&'static libloading::Library>,
            ) -> anyhow::Result<&'static Self> {
                if let Some(api) = API.get() {
                    return Ok(api);
                }
                let library = library()?;
                // SAFETY: the declarations match the library's header.
                let api = unsafe {
                    Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }
                };
                Ok(API.get_or_init(|| api))
            }
        }

        fn api() -> &'static Api {
            API.get().expect("the library is loaded before its callbacks run")
        }
    };
}
pub(super) use c_api;

/// Zeroed C structures side by side, as cheap as if embedded in a program's own objects.
///
/// They never move and are never freed.
pub(super) struct Array {
    start: NonNull<u8>,
    item_size: usize,
    capacity: usize,
    length: usize,
}

impl Array {
    pub(super) fn new(capacity: usize, item_size: usize) -> Result<Self> {
        // SAFETY: `calloc` has no preconditions.
        let start = unsafe { libc::calloc(capacity, item_size) };
        Ok(Self {
            start: NonNull::new(start.cast()).context("out of memory")?,
            item_size,
            capacity,
            length: 0,
        })
    }

    /// Takes the next item, and returns its index.
    pub(super) fn push(&mut self) -> usize {
        assert!(self.length < self.capacity);
        self.length += 1;
        self.length - 1
    }

    pub(super) fn get<T>(&self, index: usize) -> *mut T {
        assert!(index < self.length);
        let item = self.start.as_ptr().wrapping_add(index * self.item_size);
        item.cast()
    }
}
