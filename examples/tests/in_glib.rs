//! The loop inside GLib's.

use anyhow::Result;
use sdevent_examples::{example, lines_of};

#[test]
fn both_loops_take_turns() -> Result<()> {
    let lines = lines_of(&mut example("in_glib")?)?;
    assert_eq!(lines, ["GLib: ping", "sdevent: pong"].repeat(3));
    Ok(())
}
