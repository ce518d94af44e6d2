//! What touches the whole process: signals, children, `fork`, descriptor numbers and the environment.
#![allow(
    clippy::unit_arg,
    reason = "`Ok(log.push(..))` keeps a handler on one line"
)]

#[path = "../support/mod.rs"]
mod support;

mod children;
mod descriptors;
mod environment;
mod fork;
mod isolation;
mod output;
mod pool;
mod shortage;
mod signals;
#[cfg(feature = "tracing")]
mod tracing;
