//! The interface for kinds: what a kind implements, what it can ask for, and how it is added.

mod builder;
mod control;
mod definition;
mod handler;
mod lazy_waker;
mod remote;

pub use self::builder::Builder;
pub(crate) use self::builder::WaitsFor;
pub use self::control::Control;
pub use self::definition::{HasMethods, Kind, RunsOnce};
pub use self::handler::Handler;
pub(crate) use self::handler::once;
pub use self::lazy_waker::LazyWaker;
pub use self::remote::Remote;
