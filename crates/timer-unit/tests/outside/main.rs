//! Checks that need more than Rust: systemd's tools, Debian's files and a PID namespace.
//! `cargo xtask timer-units` runs them.

mod analyze;
mod debian;
#[expect(
    dead_code,
    reason = "the brute-force matcher's part is not needed here"
)]
#[path = "../generate/mod.rs"]
mod generate;
mod process_one;
