//! One command of a run, from its start until it is reaped.

use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::Result;
use rustix::process::Pid;
use sdevent::{Events, Source};

use super::context::Context;
use super::event::{Event, Listener};
use super::groups;
use super::output::Output;
use crate::control::messages;
use crate::launch::order::{Failure, Order, Report, SET_UP_ARGUMENT};
use crate::log::{Label, Log, RUNNER, Stream};
use crate::service::unit::Step;

pub(super) struct Process {
    pub(super) pid: Pid,
    pub(super) step: Step,
    pub(super) may_fail: bool,
    pub(super) outputs: Vec<Output>,
    /// Why it did not get as far as its command.
    pub(super) failure: Option<Failure>,
    /// Until the process has closed it.
    reports: Option<(UnixStream, Source)>,
    unread_reports: Vec<u8>,
}

impl Process {
    /// Starts the process for `order`. Its output goes by the name `unit`.
    pub(super) fn start<S: Listener>(
        cx: &Context<S>,
        unit: &str,
        step: Step,
        order: &Order<'_>,
    ) -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let watched = ours.try_clone()?;
        let mut command = Command::new(&cx.own_program);
        command
            .arg0(RUNNER)
            .arg(SET_UP_ARGUMENT)
            .stdin(OwnedFd::from(theirs));
        let mut pipes = Vec::new();
        if cx.outputs.is_some() {
            let (stdout, stderr) = (io::pipe()?, io::pipe()?);
            command.stdout(stdout.1).stderr(stderr.1);
            pipes = vec![(Stream::Stdout, stdout.0), (Stream::Stderr, stderr.0)];
        }
        let child = command.spawn()?;
        drop(command);

        let pid = Pid::from_child(&child);
        let connect = || {
            let mut outputs = Vec::new();
            for ((stream, reader), carrier) in pipes.into_iter().zip(cx.outputs.iter().cycle()) {
                let identifier = order
                    .settings
                    .as_ref()
                    .and_then(|settings| settings.identifier.clone());
                let label = Label {
                    unit: unit.to_owned(),
                    identifier,
                    pid: child.id(),
                    stream,
                };
                outputs.push(carrier.carry(&cx.ev.stateless(), reader, label)?);
            }
            // The process reads this first of all, so even an order beyond the buffer is soon sent.
            messages::send(&ours, order)?;
            ours.shutdown(Shutdown::Write)?;
            ours.set_nonblocking(true)?;
            let source = cx
                .ev
                .io(watched, Events::IN)
                .attach(move |listener, _, _| {
                    listener.hear(Event::SetUpReport { pid });
                    Ok(())
                })?;
            anyhow::Ok((outputs, source.erase()))
        };
        let (outputs, source) =
            connect().inspect_err(|_| _ = groups::signal_process(pid, sdevent::Signal::KILL))?;
        Ok(Self {
            pid,
            step,
            may_fail: order.command.may_fail,
            outputs,
            failure: None,
            reports: Some((ours, source)),
            unread_reports: Vec::new(),
        })
    }

    /// Takes in what the process has said about its set-up, if it has said it all.
    pub(super) fn read_reports(&mut self, log: &Log, unit: &str) {
        let Some((socket, _)) = &mut self.reports else {
            return;
        };
        if socket
            .read_to_end(&mut self.unread_reports)
            .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        {
            return;
        }
        self.reports = None;
        let text = std::mem::take(&mut self.unread_reports);
        for report in serde_json::Deserializer::from_slice(&text)
            .into_iter()
            .map_while(Result::ok)
        {
            match report {
                Report::Warning(warning) => log.warn(unit, warning),
                Report::Failure(failure) => {
                    log.error(unit, format_args!("failed to start: {}", failure.cause));
                    self.failure = Some(failure);
                }
            }
        }
    }

    pub(super) fn has_executed(&self) -> bool {
        self.reports.is_none() && self.failure.is_none()
    }
}
