//! Handles, sets and `main`.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;

use sdevent::{Error, Exit};
use sdevent_async::{Async, Cancelled, TaskSet, run, sleep, spawn, timeout};

use super::*;

async fn hold(token: Rc<()>) -> Outcome {
    let _token = token;
    pending().await
}

async fn say_after(seconds: u32) -> Outcome {
    sleep(seconds * SECOND).await?;
    Ok(say(seconds))
}

#[test]
fn awaiting_gives_the_result_however_large_and_whenever_it_came() -> Outcome {
    finish(&simulated(), async {
        let early = spawn(async { Ok([7_u8; 5000]) })?;
        assert_eq!(spawn(async { Ok(Rc::new(3)) })?.await?, Rc::new(3));
        assert!(early.is_finished());
        Ok(assert_eq!(early.await?, [7; 5000]))
    })
}

#[test]
fn dropping_cancels_at_once_and_detaching_does_not() {
    let (ev, token) = (simulated(), Rc::new(()));
    let tasks = [
        start(&ev, 0, hold(token.clone())),
        start(&ev, 0, say_after(1)),
    ];
    start(&ev, 0, say_after(2)).detach();
    drain(&ev);
    drop(tasks);
    assert_eq!(Rc::strong_count(&token), 1);
    assert_eq!(advance(&ev, 9 * SECOND), "2");
    assert_eq!(
        (ev.take_wakeups().unwrap().len(), ev.sources().count()),
        (1, 0)
    );
}

#[test]
fn dropping_the_loop_drops_its_tasks() {
    let (ev, token) = (simulated(), Rc::new(()));
    let inner = start(&ev, 0, hold(token.clone()));
    start(&ev, 0, inner).detach();
    drain(&ev);
    drop(ev);
    assert_eq!(Rc::strong_count(&token), 1);
}

#[test]
fn whoever_awaits_a_task_hears_of_its_removal() {
    let ev = simulated();
    let task = start(&ev, 0, pending());
    let handle = (*task).clone();
    let _joiner = start(&ev, 0, async {
        Ok(say(task.await.unwrap_err().is::<Cancelled>()))
    });
    drain(&ev);
    handle.remove();
    assert_eq!(drain(&ev), "true");
}

#[test]
fn a_task_that_drops_its_own_handle_ends_at_its_next_wait() {
    for sleeps in [true, false] {
        let (ev, own) = (simulated(), Rc::new(Cell::new(None)));
        let inside = Rc::clone(&own);
        own.set(Some(start(&ev, 0, async move {
            drop(inside.take());
            say('a');
            let (reader, _writer) = std::io::pipe()?;
            match sleeps {
                true => sleep(SECOND).await?,
                false => Async::new(reader)?.readable().await?,
            }
            Ok(say('b'))
        })));
        assert_eq!(advance(&ev, 2 * SECOND), "a");
        assert_eq!(Rc::strong_count(&own), 1);
    }
}

#[test]
fn a_set_forgets_finished_tasks_and_is_joined_when_the_last_has_ended() {
    let ev = simulated();
    let _owner = start(&ev, 0, async {
        let mut set = TaskSet::new();
        [3, 1, 2]
            .into_iter()
            .try_for_each(|n| set.spawn(say_after(n)))?;
        sleep(SECOND * 3 / 2).await?;
        say(format!("({})", set.len()));
        set.join().await;
        Ok(say('.'))
    });
    assert_eq!(advance(&ev, 3 * SECOND), "1(2)23.");
}

#[test]
fn a_set_is_cancelled_together() {
    for drops in [true, false] {
        let ev = simulated();
        let _owner = start(&ev, 0, async move {
            let mut set = TaskSet::new();
            [1, 3, 4]
                .into_iter()
                .try_for_each(|n| set.spawn(say_after(n)))?;
            say(timeout(2 * SECOND, set.join()).await.unwrap_err());
            match drops {
                true => drop(set),
                false => set.cancel(),
            }
            pending().await
        });
        assert_eq!(advance(&ev, 9 * SECOND), "1timed out");
        assert_eq!(ev.sources().count(), 1);
    }
}

#[test]
fn main_ends_the_loop_with_its_result_after_the_exit_sources() -> Outcome {
    assert_eq!(run(async |_| Ok(()))?, Exit(0));
    let cut_short = run(async |ev| {
        ev.exit(3)?;
        pending().await
    });
    assert_eq!(cut_short?, Exit(3));
    let cleaned = Rc::new(Cell::new(false));
    let cleans = Rc::clone(&cleaned);
    let failed = run(async move |ev| {
        ev.on_exit().once(move |_, _, _| Ok(cleans.set(true)))?;
        Err("no config".into())
    });
    assert_eq!(
        (&*failed.unwrap_err().to_string(), cleaned.get()),
        ("no config", true)
    );
    Ok(())
}

#[test]
fn block_on_returns_when_the_loop_exits_first() -> Outcome {
    let ev = simulated();
    ev.defer().once(|_, cx, ()| Ok(cx.exit(0)?))?;
    let error = finish::<()>(&ev, pending()).unwrap_err();
    assert_eq!(error.downcast_ref(), Some(&Error::Finished));
    Ok(())
}
