//! What a random program does, to the loop and to the model alike.

use std::time::Duration;

use sdevent::kind::{Kind, Timer};
use sdevent::{
    Accuracy, AnyClock, ClockId, Context, Enabled, Events, Outcome, RateLimit, Source, Timestamp,
};

use super::actor::{Actor, Limit, Role};
use super::{Loop, World};
use crate::support::Flag;

fn handler<K: Kind, E>(place: usize) -> impl Fn(&mut World, &Context<World, K>, E) -> Outcome {
    move |world, cx, _| world.handle(cx, place)
}

impl World {
    pub(super) fn add(&mut self, ev: &Loop, place: usize) -> Outcome {
        let role = match self.rng.u8(..12) {
            0..4 => Role::Level(Flag::lowered()),
            4..6 => Role::Edge(Flag::lowered()),
            6..10 => Role::Timer(ClockId::ALL[self.rng.usize(..5)]),
            10 => Role::Defer,
            _ => Role::Post,
        };
        self.actors[place] = None;
        let source = Self::attach(ev, place, &role)?;
        let (priority, prepares) = (self.any_priority(), self.rng.u8(..30) == 0);
        source.set_priority(priority)?;
        if prepares {
            ev.set_prepare(&source, |world, cx| world.change_some(cx, 6))?;
        }
        let limited = self.rng.u8(..6) == 0 && !matches!(role, Role::Post);
        let limit = limited.then(|| Limit {
            interval: self.rng.u64(1..40),
            burst: self.rng.u32(1..3),
            ..Limit::default()
        });
        if let Some(Limit {
            interval, burst, ..
        }) = limit
        {
            let interval = Duration::from_micros(interval);
            source.set_ratelimit(Some(RateLimit { interval, burst }))?;
        }
        let expires = limited && self.rng.u8(..3) == 0;
        if expires {
            ev.set_ratelimit_expiry(&source, |world, cx| {
                world.observe();
                world.change_some(cx, 2)
            })?;
        }
        self.resting.take_if(|resting| *resting == place);
        self.moment += 1;
        self.actors[place] = Some(Actor {
            enabled: source.enabled()?,
            has_event: matches!(role, Role::Defer),
            source,
            role,
            born: self.moment,
            priority,
            limit,
            has_hook: prepares || expires,
            readable: false,
            edges: 0,
            deadline: u64::MAX,
            set_at: 0,
            owed: false,
            queued_at: None,
            queued_at_release: false,
            passed_by: Vec::new(),
        });
        self.set_timer(ev, place)?;
        self.observe();
        Ok(())
    }

    fn attach(ev: &Loop, place: usize, role: &Role) -> Outcome<Source> {
        let watch = |flag: &Flag, events| {
            let source = ev.io(flag.clone(), events);
            source.attach(move |world, cx, _| world.handle(cx, place))
        };
        Ok(match role {
            Role::Level(flag) => watch(flag, Events::IN)?.erase(),
            Role::Edge(flag) => watch(flag, Events::IN | Events::EDGE)?.erase(),
            Role::Timer(clock) => {
                let timer = ev.at_on(*clock, Timestamp::NEVER, Accuracy::EXACT);
                timer.attach(handler(place))?.erase()
            }
            Role::Defer => ev.defer().attach(handler(place))?.erase(),
            Role::Post => ev.post().attach(handler(place))?.erase(),
        })
    }

    fn handle(&mut self, ev: &Loop, place: usize) -> Outcome {
        let (born, is_post) = self.begin_handler(place);
        self.mark_posts(!is_post);
        self.observe();
        // Most sources deal with their event, or the urgent ones would starve the rest.
        if self.rng.u8(..5) > 0 {
            self.actor(place).lower();
            self.set_timer(ev, place)?;
        }
        self.change_some(ev, 3)?;
        self.mark_posts(!is_post);
        self.resting = None;
        if self.rng.u8(..40) > 0 {
            return Ok(());
        }
        let same = self.actors[place].as_mut().filter(|it| it.born == born);
        same.into_iter().for_each(Actor::turn_off);
        Err("on purpose".into())
    }

    fn mark_posts(&mut self, mark: bool) {
        for actor in self.actors.iter_mut().flatten() {
            actor.has_event |= mark && matches!(actor.role, Role::Post) && actor.is_live();
        }
    }

    /// One time in `rarity`, makes a few changes.
    pub(super) fn change_some(&mut self, ev: &Loop, rarity: u8) -> Outcome {
        if self.rng.u8(..rarity) == 0 {
            for _ in 0..self.rng.u8(1..4) {
                self.change(ev)?;
                self.observe();
            }
        }
        Ok(())
    }

    fn change(&mut self, ev: &Loop) -> Outcome {
        let place = self.rng.usize(..self.actors.len());
        if self.actors[place].is_none() {
            return self.add(ev, place);
        }
        match self.rng.u8(..20) {
            0 => self.actors[place] = None,
            1 => self.add(ev, place)?,
            2 => self.enable(place, Enabled::Off)?,
            3 => self.enable(place, Enabled::On)?,
            4..7 => self.enable(place, Enabled::Oneshot)?,
            7..10 => {
                let priority = self.any_priority();
                let actor = self.actor(place);
                actor.source.set_priority(priority)?;
                if std::mem::replace(&mut actor.priority, priority) != priority {
                    actor.lose_place();
                }
            }
            10..14 => {
                self.actor(place).raise();
                self.set_timer(ev, place)?;
            }
            14 => self.actors.iter_mut().flatten().for_each(Actor::raise),
            15 => self.revive(ev)?,
            _ => self.elapse(ev)?,
        }
        Ok(())
    }

    /// Turns on the descriptors and timers that are spent.
    fn revive(&mut self, ev: &Loop) -> Outcome {
        for place in 0..self.actors.len() {
            let spent = |it: &Actor| !it.is_live() && (it.is_timer() || it.flag().is_some());
            if self.actors[place].as_ref().is_some_and(spent) {
                self.set_timer(ev, place)?;
                self.enable(place, Enabled::On)?;
            }
        }
        Ok(())
    }

    fn enable(&mut self, place: usize, enabled: Enabled) -> Outcome {
        let moment = self.moment;
        let actor = self.actor(place);
        actor.source.set_enabled(enabled)?;
        if enabled == Enabled::Off {
            actor.turn_off();
        } else if actor.enabled != Enabled::Off {
            // A switch between on and one-shot reports a ready descriptor again.
            actor.edges += u32::from(actor.readable && actor.enabled != enabled);
            actor.enabled = enabled;
        } else {
            actor.enabled = enabled;
            actor.edges = 0;
            actor.rejoin(moment);
            self.resting.take_if(|resting| *resting == place);
        }
        Ok(())
    }

    fn set_timer(&mut self, ev: &Loop, place: usize) -> Outcome {
        let (now, moment, offset) = (self.now, self.moment, self.rng.i64(-3..25));
        let actor = self.actor(place);
        if let Role::Timer(clock) = actor.role {
            actor.deadline = now.saturating_add_signed(offset);
            (actor.has_event, actor.owed, actor.set_at) = (actor.deadline <= now, false, moment);
            actor.lose_place();
            let reading = match clock.base() {
                ClockId::Realtime => ev.read_clock::<sdevent::Realtime>().as_micros(),
                _ => ev.read_clock::<sdevent::Monotonic>().as_micros(),
            };
            ev.source_by_id::<Timer<AnyClock>>(actor.source.id())
                .set_time(Timestamp::from_micros(reading - now + actor.deadline))?;
        }
        Ok(())
    }

    fn elapse(&mut self, ev: &Loop) -> Outcome {
        let micros = self.rng.u64(1..12);
        self.now += micros;
        for actor in self.actors.iter_mut().flatten() {
            actor.has_event |= actor.deadline <= self.now;
        }
        Ok(ev.elapse(Duration::from_micros(micros))?)
    }

    /// Mostly the middle one, so that batches form.
    fn any_priority(&mut self) -> i64 {
        i64::from(self.rng.bool()) * self.rng.i64(-self.spread..=self.spread)
    }

    pub(super) fn actor(&mut self, place: usize) -> &mut Actor {
        self.actors[place].as_mut().expect("a removed source ran")
    }
}
