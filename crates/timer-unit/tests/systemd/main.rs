//! Comparisons with systemd's own tools and Debian's files. `cargo xtask timer-units` runs them.

mod analyze;
mod debian;
#[expect(dead_code, reason = "the brute-force matcher's part is not needed here")]
#[path = "../generate/mod.rs"]
mod generate;
