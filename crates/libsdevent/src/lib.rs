//! `libsdevent.so` and `libsdevent.a`.
//!
//! A package of its own, because the files must be named like the `sdevent`
//! crate while Rust programs link the C ABI as `sdevent_capi`.

extern crate sdevent_capi;

mod link_order;
mod no_backtraces;

use std::ffi::c_char;

/// Only this library has it, so `anchor.c` can refer to it to keep the library linked.
#[unsafe(no_mangle)]
extern "C" fn sdevent_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
