//! When a kind that buffers its output is flushed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use sdevent::kind::{Control, Kind};
use sdevent::{EventLoop, Outcome, SourceKind};

type Log = Rc<RefCell<String>>;

/// Writes `w` in each of its runs, and `F` when it is flushed.
struct Writer {
    log: Log,
    runs_left: Cell<usize>,
    /// Whether each flush asks for another.
    drips: bool,
}

impl Kind for Writer {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Other("writer");

    fn attached(&self, source: &Control<Self>) {
        source.mark_ready();
    }

    fn dispatch(&self, source: &Control<Self>, handler: impl FnOnce(()) -> Outcome) -> Outcome {
        self.log.borrow_mut().push('w');
        source.request_flush();
        if self.runs_left.replace(self.runs_left.get() - 1) > 1 {
            source.mark_ready();
        }
        handler(())
    }

    fn flush(&self, source: &Control<Self>) -> Outcome {
        self.log.borrow_mut().push('F');
        if self.drips {
            source.request_flush();
        }
        Ok(())
    }
}

/// A loop with a writer.
struct Trial(EventLoop<()>, Log);

impl Trial {
    fn new(priority: i64, runs: usize, drips: bool) -> Outcome<Self> {
        let (ev, log) = (EventLoop::simulated()?, Log::default());
        let writer = Writer {
            log: Rc::clone(&log),
            runs_left: Cell::new(runs),
            drips,
        };
        let writer = ev.add(writer).priority(priority);
        writer.attach(|_, _, _| Ok(()))?.float();
        Ok(Self(ev, log))
    }

    /// Adds three sources at priority 0 that each write `.` once.
    fn with_batch(self) -> Outcome<Self> {
        for _ in 0..3 {
            let log = Rc::clone(&self.1);
            let member = self.0.defer();
            member.once(move |_, _, _| Ok(log.borrow_mut().push('.')))?;
        }
        Ok(self)
    }

    fn steps(&self, count: usize) -> Outcome<String> {
        for _ in 0..count {
            self.0.run_once(&mut (), Some(std::time::Duration::ZERO))?;
        }
        Ok(self.1.take())
    }
}

#[test]
fn a_source_that_is_ready_again_is_flushed_after_its_last_run() -> Outcome {
    Ok(assert_eq!(Trial::new(0, 5, false)?.steps(7)?, "wwwwwF"))
}

#[test]
fn one_that_stays_ready_is_flushed_in_the_end() -> Outcome {
    let runs = "w".repeat(257);
    let log = Trial::new(0, usize::MAX, false)?.steps(2 * 257 + 1)?;
    Ok(assert_eq!(log, format!("{runs}F{runs}Fw")))
}

#[test]
fn a_flush_waits_for_a_batch_of_equals() -> Outcome {
    let trial = Trial::new(0, 1, false)?.with_batch()?;
    Ok(assert_eq!(trial.steps(5)?, "w...F"))
}

#[test]
fn an_urgent_flush_does_not_wait_for_a_batch() -> Outcome {
    let trial = Trial::new(-1, 1, true)?.with_batch()?;
    Ok(assert_eq!(trial.steps(4)?, "wF.F.F."))
}

#[test]
fn a_flush_follows_its_source_to_a_more_urgent_priority() -> Outcome {
    for (steps, rest) in [(1, "F..."), (2, "F..")] {
        let trial = Trial::new(0, 1, false)?.with_batch()?;
        assert_eq!(trial.steps(steps)?, "w."[..steps]);
        let writer = trial.0.sources().min_by_key(|source| source.id());
        writer.ok_or("no writer")?.set_priority(-1)?;
        assert_eq!(trial.steps(4)?, rest);
    }
    Ok(())
}

#[test]
fn an_exit_flushes_a_source_that_is_ready_and_behind_a_batch() -> Outcome {
    let trial = Trial::new(0, 5, false)?.with_batch()?;
    let log = Rc::clone(&trial.1);
    let last = trial.0.on_exit();
    let _last = last.attach(move |_, _, _| Ok(log.borrow_mut().push('e')))?;
    assert_eq!(trial.steps(1)?, "w");
    trial.0.exit(0)?;
    trial.0.run(&mut ())?;
    Ok(assert_eq!(trial.1.take(), "Fe"))
}
