//! Seeded random programs for an event loop.
//!
//! One [`Generator`] serves every check. A check's [`Profile`] says which [`Step`]s it can
//! carry out and how often each should come. The check then takes a whole [`Program`], which
//! can be repeated on two libraries and shrunk, or draws each step when it needs one.

#![allow(
    missing_docs,
    reason = "most variants are named for the call that they stand for"
)]

mod blueprint;
mod dice;
mod generator;
mod profile;
mod program;
mod values;

pub use self::blueprint::*;
pub use self::dice::Dice;
pub use self::generator::Generator;
pub use self::profile::{Move, Profile, Values};
pub use self::program::*;
