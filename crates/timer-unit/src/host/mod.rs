//! What units may ask about the machine, or the container, that they run in.

pub(crate) mod account;
pub(crate) mod container;
pub(crate) mod facts;
pub(crate) mod files;
pub(crate) mod folders;
pub(crate) mod process;
