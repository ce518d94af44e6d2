//! Starts one process of a job.
//!
//! Safe Rust can do little between `fork` and `exec`. So the runner starts its own program again,
//! sends it an `order`, and that process sets itself up and executes the command. Whatever may
//! block, such as looking up a user or opening a file, thereby stays off the runner's loop.

pub(crate) mod credentials;
pub(crate) mod environment;
pub(crate) mod folders;
pub(crate) mod order;
pub(crate) mod program;
mod resources;
pub(crate) mod set_up;
mod streams;
