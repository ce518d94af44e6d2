//! Single timers.

use std::time::{Duration, Instant};

use fastrand::Rng;
use sdevent::{Accuracy, ClockId, Enabled, EventLoop, Monotonic, Outcome, Timestamp};
use sdevent_clock::{BootOffset, Window};

use crate::support::*;
use crate::{MICROSECOND, MILLISECOND, advance, simulated, wakeups};

#[test]
fn a_timer_fires_once_at_its_time() -> Outcome {
    let ev = simulated();
    let timer = timer(&ev, 't', 0, SECOND);
    assert_eq!(advance(&ev, SECOND - MICROSECOND), "");
    assert_eq!(advance(&ev, 100 * SECOND), "t");
    assert_eq!(timer.enabled()?, Enabled::Off);
    Ok(())
}

#[test]
fn a_real_timer_wakes_the_loop_and_is_never_early() -> Outcome {
    let ev = Loop::new()?;
    for clock in [ClockId::Monotonic, ClockId::Boottime, ClockId::Realtime].repeat(3) {
        let time = ev.now_on(clock) + 2 * MILLISECOND;
        ev.at_on(clock, time, Accuracy::EXACT)
            .once(move |log, cx, given| {
                assert!(given == time && cx.now_on(clock) >= time);
                Ok(log.push('t'))
            })?;
        assert_eq!(wait_for(&ev, 1), "t");
    }
    Ok(())
}

#[test]
fn a_sleeping_loop_is_not_woken_for_a_postponed_or_cancelled_timer() -> Outcome {
    let (ev, log) = (Loop::new()?, &mut String::new());
    let stale = ['x', 'y'].map(|name| timer(&ev, name, 0, MILLISECOND));
    assert!(!ev.prepare(log)?);
    let [postponed, cancelled] = stale;
    postponed.restart(1000 * SECOND)?;
    drop(cancelled);
    ev.wait(log, Some(Duration::ZERO))?;
    let _timer = timer(&ev, 't', 0, 10 * MILLISECOND);
    assert_eq!((wait_for(&ev, 1), ev.iteration()), ("t".into(), 2));
    Ok(())
}

#[test]
fn a_wait_without_events_lasts_its_whole_timeout() -> Outcome {
    let (ev, start) = (Loop::new()?, Instant::now());
    let _far = timer(&ev, 'x', 0, 1000 * SECOND);
    for _ in 0..2 {
        assert!(!ev.run_once(&mut String::new(), Some(5 * MILLISECOND))?);
    }
    assert!(start.elapsed() >= 10 * MILLISECOND);
    Ok(())
}

#[test]
fn relative_times_count_from_the_call_while_now_stands_still() -> Outcome {
    let ev = simulated();
    let restarted = timer(&ev, 'r', 0, 100 * SECOND).float();
    ev.defer().once(move |_, cx, _| {
        let now = cx.now();
        cx.elapse(2 * SECOND)?;
        assert_eq!(
            (cx.now(), cx.read_clock::<Monotonic>()),
            (now, now + 2 * SECOND)
        );
        timer(cx, 'a', 0, SECOND).float();
        Ok(restarted.restart(2 * SECOND)?)
    })?;
    assert_eq!(wakeups(&ev, 10 * SECOND), [3 * SECOND, 4 * SECOND]);
    Ok(())
}

#[test]
fn now_moves_with_each_iteration_of_a_batch() -> Outcome {
    let ev = EventLoop::<Vec<Timestamp>>::simulated()?;
    assert!(!ev.has_polled());
    for _ in 0..3 {
        ev.defer().once(|times, cx, _| {
            times.push(cx.now());
            Ok(cx.elapse(SECOND)?)
        })?;
    }
    let (start, mut times) = (ev.now(), Vec::new());
    ev.run_until_idle(&mut times)?;
    assert_eq!(times, [0, 1, 2].map(|seconds| start + seconds * SECOND));
    assert!(ev.has_polled());
    Ok(())
}

#[test]
fn restarting_turns_a_spent_timer_on_but_setting_its_time_does_not() -> Outcome {
    let ev = simulated();
    let timer = timer(&ev, 't', 0, Duration::ZERO);
    assert_eq!(drain(&ev), "t");
    timer.set_time(ev.now() + SECOND)?;
    assert_eq!(advance(&ev, SECOND), "");
    timer.restart(SECOND)?;
    assert_eq!(timer.time()?, ev.now() + SECOND);
    assert_eq!(advance(&ev, 5 * SECOND), "t");
    Ok(())
}

#[test]
fn an_overdue_timer_that_is_on_fires_again_and_again() -> Outcome {
    let ev = simulated();
    let timer = ev.at(Timestamp::<Monotonic>::ZERO, Accuracy::DEFAULT);
    let _timer = timer.enabled(Enabled::On).attach(say('t'))?;
    assert_eq!(steps(&ev, 3), "ttt");
    Ok(())
}

#[test]
fn a_timer_set_to_never_does_not_fire() -> Outcome {
    let ev = simulated();
    let timer = timer(&ev, 'x', 0, SECOND);
    timer.set_time(Timestamp::NEVER)?;
    assert_eq!(advance(&ev, Duration::MAX), "");
    Ok(())
}

#[test]
fn changing_the_accuracy_moves_the_wake_up() -> Outcome {
    let ev = simulated();
    let timer = timer(&ev, 't', 0, SECOND);
    let wide = Accuracy::within(7200 * SECOND);
    timer.set_accuracy(wide)?;
    assert_eq!(
        (timer.accuracy()?, timer.clock()?),
        (wide, ClockId::Monotonic)
    );
    assert_eq!(wakeups(&ev, 10_000 * SECOND), [7200 * SECOND]);
    Ok(())
}

#[test]
fn every_wake_up_is_the_one_that_the_live_timers_call_for() -> Outcome {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let span = |rng: &mut Rng| {
            let bits = rng.u32(1..28);
            Duration::from_micros(rng.u64(1..1 << bits))
        };
        let (ev, offset) = (simulated(), span(rng));
        ev.set_boot_offset(offset)?;
        let timers: Vec<_> = (0..30).map(|_| timer(&ev, 't', 0, span(rng))).collect();
        for _ in 0..30 {
            for timer in timers
                .iter()
                .filter(|_| rng.u8(..5) == 0)
                .collect::<Vec<_>>()
            {
                timer.restart(span(rng))?;
                timer.set_accuracy(Accuracy::within(span(rng)))?;
            }
            let mut live = Vec::new();
            for timer in timers.iter().filter(|it| it.enabled() != Ok(Enabled::Off)) {
                let earliest = timer.time()?.as_micros();
                let latest = earliest + timer.accuracy()?.as_micros();
                live.push(Window { earliest, latest });
            }
            let Some(window) = live.iter().copied().reduce(Window::merge) else {
                continue;
            };
            let wake = Timestamp::from_micros(BootOffset::new(offset).sleep_between(window));
            let due = live.iter().filter(|it| it.earliest <= wake.as_micros());
            assert_eq!(
                advance(&ev, wake - ev.now()).len(),
                due.count(),
                "seed {seed}"
            );
            assert_eq!(ev.take_wakeups()?, [wake], "seed {seed}");
        }
    }
    Ok(())
}

#[test]
fn of_many_moves_the_last_counts_and_a_removed_timer_refuses_them() -> Outcome {
    let ev = simulated();
    let gone = timer(&ev, 'x', 0, SECOND);
    gone.remove();
    let (heir, moved) = (timer(&ev, 'h', 0, 9 * SECOND), timer(&ev, 'm', 0, SECOND));
    for time in (2..200).rev().map(|seconds| ev.now() + seconds * SECOND) {
        moved.set_time(time)?;
        assert_eq!(
            [gone.set_time(time), gone.handle().set_time(time)],
            [const { Err(sdevent::Error::Stale) }; 2]
        );
    }
    assert_eq!(heir.time()? - moved.time()?, 7 * SECOND);
    assert_eq!(wakeups(&ev, 300 * SECOND), [2 * SECOND, 9 * SECOND]);
    Ok(())
}

#[test]
fn a_timer_takes_nothing_over_from_the_one_dropped_before_it() -> Outcome {
    for seed in 0..200 {
        let (ev, mut rng) = (simulated(), Rng::with_seed(seed));
        let (mut timers, start) = (Vec::new(), ev.now());
        for name in 'a'..='z' {
            let (seconds, priority) = (rng.u32(1..4) * 30, rng.i64(0..2));
            let accuracy = [Accuracy::EXACT, Accuracy::from_micros(2)][rng.usize(..2)];
            let timer = ev.at(start + seconds * SECOND, accuracy).priority(priority);
            let timer = timer.attach(say(name))?;
            assert_eq!(
                (timer.accuracy()?, timer.priority()?.0),
                (accuracy, priority)
            );
            timers.push(((seconds, priority, name), timer));
            if rng.bool() {
                let dropped = timers.swap_remove(rng.usize(..timers.len())).1.handle();
                assert!(!dropped.exists());
            }
        }
        assert_eq!(ev.snapshot()?.sources.len(), timers.len());
        timers.sort_by_key(|(order, _)| *order);
        let expected: String = timers.iter().map(|((.., name), _)| name).collect();
        assert_eq!(advance(&ev, 100 * SECOND), expected, "seed {seed}");
    }
    Ok(())
}

#[test]
fn a_dropped_timer_wakes_nobody() {
    let ev = simulated();
    let _kept = timer(&ev, 'k', 0, 9 * SECOND);
    drop(timer(&ev, 'x', 0, 5 * SECOND));
    assert_eq!(wakeups(&ev, 20 * SECOND), [9 * SECOND]);
}

#[test]
fn a_timer_does_not_take_over_the_clock_of_the_one_dropped_before_it() -> Outcome {
    let ev = simulated();
    let on = |clock, seconds: u32| {
        let time = ev.now_on(clock) + seconds * SECOND;
        ev.at_on(clock, time, Accuracy::EXACT).attach(say('t'))
    };
    let _first = on(ClockId::Boottime, 5)?;
    drop(on(ClockId::Monotonic, 5)?);
    let second = on(ClockId::Boottime, 9)?;
    assert_eq!(second.clock()?, ClockId::Boottime);
    Ok(assert_eq!(
        wakeups(&ev, 20 * SECOND),
        [5 * SECOND, 9 * SECOND]
    ))
}

#[test]
fn a_timer_that_has_fired_keeps_no_loop_from_exiting_on_idle() -> Outcome {
    let (ev, mut log) = (simulated(), String::new());
    let _timer = timer(&ev, 't', 0, Duration::ZERO);
    ev.set_exit_on_idle(true);
    Ok(assert_eq!((ev.run(&mut log)?.0, &*log), (0, "t")))
}
