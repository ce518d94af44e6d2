use std::sync::mpsc;

use sdevent_timers::{Context, Error, Stopped, TimerService, TimerThread};

use crate::support::{Gate, HOUR, MS, is_over, next, observing, reporting, run_past, service};

#[test]
fn an_instance_can_be_destroyed_straight_after_creation() {
    for _ in 0..200 {
        let handle = service().handle();
        assert_eq!(handle.after(MS).start(|_| {}), Err(Error::Destroyed));
    }
}

#[test]
fn destroying_drops_every_callback_and_hook_though_clones_remain() {
    let (timers, failures) = reporting(TimerService::builder());
    let (clone, (callback, fired)) = (timers.clone(), observing(|_| ()));
    let id = timers.every(HOUR).start(callback).unwrap();
    timers.destroy();
    assert!(is_over(&fired) && is_over(&failures));
    assert_eq!((clone.stop(id), clone.pending()), (Stopped::Unknown, 0));
    assert_eq!(clone.every(MS).start(|_| {}), Err(Error::Destroyed));
}

#[test]
fn only_the_last_clone_destroys() {
    let timers = service();
    drop(timers.clone());
    run_past(&timers, MS);
}

#[test]
fn destroying_waits_for_a_running_callback_also_on_a_shared_thread() {
    let thread = TimerThread::new().unwrap();
    for builder in [
        TimerService::builder(),
        TimerService::builder().thread(&thread),
    ] {
        let (timers, (callback, gate)) = (builder.build().unwrap(), Gate::new());
        timers.every(MS).start(callback).unwrap();
        next(&gate.entered);
        assert!(gate.is_awaited_by(|| drop(timers)));
    }
}

#[test]
fn a_callback_can_destroy_its_own_instance() {
    let (timers, (callback, fired)) = (service(), observing(|_| ()));
    timers.after(HOUR).start(callback).unwrap();
    let (callback, seen) = observing(move |cx| {
        cx.destroy();
        (is_over(&fired), cx.after(MS).start(|_| {}))
    });
    timers.every(MS).start(callback).unwrap();
    assert_eq!(Vec::from_iter(seen), [(true, Err(Error::Destroyed))]);
}

#[test]
fn a_callback_can_drop_the_last_clone() {
    let (timers, (hand_over, handed)) = (service(), mpsc::channel::<TimerService>());
    let (callback, seen) = observing(move |cx| {
        drop(next(&handed));
        cx.after(MS).start(|_| {})
    });
    timers.every(MS).start(callback).unwrap();
    hand_over.send(timers).unwrap();
    assert_eq!(Vec::from_iter(seen), [Err(Error::Destroyed)]);
}

#[test]
fn stopping_the_timer_that_owns_the_last_clone_destroys_the_instance() {
    let timers = service();
    let (handle, clone) = (timers.handle(), timers.clone());
    let id = timers.after(HOUR).start(|_: &Context| drop(clone)).unwrap();
    drop(timers);
    assert_eq!(handle.stop(id), Stopped::Prevented);
    assert_eq!(handle.after(MS).start(|_| {}), Err(Error::Destroyed));
}
