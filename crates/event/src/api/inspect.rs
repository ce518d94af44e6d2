//! Seeing inside a loop: snapshots of its sources, and the time that handlers take.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use sdevent_clock::{AnyClock, ClockId, NEVER, Timestamp};

use super::event_loop::EventLoop;
use crate::engine::Node;
use crate::node::{Flags, Role};
use crate::types::{Enabled, HandlerTimes, Priority, Result, SlowHandler, SourceName, Statistics};

/// One source in a [`Snapshot`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceStatus {
    /// Its id, kind and description.
    pub name: SourceName,
    /// Its priority.
    pub priority: Priority,
    /// Whether it runs.
    pub enabled: Enabled,
    /// Whether it has an event.
    pub pending: bool,
    /// Whether its rate limit holds it back.
    pub ratelimited: bool,
    /// Whether it is resting because it keeps failing.
    pub resting: bool,
    /// Whether it is paused.
    pub paused: bool,
    /// When it is next due, if it has a deadline and is not off.
    pub deadline: Option<(ClockId, Timestamp<AnyClock>)>,
    /// How far off the deadline is; zero if it has passed.
    pub due_in: Option<Duration>,
    /// What its handler has done while statistics were on.
    pub times: HandlerTimes,
}

/// A loop's sources at one moment. It prints as a table.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The sources, oldest first.
    pub sources: Vec<SourceStatus>,
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "KIND         PRIORITY STATE           DUE IN     RUNS NAME"
        )?;
        for source in &self.sources {
            let state = match source.enabled {
                Enabled::Off => "off",
                _ if source.paused => "paused",
                _ if source.resting => "resting",
                _ if source.ratelimited => "limited",
                _ if source.pending => "pending",
                Enabled::On => "on",
                Enabled::Oneshot => "oneshot",
            };
            let due_in = source
                .due_in
                .map_or("-".into(), |time| format!("{time:.3?}"));
            let name = match &source.name.description {
                Some(description) => description.escape_debug().to_string(),
                None => format!("#{}", source.name.id.serial),
            };
            // A zero would claim that it never ran, also while nothing is counted.
            let runs = match source.times.dispatches {
                0 => "-".into(),
                runs => runs.to_string(),
            };
            let (kind, priority) = (source.name.kind, source.priority.0);
            write!(
                f,
                "\n{kind:<12} {priority:>8} {state:<7} {due_in:>14} {runs:>8} {name}"
            )?;
        }
        Ok(())
    }
}

impl<S: 'static> EventLoop<S> {
    /// Lists every source.
    ///
    /// ```
    /// # let ev = sdevent::EventLoop::<()>::new()?;
    /// let _flush = ev.defer().description("flush").attach(|_, _, _| Ok(()))?;
    /// let snapshot = ev.snapshot()?;
    /// assert!(snapshot.sources[0].pending);
    /// println!("{snapshot}");
    /// # Ok::<(), sdevent::Error>(())
    /// ```
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.core.check_exists()?;
        Ok(Snapshot {
            sources: self
                .sources()
                .map(|source| self.status(&source.node))
                .collect(),
        })
    }

    fn status(&self, node: &Node) -> SourceStatus {
        let (core, enabled) = (&self.core, node.flags.get().enabled());
        let clock = core
            .clock(node)
            .filter(|_| enabled != Enabled::Off && node.timer.time() != NEVER);
        let due_in =
            |clock| Duration::from_micros(node.timer.time().saturating_sub(core.time.read(clock)));
        SourceStatus {
            name: core.name(node),
            priority: Priority(core.priority(node)),
            enabled,
            pending: node.class().role == Role::Defer || node.has(Flags::PENDING),
            ratelimited: core.is_ratelimited(node),
            resting: node.has(Flags::HELD_BACK) && !core.is_ratelimited(node),
            paused: node.has(Flags::PAUSED),
            deadline: clock.map(|clock| (clock, Timestamp::from_micros(node.timer.time()))),
            due_in: clock.map(due_in),
            times: core
                .extras_if_any(node)
                .map(|extras| extras.times.get())
                .unwrap_or_default(),
        }
    }

    /// Panics if the loop's records disagree with each other.
    #[cfg(sdevent_invariants)]
    #[doc(hidden)]
    pub fn check_invariants(&self) {
        // Neither a dropped loop nor a forked copy keeps its records.
        if self.core.check_exists().is_ok() {
            self.core.check_invariants();
        }
    }

    /// Starts or stops timing handlers, which costs two clock readings for each.
    /// Stopping forgets the loop's totals and the slow-handler hook.
    pub fn set_statistics(&self, enable: bool) {
        self.core.times_handlers.set(enable);
        if !enable {
            drop((self.core.statistics.take(), self.core.slow_hook.take()));
        }
    }

    /// The totals, while statistics are on. A [snapshot](Self::snapshot) has each source's.
    pub fn statistics(&self) -> Option<Statistics> {
        self.core
            .times_handlers
            .get()
            .then(|| self.core.statistics.borrow().clone())
    }

    /// Turns statistics on, and calls `hook` after each handler that took `threshold` or longer.
    pub fn on_slow_handler(&self, threshold: Duration, hook: impl Fn(&SlowHandler) + 'static) {
        self.set_statistics(true);
        self.core
            .slow_hook
            .replace(Some((threshold, Rc::new(hook))));
    }
}
