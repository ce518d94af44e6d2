//! The workloads and their targets, one file per subject.
//!
//! To add a subject, write a file whose `rows` returns its [`Row`]s, and list it in [`all`]. A
//! workload is a `fn(&Job) -> Result<f64>` for each peer. It has its process to itself, keeps to
//! the job's budget, and fails unless the work was really done. `Job::time` does the timing.

mod channels;
mod common;
mod defers;
mod descriptors;
mod growth;
mod hooks;
mod kernel_sources;
mod load;
mod priorities;
mod proxy;
mod serving;
mod tasks;
mod timer_service;
mod timer_units;
mod timers;
mod waste;

use crate::harness::Row;

/// Every row, in the table's order.
pub(crate) fn all() -> Vec<Row> {
    [
        serving::rows(),
        timers::rows(),
        descriptors::rows(),
        defers::rows(),
        channels::rows(),
        tasks::rows(),
        proxy::rows(),
        growth::rows(),
        waste::rows(),
        priorities::rows(),
        hooks::rows(),
        kernel_sources::rows(),
        timer_service::rows(),
        timer_units::rows(),
    ]
    .concat()
}
