//! The figures of a run.

use std::collections::BTreeMap;

use super::{Peer, Row};

/// What came of one peer on one row.
#[derive(Clone, Debug)]
pub(crate) enum Figure {
    /// One sample for each round, and at least one.
    Samples(Vec<f64>),
    Missing(String),
    TooSlow(String),
    Failed(String),
}

/// A row with its figures.
#[derive(Debug)]
pub(crate) struct Measured {
    pub(crate) row: Row,
    pub(crate) figures: BTreeMap<Peer, Figure>,
}

impl Measured {
    pub(crate) fn median(&self, peer: Peer) -> Option<f64> {
        let Figure::Samples(samples) = self.figures.get(&peer)? else {
            return None;
        };
        let mut sorted = samples.clone();
        sorted.sort_by(f64::total_cmp);
        Some(sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]))
    }

    pub(crate) fn best_rival(&self) -> Option<(Peer, f64)> {
        self.best_of(Peer::is_rival)
    }

    pub(crate) fn best_of(&self, counts: impl Fn(Peer) -> bool) -> Option<(Peer, f64)> {
        let peers = self.figures.keys().filter(|&&peer| counts(peer));
        peers
            .filter_map(|&peer| Some((peer, self.median(peer)?)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// How many times better than the best rival `ours` is. Below 1, the rival wins.
    pub(crate) fn speedup(&self, ours: Peer) -> Option<f64> {
        Some(self.best_rival()?.1 / self.median(ours)?).filter(|ratio| ratio.is_finite())
    }

    #[cfg(test)]
    pub(crate) fn example(workload: &'static str, size: usize, figures: &[(Peer, f64)]) -> Self {
        let sampled = |&(peer, figure): &(Peer, f64)| (peer, Figure::Samples(vec![figure]));
        Self {
            row: Row::new(workload, "An example", &[]).at(size),
            figures: figures.iter().map(sampled).collect(),
        }
    }
}

/// Every row of a run, in the table's order.
#[derive(Debug)]
pub(crate) struct Results(pub(crate) Vec<Measured>);

impl Results {
    pub(crate) fn find(&self, workload: &str, size: usize) -> Option<&Measured> {
        let mut lines = self.0.iter();
        lines.find(|line| line.row.workload == workload && line.row.size == size)
    }

    pub(crate) fn any_failed(&self) -> bool {
        self.figures().any(|f| matches!(f, Figure::Failed(_)))
    }

    pub(crate) fn any_missing(&self) -> bool {
        self.figures().any(|f| matches!(f, Figure::Missing(_)))
    }

    fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.0.iter().flat_map(|line| line.figures.values())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_an_outlier() {
        let mut line = Measured::example("work", 1, &[]);
        for (samples, median) in [
            (vec![900.0, 1.0, 2.0], 2.0),
            (vec![4.0, 900.0, 1.0, 2.0], 3.0),
        ] {
            line.figures.insert(Peer::Rust, Figure::Samples(samples));
            assert_eq!(line.median(Peer::Rust), Some(median));
        }
    }
}
