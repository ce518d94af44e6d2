//! One pooled, counted node for each source: a header, and then its kind and handler in place.
//!
//! This is the unsafe part of the loop, behind a safe surface. Invariants:
//!
//! - A node never moves, and is freed with its last [`NodeRef`].
//! - Its *body*, the kind and the handler, counts as one reference until it is dropped.
//! - The body is dropped once, and never while it is lent out.
//! - The handler is lent exclusively; the kind and the data are only ever shared.
//!
//! `O` is what owns the pool. This module does not look inside it.

mod body;
mod header;
mod pages;
mod pool;
#[cfg(test)]
pub(crate) mod tests;
mod view;

pub use self::body::ErasedState;
pub(crate) use self::body::{Behaviour, Class, Hooks, NodeRef, Notice, Role};
pub(crate) use self::header::{Flags, Header, Watch};
pub(crate) use self::pool::Pooled;
pub(crate) use self::view::view;
