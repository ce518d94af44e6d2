//! The ready queue beside a plain list, and what it costs in steps and memory.

use super::{MOST_SPARE_QUEUES, Queue, Ready};
use crate::node::tests::{Node, Owner, bodiless, pool};

struct Member {
    node: Node,
    priority: i64,
    is_in_batch: bool,
}

/// A ready queue, and its members in the order in which they must run.
#[derive(Default)]
struct Compared(Ready<Owner>, Vec<Member>);

impl Compared {
    fn at(&mut self, priority: i64) -> impl Iterator<Item = &mut Member> {
        self.1.iter_mut().filter(move |it| it.priority == priority)
    }

    fn has_batch(&mut self, priority: i64) -> bool {
        self.at(priority).any(|it| it.is_in_batch)
    }

    fn make_batch(&mut self, priority: i64) {
        self.at(priority).for_each(|it| it.is_in_batch = true);
    }

    fn open_batch(&self) -> Option<i64> {
        self.1
            .iter()
            .find(|it| it.is_in_batch)
            .map(|it| it.priority)
    }

    fn push(&mut self, node: Node, priority: i64, may_join: bool) {
        let before = self.0.first_priority;
        let changed = self.0.push(node.clone(), priority);
        assert_eq!(changed, self.0.first_priority != before);
        let place = self.1.partition_point(|it| it.priority <= priority);
        let is_member = |it: &Member| it.is_in_batch && it.priority == priority;
        let is_in_batch = may_join && self.1[..place].iter().all(is_member);
        assert_eq!(may_join && self.0.extend_batch(priority), is_in_batch);
        self.1.insert(
            place,
            Member {
                node,
                priority,
                is_in_batch,
            },
        );
    }

    fn pop(&mut self) {
        let Some(priority) = self.1.first().map(|it| it.priority) else {
            return assert!(self.0.pop().is_none());
        };
        if !self.has_batch(priority) {
            self.make_batch(priority);
        }
        let expected = (self.1.remove(0).node, self.has_batch(priority));
        assert!(self.0.pop() == Some(expected));
    }

    fn remove(&mut self, place: usize) {
        let (first, member) = (self.1[0].priority, self.1.remove(place));
        let ended = member.priority == first && !self.has_batch(first);
        assert_eq!(self.0.remove(&member.node, member.priority), ended);
    }

    fn open_batch_early(&mut self, priority: i64) {
        self.0.open_batch_early(priority);
        if self.open_batch().is_none_or(|open| priority < open) && self.at(priority).count() > 1 {
            self.make_batch(priority);
        }
    }

    fn check(&mut self) {
        let priority = |place: usize| self.1.get(place).map(|it| it.priority);
        assert_eq!(self.0.is_empty(), self.1.is_empty());
        assert_eq!(self.0.first_priority(), priority(0));
        let has_equal = priority(0) == priority(1);
        assert_eq!(self.0.next_batch(), priority(0).filter(|_| has_equal));
        let Queue {
            places,
            front,
            gaps,
            ..
        } = &self.0.first;
        assert_eq!(
            *gaps,
            places[*front..].iter().filter(|it| it.is_none()).count()
        );
    }
}

#[test]
fn order_and_batches_are_those_of_a_plain_list() {
    let pool = pool();
    for seed in 0..60 {
        let (mut random, mut both) = (fastrand::Rng::with_seed(seed), Compared::default());
        let (levels, size) = (random.i64(1..6), random.usize(2..40));
        for _ in 0..500 {
            let priority = random.i64(0..levels) - 1;
            match random.u8(..10) {
                0..4 if both.1.len() < size => both.push(bodiless(&pool), priority, random.bool()),
                4 | 5 if !both.1.is_empty() => both.remove(random.usize(..both.1.len())),
                6 => both.pop(),
                7 => both.open_batch_early(priority),
                8 => assert_eq!(both.0.open_batch(), both.open_batch(), "seed {seed}"),
                _ => both.0.shrink(),
            }
            both.check();
        }
    }
}

#[test]
fn a_queue_that_never_empties_is_seldom_packed_and_does_not_grow() {
    const TURNS: usize = 5000;
    let pool = pool();
    for members in [2, 15, 16, 63, 255] {
        let (mut queue, mut packings) = (Queue::default(), 0);
        (0..members).for_each(|_| queue.push(bodiless(&pool)));
        for _ in 0..TURNS {
            let node = queue.pop().unwrap();
            queue.push(node);
            packings += usize::from(queue.front == 0);
        }
        assert!(packings <= 1 + TURNS / (3 * members + 12), "{members}");
        assert!(queue.places.capacity() <= 8 * members + 32, "{members}");
    }
}

#[test]
fn the_room_for_a_peak_is_given_back_once_it_has_gone() {
    const PEAK: usize = 20_000;
    let (pool, mut ready) = (pool(), Ready::default());
    for priority in [0, 1] {
        (0..PEAK).for_each(|_| _ = ready.push(bodiless(&pool), priority));
    }
    ready.shrink();
    assert_eq!(std::iter::from_fn(|| ready.pop()).count(), 2 * PEAK);
    ready.shrink();
    let mut queues = ready.spare.iter().chain([&ready.first]);
    assert!(queues.all(|queue| queue.places.capacity() < 100));
}

#[test]
fn only_a_few_emptied_queues_are_kept() {
    let (pool, mut ready) = (pool(), Ready::default());
    (0..100).for_each(|priority| _ = ready.push(bodiless(&pool), priority));
    while ready.pop().is_some() {}
    assert_eq!(ready.spare.len(), MOST_SPARE_QUEUES);
}
