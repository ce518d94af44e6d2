//! A count of the epoll set's entries by priority.

use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Priorities {
    /// The most urgent priority and its count. Most loops use no other.
    first: Option<(i64, u32)>,
    rest: BTreeMap<i64, u32>,
}

impl Priorities {
    #[inline]
    pub(super) fn most_urgent(&self) -> Option<i64> {
        self.first.map(|(priority, _)| priority)
    }

    pub(super) fn add(&mut self, priority: i64) {
        match &mut self.first {
            Some((first, count)) if *first == priority => *count += 1,
            Some((first, _)) if *first < priority => *self.rest.entry(priority).or_default() += 1,
            first => self.rest.extend(first.replace((priority, 1))),
        }
    }

    /// Undoes [`add`](Self::add).
    pub(super) fn remove(&mut self, priority: i64) {
        match &mut self.first {
            Some((first, 1)) if *first == priority => self.first = self.rest.pop_first(),
            Some((first, count)) if *first == priority => *count -= 1,
            _ => match self.rest.get_mut(&priority) {
                Some(count @ 2..) => *count -= 1,
                _ => _ = self.rest.remove(&priority),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_urgent_is_the_least_of_those_counted() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut priorities, mut model) = (Priorities::default(), Vec::new());
        for _ in 0..5_000 {
            if random.usize(..8) < model.len() {
                priorities.remove(model.swap_remove(random.usize(..model.len())));
            } else {
                model.push(random.i64(-2..2));
                priorities.add(model[model.len() - 1]);
            }
            assert_eq!(priorities.most_urgent(), model.iter().min().copied());
        }
    }
}
