//! C and Rust on one loop.

use anyhow::Result;
use sdevent_examples::{example, lines_of};

#[test]
fn both_halves_run_on_either_halfs_loop() -> Result<()> {
    let lines = lines_of(&mut example("mixed")?)?;
    let turns = ["Rust: halfway", "C: uploaded", "Rust: done"];
    assert_eq!(
        lines,
        [&["C's loop"][..], &turns, &["Rust's loop"], &turns].concat()
    );
    Ok(())
}
