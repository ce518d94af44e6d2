//! Whether the figures of a run meet a target.

use super::{Measured, Peer, Results, Target};

/// How much dearer an operation may get between a small and a large size, on top of log n, because
/// the large one has left the cache.
const CACHE_ALLOWANCE: f64 = 2.0;

/// How much dearer it may get and still count as flat, since timing is noisy.
const FLAT_ALLOWANCE: f64 = 1.5;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Verdict {
    Holds,
    Missed,
    /// A figure that the target needs was not taken.
    Unjudged,
}

impl Target {
    pub(crate) fn judge(self, ours: Peer, line: &Measured, results: &Results) -> Verdict {
        match line.median(ours).zip(self.limit(ours, line, results)) {
            Some((figure, limit)) if figure <= limit => Verdict::Holds,
            Some(_) => Verdict::Missed,
            None => Verdict::Unjudged,
        }
    }

    /// The highest figure that meets the target.
    fn limit(self, ours: Peer, line: &Measured, results: &Results) -> Option<f64> {
        let other = |peer| {
            let (workload, size) = self.other_row(line.row.workload, line.row.size)?;
            results.find(workload, size)?.median(peer)
        };
        Some(match self {
            Self::Speedup(factor) => line.best_rival()?.1 / factor,
            Self::Within(factor, peer) => line.median(peer)? * factor,
            Self::Behind(margin, peer) => line.median(peer)? + margin,
            Self::Outruns(factor, peer) => line.median(peer)? / factor,
            Self::BehindByRow(peer, _) => line.median(peer)? + other(Peer::Epoll)?,
            Self::AtMost(limit) => limit,
            Self::FlatFrom(_) => other(ours)? * FLAT_ALLOWANCE,
            Self::Above(margin, _) => other(ours)? + margin,
            Self::ScalesFrom(small) => {
                let log = |size: usize| (size as f64 + 1.0).ln();
                other(ours)? * CACHE_ALLOWANCE * log(line.row.size) / log(small)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges a Rust figure of 100 at size 1,000.
    fn judge(target: Target) -> Verdict {
        let results = Results(vec![
            Measured::example(
                "work",
                1000,
                &[
                    (Peer::Rust, 100.0),
                    (Peer::C, 1.0),
                    (Peer::Libsystemd, 900.0),
                    (Peer::Libev, 200.0),
                    (Peer::Epoll, 80.0),
                ],
            ),
            Measured::example("work", 10, &[(Peer::Rust, 20.0)]),
            Measured::example("work", 100, &[(Peer::Rust, 20.0)]),
            Measured::example("work", 500, &[(Peer::Rust, 67.0)]),
            Measured::example("work", 400, &[(Peer::Rust, 66.0)]),
            Measured::example("dear", 1, &[(Peer::Epoll, 20.0)]),
            Measured::example("cheap", 1, &[(Peer::Epoll, 19.0)]),
            Measured::example("plain", 1000, &[(Peer::Rust, 70.0)]),
        ]);
        target.judge(Peer::Rust, &results.0[0], &results)
    }

    #[test]
    fn each_target_holds_up_to_its_limit_and_no_further() {
        use Target::*;
        for (met, missed) in [
            (Speedup(2.0), Speedup(2.1)),
            (Within(1.25, Peer::Epoll), Within(1.2, Peer::Epoll)),
            (Behind(20.0, Peer::Epoll), Behind(19.0, Peer::Epoll)),
            (AtMost(100.0), AtMost(99.0)),
            (Above(30.0, "plain"), Above(29.0, "plain")),
            (ScalesFrom(10), ScalesFrom(100)),
            (FlatFrom(500), FlatFrom(400)),
            (
                Outruns(9.0, Peer::Libsystemd),
                Outruns(9.1, Peer::Libsystemd),
            ),
            (
                BehindByRow(Peer::Epoll, "dear"),
                BehindByRow(Peer::Epoll, "cheap"),
            ),
        ] {
            assert_eq!(judge(met), Verdict::Holds, "{met:?}");
            assert_eq!(judge(missed), Verdict::Missed, "{missed:?}");
        }
    }

    #[test]
    fn a_target_without_its_figures_does_not_hold() {
        assert_eq!(judge(Target::Within(9.0, Peer::Tokio)), Verdict::Unjudged);
        assert_eq!(judge(Target::ScalesFrom(5)), Verdict::Unjudged);
    }
}
