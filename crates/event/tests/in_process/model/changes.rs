//! What a random program does, to the loop and to the model alike.

use std::time::Duration;

use sdevent::kind::Timer;
use sdevent::{AnyClock, ClockId, Enabled, Outcome, Timestamp};
use sdevent_test_support::random::{Action, Change, Control, Mode, When};
use sdevent_test_support::signals::{Route, send_together};

use super::actor::{Actor, Role};
use super::{Loop, World};

impl World {
    pub(super) fn handle(&mut self, ev: &Loop, place: usize) -> Outcome {
        let (born, is_post) = self.begin_handler(place);
        self.mark_posts(!is_post);
        self.observe();
        // Most sources deal with their event, or the urgent ones would starve the rest.
        if !self.program.dice.one_in(5) {
            self.actor(place).lower();
            self.set_timer(ev, place)?;
        }
        self.change_some(ev, 3)?;
        self.mark_posts(!is_post);
        self.resting = None;
        if !self.program.dice.one_in(40) {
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
    pub(super) fn change_some(&mut self, ev: &Loop, rarity: usize) -> Outcome {
        if self.program.dice.one_in(rarity) {
            for _ in 0..=self.program.dice.below(3) {
                self.change(ev)?;
                self.observe();
            }
        }
        Ok(())
    }

    fn change(&mut self, ev: &Loop) -> Outcome {
        match self.program.action(None) {
            Action::Add(place, blueprint) => self.add(ev, place, blueprint)?,
            Action::Change(place, _) | Action::Trigger(place, _)
                if self.actors[place].is_none() =>
            {
                self.add(ev, place, self.program.blueprint(place))?;
            }
            Action::Change(place, Change::Unref) => self.actors[place] = None,
            Action::Change(place, Change::Enabled(mode)) => self.enable(place, mode)?,
            Action::Change(place, Change::Priority(priority)) => {
                let actor = self.actor(place);
                actor.source.set_priority(priority)?;
                if std::mem::replace(&mut actor.priority, priority) != priority {
                    actor.lose_place();
                }
            }
            Action::Trigger(place, _) => {
                if let Role::Signal(number) = self.actor(place).role {
                    self.send([number], Route::HereToHere);
                }
                self.actor(place).raise();
                self.set_timer(ev, place)?;
            }
            Action::Control(Control::Burst(burst)) => self.send(burst.signals(), burst.route),
            Action::Control(Control::FireAll) => {
                self.actors.iter_mut().flatten().for_each(Actor::raise);
            }
            Action::Control(Control::Revive) => self.revive(ev)?,
            Action::Control(Control::Pass(micros)) => self.elapse(ev, micros)?,
            other => unreachable!("{other:?} is not in the profile"),
        }
        Ok(())
    }

    /// Sends those of `signals` that have a source. The others would end the process.
    fn send(&mut self, signals: impl IntoIterator<Item = i32>, route: Route) {
        let heard = |&signal: &i32| self.listener(signal).map(Actor::note_sent).is_some();
        send_together(&Vec::from_iter(signals.into_iter().filter(heard)), route);
    }

    pub(super) fn listener(&mut self, signal: i32) -> Option<&mut Actor> {
        let mut actors = self.actors.iter_mut().flatten();
        actors.find(|it| matches!(it.role, Role::Signal(number) if number == signal))
    }

    /// Turns on the descriptors and timers that are spent.
    fn revive(&mut self, ev: &Loop) -> Outcome {
        for place in 0..self.actors.len() {
            let spent = |it: &Actor| !it.is_live() && (it.is_timer() || it.flag().is_some());
            if self.actors[place].as_ref().is_some_and(spent) {
                self.set_timer(ev, place)?;
                self.enable(place, Mode::On)?;
            }
        }
        Ok(())
    }

    pub(super) fn enable(&mut self, place: usize, mode: Mode) -> Outcome {
        let enabled = match mode {
            Mode::Off => Enabled::Off,
            Mode::On => Enabled::On,
            Mode::Oneshot => Enabled::Oneshot,
        };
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

    pub(super) fn set_timer(&mut self, ev: &Loop, place: usize) -> Outcome {
        let (now, moment, when) = (self.now, self.moment, self.program.when());
        let actor = self.actor(place);
        if let Role::Timer(clock) = actor.role {
            actor.deadline = match when {
                When::Ago(micros) => now.saturating_sub(micros),
                When::Relative(micros) => now + micros,
                _ => unreachable!("{when:?} is not in the profile"),
            };
            (actor.has_event, actor.owed, actor.set_at) = (actor.deadline <= now, false, moment);
            actor.lose_place();
            let reading = match clock.base() {
                ClockId::Realtime => ev.read_clock::<sdevent::Realtime>().as_micros(),
                _ => ev.read_clock::<sdevent::Monotonic>().as_micros(),
            };
            actor
                .source
                .downcast::<Timer<AnyClock>>()?
                .set_time(Timestamp::from_micros(reading - now + actor.deadline))?;
        }
        Ok(())
    }

    fn elapse(&mut self, ev: &Loop, micros: u64) -> Outcome {
        self.now += micros;
        for actor in self.actors.iter_mut().flatten() {
            actor.has_event |= actor.deadline <= self.now;
        }
        Ok(ev.elapse(Duration::from_micros(micros))?)
    }

    pub(super) fn actor(&mut self, place: usize) -> &mut Actor {
        self.actors[place].as_mut().expect("a removed source ran")
    }
}
