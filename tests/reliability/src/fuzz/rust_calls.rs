//! Changing sources and running the loop at random, through the Rust API. Errors are expected.

use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use sdevent::kind::{Any, Child, Inotify, Io, Periodic, Pressure, RawIo, Timer};
use sdevent::{AnyClock, Handle, RateLimit, Signal, SourceKind, Stall, Timestamp};

use super::callbacks::Actor;
use super::world::{Mode, World};

const AT_ONCE: Option<Duration> = Some(Duration::ZERO);

impl World {
    /// Often the source that was last added or run. It may be gone, or one that C added.
    fn any_source(&self) -> Result<Option<Handle>> {
        let handles = self.handles.borrow();
        Ok(match self.below(8) {
            0..3 => handles.last().cloned(),
            3 => handles.get(self.below(handles.len() + 1)).cloned(),
            _ => {
                let sources = self.ev.snapshot()?.sources;
                sources
                    .get(self.below(sources.len() + 1))
                    .map(|it| self.ev.source_by_id::<Any>(it.name.id))
            }
        })
    }

    pub(super) fn change_in_rust(self: &Rc<Self>) -> Result<()> {
        let Some(source) = self.any_source()? else {
            return Ok(());
        };
        match self.below(18) {
            0..4 => source.set_enabled(self.enabled())?,
            4 | 5 => source.set_priority(self.priority())?,
            6 => source.remove(),
            7 | 8 => drop(self.take_one(&self.sources)),
            9 => source.set_ratelimit(Some(RateLimit {
                interval: self.duration(),
                burst: self.below(3) as u32,
            }))?,
            10 => _ = source.leave_ratelimit()?,
            11 => {
                let actor = Actor::new(self);
                match self.below(5) {
                    0 => self
                        .ev
                        .set_prepare(&source, move |(), cx| actor.prepare(cx))?,
                    1 => self
                        .ev
                        .set_ratelimit_expiry(&source, move |(), cx| actor.prepare(cx))?,
                    2 => source.clear_prepare()?,
                    3 => source.clear_ratelimit_expiry()?,
                    _ => source.set_on_error(self.on_error())?,
                }
            }
            _ => self.change_its_kinds_setting(&source)?,
        }
        Ok(())
    }

    fn change_its_kinds_setting(self: &Rc<Self>, source: &Handle) -> Result<()> {
        let (ev, id) = (&self.ev, source.id());
        let wrong = self.pick(&[SourceKind::Io, SourceKind::Timer, SourceKind::Child]);
        match if self.one_in(8) {
            wrong
        } else {
            source.kind()?
        } {
            SourceKind::Io => {
                let io = ev.source_by_id::<Io<OwnedFd>>(id);
                match self.below(4) {
                    0 => io.set_events(self.events())?,
                    1 => io.with(|fd| self.descriptor().map(|new| *fd = new))??,
                    2 => io.with(|_| self.run_as_callback())?,
                    _ => drop(io.into_source().into_inner()?),
                }
            }
            SourceKind::RawIo if self.one_in(2) => {
                ev.source_by_id::<RawIo>(id).set_events(self.events())?
            }
            SourceKind::RawIo => ev
                .source_by_id::<RawIo>(id)
                .set_fd(self.lent_descriptor())?,
            SourceKind::Timer => {
                let timer = ev.source_by_id::<Timer<AnyClock>>(id);
                match self.below(3) {
                    0 => timer.restart(self.duration())?,
                    1 => timer.set_accuracy(self.accuracy())?,
                    _ => timer.set_time(Timestamp::from_micros(self.micros()))?,
                }
            }
            SourceKind::Periodic => ev.source_by_id::<Periodic>(id).restart(self.duration())?,
            SourceKind::Child => ev
                .source_by_id::<Child>(id)
                .kill(self.pick(&[Signal::CONT, Signal::KILL]))?,
            SourceKind::Inotify => drop(ev.source_by_id::<Inotify>(id).path()?),
            SourceKind::Pressure => _ = ev.source_by_id::<Pressure>(id).set_stall(Stall::Full)?,
            _ => source.set_description("changed")?,
        }
        Ok(())
    }

    pub(super) fn drive_in_rust(self: &Rc<Self>) -> Result<()> {
        let ev = &self.ev;
        match self.below(24) {
            0 | 1 => _ = ev.prepare(&mut ())?,
            2 => ev.elapse(Duration::from_micros(self.micros() % (1 << 41)))?,
            3 => ev.elapse(Duration::from_millis(1))?,
            4 if self.one_in(2) => _ = ev.suspend(Duration::from_secs(100))?,
            4 => ev.set_wall_clock(Timestamp::from_micros(self.micros()))?,
            5 => self.change_the_loop()?,
            _ => match ev.state() {
                sdevent::State::Armed => _ = ev.wait(&mut (), AT_ONCE)?,
                sdevent::State::Pending => _ = ev.dispatch(&mut ())?,
                _ => {
                    (0..=self.below(3)).try_for_each(|_| ev.run_once(&mut (), AT_ONCE).map(drop))?
                }
            },
        }
        Ok(())
    }

    fn change_the_loop(self: &Rc<Self>) -> Result<()> {
        let (ev, actor) = (&self.ev, Actor::new(self));
        match self.below(8) {
            0 => _ = ev.fd()?,
            1 => ev.set_error_hook(move |_| actor.report()),
            2 => ev.on_slow_handler(Duration::ZERO, move |_| actor.report()),
            3 => ev.set_statistics(self.one_in(2)),
            4 if self.mode == Mode::Rust => _ = ev.set_signal_exit(self.one_in(2))?,
            _ if !self.may_end() => {}
            5 => ev.set_exit_on_idle(true),
            6 => ev.exit(0)?,
            _ => drop(self.owner.take()),
        }
        Ok(())
    }
}
