//! When an iteration goes straight to the next handler, which no program can see but by its speed.

use std::time::Duration;

use super::Attention;
use crate::kind::{Control, Defer, Kind};
use crate::{Accuracy, EventLoop, Outcome, Source, SourceKind};

/// Always has a flush to come.
struct Dripping;

impl Kind for Dripping {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Other("dripping");

    fn dispatch(&self, _: &Control<Self>, handler: impl FnOnce(()) -> Outcome) -> Outcome {
        handler(())
    }

    fn attached(&self, source: &Control<Self>) {
        source.request_flush();
    }

    fn flush(&self, source: &Control<Self>) -> Outcome {
        source.request_flush();
        Ok(())
    }
}

/// Runs the first member of a batch at priority 0, then `add`, and then the second.
/// Returns whether the third would run with nothing else checked.
fn stays_quiet(add: impl FnOnce(&EventLoop<()>) -> Outcome) -> Outcome<bool> {
    let ev = EventLoop::<()>::simulated()?;
    let batch = (0..4).map(|_| ev.defer().attach(|_, _, _| Ok(())));
    let batch: Vec<Source<Defer>> = batch.collect::<Result<_, _>>()?;
    ev.run_once(&mut (), None)?;
    add(&ev)?;
    batch[0].node.owner().need_attention();
    ev.run_once(&mut (), None)?;
    Ok(batch[0].node.owner().attention.get() == Attention::None)
}

#[test]
fn a_batch_checks_for_a_flush_only_if_that_is_more_urgent() -> Outcome {
    for priority in [-1, 0, 1] {
        let is_quiet = stays_quiet(|ev| {
            let dripping = ev.add(Dripping).priority(priority);
            dripping.attach(|_, _, _| Ok(()))?.float();
            Ok(())
        })?;
        assert_eq!(is_quiet, priority >= 0, "priority {priority}");
    }
    Ok(())
}

#[test]
fn a_due_timer_that_must_wait_for_a_batch_does_not_slow_it() -> Outcome {
    for priority in [0, 1] {
        let is_quiet = stays_quiet(|ev| {
            let timer = |priority: i64, delay| ev.after(delay, Accuracy::EXACT).priority(priority);
            timer(-1, Duration::ZERO).once(|_, _, _| Ok(()))?;
            // With the other lanes taken, the check for the urgent timer comes across the last.
            for filler in [10, 20, 30] {
                timer(filler, Duration::from_secs(1)).once(|_, _, _| Ok(()))?;
            }
            let parked = timer(priority, Duration::ZERO).once(|_, _, _| Ok(()))?;
            ev.run_once(&mut (), None)?;
            assert_eq!(parked.node.owner().parked_priority.get(), Some(priority));
            Ok(())
        })?;
        assert!(is_quiet, "priority {priority}");
    }
    Ok(())
}
