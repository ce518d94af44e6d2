//! One line of the table: a workload at one size, who runs it, and its targets.

use std::collections::HashSet;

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
    Megabytes,
    Percent,
    Count,
    Instructions,
}

impl Unit {
    pub(crate) fn symbol(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Microseconds => "µs",
            Self::Bytes => "B",
            Self::Megabytes => "MB",
            Self::Instructions => "instr.",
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

    /// Adds a target for the Rust API, which stays unjudged if no entry runs that.
    pub(crate) fn rust_target(mut self, target: Target) -> Self {
        self.targets.push((Peer::Rust, target));
        self
    }

    /// Adds the same target for each of the two that runs the row.
    pub(crate) fn target(mut self, target: Target) -> Self {
        let peers = self.entries.iter().map(|entry| entry.0);
        let ours = peers.filter(|peer| Peer::OURS.contains(peer));
        self.targets.extend(ours.map(|peer| (peer, target)));
        self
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
        match filter.strip_suffix('/') {
            Some(workload) => self.workload == workload,
            None => self.workload.starts_with(filter) || self.name() == filter,
        }
    }

    fn keep_peers(&mut self, peers: &[Peer]) {
        // A row with no loop in it only serves the targets of others.
        let is_yardstick = self.entries.iter().all(|entry| entry.0 == Peer::Epoll);
        if !peers.is_empty() && !is_yardstick {
            self.entries.retain(|entry| peers.contains(&entry.0));
            self.targets.retain(|target| peers.contains(&target.0));
        }
    }
}

/// The rows that match any of `filters` and those that their targets need, cut down to `peers`.
/// An empty list selects everything.
pub(crate) fn select(mut rows: Vec<Row>, filters: &[String], peers: &[Peer]) -> Result<Vec<Row>> {
    for filter in filters {
        let known = rows.iter().any(|row| row.matches(filter));
        ensure!(known, "no row matches `{filter}`; --list names them");
    }
    rows.iter_mut().for_each(|row| row.keep_peers(peers));
    let mut wanted = HashSet::new();
    // A target looks only at rows above its own.
    for row in rows.iter().rev() {
        let key = (row.workload, row.size);
        if filters.is_empty() || filters.iter().any(|f| row.matches(f)) || wanted.contains(&key) {
            let targets = row.targets.iter();
            wanted.extend(targets.filter_map(|(_, target)| target.other_row(key.0, key.1)));
            wanted.insert(key);
        }
    }
    rows.retain(|row| !row.entries.is_empty() && wanted.contains(&(row.workload, row.size)));
    ensure!(!rows.is_empty(), "those peers run none of those rows");
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(filter: &str, peers: &[Peer]) -> Result<Vec<String>> {
        let row = Row::new("timer-move", "", &[(Peer::Rust, |_| Ok(1.0))]);
        let large = row.at(1_000).target(Target::FlatFrom(10));
        let rows = select(
            vec![row.at(10), row.at(100), large],
            &[filter.into()],
            peers,
        )?;
        Ok(rows.iter().map(Row::name).collect())
    }

    #[test]
    fn a_prefix_selects_every_size() {
        assert_eq!(selected("timer", &[]).unwrap().len(), 3);
    }

    #[test]
    fn a_size_is_not_a_prefix() {
        assert_eq!(selected("timer-move/10", &[]).unwrap(), ["timer-move/10"]);
    }

    #[test]
    fn a_slash_ends_the_name() {
        assert_eq!(selected("timer-move/", &[]).unwrap().len(), 3);
        assert!(selected("timer/", &[]).is_err());
    }

    #[test]
    fn a_row_brings_the_rows_that_its_targets_need() {
        let names = selected("timer-move/1000", &[]).unwrap();
        assert_eq!(names, ["timer-move/10", "timer-move/1000"]);
    }

    #[test]
    fn selecting_nothing_is_an_error() {
        assert!(selected("ready", &[]).is_err());
        assert!(selected("timer", &[Peer::Libev]).is_err());
    }
}
