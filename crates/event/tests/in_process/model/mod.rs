//! The dispatch promises, checked at every turn of random programs.
//!
//! The model knows what is ready without polling. It does not predict one
//! order, as the promises leave the loop free to poll more than it must.

mod actor;
mod adds;
mod changes;
mod promises;

use std::time::{Duration, Instant};

use sdevent::{EventLoop, Outcome};
use sdevent_test_support::process::isolated_test;
use sdevent_test_support::random::{Generator, Kind, Move, Profile, Values, watchable_signals};
use sdevent_test_support::signals::Set;

use self::actor::Actor;
use crate::support::FOREVER;

type Loop = EventLoop<World>;

static PROFILE: Profile = Profile {
    kinds: {
        use Kind::{Defer, Io, Post, Signal, Time, Waker};
        &[
            Io, Io, Io, Io, Io, Io, Time, Time, Time, Time, Signal, Signal, Waker, Defer, Post,
        ]
    },
    kinds_per_program: 4..=20,
    slots: 3..=19,
    values: Values::Close,
    moves: &[
        (1, Move::Add),
        (1, Move::Unref),
        (1, Move::Off),
        (1, Move::On),
        (3, Move::Oneshot),
        (3, Move::Priority),
        (4, Move::Fire),
        (1, Move::FireAll),
        (1, Move::Revive),
        (4, Move::Pass),
        (1, Move::Burst),
    ],
};

struct World {
    seed: u64,
    program: Generator,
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
        let dispatched = if self.program.dice.one_in(2) {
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
fn random_programs_keep_every_dispatch_promise() {
    // The test harness's own thread must not take a signal, at a time that the model cannot know.
    let signals = Set::of(watchable_signals());
    isolated_test(signals, || {
        signals.unblock();
        (0..160).try_for_each(run_program)
    });
}

fn run_program(seed: u64) -> Outcome {
    let program = Generator::new(&PROFILE, seed);
    let mut world = World {
        seed,
        actors: (0..program.slots()).map(|_| None).collect(),
        program,
        now: 0,
        moment: 0,
        resting: None,
        iteration: Iteration::default(),
    };
    let ev = Loop::simulated()?;
    ev.set_error_hook(|failure| assert_eq!(failure.error.to_string(), "on purpose"));
    for place in 0..world.actors.len() {
        world.add(&ev, place, world.program.blueprint(place))?;
    }
    for _ in 0..400 {
        world.change_some(&ev, 8)?;
        world.iterate(&ev)?;
    }
    Ok(())
}
