//! The sd-event C ABI on the [`sdevent`] loop.
//!
//! C programs use it as `libsdevent`. A Rust program that links this crate
//! defines the same functions, so its C code and its Rust code can share one
//! loop through [`SharedLoop`].
//!
//! This layer keeps reference counts, userdata and the default loop. It
//! schedules nothing. Every exported function relies on what `sd-event.h` asks
//! of its caller: each pointer is null or valid, and one thread at a time uses
//! a loop and its sources.

mod abi;
mod default_loop;
mod event;
mod foreign;
mod libsystemd;
mod loop_calls;
mod mixed;
mod record;
mod source;
mod source_calls;
mod sources;
mod timer_multi;

pub use mixed::{SharedLoop, sd_event};
