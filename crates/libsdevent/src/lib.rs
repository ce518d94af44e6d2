//! `libsdevent.so` and `libsdevent.a`.
//!
//! A package of its own, because the files must be named like the `sdevent`
//! crate while Rust programs link the C ABI as `sdevent_capi`.

extern crate sdevent_capi;
