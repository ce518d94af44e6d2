//! Channels and wakers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::mpsc::{self, TrySendError};
use std::thread;

use sdevent::kind::Channel;
use sdevent::{
    Enabled, Error, EventLoop, Outcome, Received, Receiver, Source, Waker, bounded_channel,
    unbounded_channel,
};

use crate::simulated;
use crate::support::*;

/// Logs up to `appetite` messages and a `|` for each run, or a `.` for the end.
fn listen(ev: &Loop, receiver: Receiver<char>, appetite: usize) -> Source<Channel<char>> {
    let source = ev
        .channel(receiver)
        .attach(move |log, _, received| match received {
            Received::Messages(messages) => Ok(log.extend(messages.take(appetite).chain(['|']))),
            Received::Closed => Ok(log.push('.')),
        });
    source.unwrap()
}

#[test]
fn a_burst_takes_one_run_and_the_last_senders_end_is_an_event() -> Outcome {
    let (ev, (sender, receiver)) = (simulated(), unbounded_channel()?);
    "abc".chars().try_for_each(|message| sender.send(message))?;
    let (source, clone) = (listen(&ev, receiver, usize::MAX), sender.clone());
    drop(sender);
    assert_eq!(drain(&ev), "abc|");
    clone.send('d')?;
    drop(clone);
    assert_eq!(
        (drain(&ev), source.enabled()?),
        ("d|.".into(), Enabled::Off)
    );
    Ok(())
}

#[test]
fn messages_that_the_handler_leaves_come_again() -> Outcome {
    let (ev, (sender, receiver)) = (simulated(), unbounded_channel()?);
    let _source = listen(&ev, receiver, 2);
    "abcde"
        .chars()
        .try_for_each(|message| sender.send(message))?;
    assert_eq!(drain(&ev), "ab|cd|e|");
    Ok(())
}

#[test]
fn a_full_or_abandoned_channel_gives_the_message_back() -> Outcome {
    let (ev, (sender, receiver)) = (simulated(), bounded_channel(1)?);
    let source = listen(&ev, receiver, 1);
    sender.try_send('a')?;
    assert_eq!(sender.try_send('b'), Err(TrySendError::Full('b')));
    assert_eq!(drain(&ev), "a|");
    sender.try_send('c')?;
    drop(source);
    assert_eq!(sender.send('d'), Err(mpsc::SendError('d')));
    Ok(())
}

#[test]
fn a_flood_does_not_starve_an_equal() -> Outcome {
    let (ev, (sender, receiver)) = (simulated(), unbounded_channel()?);
    sender.send(())?;
    let _flood = ev.channel(receiver).attach(move |log, _, received| {
        if let Received::Messages(mut messages) = received {
            messages.try_for_each(|()| sender.send(()))?;
        }
        Ok(log.push('c'))
    })?;
    let equal = ev.io(Flag::raised(), sdevent::Events::IN);
    let _equal = equal.attach(|log, _, _| Ok(log.push('e')))?;
    assert_eq!(steps(&ev, 6), "cecece");
    Ok(())
}

#[test]
fn every_message_of_racing_senders_arrives_in_order() -> Outcome {
    const EACH: u32 = 1000;
    for channel in [unbounded_channel()?, bounded_channel(2)?] {
        let (ev, (sender, receiver)) = (EventLoop::<([u32; 3], bool)>::new()?, channel);
        let _source = ev
            .channel(receiver)
            .attach(|(counts, closed), _, received| {
                let Received::Messages(messages) = received else {
                    return Ok(*closed = true);
                };
                for (thread, number) in messages {
                    assert_eq!(
                        std::mem::replace(&mut counts[thread as usize], number + 1),
                        number
                    );
                }
                Ok(())
            })?;
        for (thread, sender) in (0_u8..).zip([sender.clone(), sender.clone(), sender]) {
            thread::spawn(move || (0..EACH).try_for_each(|number| sender.send((thread, number))));
        }
        let mut state = Default::default();
        run_until(&ev, &mut state, |&(_, closed)| closed);
        assert_eq!(state.0, [EACH; 3]);
    }
    Ok(())
}

#[test]
fn a_sender_that_waits_for_each_answer_always_wakes_the_loop() -> Outcome {
    let (ev, (sender, receiver)) = (EventLoop::<u32>::new()?, unbounded_channel()?);
    let (answer, answers) = mpsc::channel();
    let _source = ev.channel(receiver).attach(move |count, _, received| {
        if let Received::Messages(messages) = received {
            *count += messages.sum::<u32>();
            _ = answer.send(());
        }
        Ok(())
    })?;
    thread::spawn(move || while sender.send(1).is_ok() && answers.recv().is_ok() {});
    run_until(&ev, &mut 0, |&count| count == 500);
    Ok(())
}

#[test]
fn wakes_merge_and_one_from_the_handler_makes_it_run_again() -> Outcome {
    let (ev, waker) = (simulated(), Waker::new()?);
    (0..3).for_each(|_| waker.wake());
    let inner = waker.clone();
    let _source = ev.woken_by(&waker).attach(move |log, _, _| {
        if log.is_empty() {
            inner.wake();
        }
        Ok(log.push('w'))
    })?;
    assert_eq!(drain(&ev), "ww");
    assert!(matches!(
        ev.woken_by(&waker).attach(say('x')),
        Err(Error::InvalidArgument(_))
    ));
    Ok(())
}

#[test]
fn the_last_of_many_racing_wakes_is_never_lost() -> Outcome {
    for _ in 0..20 {
        let (ev, waker, work) = (
            EventLoop::<u32>::new()?,
            Waker::new()?,
            Arc::new(AtomicU32::new(0)),
        );
        for (waker, work) in vec![(waker.clone(), Arc::clone(&work)); 2] {
            thread::spawn(move || {
                for _ in 0..2000 {
                    work.fetch_add(1, Relaxed);
                    waker.wake();
                }
            });
        }
        let _source = ev
            .woken_by(&waker)
            .attach(move |seen, _, _| Ok(*seen = work.load(Relaxed)))?;
        run_until(&ev, &mut 0, |&seen| seen == 4000);
    }
    Ok(())
}
