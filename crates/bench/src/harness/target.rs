//! What sdevent's figure on a row should be.

use std::fmt;

use super::Peer;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    /// At least this many times better than the best rival.
    Speedup(f64),
    /// At least this many times better than a peer.
    Outruns(f64, Peer),
    /// At most this many times a peer's figure.
    Within(f64, Peer),
    /// At most this much above a peer's figure.
    Behind(f64, Peer),
    /// At most a peer's figure plus what the named workload takes with no loop.
    BehindByRow(Peer, &'static str),
    /// At most this figure.
    AtMost(f64),
    /// At most this much above its own figure for the named workload at the same size.
    Above(f64, &'static str),
    /// Grown no faster than log n per operation, since the same workload at this size.
    ScalesFrom(usize),
    /// Not grown since the same workload at this size.
    FlatFrom(usize),
}

impl Target {
    /// The workload and size of another row that judging this target of a row needs.
    pub(crate) fn other_row(
        self,
        workload: &'static str,
        size: usize,
    ) -> Option<(&'static str, usize)> {
        match self {
            Self::BehindByRow(_, other) => Some((other, 1)),
            Self::Above(_, other) => Some((other, size)),
            Self::ScalesFrom(small) | Self::FlatFrom(small) => Some((workload, small)),
            _ => None,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Speedup(factor) => write!(f, "≥{factor}x"),
            Self::Within(factor, peer) => write!(f, "≤{factor} × {peer}"),
            Self::Behind(margin, peer) => write!(f, "≤{peer} + {margin}"),
            Self::AtMost(limit) => write!(f, "≤{limit}"),
            Self::Above(margin, workload) => write!(f, "≤{workload} + {margin}"),
            Self::Outruns(factor, peer) => write!(f, "≥{factor}x {peer}"),
            Self::BehindByRow(peer, workload) => write!(f, "≤{peer} + {workload}"),
            Self::FlatFrom(_) => f.write_str("flat"),
            Self::ScalesFrom(_) => f.write_str("log n"),
        }
    }
}
