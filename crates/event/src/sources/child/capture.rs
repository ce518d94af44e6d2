//! A process group whose output is being read, and which is killed unless it finishes.

use std::io::{self, ErrorKind, PipeReader, Read};
use std::mem::take;
use std::os::fd::OwnedFd;
use std::process::{ExitStatus, Output};

use rustix::io::ioctl_fionbio;
use rustix::process::{Pid, Signal, kill_process_group};

use super::process::Process;
use super::status::ChildInfo;
use crate::kind::{Any, Control};
use crate::sys::descriptor::above_stdio;
use crate::{Error, Events, Origin, Result, sys};

/// The most that is read from one pipe in one run, so that a flood cannot starve other sources.
const BYTES_PER_RUN: usize = 256 << 10;

pub(super) struct Capture {
    /// It is reaped last, since until then no other group can have its id.
    leader: Process,
    /// Standard output and error, until they end.
    pipes: [Option<PipeReader>; 2],
    bytes: [Vec<u8>; 2],
    awaits_exit: bool,
    origin: Origin,
}

impl Capture {
    pub(super) fn new(mut leader: Process) -> Result<Self> {
        let pipes = leader.spawned.get_mut().as_mut().map(|child| {
            // Nobody could write to it, and the command would wait for that.
            child.stdin = None;
            let stdout = child.stdout.take().map(OwnedFd::from);
            [stdout, child.stderr.take().map(OwnedFd::from)]
                .map(|pipe| pipe.map(above_stdio).transpose())
        });
        let mut capture = Self {
            leader,
            pipes: [None, None],
            bytes: Default::default(),
            awaits_exit: false,
            origin: Origin::here()?,
        };
        for (place, pipe) in capture.pipes.iter_mut().zip(pipes.into_iter().flatten()) {
            if let Some(pipe) = pipe.map_err(Error::os("fcntl"))? {
                ioctl_fionbio(&pipe, true).map_err(Error::os("ioctl"))?;
                *place = Some(pipe.into());
            }
        }
        Ok(capture)
    }

    pub(super) fn watch(&self, source: &Control<Any>) -> Result<()> {
        let mut pipes = self.pipes.iter().flatten();
        pipes.try_for_each(|pipe| source.watch(pipe, Events::IN))
    }

    /// Reads what there is, and gives the output once the command has finished.
    pub(super) fn go_on(
        &mut self,
        source: &Control<Any>,
        limit: usize,
    ) -> io::Result<Option<Output>> {
        for stream in 0..self.pipes.len() {
            self.read(source, stream, limit)?;
        }
        if self.pipes.iter().any(Option::is_some) {
            return Ok(None);
        }
        let Some(status) = self.status().map_err(lost_track)? else {
            // A tracer can hold a dead process, whose pidfd stays readable.
            if !self.awaits_exit {
                let watched = source.watch(&self.leader, Events::IN | Events::EDGE);
                watched.map_err(lost_track)?;
            }
            self.awaits_exit = true;
            return Ok(None);
        };
        self.leader.reap();
        let [stdout, stderr] = take(&mut self.bytes);
        Ok(Some(Output {
            status,
            stdout,
            stderr,
        }))
    }

    fn read(&mut self, source: &Control<Any>, stream: usize, limit: usize) -> io::Result<()> {
        let Some(pipe) = &self.pipes[stream] else {
            return Ok(());
        };
        let room = limit - self.bytes.iter().map(Vec::len).sum::<usize>();
        let (bytes, most) = (&mut self.bytes[stream], room.min(BYTES_PER_RUN) + 1);
        match pipe.take(most as u64).read_to_end(bytes) {
            Ok(count) if count > room => {
                bytes.pop();
                let message = format!("wrote more than {limit} bytes");
                return Err(io::Error::new(ErrorKind::FileTooLarge, message));
            }
            Ok(count) if count < most => {
                source.unwatch(pipe);
                self.pipes[stream] = None;
            }
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(lost_track(error)),
            _ => {}
        }
        Ok(())
    }

    /// It leaves the process unreaped.
    fn status(&self) -> Result<Option<ExitStatus>> {
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        let info = sys::process::wait(self.leader.fd, options).map_err(Error::os("waitid"))?;
        let status = info.map(|info| ChildInfo(info).status());
        Ok(status.filter(|status| status.is_final()).map(Into::into))
    }

    /// Gives up what has been read and not yet given.
    pub(super) fn end(mut self, source: &Control<Any>) -> [Vec<u8>; 2] {
        for pipe in self.pipes.iter().flatten() {
            source.unwatch(pipe);
        }
        if self.awaits_exit {
            source.unwatch(&self.leader);
        }
        take(&mut self.bytes)
    }
}

fn lost_track(error: impl Into<io::Error>) -> io::Error {
    let error = error.into();
    io::Error::new(error.kind(), format!("could not be followed: {error}"))
}

impl Drop for Capture {
    fn drop(&mut self) {
        // If something else has reaped the leader, its id may be a stranger's by now.
        if self.origin.is_here()
            && !self.leader.is_reaped()
            && self.status().is_ok()
            && let Some(group) = Pid::from_raw(self.leader.pid as i32)
        {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}
