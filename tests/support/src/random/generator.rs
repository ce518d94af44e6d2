//! Makes a program from a seed.
//!
//! Each program draws its own few source kinds and habits. Rare combinations,
//! such as four children and a rate limit, come up far more often that way than
//! if every program drew from everything.

use std::ops::RangeInclusive;

use super::blueprint::{Blueprint, Kind, When, watchable_signals};
use super::dice::Dice;
use super::profile::{Move, Profile, Values};
use super::program::{
    Action, Burst, Callback, Change, Control, Mode, Program, Reaction, Sleeper, Slot, Step, Trigger,
};
use super::values::Arguments;
use crate::signals::Route;

/// The steps of one program.
pub struct Generator {
    /// For the choices that are a check's own.
    pub dice: Dice,
    profile: &'static Profile,
    /// The kind of source that each slot holds.
    kinds: Vec<Kind>,
    /// Whether sources may share a priority, and how far those lie from 0.
    tied: bool,
    spread: i64,
    /// Whether brief timers and windows, which cost real time, may be used.
    timed: bool,
    /// How many sources in eight start with a rate limit, and with a prepare callback.
    limited: usize,
    prepared: usize,
    signal_exit: bool,
    sleeper: Sleeper,
}

impl Generator {
    /// The same profile and seed give the same steps.
    pub fn new(profile: &'static Profile, seed: u64) -> Self {
        let dice = Dice::new(seed);
        let some = |count: &RangeInclusive<usize>, kinds: &[Kind]| -> Vec<Kind> {
            let count = dice.between(*count.start() as i64, *count.end() as i64);
            (0..count).map(|_| dice.pick(kinds)).collect()
        };
        let palette = some(&profile.kinds_per_program, profile.kinds);
        let repeatable = profile.values == Values::Repeatable;
        let timed = !repeatable || dice.one_in(4);
        Self {
            profile,
            kinds: some(&profile.slots, &palette),
            tied: !repeatable || seed.is_multiple_of(3),
            spread: dice.between(0, 4),
            timed,
            limited: dice.pick(match profile.values {
                Values::Repeatable if timed => &[0, 5, 5, 5],
                Values::Repeatable => &[0, 0, 0, 5],
                _ => &[0, 1, 1, 4],
            }),
            prepared: dice.pick(&[0, 0, if repeatable { 4 } else { 1 }, 4]),
            signal_exit: dice.one_in(if repeatable { 8 } else { 2 }),
            sleeper: dice.pick(&[Sleeper::Loop, Sleeper::Host]),
            dice,
        }
    }

    /// How many slots the program has.
    pub fn slots(&self) -> usize {
        self.kinds.len()
    }

    /// A whole program, which starts by filling every slot.
    pub fn program(self) -> Program {
        let mut steps = Vec::new();
        for slot in 0..self.slots() {
            steps.push(Step::Act(Action::Add(slot, self.blueprint(slot))));
            let settings = self.first_settings().into_iter();
            steps.extend(settings.map(|change| Step::Act(Action::Change(slot, change))));
        }
        steps.extend((0..self.dice.between(20, 89)).map(|_| self.step(None)));
        Program {
            tied: self.tied,
            steps,
            reactions: (0..self.dice.below(30)).map(|_| self.reaction()).collect(),
            drops_loop_first: self.dice.one_in(2),
        }
    }

    /// A source for `slot`.
    pub fn blueprint(&self, slot: Slot) -> Blueprint {
        Blueprint {
            recipe: self.arguments().recipe(self.kinds[slot]),
            priority: self.priority(slot),
            null_handler: self.dice.one_in(60),
        }
    }

    /// What a new source starts with: any of a rate limit, a prepare callback and a mode.
    pub fn first_settings(&self) -> Vec<Change> {
        let dice = &self.dice;
        let mode = dice.weighted(&[(6, Mode::On), (1, Mode::Oneshot), (1, Mode::Off)]);
        let settings = [
            (self.limited, self.arguments().ratelimit()),
            (self.prepared, Change::Prepare(true)),
            (3, Change::Enabled(mode)),
        ];
        let chosen = settings.into_iter().filter(|it| dice.below(8) < it.0);
        chosen.map(|(_, change)| change).collect()
    }

    /// A time for a timer.
    pub fn when(&self) -> When {
        self.arguments().when()
    }

    /// The next step. In a callback, it favours that callback's `own` source.
    pub fn step(&self, own: Option<Slot>) -> Step {
        loop {
            let slot = own.filter(|_| self.dice.one_in(3));
            let slot = slot.unwrap_or_else(|| self.dice.below(self.slots()));
            return match self.dice.weighted(self.profile.moves) {
                chosen if !self.suits(chosen, slot) => continue,
                Move::Run => Step::Run,
                Move::NextPhase => Step::NextPhase,
                Move::Sleep => Step::Sleep(self.sleeper),
                Move::Elapse => Step::Elapse(self.sleeper),
                chosen => Step::Act(self.action_for(chosen, slot)),
            };
        }
    }

    /// The next step that does not run the loop.
    pub fn action(&self, own: Option<Slot>) -> Action {
        loop {
            if let Step::Act(action) = self.step(own) {
                return action;
            }
        }
    }

    /// Whether the move is among this program's habits.
    fn suits(&self, chosen: Move, slot: Slot) -> bool {
        match chosen {
            Move::Elapse => self.timed,
            Move::PauseChild => self.kinds[slot] == Kind::Child,
            Move::Prepare => self.prepared > 0,
            Move::Ratelimit | Move::LeaveRatelimit => self.limited > 0,
            Move::SignalExit | Move::RaiseTerm => self.signal_exit,
            Move::Burst | Move::Mask | Move::Neighbour => self.kinds.contains(&Kind::Signal),
            _ => true,
        }
    }

    fn action_for(&self, chosen: Move, slot: Slot) -> Action {
        let (dice, arguments) = (&self.dice, self.arguments());
        let trigger = |trigger| Action::Trigger(slot, trigger);
        let change = |change| Action::Change(slot, change);
        match chosen {
            Move::Add => Action::Add(slot, self.blueprint(slot)),
            Move::Fire => trigger(Trigger::Fire),
            Move::Calm => trigger(Trigger::Calm),
            Move::Disrupt => trigger(Trigger::Disrupt),
            Move::PauseChild => trigger(dice.pick(&[Trigger::Disrupt, Trigger::Calm])),
            Move::Off => change(Change::Enabled(Mode::Off)),
            Move::On => change(Change::Enabled(Mode::On)),
            Move::Oneshot => change(Change::Enabled(Mode::Oneshot)),
            Move::Priority => change(Change::Priority(self.priority(slot))),
            Move::Ref => change(Change::Ref),
            Move::Unref => change(Change::Unref),
            Move::DisableUnref => change(Change::DisableUnref),
            Move::Floating => change(Change::Floating(!dice.one_in(3))),
            Move::Prepare => change(Change::Prepare(!dice.one_in(3))),
            Move::ExitOnFailure => change(Change::ExitOnFailure(dice.one_in(3))),
            Move::Ratelimit => change(arguments.ratelimit()),
            Move::LeaveRatelimit => change(Change::LeaveRatelimit),
            Move::Describe => change(Change::Describe),
            Move::Inspect => change(Change::Inspect),
            Move::OwnSetting => change(arguments.setting(self.kinds[slot])),
            Move::AnySetting => change(arguments.setting(dice.pick(self.profile.kinds))),
            _ => Action::Control(self.control_for(chosen)),
        }
    }

    fn control_for(&self, chosen: Move) -> Control {
        let dice = &self.dice;
        match chosen {
            Move::Exit => Control::Exit(dice.between(-2, 2) as i32),
            Move::ExitOnIdle => Control::ExitOnIdle(dice.one_in(2)),
            Move::SignalExit => Control::SignalExit(!dice.one_in(4)),
            Move::RaiseTerm => Control::RaiseTerm,
            Move::WrongPhases => Control::WrongPhases,
            Move::Burst => Control::Burst(Burst {
                chosen: (dice.below(256) | dice.below(256)) as u8,
                route: dice.pick(&Route::ALL),
            }),
            Move::Mask => Control::Mask {
                signal: dice.pick(&watchable_signals()),
                blocked: dice.one_in(2),
            },
            Move::Neighbour => Control::Neighbour,
            Move::FireAll => Control::FireAll,
            Move::Revive => Control::Revive,
            Move::Pass => Control::Pass(self.arguments().micros()),
            Move::Suspend => Control::Suspend,
            Move::SetWallClock => Control::SetWallClock(self.arguments().micros()),
            Move::GetFd => Control::GetFd,
            Move::ErrorHook => Control::ErrorHook,
            Move::SlowHook => Control::SlowHook,
            Move::Statistics => Control::Statistics(dice.one_in(2)),
            Move::RefLoop => Control::RefLoop,
            Move::UnrefLoop => Control::UnrefLoop,
            Move::ReleaseAll => Control::ReleaseAll,
            Move::DropLoop => Control::DropLoop,
            Move::Fork => Control::Fork,
            _ => unreachable!("{chosen:?} is not about the whole program"),
        }
    }

    fn reaction(&self) -> Reaction {
        let (dice, slot) = (&self.dice, self.dice.below(self.slots()));
        Reaction {
            slot,
            callback: match dice.below(10) {
                0..3 if self.prepared > 0 => Callback::Prepare,
                3..6 if self.timed && self.limited > 0 => Callback::Expiry,
                6 => Callback::Destroy,
                _ => Callback::Handler,
            },
            actions: (0..dice.below(5))
                .map(|_| self.action(Some(slot)))
                .collect(),
            result: dice.weighted(&[(6, 0), (1, 1), (1, -libc::EIO)]),
        }
    }

    fn priority(&self, slot: Slot) -> i64 {
        let offset = if self.tied {
            0
        } else {
            // Every source is born at 0, where signal-exit also lives. Kinds that
            // share a descriptor per priority would meet there, so they stay off it.
            let shares = matches!(self.kinds[0], Kind::Signal | Kind::Inotify | Kind::Child);
            slot as i64 + i64::from(self.signal_exit || shares)
        };
        match self.dice.below(16) {
            0 if self.spread > 0 => i64::MIN + offset,
            1 if self.spread > 0 => i64::MAX - offset,
            _ if !self.tied => self.dice.between(-2, 2) * 16 + offset,
            // Mostly the middle one, so that batches form.
            0..10 => 0,
            _ => self.dice.between(-self.spread, self.spread),
        }
    }

    fn arguments(&self) -> Arguments<'_> {
        Arguments {
            dice: &self.dice,
            values: self.profile.values,
            timed: self.timed,
            // Upstream sees a timer on this clock an iteration late if a limit's end makes it due.
            wall_clock: self.tied || !(self.timed && self.limited > 0),
        }
    }
}
