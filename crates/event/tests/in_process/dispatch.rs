//! The order in which sources run, one promise at a time.

use std::time::Duration;

use sdevent::kind::{Defer, Io};
use sdevent::{Accuracy, Enabled, Events, Outcome, Realtime, Source, Timestamp};

use crate::support::*;
use crate::{MICROSECOND, MILLISECOND, simulated};

/// More timers than one slice of catching up can move.
const CROWD: u32 = 20_000;

pub(crate) fn defers(ev: &Loop, names: &str, priority: i64) -> Vec<Source<Defer>> {
    names
        .chars()
        .map(|name| defer(ev, name, priority))
        .collect()
}

/// Runs for as long as `flag` is raised, or with `EDGE` once for each raise.
pub(crate) fn watcher(
    ev: &Loop,
    name: char,
    priority: i64,
    flag: &Flag,
    how: Events,
) -> Source<Io<Flag>> {
    let watcher = ev.io(flag.clone(), Events::IN | how).priority(priority);
    watcher.attach(move |log, _, _| Ok(log.push(name))).unwrap()
}

#[test]
fn one_iteration_runs_one_handler() {
    let ev = simulated();
    let _all = defers(&ev, "abc", 0);
    assert_eq!((steps(&ev, 1), ev.iteration()), ("a".into(), 1));
    assert_eq!((steps(&ev, 2), ev.iteration()), ("bc".into(), 3));
}

#[test]
fn priorities_are_strict_over_all_64_bits() {
    let ev = simulated();
    let _last = defer(&ev, 'e', i64::MAX);
    let _timer = timer(&ev, 'd', 1 << 40, Duration::ZERO);
    let _normal = defer(&ev, 'c', 0);
    let _reader = reader(&ev, 'b', i64::MIN + 1, &Flag::raised());
    let _first = timer(&ev, 'a', i64::MIN, Duration::ZERO);
    assert_eq!(drain(&ev), "abcde");
}

#[test]
fn a_busy_source_starves_the_less_urgent_but_not_its_equals() {
    let ev = simulated();
    let _starved = defer(&ev, 'x', 1);
    let _busy = ['a', 'b'].map(|name| watcher(&ev, name, 0, &Flag::raised(), Events::IN));
    assert_eq!(steps(&ev, 6), "ababab");
}

#[test]
fn a_reply_beats_its_own_timeout() -> Outcome {
    let (ev, reply) = (simulated(), Flag::lowered());
    let _both = (timer(&ev, 't', 0, SECOND), reader(&ev, 'r', 0, &reply));
    ev.elapse(2 * SECOND)?;
    reply.raise();
    assert_eq!(drain(&ev), "rt");
    Ok(())
}

#[test]
fn due_timers_go_by_deadline_and_then_by_creation_across_clocks() -> Outcome {
    let ev = simulated();
    let wall = |name, delay| {
        ev.after_on::<Realtime>(delay, Accuracy::EXACT)
            .attach(say(name))
    };
    let _timers = (
        wall('d', 3 * SECOND)?,
        timer(&ev, 'b', 0, 2 * SECOND),
        wall('c', 2 * SECOND)?,
        timer(&ev, 'a', 0, SECOND),
    );
    ev.elapse(5 * SECOND)?;
    assert_eq!(drain(&ev), "abcd");
    Ok(())
}

#[test]
fn a_timer_without_delay_takes_turns_with_a_readable_descriptor() -> Outcome {
    for ev in [Loop::new()?, simulated()] {
        let _busy = watcher(&ev, 'f', 0, &Flag::raised(), Events::IN);
        let _timer = ev
            .after(Duration::ZERO, Accuracy::EXACT)
            .attach(|log, cx, _| {
                log.push('t');
                Ok(cx.source().restart(Duration::ZERO)?)
            })?;
        assert_eq!(steps(&ev, 8), "ftftftft");
    }
    Ok(())
}

#[test]
fn an_event_does_not_outlive_its_source_or_pass_to_the_next_in_its_slot() -> Outcome {
    let ev = simulated();
    let first = ev.io(Flag::raised(), Events::IN).enabled(Enabled::Oneshot);
    let victim = std::rc::Rc::new(std::cell::Cell::new(None));
    let shared = victim.clone();
    let _first = first.attach(move |log, cx, _| {
        drop(shared.take());
        shared.set(Some(reader(cx, 'c', 0, &Flag::lowered())));
        Ok(log.push('a'))
    })?;
    victim.set(Some(reader(&ev, 'b', 0, &Flag::raised())));
    assert_eq!(drain(&ev), "a");
    Ok(())
}

#[test]
fn a_crowd_of_due_timers_runs_in_order_and_catching_up_counts_no_iterations() -> Outcome {
    let ev = sdevent::EventLoop::<Vec<Timestamp>>::simulated()?;
    for number in 0..CROWD {
        let delay = SECOND + MICROSECOND * (number * 7919 % CROWD);
        ev.after(delay, Accuracy::EXACT)
            .once(|times, _, time| Ok(times.push(time)))?;
    }
    ev.elapse(2 * SECOND)?;
    let mut times = Vec::new();
    run_until(&ev, &mut times, |times| times.len() == CROWD as usize);
    assert!(times.is_sorted());
    assert_eq!(ev.iteration(), CROWD.into());
    Ok(())
}

fn crowd(ev: &Loop) -> Vec<Source<sdevent::kind::Timer>> {
    (0..CROWD)
        .map(|number| timer(ev, '.', 0, SECOND + MICROSECOND * number))
        .collect()
}

#[test]
fn an_urgent_timer_behind_a_crowd_of_due_ones_runs_first() -> Outcome {
    for in_batch in [false, true] {
        let ev = simulated();
        let _timers = (crowd(&ev), timer(&ev, 'u', -1, SECOND + 50 * MILLISECOND));
        let _batch = defers(&ev, "abc", 0);
        steps(&ev, in_batch.into());
        ev.elapse(2 * SECOND)?;
        assert_eq!(steps(&ev, 1), "u");
    }
    Ok(())
}

#[test]
fn a_ready_descriptor_does_not_wait_for_all_of_a_crowd_to_be_sorted() -> Outcome {
    let ev = simulated();
    let (crowd, _reader) = (crowd(&ev), reader(&ev, 'r', 0, &Flag::raised()));
    ev.elapse(2 * SECOND)?;
    assert_eq!(steps(&ev, 1), "r");
    assert!(!crowd[CROWD as usize - 1].is_pending()?);
    assert_eq!(drain(&ev).len(), CROWD as usize);
    Ok(())
}

#[test]
fn a_less_urgent_source_waits_for_all_of_a_crowd() -> Outcome {
    let ev = simulated();
    let _all = (crowd(&ev), defers(&ev, "ab", 1));
    ev.elapse(2 * SECOND)?;
    assert_eq!(drain(&ev).find('a'), Some(CROWD as usize));
    Ok(())
}
