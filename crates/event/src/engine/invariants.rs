//! What holds between the loop's structures whenever user code can run.
//!
//! Only `cargo xtask reliability` compiles this, with `--cfg sdevent_invariants`.

use std::collections::BTreeSet;

use sdevent_clock::NEVER;

use super::slot::Slot;
use super::table::NIL;
use super::{Data, Flags, Inner, List, Target};
use crate::{Enabled, EventLoop, SourceKind};

impl<S> EventLoop<S> {
    /// Panics if the loop's books disagree with each other. It takes time in proportion to the sources.
    #[doc(hidden)]
    pub fn check_invariants(&self) {
        // Neither a dropped loop nor a forked copy keeps its books.
        if let Ok(mut inner) = self.core.enter() {
            inner.check_invariants();
        }
    }
}

/// Source indices.
type Indices = BTreeSet<u32>;

impl Inner {
    fn check_invariants(&mut self) {
        let all: Indices = self.table.ids().into_iter().map(|id| id.index).collect();
        for &index in &all {
            self.check_source(index);
        }
        if let Some(spare) = self.spare {
            let slot = &mut self.table[spare];
            let is_bare = slot.serial == 0 && slot.callback.is_none() && slot.flags.is_empty();
            assert!(is_bare && slot.timer().is_unsorted(), "the spare timer");
        }
        self.check_levels(&all.iter().copied().chain(self.spare).collect());
        self.check_side_queues(&all);
        self.check_epoll_record(&all);
    }

    fn those(&self, all: &Indices, wanted: impl Fn(&Slot) -> bool) -> Indices {
        let wanted = |&index: &u32| wanted(&self.table[index]);
        all.iter().copied().filter(wanted).collect()
    }

    /// The members of a list whose links agree in both directions.
    fn members(&self, list: &List) -> Indices {
        let (mut members, mut previous) = (Indices::new(), NIL);
        let mut index = list.first().unwrap_or(NIL);
        while index != NIL {
            assert!(members.insert(index), "a list has a cycle");
            assert_eq!(self.table[index].previous, previous, "a link is one-way");
            (previous, index) = (index, self.table[index].next);
        }
        assert_eq!(list.last(), previous, "a list ends elsewhere");
        members
    }

    /// Above all, a live source is somewhere from which it can come to run.
    fn check_source(&mut self, index: u32) {
        let name = self.name(index);
        let running = self.running == Some(name.id);
        let unsent = name.kind == SourceKind::Pressure && self.is_unsent(index);
        let slot = &self.table[index];
        let holds =
            |condition: bool, claim: &str| assert!(condition, "{name}, {:?}: {claim}", slot.flags);
        let live = slot.is_live();
        let [pending, queued, parked] =
            [Flags::PENDING, Flags::QUEUED, Flags::PARKED].map(|flag| slot.flags.contains(flag));

        holds(queued == (live && pending), "queued means live and pending");
        holds(!parked || live && !pending, "parked means live and waiting");
        holds(running || slot.callback.is_some(), "it has its handler");
        let waiting = live && !pending && !parked;
        match (&slot.data, slot.kind) {
            (Data::Timer(timer), _) if timer.is_queued() => {
                holds(waiting, "only waiting timers are timed")
            }
            (Data::Timer(timer), _) => holds(
                !waiting || running || timer.time() == NEVER,
                "a waiting timer is timed",
            ),
            (_, SourceKind::Defer | SourceKind::Post) => holds(!waiting || running, "it will run"),
            (Data::Watch(watch), _) if watch.stamp != 0 => {
                holds(live, "only live sources are polled")
            }
            (Data::Watch(watch), _) => {
                holds(!live || watch.fd < 0 || unsent, "a live watch is polled")
            }
        }
        if live && unsent {
            holds(self.unsent.contains(&name.id), "its trigger will be sent");
        }
    }

    fn check_levels(&self, all: &Indices) {
        let (mut busy, mut timed, mut priorities) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut counted = 0;
        for (number, level) in &self.pending.levels {
            let number = number as u32;
            assert!(
                priorities.insert(level.priority),
                "two levels share a priority"
            );
            let sources = self.those(all, |slot| slot.level == number);
            assert_eq!(level.sources as usize, sources.len(), "a level's count");
            assert!(
                level.priority == 0 || !sources.is_empty(),
                "a level is unused"
            );
            counted += sources.len();

            let timers = self.those(&sources, |slot| matches!(slot.data, Data::Timer(_)));
            assert_eq!(level.timers as usize, timers.len(), "a level's timers");
            let queued = self.those(&sources, |slot| slot.flags.contains(Flags::QUEUED));
            assert_eq!(self.members(&level.queue), queued, "a level's queue");
            assert!(
                level.batch_end == NIL || queued.contains(&level.batch_end),
                "a batch ends outside its queue"
            );
            busy.extend((!queued.is_empty()).then_some((level.priority, number)));
            timed.extend((!timers.is_empty()).then_some((level.priority, number)));
        }
        assert_eq!(counted, all.len(), "a source has no level");
        for (heap, expected) in [(&self.pending.busy, busy), (&self.pending.timed, timed)] {
            let levels = heap.iter().map(|(&priority, &number)| (priority, number));
            assert_eq!(sorted(levels), sorted(expected), "a heap of levels");
        }
    }

    fn check_side_queues(&mut self, all: &Indices) {
        let is_task = |slot: &Slot| matches!(slot.kind, SourceKind::Post | SourceKind::Exit);
        let awake = self.those(all, |slot| slot.enabled != Enabled::Off && !is_task(slot));
        assert_eq!(self.awake, awake.len(), "the count of enabled sources");

        let parked = self.those(all, |slot| slot.flags.contains(Flags::PARKED));
        let posts = self.those(&parked, |slot| slot.kind == SourceKind::Post);
        assert_eq!(self.members(&self.idle_posts), posts, "the idle posts");
        assert_eq!(
            self.members(&self.timers.held),
            &parked - &posts,
            "the held timers"
        );

        let live = self.those(all, Slot::is_live);
        let exits = self.those(&live, |slot| slot.kind == SourceKind::Exit);
        assert_eq!(items(&self.exits.heap), sorted(exits), "the exit sources");
        for (&(priority, _), &index) in self.exits.heap.iter() {
            assert_eq!(priority, self.priority(index), "an exit source's key");
        }

        let mut prepared = live;
        prepared.retain(|&index| {
            self.table
                .cold(index)
                .is_some_and(|cold| cold.prepare.is_some())
        });
        assert_eq!(
            items(&self.preparers.0),
            sorted(prepared),
            "the prepare callbacks"
        );

        let limited = self.those(all, |slot| slot.flags.contains(Flags::LIMITED));
        let off = self.those(&limited, |slot| slot.enabled == Enabled::Off);
        assert_eq!(
            items(&self.limited.0[1]),
            sorted(&limited - &off),
            "the limited sources"
        );
        assert_eq!(
            items(&self.limited.0[0]),
            sorted(off),
            "the limited sources that are off"
        );
    }

    /// Every entry serves a source, at that source's priority, and every shared descriptor has its entry.
    fn check_epoll_record(&self, all: &Indices) {
        let (mut signal_levels, mut inotify_levels) = (Vec::new(), Vec::new());
        for (&fd, entry) in &self.poller.entries {
            let level = match Target::decode(entry.token as u32) {
                Target::Source(index) => {
                    let stamp = (entry.token >> 32) as u32;
                    let owned = all.contains(&index)
                        && matches!(&self.table[index].data, Data::Watch(watch) if (watch.fd, watch.stamp) == (fd, stamp));
                    assert!(owned, "descriptor {fd} is polled for no source");
                    self.table[index].level
                }
                Target::Signals(level) => *signal_levels.push_mut(level),
                Target::Inotify(level) => *inotify_levels.push_mut(level),
                Target::Clock(_) | Target::Children => continue,
            };
            let priority = self.pending.priority(level);
            assert_eq!(entry.priority, Some(priority), "descriptor {fd}'s priority");
            assert!(self.poller.has_watches(), "descriptor {fd} is not counted");
            assert!(
                priority == i64::MAX || self.poller.has_watch_below(priority + 1),
                "a batch would skip descriptor {fd}"
            );
        }
        for (kind, levels) in [
            (SourceKind::Signal, signal_levels),
            (SourceKind::Inotify, inotify_levels),
        ] {
            let sharers = self.those(all, |slot| {
                slot.kind == kind && matches!(&slot.data, Data::Watch(watch) if watch.fd < 0)
            });
            let expected: BTreeSet<_> = sharers
                .iter()
                .map(|&index| self.table[index].level)
                .collect();
            assert_eq!(sorted(levels), sorted(expected), "the {kind} descriptors");
        }
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}

fn items<K: Ord>(heap: &sdevent_prioq::Heap<K, u32>) -> Vec<u32> {
    sorted(heap.iter().map(|(_, &index)| index))
}
