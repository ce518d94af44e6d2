//! Polls that are skipped while equals take their turns, and what must not be missed meanwhile.

use std::thread::sleep;
use std::time::Duration;

use sdevent::kind::Defer;
use sdevent::{Enabled, Events, Outcome, Source, Waker};

use crate::dispatch::{defers, watcher};
use crate::support::*;
use crate::{MILLISECOND, advance, simulated};

/// A batch at `priority` that has gone on long enough to get its own set of urgent descriptors.
fn long_batch(ev: &Loop, priority: i64) -> Vec<Source<Defer>> {
    let members = defers(ev, &".".repeat(200), priority);
    assert_eq!(steps(ev, 100), ".".repeat(100));
    members
}

#[test]
fn a_batch_is_not_polled_for_its_equals() -> Outcome {
    let (ev, flag) = (simulated(), Flag::lowered());
    let (late, _batch) = (reader(&ev, 'r', 0, &flag), defers(&ev, "abc", 0));
    assert_eq!(steps(&ev, 1), "a");
    flag.raise();
    assert_eq!(steps(&ev, 2), "bc");
    assert!(!late.is_pending()?);
    assert_eq!(drain(&ev), "r");
    Ok(())
}

#[test]
fn nothing_joins_a_batch() -> Outcome {
    let (ev, flag) = (simulated(), Flag::lowered());
    let (late, _batch) = (reader(&ev, 'r', 0, &flag), defers(&ev, "ab", 0));
    assert_eq!(steps(&ev, 1), "a");
    flag.raise();
    let _newcomer = defer(&ev, 'c', 0);
    assert_eq!(steps(&ev, 2), "bc");
    assert!(late.is_pending()?);
    Ok(())
}

#[test]
fn a_long_batch_checks_only_the_urgent_descriptors() -> Outcome {
    let (ev, urgent, equal) = (simulated(), Flag::lowered(), Flag::lowered());
    let (_urgent, late) = (reader(&ev, 'u', -1, &urgent), reader(&ev, 'e', 0, &equal));
    let _batch = long_batch(&ev, 0);
    equal.raise();
    urgent.raise();
    assert_eq!(steps(&ev, 3), "u..");
    assert!(!late.is_pending()?);
    Ok(())
}

#[test]
fn an_urgent_wait_for_exceptions_needs_no_full_poll() -> Outcome {
    let (ev, urgent, equal) = (simulated(), Flag::lowered(), Flag::lowered());
    let (source, late) = (
        watcher(&ev, 'u', -1, &urgent, Events::PRI),
        reader(&ev, 'e', 0, &equal),
    );
    source.set_events(Events::IN | Events::PRI)?;
    let _batch = long_batch(&ev, 0);
    equal.raise();
    urgent.raise();
    assert_eq!(steps(&ev, 2), "uu");
    source.set_events(Events::PRI)?;
    assert_eq!(steps(&ev, 2), "..");
    source.set_events(Events::IN)?;
    assert_eq!(steps(&ev, 2), "uu");
    drop(source);
    assert_eq!(steps(&ev, 2), "..");
    assert!(!late.is_pending()?);
    Ok(())
}

#[test]
fn urgent_descriptors_can_come_change_and_go_during_a_long_batch() -> Outcome {
    let (ev, flag) = (simulated(), Flag::lowered());
    let _quiet = reader(&ev, 'q', -1, &Flag::lowered());
    let _batch = long_batch(&ev, 0);
    let source = watcher(&ev, 'u', -1, &flag, Events::OUT);
    assert_eq!(steps(&ev, 2), "uu");
    source.set_events(Events::IN)?;
    assert_eq!(steps(&ev, 2), "..");
    flag.raise();
    source.set_priority(1)?;
    assert_eq!(steps(&ev, 2), "..");
    source.set_priority(-2)?;
    assert_eq!(steps(&ev, 2), "uu");
    drop(source);
    assert_eq!(steps(&ev, 2), "..");
    Ok(())
}

#[test]
fn an_urgent_edge_is_reported_at_once_and_only_once() {
    let (ev, flag) = (simulated(), Flag::lowered());
    let _edge = watcher(&ev, 'e', -1, &flag, Events::EDGE);
    let _batch = long_batch(&ev, 0);
    for _ in 0..3 {
        flag.raise();
        assert_eq!(steps(&ev, 3), "e..");
    }
    assert_eq!(drain(&ev), ".".repeat(94));
}

#[test]
fn batches_nest_more_deeply_than_there_are_urgent_sets() {
    let (ev, flag) = (simulated(), Flag::lowered());
    let _urgent = reader(&ev, 'u', -1, &flag);
    let mut batches: Vec<_> = (0..7).rev().map(|level| long_batch(&ev, level)).collect();
    while !batches.is_empty() {
        flag.raise();
        assert_eq!(steps(&ev, 2), "u.");
        batches.pop();
    }
}

#[test]
fn an_urgent_timer_and_the_time_move_on_during_a_batch() -> Outcome {
    let ev = simulated();
    let (_urgent, _batch) = (timer(&ev, 'u', -1, SECOND), defers(&ev, "abc", 0));
    assert_eq!(steps(&ev, 1), "a");
    ev.elapse(SECOND)?;
    assert_eq!(drain(&ev), "ubc");
    Ok(())
}

/// A batch with one member left, during which a check for urgent timers came across the timer `t`.
fn batch_with_held_timer(ev: &Loop) -> Outcome<Source<sdevent::kind::Timer>> {
    timer(ev, 'x', -1, 1000 * SECOND).float();
    defers(ev, "abc", 0)
        .into_iter()
        .for_each(|it| _ = it.float());
    assert_eq!(steps(ev, 1), "a");
    let held = timer(ev, 't', 0, Duration::ZERO);
    assert_eq!(steps(ev, 1), "b");
    assert!(!held.is_pending()?);
    Ok(held)
}

#[test]
fn a_timer_that_comes_due_in_a_batch_runs_before_the_loop_sleeps() -> Outcome {
    let ev = Loop::new()?;
    let _held = batch_with_held_timer(&ev)?;
    assert_eq!(wait_for(&ev, 2), "ct");
    Ok(())
}

#[test]
fn a_timer_that_comes_due_in_a_batch_wakes_a_host() -> Outcome {
    let (ev, log) = (Loop::new()?, &mut String::new());
    let _held = batch_with_held_timer(&ev)?;
    assert_eq!(steps(&ev, 1), "c");
    assert!(ev.prepare(log)? || is_readable(ev.fd()?, FOREVER));
    Ok(())
}

#[test]
fn a_reply_beats_a_timeout_that_came_due_in_a_batch() -> Outcome {
    let ev = simulated();
    let _held = batch_with_held_timer(&ev)?;
    let _reply = reader(&ev, 'r', 0, &Flag::raised());
    assert_eq!(drain(&ev), "crt");
    Ok(())
}

#[test]
fn a_timer_that_came_due_in_a_batch_can_be_promoted() -> Outcome {
    let ev = simulated();
    let held = batch_with_held_timer(&ev)?;
    held.set_priority(-5)?;
    assert_eq!(drain(&ev), "tc");
    Ok(())
}

#[test]
fn a_timer_that_came_due_in_a_batch_can_be_postponed() -> Outcome {
    let ev = simulated();
    let held = batch_with_held_timer(&ev)?;
    held.restart(SECOND)?;
    assert_eq!(drain(&ev), "c");
    assert_eq!(advance(&ev, SECOND), "t");
    Ok(())
}

#[test]
fn a_source_that_a_skipped_poll_missed_runs_first_if_promoted_before_dispatch() -> Outcome {
    let (ev, flag, log) = (simulated(), Flag::lowered(), &mut String::new());
    let (missed, _batch) = (reader(&ev, 'r', 1, &flag), defers(&ev, "abc", 0));
    assert_eq!(steps(&ev, 1), "a");
    flag.raise();
    assert!(ev.prepare(log)?);
    missed.set_priority(-1)?;
    ev.dispatch(log)?;
    assert_eq!(log, "r");
    Ok(())
}

#[test]
fn a_batch_that_vanishes_before_dispatch_leaves_priorities_strict() -> Outcome {
    let (ev, flag, log) = (simulated(), Flag::lowered(), &mut String::new());
    let _rest = (reader(&ev, 'r', 1, &flag), defer(&ev, 'z', 2));
    let batch = defers(&ev, "abc", 0);
    assert_eq!(steps(&ev, 1), "a");
    flag.raise();
    assert!(ev.prepare(log)?);
    drop(batch);
    ev.dispatch(log)?;
    assert_eq!(log, "r");
    Ok(())
}

// The handlers below make no call on the loop, which then checks least.

#[test]
fn an_urgent_timer_interrupts_a_quiet_batch() -> Outcome {
    let ev = Loop::new()?;
    let _all = (defers(&ev, "abc", 0), timer(&ev, 'u', -1, 20 * MILLISECOND));
    let first = steps(&ev, 1);
    sleep(21 * MILLISECOND);
    assert!((first + &steps(&ev, 1)).contains('u'));
    Ok(())
}

#[test]
fn an_urgent_wake_up_interrupts_a_quiet_batch() -> Outcome {
    let (ev, waker) = (simulated(), Waker::new()?);
    let urgent = ev.woken_by(&waker).priority(-1).attach(say('u'))?;
    let _all = (urgent, defers(&ev, "abcd", 0));
    assert_eq!(steps(&ev, 2), "ab");
    waker.wake();
    Ok(assert_eq!(steps(&ev, 3), "ucd"))
}

#[test]
fn a_limit_that_trips_in_a_quiet_batch_ends_on_time() -> Outcome {
    let ev = Loop::new()?;
    let busy = ev
        .defer()
        .enabled(Enabled::On)
        .ratelimit(50 * MILLISECOND, 1);
    let busy = busy
        .on_ratelimit_expiry(|log, _| Ok(log.push('e')))
        .attach(say('l'))?;
    // The window can end between two runs on a busy machine.
    loop {
        assert_eq!(steps(&ev, 1), "l");
        let _batch = defers(&ev, "abc", 0);
        if steps(&ev, 1).is_empty() {
            sleep(51 * MILLISECOND);
            assert_eq!(steps(&ev, 1), "ea");
            return Ok(assert!(!busy.is_ratelimited()?));
        }
    }
}

#[test]
fn prepare_callbacks_run_throughout_a_quiet_batch() -> Outcome {
    let ev = simulated();
    let _prepared = ev
        .post()
        .priority(1)
        .prepare(|log, _| Ok(log.push('p')))
        .attach(say('x'))?;
    let _batch = defers(&ev, "abc", 0);
    assert_eq!(steps(&ev, 3), "papbpc");
    Ok(())
}

#[test]
fn the_watchdog_is_fed_throughout_a_quiet_batch() -> Outcome {
    let ev = Loop::new()?;
    let (manager, _folder) = crate::simulation::watchdog(&ev, MILLISECOND)?;
    let _batch = defers(&ev, "abc", 0);
    for _ in 0..3 {
        sleep(MILLISECOND);
        steps(&ev, 1);
        assert_eq!(crate::simulation::pings(&manager), 1);
    }
    Ok(())
}

#[test]
fn the_time_moves_throughout_a_quiet_batch() -> Outcome {
    let ev = Loop::new()?;
    let _batch = defers(&ev, "abc", 0);
    let times = [(); 3].map(|()| {
        sleep(MILLISECOND);
        steps(&ev, 1);
        ev.now()
    });
    assert!(times.is_sorted_by(|earlier, later| earlier < later));
    Ok(())
}

#[test]
fn an_exit_cuts_a_batch_short() -> Outcome {
    let ev = simulated();
    let _all = (defers(&ev, "abc", 0), ev.on_exit().attach(say('e'))?);
    assert_eq!(steps(&ev, 1), "a");
    ev.exit(0)?;
    assert_eq!((steps(&ev, 2), ev.iteration()), ("e".into(), 2));
    Ok(())
}

#[test]
fn a_due_timer_that_is_moved_in_a_quiet_batch_leaves_it() -> Outcome {
    let ev = simulated();
    let later = ev.now() + SECOND;
    let timers = ['a', 'b', 'c'].map(|name| timer(&ev, name, 0, Duration::ZERO));
    // The first move makes room to note the next.
    timers[0].set_time(ev.now())?;
    assert_eq!(steps(&ev, 1), "a");
    timers[1].set_time(later)?;
    assert_eq!(
        (steps(&ev, 2), advance(&ev, SECOND)),
        ("c".into(), "b".into())
    );
    Ok(())
}
