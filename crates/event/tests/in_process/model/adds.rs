//! Adding a source, to the loop and to the model alike.

use std::time::Duration;

use sdevent::kind::Kind;
use sdevent::{
    Accuracy, ClockId, Context, Events, OnError, Outcome, RateLimit, Signal, Source, Timestamp,
    Waker,
};
use sdevent_test_support::random::{Blueprint, Change, Recipe, Window, clock_index};

use super::actor::{Actor, Limit, Role};
use super::{Loop, World};
use crate::support::Flag;

fn handler<K: Kind, E>(place: usize) -> impl Fn(&mut World, &Context<World, K>, E) -> Outcome {
    move |world, cx, _| world.handle(cx, place)
}

impl World {
    pub(super) fn add(&mut self, ev: &Loop, place: usize, blueprint: Blueprint) -> Outcome {
        self.actors[place] = None;
        let role = match blueprint.recipe {
            Recipe::Io { events, .. } if events & Events::EDGE.bits() != 0 => {
                Role::Edge(Flag::lowered())
            }
            Recipe::Io { .. } => Role::Level(Flag::lowered()),
            Recipe::Time { clock, .. } => Role::Timer(ClockId::ALL[clock_index(clock).unwrap()]),
            Recipe::Signal { signal, .. } if self.listener(signal).is_some() => return Ok(()),
            Recipe::Signal { signal, .. } => Role::Signal(signal),
            Recipe::Waker => Role::Woken(Waker::new()?),
            Recipe::Defer => Role::Defer,
            Recipe::Post => Role::Post,
            other => unreachable!("{other:?} is not in the profile"),
        };
        let source = attach(ev, place, &role)?;
        source.set_priority(blueprint.priority)?;
        self.resting.take_if(|resting| *resting == place);
        self.moment += 1;
        self.actors[place] = Some(Actor::new(source, role, self.moment, blueprint.priority)?);
        for setting in self.program.first_settings() {
            self.set_up(ev, place, setting)?;
        }
        self.set_timer(ev, place)?;
        self.observe();
        Ok(())
    }

    fn set_up(&mut self, ev: &Loop, place: usize, setting: Change) -> Outcome {
        let actor = self.actor(place);
        match setting {
            Change::Prepare(_) => {
                actor.has_hook = true;
                ev.set_prepare(&actor.source, |world, cx| world.change_some(cx, 12))?;
            }
            Change::Ratelimit {
                window: Window::Micros(interval),
                burst: burst @ 1..,
                notify,
            } if !matches!(actor.role, Role::Post) => {
                actor.limit = Some(Limit {
                    interval,
                    burst,
                    ..Limit::default()
                });
                let interval = Duration::from_micros(interval);
                (actor.source).set_ratelimit(Some(RateLimit { interval, burst }))?;
                if notify {
                    actor.has_hook = true;
                    ev.set_ratelimit_expiry(&actor.source, |world, cx| {
                        world.observe();
                        world.change_some(cx, 2)
                    })?;
                }
            }
            // Defers that start on would starve the rest for most of the program.
            Change::Enabled(mode) if !matches!(actor.role, Role::Defer) => {
                self.enable(place, mode)?;
            }
            _ => {}
        }
        Ok(())
    }
}

fn attach(ev: &Loop, place: usize, role: &Role) -> Outcome<Source> {
    let watch = |flag: &Flag, events| {
        let source = ev.io(flag.clone(), events);
        source.attach(move |world, cx, _| world.handle(cx, place))
    };
    let source: Source = match role {
        Role::Level(flag) => watch(flag, Events::IN)?.erase(),
        Role::Edge(flag) => watch(flag, Events::IN | Events::EDGE)?.erase(),
        Role::Timer(clock) => {
            let timer = ev.at_on(*clock, Timestamp::NEVER, Accuracy::EXACT);
            timer.attach(handler(place))?.erase()
        }
        Role::Signal(number) => {
            let source = ev.signal(Signal::from_raw(*number).unwrap());
            (source.attach(move |world, cx, _| world.handle(cx, place))?).erase()
        }
        Role::Woken(waker) => ev.woken_by(waker).attach(handler(place))?.erase(),
        Role::Defer => ev.defer().attach(handler(place))?.erase(),
        Role::Post => ev.post().attach(handler(place))?.erase(),
    };
    // The model turns off a source whose handler fails.
    source.set_on_error(OnError::Disable)?;
    Ok(source)
}
