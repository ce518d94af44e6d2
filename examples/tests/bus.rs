//! libsystemd's sd-bus on a Rust loop.

use anyhow::Result;
use sdevent_examples::{example, lines_of};

#[test]
fn sd_bus_adds_its_sources_to_the_rust_loop_and_gets_its_reply() -> Result<()> {
    let lines = lines_of(&mut example("bus")?)?;
    let inputs = lines.iter().filter(|line| line.ends_with(" bus-input"));
    assert_eq!(inputs.count(), 2, "{lines:#?}");
    assert_eq!(lines[lines.len() - 1], "hello over D-Bus");
    Ok(())
}
