//! Sleeps, timeouts and intervals.

use std::future::pending;
use std::time::Instant;

use futures_lite::StreamExt;
use futures_lite::future::{poll_once, yield_now, zip};
use futures_util::stream::FuturesUnordered;
use sdevent::{
    Accuracy, Boottime, BoottimeAlarm, Clock, Error, Monotonic, Realtime, RealtimeAlarm, Timestamp,
};
use sdevent_async::{event_loop, interval, sleep, sleep_on, sleep_until, spawn, timeout};

use super::*;

const MICROSECOND: Duration = Duration::from_micros(1);

async fn say_after(seconds: u32, text: impl ToString) -> Outcome {
    sleep(seconds * SECOND).await?;
    Ok(say(text))
}

#[test]
fn a_sleep_ends_on_the_microsecond_on_each_clock() {
    fn check<C: Clock>(counts_suspend: bool) {
        let ev = simulated();
        let _task = start(&ev, 0, async {
            sleep_on::<C>(SECOND).await?;
            say('a');
            sleep_until(event_loop()?.now_of::<C>() + SECOND).await?;
            Ok(say('b'))
        });
        assert_eq!(advance(&ev, SECOND - MICROSECOND), "");
        assert_eq!(advance(&ev, MICROSECOND), "a");
        ev.suspend(SECOND).unwrap();
        assert_eq!(drain(&ev) == "b", counts_suspend);
    }
    check::<Monotonic>(false);
    check::<Realtime>(true);
    check::<Boottime>(true);
    check::<RealtimeAlarm>(true);
    check::<BoottimeAlarm>(true);
}

#[test]
fn sleeps_with_an_accuracy_share_a_wake_up() -> Outcome {
    let ev = simulated();
    let _tasks = [1, 2, 3].map(|n| {
        start(&ev, 0, async move {
            sleep(n * SECOND)
                .accuracy(Accuracy::within(9 * SECOND))
                .await?;
            Ok(say(n))
        })
    });
    assert_eq!(advance(&ev, 20 * SECOND), "123");
    assert_eq!(ev.take_wakeups()?.len(), 1);
    Ok(())
}

#[test]
fn a_sleep_counts_from_its_call_in_a_task_and_from_its_first_poll_otherwise() {
    let (ev, outside) = (simulated(), sleep(2 * SECOND));
    let _task = start(&ev, 0, async {
        let inside = sleep(2 * SECOND);
        say_after(1, 'a').await?;
        say(inside.await.map(|()| 'b')?);
        Ok(say(outside.await.map(|()| 'c')?))
    });
    assert_eq!([(); 4].map(|()| advance(&ev, SECOND)), ["a", "b", "", "c"]);
}

#[test]
fn sleeps_that_are_due_together_end_by_priority_however_they_are_polled() {
    let ev = simulated();
    let _tasks = [('c', 1), ('a', -1)].map(|(name, priority)| {
        start(&ev, priority, async move {
            let mut both = FuturesUnordered::from_iter([say_after(1, name), say_after(1, name)]);
            while both.try_next().await?.is_some() {}
            Ok(())
        })
    });
    let _plain = start(&ev, 0, say_after(1, 'b'));
    assert_eq!(advance(&ev, SECOND), "aabcc");
}

#[test]
fn an_urgent_sleep_ends_while_lesser_tasks_are_busy_also_after_a_change_of_priority() -> Outcome {
    let ev = simulated();
    let urgent = start(&ev, 9, async {
        zip(say_after(2, 'x'), say_after(1, '!')).await.0
    });
    drain(&ev);
    urgent.set_priority(-1)?;
    let _busy = start(&ev, 0, async {
        loop {
            yield_now().await;
        }
    });
    steps(&ev, 5);
    ev.elapse(SECOND)?;
    assert_eq!(steps(&ev, 2), "!");
    Ok(())
}

#[test]
fn a_sleep_follows_a_move_to_another_task() {
    let ev = simulated();
    let _first = start(&ev, 0, async {
        let (mut own, mut second) = (sleep(SECOND), sleep(2 * SECOND));
        assert!(poll_once(zip(&mut own, &mut second)).await.is_none());
        spawn(async { Ok(say(own.await.map(|()| 'a')?)) })?.detach();
        spawn(async { Ok(say(second.await.map(|()| 'b')?)) })?.detach();
        Ok(())
    });
    assert_eq!([(); 2].map(|()| advance(&ev, SECOND)), ["a", "b"]);
}

#[test]
fn a_timeout_gives_the_result_or_gives_up_and_leaves_no_wake_up_behind() -> Outcome {
    let ev = simulated();
    let _task = start(&ev, 0, async {
        timeout(5 * SECOND, say_after(1, 'a')).await??;
        timeout(SECOND, say_after(1, 'b')).await??;
        assert_eq!(
            timeout(SECOND, say_after(5, 'x')).await.unwrap_err(),
            Error::TimedOut
        );
        let deadline = event_loop()?.now_of::<Realtime>() + SECOND;
        say(timeout(deadline, pending::<()>()).await.unwrap_err());
        Ok(timeout(Duration::MAX, pending::<()>()).await?)
    });
    assert_eq!(advance(&ev, 60 * SECOND), "abtimed out");
    assert_eq!(ev.take_wakeups()?.len(), 4);
    Ok(())
}

#[test]
fn a_timeout_ends_a_future_that_is_always_ready() -> Outcome {
    finish(&simulated(), async {
        let spin = async {
            loop {
                event_loop().unwrap().elapse(SECOND / 100).unwrap();
                yield_now().await;
            }
        };
        Ok(assert_eq!(
            timeout(SECOND, spin).await,
            Err::<(), _>(Error::TimedOut)
        ))
    })
}

#[test]
fn an_interval_does_not_drift_and_counts_what_a_slow_reader_missed() {
    let ev = simulated();
    let _task = start(&ev, 0, async {
        let (mut ticks, start, mut count) = (interval(SECOND)?, event_loop()?.now(), 0);
        while let Some(tick) = ticks.recv().await? {
            count += 1 + tick.missed;
            say(format!("{count}@{:?} ", event_loop()?.now() - start));
            sleep(if count == 2 {
                SECOND * 9 / 2
            } else {
                SECOND / 3
            })
            .await?;
        }
        Ok(())
    });
    let ticks = advance(&ev, 8 * SECOND);
    assert!(
        ticks.starts_with("1@1s 2@2s ") && ticks.ends_with(" 8@8s "),
        "{ticks}"
    );
}

#[test]
fn instants_convert_both_ways_and_never_early() -> Outcome {
    let (ev, deadline) = (EventLoop::<()>::new()?, Instant::now() + SECOND / 100);
    let time = ev.timestamp_of(deadline);
    assert!(ev.instant_of(time).unwrap() >= deadline);
    ev.block_on(&mut (), async move { Ok(sleep_until(time).await?) })?;
    assert!(Instant::now() >= deadline);

    let (ev, far) = (simulated(), 1000 * PATIENCE);
    let ahead = ev.timestamp_of(Instant::now() + far) - ev.now();
    let back = ev.instant_of(ev.now() + far).unwrap() - Instant::now();
    assert!(
        [ahead, back]
            .iter()
            .all(|span| (far - PATIENCE..=far).contains(span))
    );
    assert_eq!(ev.instant_of(Timestamp::NEVER), None);
    Ok(())
}

#[test]
fn running_a_simulated_loop_whose_tasks_only_sleep_fails_instead_of_hanging() {
    let ev = simulated();
    let _tasks = start(&ev, 0, async {
        yield_now().await;
        let mut ticks = interval(SECOND)?;
        timeout(SECOND, zip(spawn(say_after(1, 'x'))?, ticks.recv()))
            .await?
            .0
    });
    assert_eq!(ev.run(&mut String::new()), Err(Error::WouldHang));
}
