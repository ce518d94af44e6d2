//! What a scenario uses the loop through. It holds each call to the promises:
//! only a fault makes one fail, a failure changes nothing, and a retry works.

mod bursts;
mod running;
mod squeeze;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Result, ensure};
use sdevent::{EventLoop, Failure, LoopHandle, Outcome, SourceId};

use self::bursts::Bursts;
pub(crate) use self::squeeze::Squeeze;
use crate::census::Census;
use crate::faults::supervisor;
use crate::invariants::check_invariants;
use crate::signals;

thread_local! {
    static HEARD: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Records an event for [`Rig::expect`]. Its first word names the source.
pub(crate) fn hear(event: impl Into<String>) -> Outcome {
    HEARD.with_borrow_mut(|heard| heard.push(event.into()));
    Ok(())
}

/// Runs a handler's own system calls, which must not fail.
pub(crate) fn unharmed<R>(action: impl FnOnce() -> R) -> R {
    armed(false, action)
}

fn armed<R>(armed: bool, action: impl FnOnce() -> R) -> R {
    let before = supervisor::arm(armed);
    let result = action();
    supervisor::arm(before);
    result
}

#[derive(Clone, Copy)]
pub(crate) enum Driver {
    /// The loop waits by itself.
    Own,
    /// Another loop polls its descriptor, and calls it only when that is readable.
    Hosted,
}

pub(crate) struct Rig {
    pub(crate) ev: LoopHandle,
    /// Runs when the loop has been dropped.
    pub(crate) before_census: Cell<fn()>,
    driver: Driver,
    squeeze: Squeeze,
    bursts: Option<Bursts>,
    /// The sources that the loop says it has given up on.
    failures: Rc<RefCell<Vec<(SourceId, String)>>>,
}

impl Rig {
    /// Runs `scenario` on a new loop, and checks that dropping that leaves nothing behind.
    pub(crate) fn run(
        driver: Driver,
        squeeze: Squeeze,
        scenario: fn(&Rig) -> Result<()>,
    ) -> Result<()> {
        let before = Census::take();
        let ev: EventLoop = attempt(squeeze, || Ok(String::new()), EventLoop::new)??;
        let failures = Rc::<RefCell<Vec<_>>>::default();
        let rig = Self {
            ev: ev.handle(),
            before_census: Cell::new(|| ()),
            driver,
            squeeze,
            bursts: (squeeze == Squeeze::SignalBursts)
                .then(|| Bursts::on(&ev.handle()))
                .transpose()?,
            failures: Rc::clone(&failures),
        };
        ev.set_error_hook(move |Failure { source, error, .. }| {
            failures
                .borrow_mut()
                .push((source.id, format!("{source}: {error}")));
        });
        scenario(&rig)?;
        before.require_close_on_exec()?;
        rig.call(|| drop(ev))?;
        rig.before_census.get()();
        drop(rig);
        before.require_unchanged()
    }

    /// Makes a call that cannot report failure.
    pub(crate) fn call<R>(&self, call: impl FnOnce() -> R) -> Result<R> {
        let result = self.squeeze.around(|| armed(true, call))?;
        check_invariants(&self.ev);
        Ok(result)
    }

    /// Makes a call until it succeeds.
    pub(crate) fn retry<T>(&self, call: impl FnMut() -> sdevent::Result<T>) -> Result<T> {
        Ok(self.attempt(call)??)
    }

    /// Makes a call until it succeeds, or fails for a reason of its own.
    pub(crate) fn attempt<T>(
        &self,
        call: impl FnMut() -> sdevent::Result<T>,
    ) -> Result<sdevent::Result<T>> {
        let sources = || {
            check_invariants(&self.ev);
            let sources = self.ev.snapshot()?.sources.into_iter();
            let settings =
                sources.map(|it| (it.name, it.priority, it.enabled, it.pending, it.ratelimited));
            Ok(format!("{:?}", settings.collect::<Vec<_>>()))
        };
        attempt(self.squeeze, sources, call)
    }
}

/// `sources` describes what a failure must leave as it was.
fn attempt<T>(
    mut squeeze: Squeeze,
    sources: impl Fn() -> Result<String>,
    mut call: impl FnMut() -> sdevent::Result<T>,
) -> Result<sdevent::Result<T>> {
    let state = || anyhow::Ok((sources()?, signals::Settings::current()));
    let before = state()?;
    loop {
        let injected = supervisor::injected();
        let error = match squeeze.around(|| armed(true, &mut call))? {
            Ok(value) => return state().map(|_| Ok(value)),
            Err(error) => error,
        };
        let after = state()?;
        ensure!(
            after == before,
            "failing with \"{error}\" changed\n{before:?} to\n{after:?}"
        );
        if matches!(squeeze, Squeeze::SpareDescriptors(_)) && error.errno() == libc::EMFILE {
            squeeze = Squeeze::None;
        } else if supervisor::injected() == injected {
            return Ok(Err(error));
        }
    }
}
