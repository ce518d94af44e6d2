//! Periodic timers.

use std::time::Duration;

use sdevent::kind::Periodic;
use sdevent::{Accuracy, Builder, ClockId, Outcome, Source};

use crate::support::*;
use crate::{MILLISECOND, advance, simulated, wakeups};

/// Logs how many ticks it missed, and takes `work` to run.
fn ticker(builder: Builder<'_, String, Periodic>, work: Duration) -> Source<Periodic> {
    let source = builder.attach(move |log, cx, tick| {
        *log += &tick.missed.to_string();
        Ok(cx.elapse(work)?)
    });
    source.unwrap()
}

fn each_second(ev: &Loop) -> Builder<'_, String, Periodic> {
    ev.every(SECOND, Accuracy::EXACT)
}

#[test]
fn a_fixed_rate_ignores_how_long_the_handler_takes() {
    let ev = simulated();
    let _ticker = ticker(each_second(&ev), 300 * MILLISECOND);
    assert_eq!(wakeups(&ev, 3 * SECOND), [SECOND, 2 * SECOND, 3 * SECOND]);
}

#[test]
fn a_fixed_delay_counts_from_the_handlers_return() {
    let ev = simulated();
    let _ticker = ticker(each_second(&ev).fixed_delay(), 300 * MILLISECOND);
    let expected = [1000, 2300, 3600].map(Duration::from_millis);
    assert_eq!(wakeups(&ev, 4 * SECOND), expected);
}

#[test]
fn a_period_that_is_no_whole_microsecond_does_not_drift() {
    let ev = simulated();
    let thirds = ev
        .every(SECOND / 3, Accuracy::EXACT)
        .first_after(Duration::ZERO);
    let _ticker = ticker(thirds, Duration::ZERO);
    let times = wakeups(&ev, 300 * SECOND);
    assert_eq!((times.len(), times.last()), (900, Some(&(300 * SECOND))));
}

#[test]
fn coalescing_does_not_make_it_drift() {
    let ev = simulated();
    let _ticker = ticker(
        ev.every(1100 * MILLISECOND, Accuracy::DEFAULT),
        Duration::ZERO,
    );
    assert_eq!(advance(&ev, 110 * SECOND), "0".repeat(100));
}

#[test]
fn after_a_stall_it_runs_once_reports_what_it_missed_and_keeps_its_beat() -> Outcome {
    let ev = simulated();
    let _ticker = ticker(each_second(&ev), Duration::ZERO);
    ev.elapse(4500 * MILLISECOND)?;
    assert_eq!(drain(&ev), "3");
    assert_eq!(wakeups(&ev, SECOND), [500 * MILLISECOND]);
    Ok(())
}

#[test]
fn on_the_boot_clock_it_misses_ticks_during_a_suspend() -> Outcome {
    let ev = simulated();
    let _ticker = ticker(each_second(&ev).clock(ClockId::Boottime), Duration::ZERO);
    ev.suspend(8 * SECOND)?;
    assert_eq!(drain(&ev), "7");
    Ok(())
}

#[test]
fn a_restart_from_the_handler_sets_the_next_tick() -> Outcome {
    for fixed_delay in [false, true] {
        let ev = simulated();
        let builder = each_second(&ev);
        let builder = if fixed_delay {
            builder.fixed_delay()
        } else {
            builder
        };
        let _ticker = builder.attach(|log, cx, _| {
            log.push('t');
            if log.len() == 1 {
                cx.source().restart(5 * SECOND)?;
            }
            Ok(())
        })?;
        assert_eq!(wakeups(&ev, 7 * SECOND), [1, 6, 7].map(Duration::from_secs));
    }
    Ok(())
}
