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
//! | `deadlines`, `watches` | A source's time, and its descriptors |
//! | `lifecycle` | Adding, enabling, holding back, moving and removing a source |
//! | `callbacks` | Calling user code, and dealing with its failures |
//! | `poll` | Learning which sources are ready |
//! | `iteration` | One iteration, top to bottom |

mod callbacks;
mod deadlines;
mod extras;
mod flushes;
#[cfg(sdevent_invariants)]
mod invariants;
mod iteration;
mod lifecycle;
mod poll;
mod poller;
mod ready;
mod state;
mod timers;
mod watchdog;
mod watches;

pub(crate) use self::extras::{FailureHook, Hook};
pub(crate) use self::state::{Core, Node, Parts};
pub(crate) use self::watchdog::Watchdog;
