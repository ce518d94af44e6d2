//! A random program's other steps, through the Rust API.

use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use sdevent::kind::{Child, Inotify, Io, Periodic, Pressure, RawIo, Timer};
use sdevent::{AnyClock, Events, Handle, RateLimit, Signal, SourceKind, Stall, State, Timestamp};
use sdevent_test_support::random::{Change, Control, Slot, When, Window};

use super::callbacks::Actor;
use super::rust_adds::{duration, enabled, within};
use super::world::{Mode, World};

const AT_ONCE: Option<Duration> = Some(Duration::ZERO);

impl World {
    /// Mostly the slot's source that was last added or run. It may be gone, or one that C added.
    fn rust_source(&self, slot: Slot) -> Result<Handle> {
        let (handles, dice) = (self.handles.borrow(), self.dice());
        let mut own = handles.iter().rev().filter(|it| it.0 == slot);
        let chosen = match dice.below(8) {
            0 => handles.get(dice.below(handles.len().max(1))),
            1 => own.next(),
            2 => None,
            _ => own.find(|it| it.1.exists()),
        };
        if let Some((_, handle)) = chosen {
            return Ok(handle.clone());
        }
        let sources = self.ev.snapshot()?.sources;
        let any = sources.get(dice.below(sources.len().max(1)));
        let id = any.context("there is no source")?.name.id;
        self.ev
            .find_source(id)
            .context("a snapshot lists a source that is gone")
    }

    pub(super) fn change_in_rust(self: &Rc<Self>, slot: Slot, change: Change) -> Result<()> {
        let (ev, source) = (&self.ev, self.rust_source(slot)?);
        let take = || self.take_one(&self.sources, Some(slot));
        match change {
            Change::Enabled(_) if source.is_paused()? && self.dice().one_in(2) => {
                source.resume()?
            }
            Change::Enabled(_) if self.dice().one_in(4) => source.pause()?,
            Change::Enabled(mode) => source.set_enabled(enabled(mode))?,
            Change::Priority(priority) => source.set_priority(priority)?,
            Change::Ref => self.sources.borrow_mut().push((slot, source.into_source())),
            Change::Unref => drop(take()),
            Change::DisableUnref => source.remove(),
            Change::Floating(_) => drop(take().map(|source| source.float())),
            Change::Prepare(true) => {
                let actor = Actor::new(self, slot);
                ev.set_prepare(&source, move |(), cx| actor.prepare(cx))?;
            }
            Change::Prepare(false) => source.clear_prepare()?,
            Change::ExitOnFailure(_) => source.set_on_error(self.on_error())?,
            Change::Ratelimit {
                window: Window::Micros(interval),
                burst,
                notify,
            } => {
                if notify {
                    let actor = Actor::new(self, slot);
                    ev.set_ratelimit_expiry(&source, move |(), cx| actor.prepare(cx))?;
                } else {
                    source.clear_ratelimit_expiry()?;
                }
                let interval = duration(interval);
                source.set_ratelimit(Some(RateLimit { interval, burst }))?;
            }
            Change::LeaveRatelimit => _ = source.leave_ratelimit()?,
            Change::Describe => source.set_description("changed")?,
            _ => self.change_a_kinds_setting(slot, &source, change)?,
        }
        Ok(())
    }

    /// The source may be of another kind.
    fn change_a_kinds_setting(
        self: &Rc<Self>,
        slot: Slot,
        source: &Handle,
        change: Change,
    ) -> Result<()> {
        let kind = source.kind();
        let (is_raw, is_periodic) = (
            kind == Ok(SourceKind::RawIo),
            kind == Ok(SourceKind::Periodic),
        );
        let io = || source.downcast::<Io<OwnedFd>>();
        let raw = || source.downcast::<RawIo>();
        let timer = || source.downcast::<Timer<AnyClock>>();
        let child = || source.downcast::<Child>();
        match change {
            Change::IoEvents(bits) if is_raw => {
                raw()?.set_events(Events::from_bits_retain(bits))?
            }
            Change::IoEvents(bits) => io()?.set_events(Events::from_bits_retain(bits))?,
            Change::IoChannel(channel) if is_raw => {
                raw()?.set_fd(self.outside.lend(channel, self.dice()))?;
            }
            Change::IoChannel(channel) => {
                io()?.with(|fd| self.outside.descriptor(channel).map(|new| *fd = new))??;
            }
            Change::Borrow => io()?.with(|_| self.run_as_callback(Some(slot)))?,
            Change::TakeBack => drop(io()?.clone().into_source().into_inner()?),
            Change::Time(When::Absolute(micros) | When::Relative(micros)) if is_periodic => {
                source.downcast::<Periodic>()?.restart(duration(micros))?;
            }
            Change::Time(When::Absolute(micros)) => {
                timer()?.set_time(Timestamp::from_micros(micros))?
            }
            Change::Time(When::Relative(micros)) => timer()?.restart(duration(micros))?,
            Change::Accuracy(micros) => timer()?.set_accuracy(within(micros))?,
            Change::OwnProcess(own) => child()?.set_kill_on_drop(own)?,
            // A spawned child that stayed stopped would keep the program from ending.
            Change::SignalChild(libc::SIGKILL) => child()?.kill(Signal::KILL)?,
            Change::SignalChild(_) => child()?.kill(Signal::CONT)?,
            Change::Stall => _ = source.downcast::<Pressure>()?.set_stall(Stall::Full)?,
            Change::Inspect => drop(source.downcast::<Inotify>()?.path()?),
            _ => unreachable!("{change:?} is not in the profile"),
        }
        Ok(())
    }

    /// Runs the next phase, or with `whole` a few iterations unless one is under way.
    pub(super) fn drive_in_rust(&self, whole: bool) -> Result<()> {
        let ev = &self.ev;
        match ev.state() {
            State::Armed => _ = ev.wait(&mut (), AT_ONCE)?,
            State::Pending => _ = ev.dispatch(&mut ())?,
            _ if whole => {
                for _ in 0..=self.dice().below(3) {
                    ev.run_once(&mut (), AT_ONCE)?;
                }
            }
            _ => _ = ev.prepare(&mut ())?,
        }
        Ok(())
    }

    pub(super) fn control_in_rust(self: &Rc<Self>, control: Control) -> Result<()> {
        let (ev, actor) = (&self.ev, Actor::new(self, 0));
        match control {
            Control::WrongPhases => {
                match self.dice().below(3) {
                    0 => ev.prepare(&mut ())?,
                    1 => ev.wait(&mut (), AT_ONCE)?,
                    _ => ev.dispatch(&mut ())?,
                };
            }
            Control::Pass(micros) => ev.elapse(Duration::from_micros(micros % (1 << 41)))?,
            Control::Suspend => _ = ev.suspend(Duration::from_secs(100))?,
            Control::SetWallClock(micros) => ev.set_wall_clock(Timestamp::from_micros(micros))?,
            Control::GetFd => _ = ev.fd()?,
            Control::ErrorHook => ev.set_error_hook(move |_| actor.report()),
            Control::SlowHook => ev.on_slow_handler(Duration::ZERO, move |_| actor.report()),
            Control::Statistics(on) => ev.set_statistics(on),
            Control::SignalExit(on) if self.mode == Mode::Rust => _ = ev.set_signal_exit(on)?,
            _ if !self.may_end() => {}
            Control::ExitOnIdle(on) => ev.set_exit_on_idle(on),
            Control::Exit(code) => ev.exit(code)?,
            Control::DropLoop => drop(self.owner.take()),
            // The rest are C's.
            _ => {}
        }
        Ok(())
    }
}
