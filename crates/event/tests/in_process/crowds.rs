//! Urgent sources above a crowd of ready descriptors, which the loop does not poll again for them.

use std::cell::Cell;
use std::time::Duration;

use sdevent::{Accuracy, Enabled, EventLoop, Events, Outcome};

use crate::support::*;

/// An urgent source, and whether it has an event that it has not run for.
struct Urgent {
    priority: i64,
    is_owed: Cell<bool>,
    fire: Box<dyn Fn()>,
}

/// The runs of the crowd's members, and the urgent sources.
struct Trial(Vec<u32>, Vec<Urgent>);

impl Trial {
    fn check_turn(&self, priority: i64) {
        let outranks = |urgent: &Urgent| urgent.is_owed.get() && urgent.priority < priority;
        assert!(!self.1.iter().any(outranks), "an event is lost or late");
    }

    fn run_urgent(&self, number: usize) -> Outcome {
        assert!(self.1[number].is_owed.take(), "an event is repeated");
        Ok(self.check_turn(self.1[number].priority))
    }
}

fn add_urgent(ev: &EventLoop<Trial>, number: usize, priority: i64, kind: u8) -> Outcome<Urgent> {
    let fire: Box<dyn Fn()> = match kind {
        0 => {
            let defer = ev.defer().priority(priority).enabled(Enabled::Off);
            let defer = defer.attach(move |trial, _, _| trial.run_urgent(number))?;
            Box::new(move || defer.set_enabled(Enabled::Oneshot).unwrap())
        }
        1 => {
            let timer = ev.after(SECOND, Accuracy::EXACT).priority(priority);
            let timer = timer.attach(move |trial, _, _| trial.run_urgent(number))?;
            Box::new(move || timer.restart(Duration::ZERO).unwrap())
        }
        _ => {
            // One that is never drained shows an edge that is counted twice.
            let (flag, drains) = (Flag::lowered(), kind == 2);
            let edges = ev.io(flag.clone(), Events::IN | Events::EDGE);
            let edges = edges
                .priority(priority)
                .attach(move |trial, _, (flag, _)| {
                    if drains {
                        flag.lower();
                    }
                    trial.run_urgent(number)
                })?;
            edges.float();
            Box::new(move || flag.raise())
        }
    };
    let is_owed = Cell::new(false);
    Ok(Urgent {
        priority,
        is_owed,
        fire,
    })
}

fn run_trial(seed: u64, levels: i64) -> Outcome {
    println!("seed {seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let (ev, trial) = (EventLoop::simulated()?, &mut Trial(vec![0; 40], Vec::new()));
    for member in 0..40 {
        let source = ev.io(Flag::raised(), Events::IN);
        let source = source.attach(move |trial: &mut Trial, _, _| {
            trial.check_turn(0);
            Ok(trial.0[member] += 1)
        })?;
        source.float();
    }
    for number in 0..4 * levels as usize {
        let (priority, kind) = (random.i64(-levels..0), random.u8(..5));
        trial.1.push(add_urgent(&ev, number, priority, kind)?);
    }
    let burst = random.usize(1..4 * trial.1.len());
    for step in 0..3000 {
        if step % 50 == 0 || random.u8(..8) == 0 {
            for _ in 0..if step % 50 == 0 { burst } else { 1 } {
                let urgent = &trial.1[random.usize(..trial.1.len())];
                if !urgent.is_owed.replace(true) {
                    (urgent.fire)();
                }
            }
        }
        assert!(ev.run_once(trial, Some(Duration::ZERO))?);
    }
    let (least, most) = (trial.0.iter().min().unwrap(), trial.0.iter().max().unwrap());
    Ok(assert!(*least > 0 && most - least <= 1, "{:?}", trial.0))
}

#[test]
fn urgent_edges_defers_and_timers_each_run_at_once_and_only_once() -> Outcome {
    (0..15).try_for_each(|seed| run_trial(seed, 1 + seed as i64 % 3))
}

#[test]
fn they_do_so_at_more_priorities_than_there_are_urgent_sets() -> Outcome {
    (0..15).try_for_each(|seed| run_trial(seed, 8))
}
