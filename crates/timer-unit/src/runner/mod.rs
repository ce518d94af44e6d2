//! What `sdevent-timer run` does: a small init whose only services are the jobs of timers.
//!
//! | Module | Job |
//! |---|---|
//! | `supervisor` | Hears every `event` and signal, and owns the rest |
//! | `catalog`, `task`, `reload`, `watch` | Which timers there are, what each starts, and when to look again |
//! | `timers`, `history` | The timers on the loop, and how their last runs went |
//! | `runs`, `run`, `attempt`, `outcome` | The runs in progress, each stepping through its service's commands |
//! | `crew`, `process`, `groups`, `output` | Those commands, what they leave behind, and what they write |

mod attempt;
pub(crate) mod catalog;
mod context;
mod crew;
mod event;
mod groups;
mod history;
mod outcome;
mod output;
mod process;
mod reload;
mod run;
mod runs;
pub(crate) mod supervisor;
pub(crate) mod task;
mod timers;
mod watch;
