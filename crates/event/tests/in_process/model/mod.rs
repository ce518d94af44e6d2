//! The dispatch promises, checked at every turn of random programs.
//!
//! The model knows what is ready without polling. It does not predict one
//! order, as the promises leave the loop free to poll more than it must.

mod actor;
mod changes;
mod promises;

use std::time::{Duration, Instant};

use fastrand::Rng;
use sdevent::{EventLoop, Outcome};

use self::actor::Actor;
use crate::support::FOREVER;

type Loop = EventLoop<World>;

struct World {
    seed: u64,
    rng: Rng,
    /// Priorities are drawn from `-spread..=spread`.
    spread: i64,
    actors: Vec<Option<Actor>>,
    /// Simulated microseconds since the start.
    now: u64,
    /// Orders all that happens.
    moment: u64,
    /// A defer whose handler is running, and which is not queued again yet.
    resting: Option<usize>,
    iteration: Iteration,
}

#[derive(Default)]
struct Iteration {
    polled: bool,
    turns: u32,
    /// When a source's rate limit first ended, which may be all that an iteration does.
    released_at: Option<u64>,
}

impl World {
    fn iterate(&mut self, ev: &Loop) -> Outcome {
        self.iteration = Iteration::default();
        // A loop with work must not use its timeout. Hooks could take the work away.
        let has_work = self.actors().any(Actor::is_ready) && !self.actors().any(|it| it.has_hook);
        let timeout = Some(if has_work { FOREVER } else { Duration::ZERO });
        let start = Instant::now();
        let dispatched = if self.rng.bool() {
            ev.run_once(self, timeout)?
        } else if ev.prepare(self)? || ev.wait(self, timeout)? {
            self.note_poll();
            self.change_some(ev, 3)?;
            ev.dispatch(self)?
        } else {
            false
        };
        assert!(start.elapsed() < FOREVER, "seed {}: it slept", self.seed);
        self.finish_iteration(dispatched);
        Ok(())
    }

    fn actors(&self) -> impl Iterator<Item = &Actor> {
        self.actors.iter().flatten()
    }
}

#[test]
fn random_programs_keep_every_dispatch_promise() -> Outcome {
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let mut world = World {
            seed,
            spread: rng.i64(0..5),
            actors: (0..rng.usize(3..20)).map(|_| None).collect(),
            rng,
            now: 0,
            moment: 0,
            resting: None,
            iteration: Iteration::default(),
        };
        let ev = Loop::simulated()?;
        ev.set_error_hook(|failure| assert_eq!(failure.error.to_string(), "on purpose"));
        for place in 0..world.actors.len() {
            world.add(&ev, place)?;
        }
        for _ in 0..400 {
            world.change_some(&ev, 8)?;
            world.iterate(&ev)?;
        }
    }
    Ok(())
}
