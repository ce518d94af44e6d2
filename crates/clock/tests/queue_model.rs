//! The timer queue against a plain list.

use fastrand::Rng;
use sdevent_clock::{Accuracy, NEVER, Timer, TimerQueue, TimerStore, Unfinished, Window};

struct Store(Vec<Timer>);

impl TimerStore for Store {
    fn timer(&self, id: u32) -> &Timer {
        &self.0[id as usize]
    }

    fn rank(&self, id: u32) -> u64 {
        u64::from(!id)
    }
}

struct Pair {
    queue: TimerQueue,
    store: Store,
    /// The time and accuracy of each queued timer.
    model: Vec<Option<(u64, u64)>>,
}

impl Pair {
    fn new(timers: u32, now: u64) -> Self {
        let store = Store((0..timers).map(|_| Timer::new(NEVER)).collect());
        Self {
            queue: TimerQueue::new(now),
            store,
            model: vec![None; timers as usize],
        }
    }

    fn remove(&mut self, id: u32) {
        self.queue.remove(self.store.timer(id), &self.store);
        self.model[id as usize] = None;
    }

    fn set(&mut self, id: u32, time: u64, accuracy: u64) {
        let same_accuracy = self.model[id as usize].is_some_and(|(_, old)| old == accuracy);
        if !(same_accuracy && self.queue.try_move(self.store.timer(id), time)) {
            self.remove(id);
            let timer = self.store.timer(id);
            timer.set_time(time);
            self.queue
                .set_accuracy(id, timer, Accuracy::from_micros(accuracy));
            self.queue.insert(id, timer);
        }
        assert_eq!(
            self.queue.accuracy(id, self.store.timer(id)).as_micros(),
            accuracy
        );
        self.model[id as usize] = (time != NEVER).then_some((time, accuracy));
    }

    fn check_window(&mut self, budget: usize) {
        let each = self.model.iter().flatten().map(|&(time, accuracy)| Window {
            earliest: time,
            latest: time.saturating_add(accuracy),
        });
        let expected = each.fold(Window::NEVER, Window::merge);
        let window = (0..1_000_000).find_map(|_| self.queue.window(budget, &self.store).ok());
        assert_eq!(window, Some(expected));
        assert_eq!(self.queue.window(0, &self.store), Ok(expected));
        assert_eq!(self.queue.is_empty(), expected == Window::NEVER);
    }

    /// Runs at most `slices` slices.
    fn check_expiry(&mut self, now: u64, budget: usize, slices: usize) -> Result<(), Unfinished> {
        let queued = (0..)
            .zip(&self.model)
            .filter_map(|(id, timer): (u32, _)| Some((timer.as_ref()?.0, !id)));
        let mut expected: Vec<_> = queued.filter(|&(time, _)| time <= now).collect();
        expected.sort_unstable();
        let mut due = Vec::new();
        let finished = (0..slices).any(|_| {
            self.queue
                .expire(now, budget, &self.store, &mut due)
                .is_ok()
        });
        if !finished {
            expected.truncate(due.len());
        }
        assert_eq!(
            due.iter()
                .map(|timer| (timer.time, !timer.id))
                .collect::<Vec<_>>(),
            expected
        );
        for timer in due {
            assert!(!self.store.timer(timer.id).is_queued());
            self.model[timer.id as usize] = None;
        }
        if finished { Ok(()) } else { Err(Unfinished) }
    }
}

fn any_magnitude(rng: &mut Rng, bits: u32) -> u64 {
    let bits = rng.u32(..=bits);
    rng.u64(..1 << bits)
}

#[test]
fn any_sequence_of_operations_gives_the_models_window_and_due_timers() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let timers = [3, 40, 3000][seed as usize % 3];
        let (spread, mixed) = (rng.u32(..45), rng.bool());
        let mut now = any_magnitude(rng, 52);
        let mut pair = Pair::new(timers, now);
        for _ in 0..60 {
            for _ in 0..any_magnitude(rng, timers.ilog2() + 1) {
                let id = rng.u32(..timers);
                let accuracy = if mixed {
                    any_magnitude(rng, 36) + 1
                } else {
                    1000
                };
                match rng.u8(..40) {
                    0..6 => pair.remove(id),
                    6 => pair.set(id, NEVER - rng.u64(..3), accuracy),
                    7 => pair.set(id, now.saturating_sub(any_magnitude(rng, 55)), accuracy),
                    8..16 => pair.set(id, now + any_magnitude(rng, spread), accuracy),
                    _ => pair.set(id, now + (1 << spread) + rng.u64(..1 << spread), accuracy),
                }
            }
            let budget = 1 + any_magnitude(rng, 13) as usize;
            match rng.u8(..8) {
                0 => now = now.saturating_sub(any_magnitude(rng, spread)),
                1..4 => pair.check_window(budget),
                4 => drop(pair.check_expiry(now, budget, 2)),
                _ => {
                    now += any_magnitude(rng, spread + 1);
                    pair.check_expiry(now, budget, 1_000_000).unwrap();
                }
            }
        }
    }
}

#[test]
fn the_few_timers_left_of_a_peak_survive_the_clean_up() {
    let mut pair = Pair::new(40_000, 0);
    (0..40_000).for_each(|id| pair.set(id, 1000 + u64::from(id) * 37, 1 << (id % 40)));
    pair.check_window(1000);
    (0..40_000)
        .filter(|id| id % 101 != 0)
        .for_each(|id| pair.remove(id));
    pair.check_window(1000);
    pair.check_expiry(NEVER - 1, 1000, 1000).unwrap();
}

#[test]
fn a_crowd_with_one_deadline_expires_by_rank_in_bounded_slices() {
    let mut pair = Pair::new(20_000, 0);
    (0..20_000).for_each(|id| pair.set(id, 5_000_000, 1));
    assert_eq!(pair.check_expiry(5_000_000, 1000, 10), Err(Unfinished));
    pair.check_expiry(5_000_000, 1000, 10_000).unwrap();
}

#[test]
fn postponing_is_always_a_plain_store() {
    let mut pair = Pair::new(1000, 0);
    (0..1000).for_each(|id| pair.set(id, 1000 * u64::from(id), 50_000));
    pair.check_window(1000);
    for timer in &pair.store.0 {
        assert!(pair.queue.try_move(timer, timer.time() + 1));
    }
}

#[test]
fn an_exact_timer_that_has_gone_does_not_make_a_lax_crowd_be_sorted() {
    for has_fired in [false, true] {
        let mut pair = Pair::new(20_001, 0);
        (0..20_000).for_each(|id| pair.set(id, 5_000_000, 250_000));
        pair.set(20_000, 10, 1);
        if has_fired {
            pair.check_expiry(10, 1000, 1).unwrap();
        } else {
            pair.remove(20_000);
        }
        // Narrowing the crowd down to its microsecond takes seven passes, and sorting it nine more.
        assert!(pair.queue.window(8 * 20_000, &pair.store).is_ok());
    }
}
