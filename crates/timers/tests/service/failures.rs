use std::panic::{AssertUnwindSafe, catch_unwind};

use sdevent_timers::{Cause, Stopped, TimerService};

use crate::support::{HOUR, MS, is_over, next, observing, reporting, run_past};

#[test]
fn a_panic_ends_only_its_own_timer_and_is_reported() {
    let (timers, failures) = reporting(TimerService::builder());
    let (callback, ticks) = observing(|_| ());
    timers.every(MS).start(callback).unwrap();
    let once = timers.after(MS).start(|_| panic!("once")).unwrap();
    let periodic = timers.every(MS).start(|cx| panic!("{}", cx.id())).unwrap();

    for (id, message) in [(once, "once".into()), (periodic, periodic.to_string())] {
        let failure = next(&failures);
        assert_eq!(
            (failure.timer, failure.cause),
            (id, Cause::Panicked(message))
        );
    }
    run_past(&timers, 5 * MS);
    assert_eq!(
        (timers.stop(periodic), timers.pending()),
        (Stopped::Unknown, 1)
    );
    assert!(failures.try_recv().is_err());
    ticks.try_iter().for_each(drop);
    next(&ticks);
}

#[test]
fn a_panic_after_destroying_the_instance_is_still_reported() {
    let (timers, failures) = reporting(TimerService::builder());
    let id = timers.after(MS).start(|cx| {
        cx.destroy();
        std::panic::panic_any(7)
    });
    let text = format!("timer {} has ended: it panicked: (no message)", id.unwrap());
    assert_eq!(next(&failures).to_string(), text);
}

#[test]
fn the_thread_outlives_a_panicking_failure_hook() {
    let timers = TimerService::builder().on_failure(|_| panic!("hook"));
    let timers = timers.build().unwrap();
    timers.after(MS).start(|_| panic!("callback")).unwrap();
    run_past(&timers, 2 * MS);
}

#[test]
fn a_destructors_panic_reaches_the_destroyer_once_everything_is_cancelled() {
    struct PanicsOnDrop;
    impl Drop for PanicsOnDrop {
        fn drop(&mut self) {
            panic!("destructor");
        }
    }
    let (timers, failures) = reporting(TimerService::builder());
    let (owned, (callback, fired)) = (PanicsOnDrop, observing(|_| ()));
    timers.after(HOUR).start(|_| drop(owned)).unwrap();
    timers.after(HOUR).start(callback).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| timers.destroy())).is_err());
    assert!(is_over(&fired) && is_over(&failures));
}
