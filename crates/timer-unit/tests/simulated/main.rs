//! Units on a simulated loop. It starts at 2025-01-01T00:00:00Z, a Wednesday, an hour after boot.

mod clock_steps;
mod jitter;
mod jobs;
mod machine;
mod ownership;
mod reload;
mod stamps;
mod triggers;
mod years;
