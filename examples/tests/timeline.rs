//! The wake-up timeline.

use anyhow::Result;
use sdevent_examples::{example, lines_of};

#[test]
fn more_slack_runs_the_same_timers_in_fewer_wake_ups() -> Result<()> {
    let lines = lines_of(&mut example("timeline")?)?;
    let rows = lines.iter().filter(|line| line.ends_with(" wake-ups"));
    let (runs, wakeups): (Vec<u32>, Vec<u32>) = rows
        .map(|row| {
            let words: Vec<_> = row.split_whitespace().collect();
            Ok((words[2].parse::<u32>()?, words[4].parse::<u32>()?))
        })
        .collect::<Result<_>>()?;

    assert_eq!(runs, [39; 4]);
    assert_eq!(wakeups[0], 39);
    assert!(wakeups.is_sorted_by(|a, b| a > b), "{wakeups:?}");
    Ok(())
}
