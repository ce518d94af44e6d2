//! The order of measurements: peers take turns, so that a change in the machine's speed hits all.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Figure, Job, Libraries, Measured, Peer, Results, Row, Unit, worker};

/// The time for each round, beyond its timed work, that a rival may spend on average. One that
/// takes seconds to set up gets fewer rounds; it is far from the best anyway.
const SET_UP_ALLOWANCE: Duration = Duration::from_millis(400);

const COUNTED_OPERATIONS: u64 = 50_000;

const QUICK_SIZE: usize = 100;
const QUICK_BUDGET: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) rounds: u8,
    pub(crate) budget: Duration,
    /// Set when instructions are counted.
    pub(crate) operations: Option<u64>,
    pub(crate) libraries: Libraries,
}

impl Plan {
    /// Cuts the run down to a check of the workloads. Such figures can judge no target.
    pub(crate) fn shorten(&mut self, rows: &mut Vec<Row>) {
        (self.rounds, self.budget) = (1, QUICK_BUDGET);
        for row in &mut *rows {
            row.size = row.size.min(QUICK_SIZE);
            row.targets.clear();
        }
        rows.dedup_by_key(|row| row.name());
    }

    /// Counts instructions instead of time. They hardly vary, and can judge no target.
    pub(crate) fn count_instructions(&mut self, rows: &mut Vec<Row>) {
        self.rounds = 1;
        self.operations.get_or_insert(COUNTED_OPERATIONS);
        rows.retain(|row| row.unit == Unit::Nanoseconds);
        for row in rows {
            row.unit = Unit::Instructions;
            row.targets.clear();
        }
    }

    pub(crate) fn run(&self, rows: Vec<Row>) -> Result<Results> {
        let count = rows.len();
        let lines = rows.into_iter().enumerate().map(|(index, row)| {
            eprintln!("[{}/{count}] {}", index + 1, row.name());
            self.measure(row)
        });
        Ok(Results(lines.collect::<Result<_>>()?))
    }

    fn measure(&self, row: Row) -> Result<Measured> {
        let allowance = (self.budget * row.budgets * 2 + SET_UP_ALLOWANCE) * self.rounds.into();
        let mut turns: Vec<(Peer, Duration)> = Vec::new();
        turns.extend(row.entries.iter().map(|entry| (entry.0, Duration::ZERO)));
        let mut line = Measured {
            row,
            figures: BTreeMap::new(),
        };
        for _ in 0..self.rounds.min(line.row.rounds) {
            for (peer, spent) in &mut turns {
                let is_best = line.best_rival().is_some_and(|best| best.0 == *peer);
                if *spent < allowance || is_best || !peer.is_rival() {
                    let start = Instant::now();
                    self.sample(&mut line, *peer)?;
                    *spent += start.elapsed();
                }
            }
            turns.rotate_left(1);
        }
        Ok(line)
    }

    /// Adds a sample to the peer's figure, unless it has turned out missing or broken.
    fn sample(&self, line: &mut Measured, peer: Peer) -> Result<()> {
        let figure = line.figures.entry(peer);
        let figure = figure.or_insert(Figure::Samples(Vec::new()));
        if let Figure::Samples(samples) = figure {
            let job = Job {
                peer,
                size: line.row.size,
                budget: self.budget * line.row.budgets,
                operations: self.operations,
                libraries: self.libraries.clone(),
            };
            match worker::ask(&line.row, &job)? {
                Figure::Samples(more) => samples.extend(more),
                other => *figure = other,
            }
        }
        Ok(())
    }
}
