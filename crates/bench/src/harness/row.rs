//! One line of the table: a workload at one size, who runs it, and its targets.

use anyhow::{Result, ensure};

use super::{Job, Peer, Target};

/// A peer, and the workload as that peer runs it. The figure is a cost: lower is better.
pub(crate) type Entry = (Peer, fn(&Job) -> Result<f64>);

/// What a figure counts.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Unit {
    Nanoseconds,
    Microseconds,
    Bytes,
    Percent,
    Count,
}

impl Unit {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Microseconds => "µs",
            Self::Bytes => "B",
            Self::Percent => "%",
            Self::Count => "count",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) workload: &'static str,
    /// What one operation is, in terms of the size n.
    pub(crate) about: &'static str,
    pub(crate) entries: Vec<Entry>,
    pub(crate) size: usize,
    pub(crate) unit: Unit,
    pub(crate) targets: Vec<(Peer, Target)>,
    pub(crate) charted: bool,
    /// The most rounds worth running.
    pub(crate) rounds: u8,
    /// How many times the usual budget its timed work gets.
    pub(crate) budgets: u32,
}

impl Row {
    /// A workload in nanoseconds per operation, of size 1 and with no target.
    pub(crate) fn new(workload: &'static str, about: &'static str, entries: &[Entry]) -> Self {
        Self {
            workload,
            about,
            entries: entries.to_vec(),
            size: 1,
            unit: Unit::Nanoseconds,
            targets: Vec::new(),
            charted: false,
            rounds: u8::MAX,
            budgets: 1,
        }
    }

    /// A copy at another size.
    pub(crate) fn at(&self, size: usize) -> Self {
        Self {
            size,
            ..self.clone()
        }
    }

    pub(crate) fn unit(self, unit: Unit) -> Self {
        Self { unit, ..self }
    }

    /// Gives the row a bar in the manual's chart.
    pub(crate) fn charted(mut self) -> Self {
        self.charted = true;
        self
    }

    /// Limits the rounds of a figure that hardly varies or is slow to take.
    pub(crate) fn rounds(self, rounds: u8) -> Self {
        Self { rounds, ..self }
    }

    /// Gives more time to a workload that is noisy, or slow to reach its steady state.
    pub(crate) fn longer(self) -> Self {
        Self { budgets: 4, ..self }
    }

    /// Adds one target for the Rust API and one for the C ABI.
    pub(crate) fn targets(mut self, rust: Target, c: Target) -> Self {
        self.targets.extend([(Peer::Rust, rust), (Peer::C, c)]);
        self
    }

    /// Adds the same target for both.
    pub(crate) fn target(self, target: Target) -> Self {
        self.targets(target, target)
    }

    /// Two rows that must be no slower than any rival, nor grow faster than n log n.
    pub(crate) fn small_and_large(self, small: usize, large: usize) -> [Self; 2] {
        let row = self.target(Target::Speedup(1.0));
        [
            row.at(small),
            row.at(large).target(Target::ScalesFrom(small)),
        ]
    }

    pub(crate) fn name(&self) -> String {
        format!("{}/{}", self.workload, self.size)
    }

    fn matches(&self, filter: &str) -> bool {
        self.workload.starts_with(filter) || self.name() == filter
    }
}

/// The rows that match any of `filters`, cut down to `peers`. An empty list selects everything.
pub(crate) fn select(mut rows: Vec<Row>, filters: &[String], peers: &[Peer]) -> Result<Vec<Row>> {
    for filter in filters {
        let known = rows.iter().any(|row| row.matches(filter));
        ensure!(known, "no row matches `{filter}`; --list names them");
    }
    rows.retain_mut(|row| {
        row.entries
            .retain(|(peer, _)| peers.is_empty() || peers.contains(peer));
        !row.entries.is_empty() && (filters.is_empty() || filters.iter().any(|f| row.matches(f)))
    });
    ensure!(!rows.is_empty(), "those peers run none of those rows");
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(filter: &str, peers: &[Peer]) -> Result<Vec<String>> {
        let row = Row::new("timer-move", "", &[(Peer::Rust, |_| Ok(1.0))]);
        let rows = select(vec![row.at(10), row.at(100)], &[filter.into()], peers)?;
        Ok(rows.iter().map(Row::name).collect())
    }

    #[test]
    fn a_prefix_selects_every_size() {
        assert_eq!(selected("timer", &[]).unwrap().len(), 2);
    }

    #[test]
    fn a_size_is_not_a_prefix() {
        assert_eq!(selected("timer-move/10", &[]).unwrap(), ["timer-move/10"]);
    }

    #[test]
    fn selecting_nothing_is_an_error() {
        assert!(selected("ready", &[]).is_err());
        assert!(selected("timer", &[Peer::Libev]).is_err());
    }
}
