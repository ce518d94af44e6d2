//! A task is a source.

use std::io::Write;
use std::os::unix::net::UnixStream;

use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures_lite::StreamExt;
use futures_lite::future::yield_now;
use sdevent::{Enabled, Events, SourceKind};
use sdevent_async::{event_loop, sleep, spawn};

use super::*;

async fn repeat(name: char) -> Outcome {
    loop {
        say(name);
        yield_now().await;
    }
}

#[test]
fn tasks_and_callbacks_run_by_priority() -> Outcome {
    let ev = simulated();
    let _tasks = [('d', 9), ('a', -9), ('c', 1)]
        .map(|(name, priority)| start(&ev, priority, async move { Ok(say(name)) }));
    ev.defer().once(|log, _, ()| Ok(log.push('b')))?;
    assert_eq!(drain(&ev), "abcd");
    Ok(())
}

#[test]
fn one_poll_is_one_iteration_and_ready_tasks_take_turns() {
    let ev = simulated();
    let _tasks = ['a', 'b', 'c'].map(|name| start(&ev, 0, repeat(name)));
    assert_eq!(steps(&ev, 300), "abc".repeat(100));
}

fn ping_pong(ev: &Loop) -> [Task; 2] {
    async fn answer(mut input: UnboundedReceiver<()>, output: UnboundedSender<()>) -> Outcome {
        while input.next().await.is_some() {
            say('.');
            output.unbounded_send(())?;
        }
        Ok(())
    }
    let ((ping, pings), (pong, pongs)) = (unbounded(), unbounded());
    ping.unbounded_send(()).unwrap();
    [answer(pings, pong), answer(pongs, ping)].map(|future| start(ev, 0, future))
}

#[test]
fn tasks_that_wake_each_other_delay_an_equal_for_a_bounded_time_and_the_more_urgent_not_at_all()
-> Outcome {
    for (priority, most) in [(0, 34), (-1, 0)] {
        for phase in 0..40 {
            let (ev, (ours, mut theirs)) = (simulated(), UnixStream::pair()?);
            let _tasks = ping_pong(&ev);
            let input = ev.io(ours, Events::IN).priority(priority);
            let _input = input.attach(|log, _, _| Ok(log.push('!')))?;
            steps(&ev, phase);
            theirs.write_all(b"x")?;
            let turns = steps(&ev, 100).find('!');
            assert!(turns.is_some_and(|turns| turns <= most), "{turns:?}");
        }
    }
    Ok(())
}

#[test]
fn a_rate_limit_counts_polls() -> Outcome {
    let ev = simulated();
    let task = ev.task().ratelimit(SECOND, 3).spawn(repeat('x'))?;
    assert_eq!(drain(&ev), "xxx");
    assert!(task.is_ratelimited()?);
    assert_eq!(advance(&ev, 2 * SECOND), "xxxxxx");
    Ok(())
}

#[test]
fn a_task_that_is_paused_or_off_loses_no_wake() -> Outcome {
    for pauses in [true, false] {
        let (ev, (sender, mut receiver)) = (simulated(), unbounded::<char>());
        let task = start(&ev, 0, async move {
            say(receiver.next().await.unwrap());
            sleep(SECOND).await?;
            Ok(say('b'))
        });
        let run = |runs| match (pauses, runs) {
            (true, true) => task.resume(),
            (true, false) => task.pause(),
            (false, true) => task.set_enabled(Enabled::On),
            (false, false) => task.set_enabled(Enabled::Off),
        };
        drain(&ev);
        sender.unbounded_send('a')?;
        run(false)?;
        assert_eq!(drain(&ev), "");
        run(true)?;
        assert_eq!(drain(&ev), "a");
        run(false)?;
        assert_eq!(advance(&ev, 2 * SECOND), "");
        run(true)?;
        assert_eq!(drain(&ev), "b");
    }
    Ok(())
}

#[test]
fn a_task_is_one_named_line_of_the_snapshot() -> Outcome {
    let ev = simulated();
    let sleeps = async { Ok(futures_lite::future::or(sleep(SECOND), sleep(SECOND)).await?) };
    let task = ev.task().description("janitor").priority(7).spawn(sleeps)?;
    drain(&ev);
    assert_eq!(task.kind()?, SourceKind::Other("task"));
    assert_eq!(ev.sources().count(), 1);
    let snapshot = ev.snapshot()?.to_string();
    let line = snapshot.lines().find(|line| line.contains("janitor"));
    assert!(line.is_some_and(|line| line.contains("task")), "{snapshot}");
    Ok(())
}

#[test]
fn a_spawned_task_has_its_parents_priority_and_the_loops_state() {
    let ev = simulated();
    let _parent = start(&ev, 5, async {
        let child = spawn(async { Ok(say("child")) })?;
        say(format!("{} ", child.priority()?.0));
        child.await
    });
    assert_eq!(drain(&ev), "5 child");
}

#[test]
fn misusing_the_state_is_an_error() -> Outcome {
    let outside = with_state(|_: &mut String| ()).unwrap_err();
    assert!(outside.to_string().contains("only inside a task"));
    assert_eq!(spawn(async { Ok(()) }).unwrap_err(), outside);
    finish(&simulated(), async {
        let wrong = with_state(|_: &mut u32| ()).unwrap_err();
        assert!(wrong.to_string().contains("another type"));
        let nested = with_state(|_: &mut String| with_state(|_: &mut String| ()))?;
        assert!(nested.unwrap_err().to_string().contains("nested"));
        Ok(())
    })
}

#[test]
fn a_task_can_run_another_loop() {
    let ev = simulated();
    let _outer = start(&ev, 0, async {
        let inner = simulated();
        let _inner = start(&inner, 0, repeat('i'));
        say(steps(&inner, 2));
        yield_now().await;
        Ok(say(*event_loop()? == inner))
    });
    assert_eq!(drain(&ev), "iifalse");
}

#[test]
fn a_waiting_task_keeps_the_loop_from_exiting_on_idle() {
    let ev = simulated();
    ev.set_exit_on_idle(true);
    start(&ev, 0, async { Ok(sleep(SECOND).await?) }).detach();
    drain(&ev);
    assert_eq!(ev.exit_code(), None);
    advance(&ev, SECOND);
    assert_eq!(ev.exit_code(), Some(0));
}
