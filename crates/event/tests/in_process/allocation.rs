//! What the loop allocates, counted for each thread apart.

use sdevent::{Accuracy, Enabled, EventLoop, Events, Outcome, Received, Waker};
use sdevent_test_support::heap::{Counting, thread_allocations, thread_bytes};

use crate::support::*;
use crate::{MICROSECOND, MILLISECOND, simulated};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How often `round` allocates, once it has warmed up.
fn steady_allocations(mut round: impl FnMut() -> Outcome) -> Outcome<usize> {
    (0..500).try_for_each(|_| round())?;
    let before = thread_allocations();
    (0..500).try_for_each(|_| round())?;
    Ok(thread_allocations() - before)
}

#[test]
fn dispatching_allocates_nothing() -> Outcome {
    let (ev, runs) = (EventLoop::<u32>::simulated()?, &mut 0);
    let flags = [-1, 0, 0, 0, 1].map(|priority| (priority, Flag::lowered()));
    for (priority, flag) in flags.clone() {
        let source = ev
            .io(flag, Events::IN)
            .priority(priority)
            .description("reader");
        let source = source.attach(|runs, _, (flag, _)| {
            flag.lower();
            Ok(*runs += 1)
        });
        source?.float();
    }
    let (waker, (sender, receiver)) = (Waker::new()?, sdevent::bounded_channel::<u32>(4)?);
    let count = |runs: &mut u32| Ok(*runs += 1);
    let _woken = ev.woken_by(&waker).attach(move |runs, _, _| count(runs))?;
    let _channel = ev
        .channel(receiver)
        .attach(|runs, _, received| match received {
            Received::Messages(messages) => Ok(*runs += messages.sum::<u32>()),
            Received::Closed => Ok(()),
        })?;
    let _tick = ev
        .every(MILLISECOND, Accuracy::EXACT)
        .priority(-1)
        .attach(move |runs, _, _| count(runs))?;
    let _post = ev
        .post()
        .priority(9)
        .prepare(|_, _| Ok(()))
        .attach(move |runs, _, _| count(runs))?;
    let busy = ev.defer().enabled(Enabled::On).ratelimit(MILLISECOND, 1);
    let _limited = busy.attach(move |runs, _, _| count(runs))?;
    let oneshot = ev
        .io(Flag::raised(), Events::IN)
        .attach(move |runs, _, _| count(runs))?;
    let allocations = steady_allocations(|| {
        flags.iter().for_each(|(_, flag)| flag.raise());
        waker.wake();
        sender.try_send(1)?;
        oneshot.set_enabled(Enabled::Oneshot)?;
        ev.elapse(MILLISECOND)?;
        Ok(ev.run_until_idle(runs)?)
    })?;
    assert_eq!((allocations, *runs), (0, 11_000));
    Ok(())
}

#[test]
fn sleeping_on_real_time_allocates_nothing() -> Outcome {
    let (ev, fired) = (EventLoop::<bool>::new()?, &mut false);
    let timer = ev
        .after(SECOND, Accuracy::EXACT)
        .attach(|fired, _, _| Ok(*fired = true))?;
    let allocations = steady_allocations(|| {
        timer.restart(20 * MICROSECOND)?;
        *fired = false;
        Ok(run_until(&ev, fired, |&fired| fired))
    })?;
    assert_eq!(allocations, 0);
    Ok(())
}

#[test]
fn postponing_or_replacing_a_timer_allocates_nothing() -> Outcome {
    let ev = simulated();
    let mut timers: Vec<_> = (1..=8)
        .map(|number| timer(&ev, 'x', 0, number * SECOND))
        .collect();
    let allocations = steady_allocations(|| {
        timers.rotate_left(1);
        timers[0].restart(9 * SECOND)?;
        timers[1] = timer(&ev, 'x', 0, 5 * SECOND);
        Ok(())
    })?;
    assert_eq!(allocations, 0);
    Ok(())
}

#[test]
fn cancelled_timers_do_not_pile_up() {
    let ev = simulated();
    let _early = timer(&ev, 'x', 0, SECOND);
    let churn = |count| {
        for number in 0..count {
            let accuracy = Accuracy::within(5000 * SECOND);
            let late = ev
                .after((2 + number) * SECOND, accuracy)
                .priority(i64::from(number));
            drop(late.attach(say('x')));
        }
    };
    churn(10);
    let before = thread_bytes();
    churn(100_000);
    assert_eq!(thread_bytes(), before);
}

#[test]
fn memory_returns_after_a_peak_of_timers() {
    let ev = simulated();
    let before = thread_bytes();
    let add = |number| timer(&ev, 'x', number, SECOND + number as u32 * MILLISECOND);
    let crowd: Vec<_> = (0..60_000).map(|number| add(number % 6000)).collect();
    let peak = thread_bytes() - before;
    // In any other order the table keeps its addresses, and returns pages behind the allocator's back.
    crowd.into_iter().rev().for_each(drop);
    assert!(
        thread_bytes() - before < peak / 8,
        "{} of {peak}",
        thread_bytes() - before
    );
}

#[test]
fn memory_that_repeated_peaks_have_kept_returns_before_a_sleep() -> Outcome {
    let (ev, before, large) = (Loop::new()?, thread_bytes(), [1_u8; 900]);
    let add = || {
        let idle = ev.defer().enabled(Enabled::Off);
        idle.attach(move |log, _, _| Ok(log.push(large[log.len()].into())))
    };
    for _ in 0..3 {
        drop((0..8000).map(|_| add()).collect::<Result<Vec<_>, _>>()?);
    }
    let busy = thread_bytes() - before;
    ev.run_once(&mut String::new(), Some(MICROSECOND))?;
    let idle = thread_bytes() - before;
    Ok(assert!(idle < busy / 2, "{idle} of {busy}"))
}

#[test]
fn a_dropped_loop_leaves_nothing() {
    let before = thread_bytes();
    let ev = simulated();
    let own = timer(&ev, 't', 3, SECOND);
    ev.defer().once(move |_, _, _| Ok(drop(own))).unwrap();
    reader(&ev, 'r', 0, &Flag::raised()).float();
    drop(ev);
    assert_eq!(thread_bytes(), before);
}

#[test]
fn a_large_handler_that_has_no_destructor_is_freed() -> Outcome {
    let (before, ev, large) = (thread_bytes(), simulated(), [1_u8; 5000]);
    let handler = ev
        .defer()
        .attach(move |log, _, _| Ok(log.push(large[log.len()].into())))?;
    drop((handler, ev));
    Ok(assert_eq!(thread_bytes(), before))
}

#[test]
fn a_wide_accuracy_goes_with_its_timer() {
    let left_after_a_crowd = |accuracy| {
        let (ev, before) = (simulated(), thread_bytes());
        let add = || ev.after(SECOND, accuracy);
        let plain = (0..1000).map(|_| add().attach(say('x')));
        let named = (0..1000).map(|_| add().description("named").attach(say('x')));
        drop(plain.chain(named).collect::<Vec<_>>());
        thread_bytes() - before
    };
    let wide = left_after_a_crowd(Accuracy::within(5000 * SECOND));
    assert!(wide - left_after_a_crowd(Accuracy::DEFAULT) < 1000);
}

#[test]
fn named_sources_that_pass_through_a_crowds_slots_leave_no_memory_behind() -> sdevent::Result<()> {
    let ev = simulated();
    let mut crowd: Vec<_> = (0..40_000).map(|_| timer(&ev, 'x', 0, SECOND)).collect();
    let mut visit = |at: usize| {
        crowd[at].set_description("visitor")?;
        crowd[at].remove();
        Ok(crowd[at] = timer(&ev, 'x', 0, SECOND))
    };
    visit(4_000)?;
    let before = thread_bytes();
    (2..10).try_for_each(|step| visit(step * 4_000))?;
    Ok(assert!(
        thread_bytes() - before < 10_000,
        "{}",
        thread_bytes() - before
    ))
}
