use std::collections::HashSet;
use std::time::Duration;

use sdevent_timers::{ServiceHandle, Stopped};

use crate::support::{Gate, HOUR, MS, is_over, next, observing, run_past, service};

#[test]
fn stopping_a_pending_timer_drops_its_callback_uncalled() {
    let (timers, (callback, fired)) = (service(), observing(|_| ()));
    let id = timers.after(HOUR).start(callback).unwrap();
    assert_eq!(timers.stop(id), Stopped::Prevented);
    assert!(is_over(&fired));
    assert_eq!((timers.stop(id), timers.pending()), (Stopped::Unknown, 0));
}

#[test]
fn a_timer_that_is_due_behind_a_running_callback_can_still_be_stopped() {
    let (timers, (holds, gate)) = (service(), Gate::new());
    let (callback, fired) = observing(|_| ());
    let (starts_both, ids) = {
        let mut both = Some((holds, callback));
        observing(move |cx| {
            let (holds, callback) = both.take().unwrap();
            cx.after(Duration::ZERO).start(holds).unwrap();
            cx.after(Duration::ZERO).start(callback).unwrap()
        })
    };
    timers.after(MS).start(starts_both).unwrap();
    next(&gate.entered);
    assert_eq!(timers.stop(next(&ids)), Stopped::Prevented);
    gate.open();
    run_past(&timers, MS);
    assert!(is_over(&fired));
}

#[test]
fn a_running_periodic_timer_finishes_its_call_and_never_runs_again() {
    let (timers, (callback, gate)) = (service(), Gate::new());
    let id = timers.every(MS).start(callback).unwrap();
    next(&gate.entered);
    assert_eq!(timers.pending(), 1);
    assert_eq!((timers.stop(id), timers.pending()), (Stopped::Running, 0));
    assert!(!timers.reschedule(id, MS));
    gate.open();
    run_past(&timers, 5 * MS);
    assert!(is_over(&gate.entered));
    assert_eq!(timers.stop(id), Stopped::Unknown);
}

#[test]
fn the_waiting_stop_returns_only_when_the_callback_is_gone() {
    let (timers, (callback, gate)) = (service(), Gate::new());
    let id = timers.after(MS).start(callback).unwrap();
    next(&gate.entered);
    assert!(gate.is_awaited_by(|| _ = timers.stop_and_wait(id)));
}

#[test]
fn the_waiting_stop_does_not_wait_for_another_timer() {
    let (timers, (callback, gate)) = (service(), Gate::new());
    let other = timers.after(HOUR).start(|_| {}).unwrap();
    timers.after(MS).start(callback).unwrap();
    next(&gate.entered);
    assert_eq!(timers.stop_and_wait(other), Stopped::Prevented);
    assert_eq!(timers.stop_and_wait(other), Stopped::Unknown);
}

#[test]
fn the_waiting_stop_never_waits_on_itself() {
    let (timers, (callback, seen)) = (service(), observing(|cx| cx.stop_and_wait(cx.id())));
    timers.every(MS).start(callback).unwrap();
    assert_eq!(next(&seen), Stopped::Running);
    run_past(&timers, 5 * MS);
    assert!(is_over(&seen));
}

#[test]
fn a_stale_id_or_number_reaches_no_later_timer() {
    let (timers, mut ids) = (service(), HashSet::new());
    for _ in 0..1_000 {
        let id = timers.after(HOUR).start(|_| {}).unwrap();
        assert!(ids.insert(id));
        assert_eq!(timers.stop_by_number(id.number()), Stopped::Prevented);
    }
    timers.after(HOUR).start(|_| {}).unwrap();
    for id in ids {
        assert_eq!(timers.stop(id), Stopped::Unknown);
        assert_eq!(timers.stop_by_number(id.number()), Stopped::Unknown);
        assert!(!timers.reschedule(id, MS));
    }
    assert_eq!(timers.pending(), 1);
}

#[test]
fn an_id_reaches_no_timer_of_another_instance() {
    let instances = [service(), service()];
    let [id, _] = (instances.each_ref()).map(|timers| timers.after(HOUR).start(|_| {}).unwrap());
    assert_eq!(instances[1].stop(id), Stopped::Unknown);
    assert!(!instances[1].reschedule(id, MS));
    assert_eq!(instances[1].pending(), 1);
}

#[test]
fn a_callbacks_destructor_may_use_the_instance() {
    struct StartsAnother(ServiceHandle);
    impl Drop for StartsAnother {
        fn drop(&mut self) {
            _ = self.0.after(HOUR).start(|_| {});
        }
    }
    let timers = service();
    let [stopped, fired, periodic, destroyed] = [(); 4].map(|()| StartsAnother(timers.handle()));
    timers.stop(timers.after(HOUR).start(|_| drop(stopped)).unwrap());
    timers.after(MS).start(|_| drop(fired)).unwrap();
    let stops_itself = move |cx: &sdevent_timers::Context| {
        let _owned = &periodic;
        cx.stop(cx.id());
    };
    timers.every(MS).start(stops_itself).unwrap();
    run_past(&timers, 2 * MS);
    assert_eq!(timers.pending(), 3);

    timers.after(HOUR).start(|_| drop(destroyed)).unwrap();
    timers.destroy();
    assert_eq!(timers.pending(), 0);
}
