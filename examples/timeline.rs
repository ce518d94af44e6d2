//! Shows how accuracy saves wake-ups: the same timers, allowed to be more and more late.
//!
//! It runs on simulated time, so each minute takes no time at all.

use std::time::Duration;

use sdevent::{Accuracy, EventLoop, Outcome};

const SECONDS: usize = 60;
const PERIODS_IN_MILLISECONDS: [u64; 6] = [5_300, 6_100, 7_700, 11_300, 13_900, 17_100];

fn main() -> Outcome {
    println!("Six periodic timers for a minute. Each column is a second, with its wake-ups.\n");
    for accuracy in [
        Accuracy::EXACT,
        Accuracy::within(Duration::from_secs(1)),
        Accuracy::within(Duration::from_secs(2)),
        Accuracy::within(Duration::from_secs(5)),
    ] {
        print_timeline(accuracy)?;
    }
    Ok(())
}

fn print_timeline(accuracy: Accuracy) -> Outcome {
    let ev = EventLoop::<u32>::simulated()?;
    for period in PERIODS_IN_MILLISECONDS.map(Duration::from_millis) {
        ev.every(period, accuracy)
            .attach(|runs, _, _| {
                *runs += 1;
                Ok(())
            })?
            .float();
    }

    let (start, mut runs) = (ev.now(), 0);
    ev.advance(&mut runs, Duration::from_secs(SECONDS as u64))?;

    let mut seconds = [0; SECONDS + 1];
    for time in ev.take_wakeups()? {
        seconds[(time - start).as_secs() as usize] += 1;
    }
    let timeline = seconds
        .map(|count| count.to_string())
        .concat()
        .replace('0', ".");
    let wakeups: u32 = seconds.iter().sum();
    let slack = accuracy.as_duration();
    println!("{slack:>5?} {timeline} {runs} runs, {wakeups} wake-ups");
    Ok(())
}
