//! Seeing inside a loop: snapshots of its sources, and the time that handlers take.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use sdevent_clock::NEVER;

use crate::engine::{Core, Data, Flags, Inner};
use crate::{
    AnyClock, ClockId, Enabled, EventLoop, Priority, Result, SourceId, SourceKind, Timestamp,
};

/// How reports refer to a source.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceName {
    /// Its id.
    pub id: SourceId,
    /// Its kind.
    pub kind: SourceKind,
    /// Its [description](crate::Builder::description).
    pub description: Option<String>,
}

impl fmt::Display for SourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.description {
            Some(description) => write!(f, "{} source {description:?}", self.kind),
            None => write!(f, "{} source #{}", self.kind, self.id.generation),
        }
    }
}

/// How often handlers ran, and for how long.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct HandlerTimes {
    /// The number of runs.
    pub dispatches: u64,
    /// Their time together.
    pub total: Duration,
    /// The time of the longest.
    pub longest: Duration,
}

impl HandlerTimes {
    fn add(&mut self, time: Duration) {
        self.dispatches += 1;
        self.total += time;
        self.longest = self.longest.max(time);
    }
}

/// One run of a handler, and how long it took.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlowHandler {
    /// Whose handler it was.
    pub source: SourceName,
    /// How long it ran.
    pub time: Duration,
}

impl fmt::Display for SlowHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ran for {:?}", self.source, self.time)
    }
}

/// What a loop's handlers have done since [statistics](EventLoop::set_statistics) were turned on.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// All handlers together, those of removed sources included.
    pub handlers: HandlerTimes,
    /// The longest run.
    pub slowest: Option<SlowHandler>,
}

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
    /// Whether it is resting because of its rate limit.
    pub ratelimited: bool,
    /// When it is next due, if it is a timer that is not off.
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
                None => format!("#{}", source.name.id.generation),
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

type SlowHook = Rc<dyn Fn(&SlowHandler)>;

/// Present while handlers are being timed.
#[derive(Default)]
pub(crate) struct Recorder {
    statistics: Statistics,
    slow: Option<(Duration, SlowHook)>,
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
        let mut inner = self.core.enter()?;
        Ok(Snapshot {
            sources: inner
                .table
                .ids()
                .into_iter()
                .map(|id| inner.status(id.index))
                .collect(),
        })
    }

    /// Starts or stops timing handlers, which costs two clock readings for each.
    /// Stopping forgets the loop's totals and the slow-handler hook.
    pub fn set_statistics(&self, enable: bool) {
        let old = self.core.inner().recorder.take();
        if enable {
            self.core.inner().recorder = Some(old.unwrap_or_default());
        }
    }

    /// The totals, while statistics are on. A [snapshot](Self::snapshot) has each source's.
    pub fn statistics(&self) -> Option<Statistics> {
        self.core
            .inner()
            .recorder
            .as_ref()
            .map(|recorder| recorder.statistics.clone())
    }

    /// Turns statistics on, and calls `hook` after each handler that took `threshold` or longer.
    pub fn on_slow_handler(&self, threshold: Duration, hook: impl Fn(&SlowHandler) + 'static) {
        let old = self
            .core
            .inner()
            .recorder
            .get_or_insert_default()
            .slow
            .replace((threshold, Rc::new(hook)));
        drop(old);
    }
}

impl Inner {
    fn status(&mut self, index: u32) -> SourceStatus {
        let name = self.name(index);
        let times = self
            .table
            .cold(index)
            .map(|cold| cold.times)
            .unwrap_or_default();
        let slot = &self.table[index];
        let deadline = match &slot.data {
            Data::Timer(timer) if slot.enabled != Enabled::Off && timer.time() != NEVER => {
                Some(timer.time())
            }
            _ => None,
        };
        SourceStatus {
            name,
            priority: Priority(self.priority(index)),
            enabled: slot.enabled,
            pending: slot.is_pending(),
            ratelimited: slot.flags.contains(Flags::LIMITED),
            deadline: deadline.map(|time| (slot.clock, Timestamp::from_micros(time))),
            due_in: deadline
                .map(|time| Duration::from_micros(time.saturating_sub(self.time.read(slot.clock)))),
            times,
        }
    }

    #[inline]
    pub(crate) fn times_handlers(&self) -> bool {
        #[cfg(feature = "tracing")]
        if tracing::level_filters::LevelFilter::current() >= tracing::Level::TRACE {
            return true;
        }
        self.recorder.is_some()
    }
}

/// A handler that is being timed. The name is taken first, as it may remove its source.
pub(crate) struct Timing {
    source: SourceName,
    start: u64,
}

impl Core {
    pub(crate) fn start_timing(&self, id: SourceId) -> Timing {
        let mut inner = self.inner();
        Timing {
            source: inner.name(id.index),
            start: inner.time.read(ClockId::Monotonic),
        }
    }

    pub(crate) fn finish_timing(&self, Timing { source, start }: Timing) {
        let time = Duration::from_micros(
            self.inner()
                .time
                .read(ClockId::Monotonic)
                .saturating_sub(start),
        );
        #[cfg(feature = "tracing")]
        tracing::trace!(%source, ?time, "handler ran");
        let run = SlowHandler { source, time };
        let hook = self.inner().count(&run);
        if let Some(hook) = hook {
            #[cfg(feature = "tracing")]
            tracing::warn!(source = %run.source, ?time, "slow handler");
            hook(&run);
        }
    }
}

impl Inner {
    /// Returns the hook to call, if the run was slow.
    fn count(&mut self, run: &SlowHandler) -> Option<SlowHook> {
        let Recorder { statistics, slow } = self.recorder.as_deref_mut()?;
        if self.table.get(run.source.id).is_some() {
            self.table.warm(run.source.id.index).times.add(run.time);
        }
        if statistics.slowest.is_none() || run.time > statistics.handlers.longest {
            statistics.slowest = Some(run.clone());
        }
        statistics.handlers.add(run.time);
        slow.as_ref()
            .filter(|(threshold, _)| run.time >= *threshold)
            .map(|(_, hook)| Rc::clone(hook))
    }
}
