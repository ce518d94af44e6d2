//! What timers and services have in common as files, after `systemd.unit(5)`.
//!
//! `search` finds a unit's file and drop-ins, and `reader` hands their lines to the kind of unit.

pub(crate) mod diagnostic;
pub(crate) mod name;
pub(crate) mod problems;
pub(crate) mod reader;
pub(crate) mod search;
pub(crate) mod specifier;
