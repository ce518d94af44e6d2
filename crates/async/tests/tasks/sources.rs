//! Awaiting other sources.

use std::cell::Cell;
use std::io::{Read, Write};
use std::process::Command;

use futures_lite::StreamExt;
use futures_lite::future::poll_once;
use sdevent::kind::{Control, Kind};
use sdevent::{Accuracy, Error, Events, InotifyMask, Signal, SourceKind, unbounded_channel};
use sdevent_async::{event_loop, sleep, timeout};

use super::*;

/// Counts up for ever, as fast as it is let.
#[derive(Default)]
struct Counter(Cell<u32>);

impl Kind for Counter {
    type Event<'a> = u32;
    const KIND: SourceKind = SourceKind::Other("counter");

    fn started(&self, source: &Control<Self>) -> sdevent::Result<()> {
        Ok(source.mark_ready())
    }

    fn dispatch(&self, source: &Control<Self>, handler: impl FnOnce(u32) -> Outcome) -> Outcome {
        source.mark_ready();
        handler(self.0.replace(self.0.get() + 1))
    }
}

#[test]
fn an_endless_source_waits_for_a_slow_reader_and_loses_nothing_to_dropped_waits() -> Outcome {
    for priority in [-1, 0, 1] {
        let ev = simulated();
        let mut numbers = ev.add(Counter::default()).priority(priority).stream()?;
        let _task = start(&ev, 0, async move {
            loop {
                if let Some(number) = poll_once(numbers.recv()).await {
                    say(number?.unwrap());
                }
                sleep(SECOND).await?;
            }
        });
        assert!(advance(&ev, 20 * SECOND).starts_with("0123456789"));
    }
    Ok(())
}

#[test]
fn a_channel_is_a_stream_of_messages_that_ends_with_its_senders() -> Outcome {
    let (ev, (sender, receiver)) = (simulated(), unbounded_channel()?);
    let messages = ev.channel(receiver).stream()?;
    std::thread::spawn(move || (0..3000).try_for_each(|number| sender.send(number)));
    let all: Vec<u32> = finish(&ev, messages.try_collect())?;
    assert!(all.into_iter().eq(0..3000));
    Ok(())
}

#[test]
fn a_source_takes_the_priority_of_its_reader_unless_it_has_one() -> Outcome {
    let ev = simulated();
    let timer = || ev.after(SECOND, Accuracy::EXACT);
    let (plain, own) = (timer().stream()?, timer().priority(3).stream()?);
    let handles = [(*plain).clone(), (*own).clone()];
    let _tasks = [plain, own].map(|mut timer| {
        start(&ev, -7, async move {
            while timer.recv().await?.is_some() {
                say('t');
            }
            Ok(say('.'))
        })
    });
    drain(&ev);
    assert_eq!(handles.map(|timer| timer.priority().unwrap().0), [-7, 3]);
    assert_eq!(advance(&ev, SECOND), "t.t.");
    Ok(())
}

#[test]
fn a_borrowed_event_is_read_through_a_closure() -> Outcome {
    let (ev, (reader, mut writer)) = (simulated(), std::io::pipe()?);
    let bytes = ev.io(reader, Events::IN).stream_with(|(reader, _)| {
        let mut byte = [0];
        reader.read_exact(&mut byte).ok().map(|()| byte[0])
    })?;
    writer.write_all(b"hello")?;
    let text: Vec<u8> = finish(&ev, bytes.take(5).try_collect())?;
    Ok(assert_eq!(text, b"hello"))
}

#[test]
fn file_events_that_come_while_nobody_waits_are_kept() -> Outcome {
    let (ev, folder) = (simulated(), tempfile::tempdir()?);
    let mut events = ev.inotify(folder.path(), InotifyMask::CREATE).stream()?;
    for name in 'a'..='f' {
        std::fs::write(folder.path().join(name.to_string()), "")?;
        drain(&ev);
    }
    let _task = start(&ev, 0, async move {
        while let Some(event) = events.recv().await? {
            say(event.name().unwrap().display());
        }
        Ok(())
    });
    Ok(assert_eq!(drain(&ev), "abcdef"))
}

#[test]
fn a_child_is_signalled_and_awaited() -> Outcome {
    finish(&Loop::new()?, async {
        let mut child = event_loop()?
            .spawn(Command::new("sleep").arg("600"))
            .stream()?;
        assert_eq!(
            timeout(SECOND / 100, child.recv()).await.unwrap_err(),
            Error::TimedOut
        );
        child.kill(Signal::KILL)?;
        let ending = child.recv().await?.unwrap();
        assert_eq!(ending.status(), sdevent::ChildStatus::Killed(Signal::KILL));
        Ok(assert!(child.recv().await?.is_none()))
    })
}

#[test]
fn a_wait_hears_why_its_source_has_no_event() -> Outcome {
    let ev = simulated();
    ev.set_error_hook(|_| {});
    let missing = ev.spawn(&mut Command::new("/nonexistent")).wait();
    assert!(
        finish(&ev, missing)
            .unwrap_err()
            .to_string()
            .contains("/nonexistent")
    );

    for (fails, expected) in [
        (true, "fbroken"),
        (false, "the counter source ended without an event"),
    ] {
        let counter = ev.add(Counter::default()).priority(1);
        let wait = counter.on_failure(|log, _, _| log.push('f')).wait();
        let source = ev.sources().last().unwrap();
        let _task = start(&ev, 0, async { Ok(say(wait.await.unwrap_err())) });
        steps(&ev, 1);
        match fails {
            true => source
                .downcast::<Counter>()?
                .with_kind(|_, source| source.fail("broken"))?,
            false => source.remove(),
        }
        assert_eq!(drain(&ev), expected);
    }
    Ok(())
}
