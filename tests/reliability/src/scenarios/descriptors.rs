//! Scenarios with pipes.

use std::cell::Cell;
use std::io::{PipeReader, Read, Write, pipe};
use std::os::fd::AsRawFd;
use std::rc::Rc;

use anyhow::{Result, ensure};
use sdevent::{Enabled, Events, Outcome, Priority, Source};

use super::common::NOTHING;
use crate::rig::{Rig, hear, unharmed};

/// Hears one byte as `name` and that byte.
fn hear_byte(name: &str, mut reader: &PipeReader) -> Outcome {
    // A rebuilt epoll set may report an edge again.
    if unharmed(|| rustix::io::ioctl_fionread(reader))? == 0 {
        return Ok(());
    }
    let mut byte = [0];
    unharmed(|| reader.read_exact(&mut byte))?;
    hear(format!("{name} {}", char::from(byte[0])))
}

pub(super) fn watch_pipe(
    rig: &Rig,
    name: &'static str,
    events: Events,
) -> Result<(
    Source<sdevent::kind::Io<Rc<PipeReader>>>,
    std::io::PipeWriter,
)> {
    let (reader, writer) = pipe()?;
    let reader = Rc::new(reader);
    let source = rig.retry(|| {
        rig.ev
            .io(Rc::clone(&reader), events)
            .attach(move |(), _, (reader, _)| hear_byte(name, reader))
    })?;
    Ok((source, writer))
}

pub(super) fn io(rig: &Rig) -> Result<()> {
    let (level, mut to_level) = watch_pipe(rig, "level", Events::IN)?;
    let (edge, mut to_edge) = watch_pipe(rig, "edge", Events::IN | Events::EDGE)?;
    to_level.write_all(b"ab")?;
    to_edge.write_all(b"c")?;
    rig.expect(&["level a", "level b", "edge c"])?;

    rig.retry(|| level.set_enabled(Enabled::Off))?;
    to_level.write_all(b"d")?;
    rig.expect(NOTHING)?;
    rig.retry(|| level.set_enabled(Enabled::On))?;
    rig.retry(|| level.set_events(Events::IN | Events::RDHUP))?;
    rig.expect(&["level d"])?;

    let ((first, _to_first), (second, mut to_second)) = (pipe()?, pipe()?);
    let (fd, second) = (second.as_raw_fd(), Rc::new(second));
    let raw = rig.retry(|| {
        let second = Rc::clone(&second);
        rig.ev
            .raw_io(first.as_raw_fd(), Events::IN)
            .attach(move |(), _, _| hear_byte("raw", &second))
    })?;
    rig.retry(|| raw.set_fd(fd))?;
    to_second.write_all(b"e")?;
    rig.expect(&["raw e"])?;
    rig.call(|| drop((level, edge, raw)))
}

/// The entry cannot be deleted, so the loop has to rebuild its epoll set.
pub(super) fn closed_descriptor(rig: &Rig) -> Result<()> {
    let (bystander, mut to_bystander) = watch_pipe(rig, "bystander", Events::IN)?;
    let (reader, mut writer) = pipe()?;
    let copy = reader.try_clone()?;
    let source = rig.retry(|| {
        rig.ev
            .raw_io(copy.as_raw_fd(), Events::IN)
            .attach(|(), _, _| hear("removed"))
    })?;
    rig.expect(NOTHING)?;
    drop(copy);
    rig.call(|| drop(source))?;
    writer.write_all(b"a")?;
    rig.expect(NOTHING)?;
    to_bystander.write_all(b"b")?;
    rig.expect(&["bystander b"])?;
    rig.call(|| drop(bystander))
}

/// A batch that is long enough for urgent descriptors to get an epoll set of their own.
pub(super) fn urgent(rig: &Rig) -> Result<()> {
    const BATCH: usize = 48;
    let (level, to_level) = watch_pipe(rig, "level", Events::IN)?;
    let (edge, to_edge) = watch_pipe(rig, "edge", Events::IN | Events::EDGE)?;
    rig.retry(|| level.set_priority(Priority::IMPORTANT))?;
    rig.retry(|| edge.set_priority(Priority::IMPORTANT))?;
    let (apart, to_apart) = watch_pipe(rig, "apart", Events::IN | Events::PRI)?;
    rig.retry(|| apart.set_priority(Priority::IMPORTANT))?;
    let writers = Rc::new([to_level, to_edge, to_apart]);
    let runs = Rc::new(Cell::new(0));
    for _ in 0..BATCH {
        rig.retry(|| {
            let (writers, runs) = (Rc::clone(&writers), Rc::clone(&runs));
            let urgent = [level.handle(), edge.handle(), apart.handle()];
            rig.ev.defer().once(move |(), _, ()| {
                for source in urgent {
                    if source.with(|reader| unharmed(|| rustix::io::ioctl_fionread(reader)))?? > 0 {
                        hear("overtaken")?;
                    }
                }
                if runs.replace(runs.get() + 1) == BATCH - 3 {
                    unharmed(|| {
                        writers
                            .iter()
                            .try_for_each(|mut writer| writer.write_all(b"a"))
                    })?;
                }
                Ok(())
            })
        })?;
    }
    rig.expect(&["level a", "edge a", "apart a"])?;
    ensure!(runs.get() == BATCH, "only {} defers ran", runs.get());
    rig.call(|| drop((level, edge, apart)))
}
