use std::collections::BTreeMap;

use fastrand::Rng;
use sdevent_clock::{BootOffset, NEVER};

use super::*;

const START: u64 = 1_000_000_000;

/// A timetable with a thread that looks only when its alarm says so.
struct Simulation {
    timetable: Timetable<()>,
    now: u64,
    alarm: Window,
    messages: usize,
    wake_ups: usize,
}

impl Simulation {
    fn new() -> Self {
        Self {
            timetable: Timetable::new(START),
            now: START,
            alarm: Window::NEVER,
            messages: 0,
            wake_ups: 0,
        }
    }

    fn add(&mut self, delay: u64, accuracy: u64) -> Serial {
        let accuracy = Accuracy::from_micros(accuracy);
        let serial = self.timetable.add(self.now + delay, accuracy, ());
        self.deliver_message();
        serial
    }

    fn stop(&mut self, serial: Serial) -> bool {
        self.timetable.remove(Key::Serial(serial)).is_some()
    }

    fn deliver_message(&mut self) {
        if self.timetable.must_wake_thread() {
            self.messages += 1;
            self.alarm = self.timetable.take_alarm();
        }
    }

    /// Returns the tickets that came due, each with the time at which it did.
    fn advance(&mut self, span: u64) -> Vec<(DueTimer, u64)> {
        let (end, mut due) = (self.now + span, Vec::new());
        loop {
            let wake_up = BootOffset::default().sleep_between(self.alarm);
            if wake_up > end {
                self.now = end;
                return due;
            }
            self.wake_ups += usize::from(wake_up > self.now);
            self.now = self.now.max(wake_up);
            self.alarm = loop {
                match self.timetable.next(self.now) {
                    Next::Run(due_timer) => due.push((due_timer, self.now)),
                    Next::Sleep(alarm) => break alarm,
                }
            };
        }
    }
}

#[test]
fn every_timer_comes_due_once_in_order_and_within_its_accuracy() {
    for seed in 0..20 {
        let (mut random, mut sim) = (Rng::with_seed(seed), Simulation::new());
        let mut live = BTreeMap::<Serial, (u64, u64)>::new();
        for _ in 0..3_000 {
            let scale = random.u32(..24);
            let delay = random.u64(..1 << scale);
            let some = Serial(sim.timetable.last_serial.0.saturating_sub(random.u64(..40)));
            match random.u8(..8) {
                0..4 => {
                    let accuracy = [1, 700, 250_000, 1 << 33][random.usize(..4)];
                    live.insert(sim.add(delay, accuracy), (sim.now + delay, accuracy));
                }
                4 => assert_eq!(sim.stop(some), live.remove(&some).is_some()),
                5 | 6 => {
                    let moved = live.get_mut(&some).map(|it| it.0 = sim.now + delay);
                    let known = sim.timetable.reschedule(some, sim.now + delay);
                    assert_eq!(known, moved.is_some());
                    sim.deliver_message();
                }
                _ => {
                    let due = sim.advance(delay / 16);
                    assert!(due.is_sorted_by_key(|(it, _)| (it.deadline, it.serial)));
                    for (due_timer, time) in due {
                        let (deadline, accuracy) = live.remove(&due_timer.serial).unwrap();
                        assert!((deadline..=deadline + accuracy).contains(&time), "{seed}");
                        assert!(sim.stop(due_timer.serial));
                    }
                    assert!(live.values().all(|(time, slack)| time + slack > sim.now));
                }
            }
            assert_eq!(sim.timetable.len(), live.len());
        }
    }
}

#[test]
fn only_a_new_earliest_deadline_wakes_the_thread() {
    let mut sim = Simulation::new();
    for (delay, messages) in [(500, 1), (900, 1), (500, 1), (499, 2)] {
        sim.add(delay, 1);
        assert_eq!(sim.messages, messages);
    }
}

#[test]
fn timeouts_that_are_stopped_in_time_cost_one_wake_up_for_each_span_of_the_delay() {
    let mut sim = Simulation::new();
    for _ in 0..10_000 {
        let timeout = sim.add(1_000_000, 1);
        sim.advance(1_000);
        assert!(sim.stop(timeout));
    }
    assert_eq!((sim.messages, sim.wake_ups), (1, 10));
}

#[test]
fn the_thread_is_woken_once_until_it_has_taken_the_alarm() {
    let mut timetable = Timetable::new(START);
    let told = (0..100).filter(|sooner| {
        timetable.add(2 * START - sooner, Accuracy::EXACT, ());
        timetable.must_wake_thread()
    });
    assert_eq!(told.count(), 1);
    assert_eq!(timetable.take_alarm().earliest, 2 * START - 99);
}

#[test]
fn timers_with_slack_share_a_wake_up() {
    let mut sim = Simulation::new();
    for delay in 1..=50 {
        sim.add(delay * 1_000, 100_000);
    }
    assert_eq!(sim.advance(1_000_000).len(), 50);
    assert_eq!((sim.messages, sim.wake_ups), (1, 1));
}

#[test]
fn a_timer_that_never_comes_sets_no_alarm_but_one_with_endless_slack_does() {
    let mut sim = Simulation::new();
    sim.add(NEVER - START, 1);
    assert_eq!(sim.messages, 0);
    sim.add(5, u64::MAX);
    assert_eq!(sim.alarm.earliest, START + 5);
}

#[test]
fn a_due_timer_that_is_rescheduled_does_not_run() {
    let mut sim = Simulation::new();
    let serial = sim.add(5, 1);
    let (old, _) = sim.advance(10)[0];
    assert!(sim.timetable.reschedule(serial, sim.now + 5));
    sim.deliver_message();
    let (new, _) = sim.advance(10)[0];
    assert_eq!(sim.timetable.take_callback(old), None);
    assert_eq!(sim.timetable.take_callback(new), Some(()));
    assert_eq!(sim.timetable.take_callback(new), None);
}

#[test]
fn a_deadline_given_during_a_call_outranks_the_period() {
    let mut sim = Simulation::new();
    let serial = sim.add(5, 1);
    let (due_timer, _) = sim.advance(10)[0];
    sim.timetable.take_callback(due_timer).unwrap();
    assert!(sim.timetable.reschedule(serial, START + 700));
    assert_eq!(sim.timetable.put_back(serial, START + 20, ()), None);
    sim.deliver_message();
    assert_eq!(sim.advance(1_000)[0].1, START + 700);
}

#[test]
fn numbers_wrap_around_past_zero_and_live_timers_while_serials_go_on() {
    let mut sim = Simulation::new();
    let [first, second, third] = [(); 3].map(|()| sim.add(5, 1));
    assert!(sim.stop(second));
    // As the starts in between would have, this puts them in the table.
    sim.timetable.next(START);
    sim.timetable.last_serial = Serial(u64::from(Serial::LAST_NUMBER) - 1);
    let later = [(); 3].map(|()| sim.add(5, 1));
    assert_eq!(later.map(Serial::number), [Serial::LAST_NUMBER, 2, 4]);

    assert!(!sim.stop(second));
    assert!(sim.timetable.remove(Key::Number(2)).is_some());
    assert!(!sim.stop(later[1]));
    assert!(sim.stop(first) && sim.stop(third));
}

#[test]
fn memory_follows_the_live_timers_and_survivors_keep_their_settings() {
    let mut sim = Simulation::new();
    let (running, posted) = (sim.add(1, 1), sim.add(2, 1));
    let due_timers = sim.advance(2);
    sim.timetable.take_callback(due_timers[0].0).unwrap();
    let crowd: Vec<_> = (0..50_000).map(|_| sim.add(5_000, 1)).collect();
    let (exact, lax) = (sim.add(9_000, 1), sim.add(8_000, 1 << 33));

    assert!(crowd.into_iter().all(|serial| sim.stop(serial)));
    assert!(sim.timetable.table.bytes() <= 64 << 10);

    assert_eq!(due_timers[1].0.serial, posted);
    assert_eq!(sim.timetable.take_callback(due_timers[1].0), Some(()));
    assert_eq!(sim.timetable.put_back(running, sim.now + 9_500, ()), None);
    let due = sim.advance(10_000).into_iter();
    let due: Vec<_> = due
        .map(|(it, time)| (it.serial, time - START - 2))
        .collect();
    // The first two share a wake-up, at the end of the exact one's microsecond.
    assert_eq!(due, [(lax, 9_001), (exact, 9_001), (running, 9_500)]);
}
