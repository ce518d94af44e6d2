//! The checks.

use sdevent::Enabled;

use super::World;
use super::actor::{Actor, Role};

impl World {
    /// Notes what the loop has queued and released since the last look.
    pub(super) fn observe(&mut self) {
        self.moment += 1;
        let seed = self.seed;
        for (place, actor) in self.actors.iter_mut().enumerate() {
            let Some(actor) = actor else { continue };
            if actor.is_limited() && !actor.source.is_ratelimited().unwrap() {
                let limit = actor.limit.as_mut().unwrap();
                assert!(self.now >= limit.window_end, "seed {seed}: released early");
                (limit.tripped, limit.count) = (false, 0);
                actor.rejoin(self.moment);
                self.iteration.released_at.get_or_insert(self.moment);
            }
            let queued = actor.is_live() && self.resting != Some(place);
            if queued && actor.source.is_pending().unwrap() {
                actor.take_place(self.moment, self.iteration.released_at);
            }
        }
    }

    /// Takes stock right after the loop has polled, or has skipped that.
    pub(super) fn note_poll(&mut self) {
        self.observe();
        if std::mem::replace(&mut self.iteration.polled, true) {
            return;
        }
        for actor in self.actors.iter_mut().flatten() {
            let late = actor
                .limit
                .as_ref()
                .is_some_and(|limit| limit.tripped && limit.window_end <= self.now);
            assert!(
                !late,
                "seed {}: a rate limit outlasts its window",
                self.seed
            );
            // One that was released after the poll has only the event that it kept.
            let unseen = self.iteration.released_at.is_some()
                && actor.limit.is_some()
                && actor.queued_at.is_none();
            actor.owed = actor.is_ready() && !unseen;
        }
    }

    /// Returns when the source was made, and whether it is a post.
    pub(super) fn begin_handler(&mut self, place: usize) -> (u64, bool) {
        assert!(self.take_turn(place), "seed {}: over its limit", self.seed);
        self.resting = Some(place);
        let actor = self.actor(place);
        if let Role::Edge(_) | Role::Post = actor.role {
            actor.has_event = false;
            actor.edges = actor.edges.saturating_sub(1).min(1);
        }
        if let Role::Signal(_) | Role::Woken(_) = actor.role {
            actor.unheard -= 1;
            actor.has_event = actor.unheard > 0;
        }
        if actor.enabled == Enabled::Oneshot {
            actor.turn_off();
        }
        (actor.born, matches!(actor.role, Role::Post))
    }

    pub(super) fn finish_iteration(&mut self, dispatched: bool) {
        let seed = self.seed;
        let tripped = |it: &Actor| !it.is_limited() && it.source.is_ratelimited().unwrap();
        let place = self
            .actors
            .iter()
            .position(|it| it.as_ref().is_some_and(tripped));
        if let Some(place) = place {
            assert!(!self.take_turn(place), "seed {seed}: limited too soon");
        }
        if self.iteration.turns == 0 {
            self.observe();
            let cut_short = !dispatched && self.iteration.released_at.is_some();
            if !cut_short {
                self.note_poll();
                assert!(
                    !self.actors().any(|it| it.owed),
                    "seed {seed}: idle with work"
                );
            }
        }
        self.observe();
        for actor in self.actors() {
            assert_eq!(actor.source.enabled(), Ok(actor.enabled), "seed {seed}");
        }
    }

    /// Checks that it is this source's turn. Returns whether its rate limit lets it run.
    fn take_turn(&mut self, place: usize) -> bool {
        self.note_poll();
        self.iteration.turns += 1;
        let (seed, now, moment) = (self.seed, self.now, self.moment);
        assert_eq!(self.iteration.turns, 1, "seed {seed}: two in one iteration");
        let mut actor = self.actors[place].take().expect("a removed source ran");
        let stray_edge = matches!(actor.role, Role::Edge(_)) && actor.edges > 0;
        assert!(actor.is_live(), "seed {seed}: it is off or limited");
        assert!(
            actor.has_event || stray_edge,
            "seed {seed}: it has no event"
        );
        actor.take_place(moment, self.iteration.released_at);
        for other in self.actors.iter_mut().flatten() {
            if other.priority == actor.priority {
                assert!(
                    !jumps_queue(&actor, other),
                    "seed {seed}: {actor:?} ran before {other:?}"
                );
            }
            if other.owed && other.priority <= actor.priority {
                assert_eq!(other.priority, actor.priority, "seed {seed}: priority");
                // Once in a batch that began before the other was ready, and once ahead of it.
                other.passed_by.push(actor.born);
                let runs = other.passed_by.iter().filter(|&&born| born == actor.born);
                assert!(runs.count() <= 2, "seed {seed}: it starves an equal");
            }
        }
        actor.lose_place();
        actor.set_at = moment;
        let admitted = actor.limit.as_mut().is_none_or(|limit| {
            if limit.count == 0 || now > limit.window_end {
                (limit.window_end, limit.count) = (now + limit.interval, 0);
            }
            limit.count += 1;
            limit.tripped = limit.count > limit.burst;
            !limit.tripped
        });
        self.actors[place] = Some(actor);
        admitted
    }
}

/// Whether `other`, an equal, should have gone before `actor`.
fn jumps_queue(actor: &Actor, other: &Actor) -> bool {
    if other.queued_at != actor.queued_at {
        return other.queued_at.is_some_and(|at| Some(at) < actor.queued_at);
    }
    // A released source comes after the poll's finds.
    if !actor.is_timer() || other.limit.is_some() {
        return false;
    }
    // A timer that was set later may have missed the moment at which the loop learnt of this one.
    let earlier = (other.deadline, other.born) < (actor.deadline, actor.born);
    other.flag().is_some() && !actor.queued_at_release
        || other.is_timer() && earlier && other.set_at <= actor.set_at
}
