//! What is kept across restarts.

pub(crate) mod folder;
pub(crate) mod stamp;
pub(crate) mod writer;
