//! What holds between the loop's structures whenever user code can run.
//!
//! Only `cargo xtask reliability` compiles this, with `--cfg sdevent_invariants`.

use std::collections::BTreeSet;

use sdevent_clock::NEVER;

use super::state::{Attention, Core, Node};
use crate::node::{Flags, Role};

fn serials<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Vec<u64> {
    let mut serials: Vec<_> = nodes.into_iter().map(|node| node.serial).collect();
    serials.sort_unstable();
    serials
}

impl Core {
    /// Panics if the loop's records disagree with each other. It takes time in proportion to the sources.
    pub(crate) fn check_invariants(&self) {
        let all = self.nodes();
        all.iter().for_each(|node| self.check_source(node));
        self.check_queues(&all);
        self.check_epoll_record(&all);
    }

    /// Above all, a live source is somewhere from which it can come to run.
    fn check_source(&self, node: &Node) {
        let (name, flags, role) = (self.name(node), node.flags.get(), node.class().role);
        let holds = |condition: bool, claim: &str| assert!(condition, "{name}, {flags:?}: {claim}");
        let (live, running) = (flags.is_live(), !node.can_drop_body());
        let [pending, queued, parked] =
            [Flags::PENDING, Flags::QUEUED, Flags::PARKED].map(|flag| flags.contains(flag));

        holds(queued == (live && pending), "queued means live and pending");
        holds(
            !parked || live && (!pending || role == Role::Open),
            "parked means live and waiting",
        );
        holds(
            !node.timer.is_queued() || live && !parked,
            "only live sources are timed",
        );
        let waiting = live && !pending && !parked && !running;
        let is_timed = node.timer.is_queued() || node.timer.time() == NEVER;
        match role {
            Role::Timer => {
                holds(
                    !node.timer.is_queued() || !pending,
                    "a pending timer is not timed",
                );
                holds(!waiting || is_timed, "a waiting timer is timed");
            }
            Role::Defer | Role::Post | Role::Exit => holds(!waiting, "it will run"),
            Role::Open => holds(
                !waiting || is_timed || flags.contains(Flags::EXPIRED),
                "its deadline is timed",
            ),
            Role::Io => {}
        }
        if parked && node.has_lane() {
            holds(
                self.parked_timers.borrow().contains(&node.id()),
                "it will be released",
            );
            holds(
                self.parked_priority
                    .get()
                    .is_some_and(|it| it <= self.priority(node)),
                "in time",
            );
        }
        if let Some(lane) = self.timers.borrow_mut().lane(node.lane()) {
            holds(
                lane.priority <= self.priority(node),
                "its lane is as urgent",
            );
        }
        holds(
            !flags.contains(Flags::WANTS_CHECK) || self.checks.borrow().contains(&node.id()),
            "it will be checked",
        );
        holds(
            !flags.contains(Flags::WANTS_FLUSH) || self.flushes.borrow().most_urgent().is_some(),
            "it will be flushed",
        );
    }

    fn check_queues(&self, all: &[Node]) {
        let those =
            |wanted: &dyn Fn(&Node) -> bool| serials(all.iter().filter(|node| wanted(node)));
        let parked = |role| those(&|node| node.has(Flags::PARKED) && node.class().role == role);
        for (queue, expected) in [
            (&self.ready, those(&|node| node.has(Flags::QUEUED))),
            (&self.exits, parked(Role::Exit)),
        ] {
            let members = queue.borrow().checked_members();
            assert_eq!(
                serials(members.iter().map(|(_, node)| node)),
                expected,
                "a queue's members"
            );
            assert!(
                members
                    .iter()
                    .all(|(priority, node)| *priority == self.priority(node)),
                "a queue's priority"
            );
        }
        assert_eq!(
            serials(self.idle_posts.borrow().checked_members()),
            parked(Role::Post),
            "the idle posts"
        );
        assert!(
            parked(Role::Post).is_empty() || self.may_have_idle_posts.get(),
            "idle posts are overlooked"
        );

        let is_awake = |node: &Node| {
            !matches!(node.class().role, Role::Post | Role::Exit) && !node.class().is_helper
        };
        assert_eq!(
            self.awake.get(),
            those(&|node| node.flags.get().is_active() && is_awake(node)).len(),
            "the active sources"
        );
        assert_eq!(
            self.working.get(),
            those(&|node| node.has(Flags::WORKING)).len(),
            "the working sources"
        );

        let prepares = |node: &Node| {
            self.extras_if_any(node)
                .is_some_and(|extras| extras.prepare.borrow().is_some())
        };
        let preparers = self.preparers.borrow();
        let listed = serials(preparers.iter().map(|(_, (node, _))| node));
        assert_eq!(
            listed,
            those(&|node| node.is_live() && prepares(node)),
            "the prepare callbacks"
        );
        assert!(
            listed.is_empty() || self.attention.get() == Attention::Full,
            "a batch would skip them"
        );

        for (sources, is_active) in self.held_back.borrow().iter().zip([false, true]) {
            let expected = those(&|node| {
                node.has(Flags::HELD_BACK) && node.flags.get().is_active() == is_active
            });
            assert_eq!(
                serials(sources.values()),
                expected,
                "the sources that are held back"
            );
        }
        for number in 0..20 {
            let members = self
                .timers
                .borrow_mut()
                .lane(number)
                .map_or(0, |lane| lane.members);
            assert_eq!(
                members,
                those(&|node| node.lane() == number).len(),
                "a lane's members"
            );
        }
    }

    /// Every entry serves a live source, at that source's priority.
    fn check_epoll_record(&self, all: &[Node]) {
        let mut wanted = BTreeSet::new();
        for node in all.iter().filter(|node| node.is_live()) {
            let priority = self.priority(node);
            if node.class().role == Role::Io {
                wanted.insert((node.watch().fd, node.serial, priority));
            }
            self.each_watch(node, |watch| {
                wanted.insert((
                    watch.fd,
                    node.serial,
                    if watch.in_background {
                        i64::MAX
                    } else {
                        priority
                    },
                ));
            });
        }
        let poller = self.poller.borrow();
        for (fd, node, priority) in poller.watches() {
            assert!(
                wanted.remove(&(fd, node.serial, priority)),
                "descriptor {fd} is polled for no live source"
            );
            assert!(
                priority == i64::MAX || poller.has_more_urgent_watch(priority + 1),
                "a batch would skip descriptor {fd}"
            );
            let is_skipped =
                self.attention.get() != Attention::Full && priority < self.batch_priority.get();
            assert!(!is_skipped, "this batch skips descriptor {fd}");
        }
        // A kind's descriptor may lose its entry only once the kernel has said that it is gone.
        let is_io = |serial| {
            all.iter()
                .any(|node| node.serial == serial && node.class().role == Role::Io)
        };
        assert!(
            wanted
                .iter()
                .all(|&(fd, serial, _)| is_io(serial) || poller.given_up.contains(&fd)),
            "a live kind's descriptor is not polled"
        );
    }
}
