//! Carries what jobs write from their pipes to the log, line by line.
//!
//! While the log is behind, the pipes are not read, and so the jobs that write have to wait.

use std::cell::{Cell, RefCell};
use std::io::{ErrorKind, PipeReader, Read};
use std::rc::{Rc, Weak};

use rustix::fs::{Mode, fchmod};
use rustix::io::{ioctl_fionbio, ioctl_fionread};
use sdevent::kind::Io;
use sdevent::{Enabled, Events, Handle, LoopHandle};

use crate::log::{Label, Log};

/// A longer line is logged in parts.
const LONGEST_LINE: usize = 48 << 10;
const CHUNK: usize = 16 << 10;

#[derive(Clone)]
pub(super) struct Outputs(Rc<Shared>);

struct Shared {
    log: Log,
    paused: RefCell<Vec<Weak<Pipe>>>,
    /// Jobs are being stopped, which must not wait for the log's reader.
    is_hurried: Cell<bool>,
}

/// It belongs to the loop until all its writers have closed it, which may be after the job's end.
struct Pipe {
    reader: Rc<PipeReader>,
    label: Label,
    outputs: Outputs,
    source: RefCell<Option<Handle<Io<Rc<PipeReader>>>>>,
    unfinished_line: RefCell<Vec<u8>>,
    /// How much of what the process wrote before it ended is still to be read.
    owed: Cell<usize>,
}

/// One stream of one process.
pub(super) struct Output(Weak<Pipe>);

impl Outputs {
    pub(super) fn new(log: Log) -> Self {
        Self(Rc::new(Shared {
            log,
            paused: RefCell::default(),
            is_hurried: false.into(),
        }))
    }

    pub(super) fn carry(
        &self,
        ev: &LoopHandle,
        reader: PipeReader,
        label: Label,
    ) -> anyhow::Result<Output> {
        ioctl_fionbio(&reader, true)?;
        // Opening `/dev/stderr` is checked against the pipe's mode, which would bar a job with `User=`.
        // Only those who may trace a process that has the pipe can reach it.
        let _ = fchmod(&reader, Mode::from_raw_mode(0o622));
        let pipe = Rc::new(Pipe {
            reader: reader.into(),
            label,
            outputs: self.clone(),
            source: None.into(),
            unfinished_line: RefCell::default(),
            owed: 0.into(),
        });
        let owned = pipe.clone();
        let source = ev
            .io(pipe.reader.clone(), Events::IN)
            .attach(move |_, _, _| Ok(owned.on_readable()?))?;
        pipe.source.replace(Some(source.handle()));
        source.float();
        Ok(Output(Rc::downgrade(&pipe)))
    }

    pub(super) fn resume(&self) {
        for pipe in self.0.paused.take().iter().filter_map(Weak::upgrade) {
            if let Err(error) = pipe.set_enabled(Enabled::On) {
                self.0.log.error(
                    &pipe.label.unit,
                    format_args!("cannot read its output: {error}"),
                );
                // Closing the pipe keeps the job from waiting for ever.
                pipe.owed.set(0);
                pipe.source.take().inspect(|source| source.remove());
            }
        }
    }

    pub(super) fn hurry(&self) {
        self.0.is_hurried.set(true);
        self.resume();
    }
}

impl Output {
    /// Its process has ended. What others write from now on is not waited for.
    pub(super) fn mark_end(&self) {
        self.0
            .upgrade()
            .inspect(|pipe| pipe.owed.set(pipe.waiting()));
    }

    /// Logs what was written up to that mark, and returns whether the log had room for it all.
    pub(super) fn drain(&self) -> bool {
        let Some(pipe) = self.0.upgrade() else {
            return true;
        };
        let shared = &pipe.outputs.0;
        while pipe.owed.get() > 0 {
            if !shared.is_hurried.get() && shared.log.is_full() {
                return false;
            }
            pipe.read();
        }
        pipe.finish_line();
        // A paused pipe would not notice its end.
        if pipe.waiting() == 0 {
            pipe.read();
        }
        true
    }
}

impl Pipe {
    fn on_readable(self: &Rc<Self>) -> sdevent::Result<()> {
        let shared = &self.outputs.0;
        if !shared.is_hurried.get() && shared.log.is_busy() && self.waiting() > 0 {
            shared.paused.borrow_mut().push(Rc::downgrade(self));
            return self.set_enabled(Enabled::Off);
        }
        self.read();
        Ok(())
    }

    fn set_enabled(&self, enabled: Enabled) -> sdevent::Result<()> {
        self.source
            .borrow()
            .as_ref()
            .map_or(Ok(()), |source| source.set_enabled(enabled))
    }

    fn waiting(&self) -> usize {
        ioctl_fionread(&self.reader).unwrap_or(0) as usize
    }

    fn read(&self) {
        let mut chunk = [0; CHUNK];
        match (&*self.reader).read(&mut chunk) {
            Ok(length @ 1..) => {
                self.owed.update(|owed| owed.saturating_sub(length));
                return self.log_lines(&chunk[..length]);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => {
                self.finish_line();
                self.source.take().inspect(|source| source.remove());
            }
        }
        self.owed.set(0);
    }

    fn log_lines(&self, chunk: &[u8]) {
        let mut text = self.unfinished_line.borrow_mut();
        text.extend(chunk);
        let (end, rest) = match text.iter().rposition(|&byte| byte == b'\n') {
            Some(newline) => (newline, newline + 1),
            None if text.len() > LONGEST_LINE => {
                // Cut before the last character, which may not be whole yet.
                let is_start = |&at: &usize| text[at] & 0xc0 != 0x80;
                let cut = (text.len() - 4..text.len())
                    .rfind(is_start)
                    .unwrap_or(text.len());
                (cut, cut)
            }
            None => return,
        };
        self.outputs
            .0
            .log
            .output(&self.label, text[..end].split(|&byte| byte == b'\n'));
        text.drain(..rest);
    }

    fn finish_line(&self) {
        let line = self.unfinished_line.take();
        if !line.is_empty() {
            self.outputs.0.log.output(&self.label, [&*line].into_iter());
        }
    }
}
