//! The loop inside tokio.

use anyhow::Result;
use sdevent_examples::{example, lines_of};

#[test]
fn the_loop_and_a_task_take_turns() -> Result<()> {
    let lines = lines_of(&mut example("in_tokio")?)?;
    let round = |n: u32| {
        [
            format!("sdevent answers {n}"),
            format!("tokio got {}", n * n),
        ]
    };
    assert_eq!(lines, [1, 2, 3].map(round).concat());
    Ok(())
}
