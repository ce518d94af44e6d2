//! Checks that need more than Rust: systemd's tools, Debian's files, namespaces, a C compiler
//! and a static build.
//! `cargo xtask timer-units` runs them.

mod analyze;
mod container;
mod debian;
#[expect(
    dead_code,
    reason = "the brute-force matcher's part is not needed here"
)]
#[path = "../generate/mod.rs"]
mod generate;
#[expect(dead_code, reason = "most of it serves the command's own tests")]
#[path = "../command/sandbox.rs"]
mod sandbox;
mod slow_disk;
