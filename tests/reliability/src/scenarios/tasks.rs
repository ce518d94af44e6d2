//! Scenarios with async tasks. A fault may fail what a task awaits, and awaiting it again must then work.

use std::cell::Cell;
use std::io::{PipeReader, Read, Write, pipe};
use std::rc::Rc;

use anyhow::Result;
use futures_channel::oneshot;
use futures_util::future::{FutureExt, join, pending};
use sdevent::{Events, Outcome, Priority};
use sdevent_async::prelude::*;
use sdevent_async::{Async, Task, sleep, spawn, timeout};

use super::common::{NOTHING, SOON};
use super::threads::sleep_until;
use crate::faults::supervisor;
use crate::rig::{Rig, hear, unharmed};

async fn retry<T>(mut wait: impl AsyncFnMut() -> Outcome<T>) -> Outcome<T> {
    loop {
        let injected = supervisor::injected();
        match wait().await {
            Err(_) if supervisor::injected() > injected => {}
            result => return result,
        }
    }
}

fn start<F>(rig: &Rig, priority: Priority, task: impl Fn() -> F) -> Result<Task>
where
    F: Future<Output = Outcome> + 'static,
{
    rig.retry(|| rig.ev.task().priority(priority).spawn(task()))
}

fn read_byte(mut reader: &PipeReader) -> std::io::Result<char> {
    let mut byte = [0];
    unharmed(|| reader.read_exact(&mut byte)).map(|()| char::from(byte[0]))
}

pub(super) fn descriptors(rig: &Rig) -> Result<()> {
    let (reader, mut writer) = pipe()?;
    let reader = Rc::new(Async::new(reader)?);
    let reads = start(rig, Priority::IMPORTANT, || {
        let reader = Rc::clone(&reader);
        async move {
            loop {
                let byte = retry(async || Ok(reader.read_with(read_byte).await?)).await?;
                hear(format!("reader {byte}"))?;
            }
        }
    })?;
    rig.expect(NOTHING)?;
    writer.write_all(b"ab")?;
    rig.expect(&["reader a", "reader b"])?;
    sleep_until(rig, &["reader c"], || writer.write_all(b"c").unwrap())?;
    rig.call(|| drop((reads, reader)))
}

/// The source is paused before the task begins, and must be resumed.
pub(super) fn stream(rig: &Rig) -> Result<()> {
    let (reader, mut writer) = pipe()?;
    let reader = Rc::new(reader);
    let bytes = Rc::new(Cell::new(Some(rig.retry(|| {
        let source = rig.ev.io(Rc::clone(&reader), Events::IN);
        source.stream_with(|(reader, _)| read_byte(reader).ok())
    })?)));
    writer.write_all(b"abc")?;
    rig.expect(NOTHING)?;
    let reads = start(rig, Priority::NORMAL, || {
        let bytes = Rc::clone(&bytes);
        async move {
            let mut bytes = bytes.take().ok_or("it ran twice")?;
            while let Some(byte) = retry(async || bytes.recv().await).await? {
                hear(format!("stream {byte}"))?;
            }
            hear("stream ended")
        }
    })?;
    rig.expect(&["stream a", "stream b", "stream c"])?;
    rig.call(|| drop(reads))
}

pub(super) fn wakes(rig: &Rig) -> Result<()> {
    let _sleeps = start(rig, Priority::NORMAL, || async {
        let child = spawn(async { Ok(sleep(SOON).await?) })?;
        let (slept, waited) = join(sleep(SOON), timeout(2 * SOON, pending::<()>())).await;
        slept?;
        child.await?;
        hear(format!("sleeper {}", waited.unwrap_err()))
    })?;
    rig.wait_for(&["sleeper timed out"])?;

    let (sender, receiver) = oneshot::channel();
    let receiver = receiver.shared();
    let waits = start(rig, Priority::NORMAL, || {
        let receiver = receiver.clone();
        async { hear(receiver.await?) }
    })?;
    rig.expect(NOTHING)?;
    sleep_until(rig, &["woken"], || sender.send("woken").unwrap())?;
    rig.call(|| drop(waits))
}
