use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use sdevent_timers::{Accuracy, ClockId, Context, Error, TimerService};

use crate::support::{HOUR, MS, is_over, next, observing, run_past, service, wait_until};

#[test]
fn a_one_shot_fires_once_and_not_early_on_each_clock() {
    for clock in [ClockId::Monotonic, ClockId::Boottime, ClockId::Realtime] {
        let timers = TimerService::builder().clock(clock).build().unwrap();
        let start = Instant::now();
        let (callback, fired) = observing(move |cx| (cx.id(), cx.clock(), start.elapsed()));
        let id = timers.after(5 * MS).start(callback).unwrap();
        let (own_id, own_clock, elapsed) = next(&fired);
        assert_eq!((own_id, own_clock, timers.pending()), (id, clock, 0));
        assert!(elapsed >= 5 * MS);
        run_past(&timers, 10 * MS);
        assert!(is_over(&fired));
    }
}

#[test]
fn an_earlier_deadline_wakes_a_thread_that_sleeps_for_a_later_one() {
    let timers = service();
    timers.after(HOUR).start(|_| {}).unwrap();
    thread::sleep(10 * MS);
    run_past(&timers, MS);
    assert_eq!(timers.pending(), 1);
}

#[test]
fn there_is_no_cap_and_equal_delays_fire_in_the_order_of_starting() {
    let (timers, (sender, fired)) = (service(), mpsc::channel());
    for number in 0..100_000 {
        let sender = sender.clone();
        let callback = move |_: &Context| sender.send(number).unwrap();
        timers.after(50 * MS).start(callback).unwrap();
    }
    drop(sender);
    assert!(fired.iter().eq(0..100_000));
}

#[test]
fn a_timer_with_slack_joins_an_exact_ones_wake_up() {
    let (timers, (callback, fired)) = (service(), observing(|_| ()));
    let lax = timers.after(MS).accuracy(Accuracy::within(HOUR));
    lax.start(callback).unwrap();
    run_past(&timers, 5 * MS);
    assert_eq!(fired.try_recv(), Ok(()));
}

#[test]
fn a_fixed_rate_timer_accounts_for_every_tick_through_slow_calls() {
    const PERIOD: Duration = Duration::from_millis(2);
    let (timers, before) = (service(), Instant::now());
    let (callback, calls) = observing(|cx| {
        let call = (cx.missed() as u32, Instant::now());
        thread::sleep(PERIOD * 5 / 2);
        call
    });
    timers.every(PERIOD).start(callback).unwrap();
    let after = Instant::now();

    let (mut ticks, mut last_return) = (0, after);
    for (missed, entered) in calls.iter().take(20) {
        ticks += 1 + missed;
        assert!(entered >= before + PERIOD * ticks, "a tick came early");
        assert!(last_return < after + PERIOD * (ticks + 1), "ticks drifted");
        last_return = entered + PERIOD * 5 / 2;
    }
}

#[test]
fn a_fixed_delay_timer_rests_for_its_period_after_each_call() {
    let (callback, calls) = observing(|cx| {
        let entered = Instant::now();
        thread::sleep(6 * MS);
        (cx.missed(), entered, Instant::now())
    });
    let timers = service();
    timers.every(3 * MS).fixed_delay().start(callback).unwrap();
    let calls: Vec<_> = calls.iter().take(5).collect();
    for [(_, _, returned), (missed, entered, _)] in calls.array_windows() {
        assert!(*entered >= *returned + 3 * MS);
        assert_eq!(*missed, 0);
    }
}

#[test]
fn the_first_tick_can_come_before_a_whole_period() {
    let (timers, (callback, ticks)) = (service(), observing(|_| ()));
    timers.every(HOUR).first_after(MS).start(callback).unwrap();
    run_past(&timers, 10 * MS);
    assert_eq!((ticks.try_iter().count(), timers.pending()), (1, 1));
}

#[test]
fn a_period_under_a_microsecond_is_refused() {
    let timers = service();
    let started = timers.every(Duration::from_nanos(999)).start(|_| {});
    assert_eq!((started, timers.pending()), (Err(Error::PeriodTooShort), 0));
}

#[test]
fn an_endless_delay_waits_to_be_rescheduled() {
    let (timers, (callback, fired)) = (service(), observing(|_| ()));
    let id = timers.after(Duration::MAX).start(callback).unwrap();
    run_past(&timers, MS);
    assert!(fired.try_recv().is_err() && timers.reschedule(id, Duration::ZERO));
    next(&fired);
}

#[test]
fn a_callback_can_start_stop_reschedule_and_count() {
    let (timers, (callback, fired)) = (service(), observing(|_| ()));
    let doomed = timers.after(HOUR).start(|_| {}).unwrap();
    let hastened = timers.after(HOUR).start(callback).unwrap();
    let (callback, seen) = observing(move |cx| {
        cx.stop(doomed);
        cx.after(HOUR).start(|_| {}).unwrap();
        (cx.reschedule(hastened, MS), cx.pending())
    });
    timers.after(MS).start(callback).unwrap();
    assert_eq!(next(&seen), (true, 2));
    next(&fired);
}

#[test]
fn a_periodic_callback_can_choose_its_next_delay() {
    let (callback, retries) = observing(|cx| cx.reschedule(cx.id(), MS));
    let timers = service();
    timers.every(HOUR).first_after(MS).start(callback).unwrap();
    assert!((0..3).all(|_| next(&retries)));
}

#[test]
fn a_one_shot_cannot_be_rescheduled_once_it_has_begun() {
    let (timers, (callback, seen)) = (service(), observing(|cx| cx.reschedule(cx.id(), MS)));
    let id = timers.after(MS).start(callback).unwrap();
    assert!(!next(&seen) && !timers.reschedule(id, MS));
    wait_until(|| is_over(&seen));
}
