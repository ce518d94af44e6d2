//! The loop itself. It knows descriptors, deadlines, ready marks and sd-event's phases, but
//! neither the program's state nor any other kind of source.
//!
//! Invariant: no user code runs while a part of the loop is borrowed, and nothing is borrowed
//! while it waits. Kinds' hooks and destructors are user code.
//!
//! Each file uses only those above it:
//!
//! | File | Job |
//! |---|---|
//! | `ready`, `poller`, `timers`, `flushes`, `watchdog`, `extras` | One data structure each |
//! | `state` | The loop, as the sum of those |
//! | `marks`, `deadlines`, `watches` | The three things that a source can wait for |
//! | `lifecycle`, `holding_back`, `removal` | A source's life |
//! | `callbacks` | Calling user code, and dealing with its failures |
//! | `mail`, `poll`, `sleep` | Learning which sources are ready |
//! | `iteration` | One iteration, top to bottom |

mod callbacks;
mod deadlines;
mod extras;
mod flushes;
mod holding_back;
#[cfg(sdevent_invariants)]
mod invariants;
mod iteration;
mod lifecycle;
mod mail;
mod marks;
mod poll;
mod poller;
mod ready;
mod removal;
mod sleep;
mod state;
mod timers;
mod watchdog;
mod watches;

pub(crate) use self::extras::{FailureHook, Hook};
pub(crate) use self::state::{Core, Node, Parts};
pub(crate) use self::watchdog::Watchdog;
