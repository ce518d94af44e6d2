//! The spelling of systemd's files, apart from what any key means.

pub(crate) mod environment_file;
pub(crate) mod lines;
pub(crate) mod text;
pub(crate) mod values;
pub(crate) mod words;
