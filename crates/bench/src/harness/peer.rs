//! The table's columns.

use std::fmt;

use clap::ValueEnum;

/// An implementation that can be measured.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, ValueEnum)]
pub(crate) enum Peer {
    /// sdevent's Rust API.
    Rust,
    /// sdevent's C ABI, through the shared library.
    C,
    Libsystemd,
    Libev,
    Libuv,
    Calloop,
    Tokio,
    Smol,
    /// Bare system calls: the floor under every loop.
    Epoll,
}

impl Peer {
    pub(crate) const OURS: [Self; 2] = [Self::Rust, Self::C];

    /// Whether this is another project's loop.
    pub(crate) fn is_rival(self) -> bool {
        !matches!(self, Self::Rust | Self::C | Self::Epoll)
    }

    /// The name that heads its column.
    pub(crate) fn title(self) -> String {
        match self {
            Self::Rust => "Rust API".into(),
            Self::C => "C ABI".into(),
            _ => self.to_string(),
        }
    }
}

/// The name on the command line.
impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
