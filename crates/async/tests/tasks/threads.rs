//! Wakers on other threads, and work that blocks.

use std::future::poll_fn;
use std::sync::mpsc;
use std::task::Poll;
use std::thread;

use futures_channel::mpsc::channel;
use futures_channel::oneshot;
use futures_lite::StreamExt;
use sdevent::Panicked;
use sdevent_async::{blocking, sleep, timeout};

use super::*;

#[test]
fn no_wake_from_another_thread_is_lost() -> Outcome {
    let (sender, receiver) = channel::<u64>(0);
    for mut sender in [sender.clone(), sender.clone(), sender] {
        thread::spawn(move || {
            for number in 1..=1000 {
                futures_lite::future::block_on(poll_fn(|cx| sender.poll_ready(cx))).unwrap();
                sender.start_send(number).unwrap();
            }
        });
    }
    let sum = timeout(PATIENCE, receiver.fold(0, |sum, number| sum + number));
    assert_eq!(
        finish(&Loop::new()?, async { Ok(sum.await?) })?,
        3 * 500_500
    );
    Ok(())
}

#[test]
fn a_waker_that_outlives_its_task_or_its_loop_wakes_nobody() {
    let ev = simulated();
    let waker = finish(&ev, poll_fn(|cx| Poll::Ready(Ok(cx.waker().clone())))).unwrap();
    let count_polls = poll_fn(|_| {
        say('p');
        Poll::Pending
    });
    let _successor = start(&ev, 0, count_polls);
    assert_eq!(drain(&ev), "p");
    let inside = waker.clone();
    let _waking = start(&ev, 0, async { Ok(inside.wake()) });
    waker.wake_by_ref();
    assert_eq!(drain(&ev), "");
    drop(ev);
    thread::spawn(|| waker.wake()).join().unwrap();
}

#[test]
fn a_wake_between_iterations_reaches_a_host() -> Outcome {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let (ev, (sender, receiver)) = (Loop::new()?, oneshot::channel());
    let _task = start(&ev, 0, async { Ok(say(receiver.await?)) });
    let mut fds = [PollFd::from_borrowed_fd(ev.fd()?, PollFlags::IN)];
    steps(&ev, 2);
    assert!(!ev.prepare(&mut String::new())?);
    assert_eq!(poll(&mut fds, Some(&Timespec::default()))?, 0);
    sender.send('a').unwrap();
    assert_eq!(poll(&mut fds, Some(&Timespec::default()))?, 1);
    Ok(())
}

#[test]
fn simulated_time_waits_for_blocking_work() {
    let ev = simulated();
    let _task = start(&ev, 0, async {
        loop {
            say(blocking(|_| thread::sleep(SECOND / 500))
                .await
                .map(|()| 'x')?);
            sleep(60 * SECOND).await?;
        }
    });
    assert_eq!(advance(&ev, 600 * SECOND), "x".repeat(11));
}

#[test]
fn blocking_work_returns_its_panic_and_hears_of_being_dropped() -> Outcome {
    let ((began, has_begun), (told, was_told)) = (oneshot::channel(), mpsc::channel());
    finish(&Loop::new()?, async {
        let panicked = blocking::<()>(|_| panic!("expected")).await.unwrap_err();
        assert!(panicked.is::<Panicked>());
        let _work = blocking(move |cancellation| {
            began.send(()).unwrap();
            while !cancellation.is_cancelled() {
                thread::yield_now();
            }
            told.send(()).unwrap();
        });
        Ok(has_begun.await?)
    })?;
    Ok(was_told.recv_timeout(PATIENCE)?)
}
