use std::sync::mpsc::{self, Receiver};
use std::thread;

use sdevent::EventLoop;
use sdevent_timers::{Cause, Expiry, Failure, Stopped, TimerService};

use crate::support::{Gate, HOUR, MS, PATIENCE, is_over, next, observing, reporting};

fn posting() -> (TimerService, Receiver<Expiry>, Receiver<Failure>) {
    let (queue, expiries) = mpsc::channel();
    let builder = TimerService::builder().post_to(move |expiry| _ = queue.send(expiry));
    let (timers, failures) = reporting(builder);
    (timers, expiries, failures)
}

#[test]
fn a_posted_callback_runs_on_the_thread_that_runs_its_expiry() {
    let (timers, expiries, _) = posting();
    let (callback, ran_on) = observing(|_| thread::current().id());
    let id = timers.after(MS).start(callback).unwrap();
    let expiry = next(&expiries);
    assert_eq!((expiry.id(), timers.pending()), (id, 1));
    assert!(expiry.run());
    assert_eq!(
        (next(&ran_on), timers.pending()),
        (thread::current().id(), 0)
    );
}

#[test]
fn stopping_rescheduling_and_destroying_each_void_a_posted_expiry() {
    let (timers, expiries, failures) = posting();
    let post = || {
        let id = timers.after(MS).start(|_| panic!("it ran")).unwrap();
        (id, next(&expiries))
    };
    let [stopped, moved, moved_too, destroyed] = [(); 4].map(|()| post());
    assert_eq!(timers.stop(stopped.0), Stopped::Prevented);
    assert!(timers.reschedule(moved.0, HOUR) && timers.reschedule(moved_too.0, HOUR));
    assert!(!stopped.1.run() && !moved.1.run());
    drop(moved_too);
    assert_eq!(timers.pending(), 3);
    timers.destroy();
    assert!(!destroyed.1.run() && is_over(&failures));
}

#[test]
fn a_slow_consumer_gets_one_expiry_and_the_count_of_missed_ticks() {
    let ((timers, expiries, _), (callback, missed)) = (posting(), observing(|cx| cx.missed()));
    timers.every(MS).start(callback).unwrap();
    let expiry = next(&expiries);
    thread::sleep(20 * MS);
    assert!(expiries.try_recv().is_err());
    assert!(expiry.run() && next(&missed) >= 20);
    assert!(next(&expiries).run());
}

#[test]
fn dropping_an_expiry_ends_its_timer_and_is_reported() {
    let ((timers, expiries, failures), (callback, fired)) = (posting(), observing(|_| ()));
    let id = timers.every(MS).start(callback).unwrap();
    drop(next(&expiries));
    let failure = next(&failures);
    assert_eq!((failure.timer, failure.cause), (id, Cause::Discarded));
    assert!(is_over(&fired) && timers.pending() == 0);
}

#[test]
fn destroying_waits_for_a_callback_on_a_worker() {
    let ((timers, expiries, _), (callback, gate)) = (posting(), Gate::new());
    timers.after(MS).start(callback).unwrap();
    thread::spawn(move || next(&expiries).run());
    next(&gate.entered);
    assert!(gate.is_awaited_by(|| drop(timers)));
}

#[test]
fn a_loop_runs_what_is_posted_to_it_and_is_left_when_the_instance_ends() {
    let ev = EventLoop::<()>::new().unwrap();
    ev.set_exit_on_idle(true);
    let timers = TimerService::builder().post_to_loop(&ev).unwrap();
    let (timers, mut ticks) = (timers.build().unwrap(), 0);
    let (callback, ran_on) = observing(move |cx| {
        ticks += 1;
        if ticks == 3 {
            cx.destroy();
        }
        thread::current().id()
    });
    timers.every(MS).start(callback).unwrap();
    while ev.state() != sdevent::State::Finished {
        assert!(ev.run_once(&mut (), Some(PATIENCE)).unwrap());
    }
    assert_eq!(Vec::from_iter(ran_on), [thread::current().id(); 3]);
}

#[test]
fn a_timer_whose_loop_is_gone_is_reported() {
    let ev = EventLoop::<()>::new().unwrap();
    let (timers, failures) = reporting(TimerService::builder().post_to_loop(&ev).unwrap());
    drop(ev);
    timers.every(MS).start(|_| {}).unwrap();
    assert_eq!(
        (next(&failures).cause, timers.pending()),
        (Cause::Discarded, 0)
    );
}
