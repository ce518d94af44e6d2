//! The service on real threads and real time.
//!
//! The machine may be busy, so a test claims that something took at least some
//! time or came in some order, never that it was quick.

mod destroying;
mod failures;
mod firing;
mod posting;
mod stopping;
mod stress;
mod support;
mod threads;
