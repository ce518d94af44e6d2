//! Snapshots and statistics.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use sdevent::kind::Defer;
use sdevent::{ClockId, Enabled, Outcome, Source};

use crate::support::*;
use crate::{MILLISECOND, simulated};

fn slow(ev: &Loop, name: &str, time: Duration) -> Source<Defer> {
    let source = ev.defer().description(name);
    source.attach(move |_, cx, _| Ok(cx.elapse(time)?)).unwrap()
}

#[test]
fn a_snapshot_prints_each_source_on_one_line() -> Outcome {
    let ev = simulated();
    let _spent = defer(&ev, 'd', 0);
    drain(&ev);
    ev.set_statistics(true);
    let busy = ev.defer().enabled(Enabled::On).ratelimit(SECOND, 1);
    let _limited = busy.description("two\nlines").attach(say('b'))?;
    let _waiting = (
        timer(&ev, 't', -5, 3 * SECOND),
        reader(&ev, 'r', 7, &Flag::lowered()),
    );
    drain(&ev);
    let _pending = slow(&ev, "flush", SECOND);
    let expected = r"KIND         PRIORITY STATE           DUE IN     RUNS NAME
defer               0 off                  -        - #1
defer               0 limited              -        1 two\nlines
timer              -5 oneshot         3.000s        - #3
io                  7 on                   -        - #4
defer               0 pending              -        - flush";
    assert_eq!(ev.snapshot()?.to_string(), expected);
    Ok(())
}

#[test]
fn only_a_timer_that_will_fire_has_a_deadline() -> Outcome {
    let ev = simulated();
    let timer = timer(&ev, 't', 0, SECOND);
    let deadline = || ev.snapshot().map(|snapshot| snapshot.sources[0].deadline);
    let clock = ClockId::Monotonic;
    assert_eq!(deadline()?, Some((clock, ev.now_on(clock) + SECOND)));
    timer.set_enabled(Enabled::Off)?;
    assert_eq!(deadline()?, None);
    Ok(())
}

#[test]
fn statistics_count_runs_and_times_and_name_the_slowest() -> Outcome {
    let ev = simulated();
    let (quick, slowest) = (slow(&ev, "quick", MILLISECOND), slow(&ev, "slow", SECOND));
    ev.set_statistics(true);
    drain(&ev);
    drop(slowest);
    quick.set_enabled(Enabled::Oneshot)?;
    drain(&ev);
    let statistics = ev.statistics().unwrap();
    let (all, own) = (statistics.handlers, ev.snapshot()?.sources[0].times);
    assert_eq!(
        (all.dispatches, all.total, all.longest),
        (3, 1002 * MILLISECOND, SECOND)
    );
    assert_eq!((own.dispatches, own.total), (2, 2 * MILLISECOND));
    assert_eq!(
        statistics.slowest.unwrap().to_string(),
        r#"defer source "slow" ran for 1s"#
    );
    Ok(())
}

#[test]
fn nothing_is_counted_while_statistics_are_off() -> Outcome {
    let ev = simulated();
    let _source = slow(&ev, "slow", SECOND);
    ev.set_statistics(true);
    ev.set_statistics(false);
    drain(&ev);
    assert_eq!(
        (ev.statistics(), ev.snapshot()?.sources[0].times.dispatches),
        (None, 0)
    );
    Ok(())
}

#[test]
fn the_hook_hears_of_slow_handlers_only_even_if_they_removed_their_source() -> Outcome {
    let (ev, heard) = (simulated(), Rc::new(RefCell::new(Vec::new())));
    let sink = Rc::clone(&heard);
    ev.on_slow_handler(SECOND, move |run| sink.borrow_mut().push(run.to_string()));
    let _quick = slow(&ev, "quick", SECOND - MILLISECOND);
    ev.defer()
        .description("gone")
        .once(|_, cx, _| Ok(cx.elapse(SECOND)?))?;
    drain(&ev);
    assert_eq!(*heard.borrow(), [r#"defer source "gone" ran for 1s"#]);
    Ok(())
}
