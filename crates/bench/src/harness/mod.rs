//! What a row is, and how its figures are taken and judged.

mod job;
mod peer;
mod plan;
mod results;
mod row;
mod target;
mod verdict;
pub(crate) mod worker;

pub(crate) use job::{Job, Libraries, Missing, TooSlow, cpu_spent, spent_by};
pub(crate) use peer::Peer;
pub(crate) use plan::Plan;
pub(crate) use results::{Figure, Measured, Results};
pub(crate) use row::{Row, Unit, select};
pub(crate) use target::Target;
pub(crate) use verdict::Verdict;
