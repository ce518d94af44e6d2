//! What touches the whole process: signals, children, `fork`, descriptor numbers and the environment.
#![allow(
    clippy::unit_arg,
    reason = "`Ok(log.push(..))` keeps a handler on one line"
)]

#[path = "../support/mod.rs"]
mod support;

mod abandoned_children;
mod children;
mod descriptors;
mod environment;
mod every_kind;
mod exhaustion;
mod fork;
mod isolation;
mod output;
mod pool;
mod shared_signals;
mod shortage;
mod signals;
mod stdio;
mod stopping;
#[cfg(feature = "tracing")]
mod tracing;
mod waiting;
