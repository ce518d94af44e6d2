//! Seeded chance that callbacks can share.

use std::cell::RefCell;

use fastrand::Rng;

/// A source of random choices that needs no `&mut`.
pub struct Dice(RefCell<Rng>);

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed).into())
    }

    /// A number in `0..bound`. A seed gives the same ones whatever the size of a word.
    pub fn below(&self, bound: usize) -> usize {
        self.0.borrow_mut().u32(..bound as u32) as usize
    }

    /// A number in `low..=high`.
    pub(super) fn between(&self, low: i64, high: i64) -> i64 {
        self.0.borrow_mut().i64(low..=high)
    }

    /// True once in `odds` times.
    pub fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    /// One of `choices`.
    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One of `choices`, each as likely as its weight says.
    pub(super) fn weighted<T: Copy>(&self, choices: &[(usize, T)]) -> T {
        let mut left = self.below(choices.iter().map(|&(weight, _)| weight).sum());
        for &(weight, choice) in choices {
            match left.checked_sub(weight) {
                Some(rest) => left = rest,
                None => return choice,
            }
        }
        unreachable!("the draw is below the sum of the weights")
    }
}
