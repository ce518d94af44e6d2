//! The node's invariants, without a loop whose own care would hide a breach.

use std::cell::Cell;
use std::marker::PhantomData;
use std::pin::Pin;
use std::rc::Rc;

use super::pages::{MOST_UNITS, UNIT};
use super::{Behaviour, Class, ErasedState, Header, Hooks, NodeRef, Notice, Pooled, Role, Watch};
use crate::types::{Events, OnError, Outcome, Result, SourceKind};

/// Counts how often a node has heard that its body was dropped.
pub(crate) type Owner = Cell<u32>;
pub(crate) type Node = NodeRef<Owner>;
pub(crate) type Pool = Rc<Pooled<Owner>>;

struct Silent;

impl Hooks<Owner> for Silent {
    fn notify(&self, _: &Node, _: Notice) -> Result<()> {
        Ok(())
    }

    fn flush(&self, _: &Node) -> Outcome {
        Ok(())
    }
}

struct Calls<D, H, const HEARS: bool>(PhantomData<(D, H)>);

impl<D: 'static, H: Fn(&Node) + 'static, const HEARS: bool> Behaviour<Owner>
    for Calls<D, H, HEARS>
{
    type Data = D;
    type Kind = Silent;
    type Handler = H;
    const HEARS_OF_DROP: bool = HEARS;
    const CLASS: Class = Class {
        role: Role::Open,
        kind: SourceKind::Other("test"),
        allows_ratelimit: false,
        is_connection: false,
        is_helper: false,
    };

    fn dispatch(node: &Node, parts: (&D, &Silent, Pin<&mut H>), _: &mut ErasedState) -> Outcome {
        (parts.2)(node);
        Ok(())
    }

    fn dropped(node: &Node, _: &D) {
        node.owner().update(|heard| heard + 1);
    }
}

fn add<const HEARS: bool, D: 'static, H: Fn(&Node) + 'static>(pool: &Pool, parts: (D, H)) -> Node {
    let header = Header::new(1, OnError::Auto);
    Node::new::<Calls<D, H, HEARS>>(pool, header, (parts.0, Silent, parts.1))
}

pub(crate) fn pool() -> Pool {
    Pooled::new(Owner::default())
}

/// A node that is freed with the last reference to it.
pub(crate) fn bodiless(pool: &Pool) -> Node {
    let node = add::<false, _, _>(pool, ((), |_: &Node| ()));
    node.drop_body();
    node
}

fn run(node: &Node) {
    node.dispatch(&mut ErasedState::new(&mut ())).unwrap();
}

#[test]
fn a_running_handler_is_neither_run_again_nor_dropped() {
    let runs = Rc::new(Cell::new(0));
    let counted = Rc::clone(&runs);
    let handler = move |node: &Node| {
        assert_eq!(counted.replace(counted.get() + 1), 0);
        run(node);
        assert_eq!(node.lend(|_| run(node)), Some(()));
        node.drop_body();
    };
    let node = add::<false, _, _>(&pool(), ((), handler));
    run(&node);
    assert_eq!((runs.get(), Rc::strong_count(&runs)), (1, 2));
    node.drop_body();
    assert_eq!(Rc::strong_count(&runs), 1);
}

#[test]
fn a_lent_kind_outlasts_nested_loans_and_runs() {
    let node = add::<true, _, _>(&pool(), ((), |node: &Node| node.drop_body()));
    let lent = node.lend(|_| {
        node.drop_body();
        assert_eq!(node.lend(|_| node.drop_body()), Some(()));
        run(&node);
        node.drop_body();
    });
    assert_eq!((lent, node.owner().get()), (Some(()), 0));
    node.drop_body();
    assert_eq!(node.owner().get(), 1);
}

#[test]
fn a_dropped_body_is_never_reached_again() {
    let node = add::<true, _, _>(&pool(), ((), |_: &Node| panic!("it ran")));
    node.drop_body();
    node.drop_body();
    run(&node);
    assert_eq!((node.lend(|_| ()), node.owner().get()), (None, 1));
}

#[test]
fn data_and_kind_are_lent_only_as_their_own_types() {
    let node = add::<false, _, _>(&pool(), (7_u32, |_: &Node| ()));
    assert_eq!((node.data(), node.data::<i32>()), (Some(&7_u32), None));
    assert_eq!(node.lend_as(|_: &Silent| ()), Some(()));
    assert_eq!(node.lend_as(|_: &u32| ()), None);
    node.drop_body();
}

#[test]
fn the_data_and_the_pool_are_let_go_with_the_last_reference() {
    let (pool, data) = (pool(), Rc::new(()));
    let node = add::<false, _, _>(&pool, (Rc::clone(&data), |_: &Node| ()));
    node.drop_body();
    let (slot, found) = (node.slot(), Node::at(&pool, node.slot()).unwrap());
    assert!(found == node && bodiless(&pool) != node);
    drop(node);
    assert_eq!((Rc::strong_count(&data), Rc::strong_count(&pool)), (2, 2));
    drop(found);
    assert_eq!((Rc::strong_count(&data), Rc::strong_count(&pool)), (1, 1));
    assert!(Node::at(&pool, slot).is_none());
}

/// The size of a node whose handler owns a `T`, after checking that it is freed as one of that size.
fn units_with<T: Copy + 'static>(value: T) -> usize {
    let pool = pool();
    let handler = move |_: &Node| _ = std::hint::black_box(value);
    let pair = || {
        let nodes = [(); 2].map(|()| add::<false, _, _>(&pool, ((), handler)));
        nodes.iter().for_each(Node::drop_body);
        nodes.map(|node| node.slot())
    };
    let [first, second] = pair();
    assert_eq!(pair(), [second, first]);
    (second - first) as usize
}

#[test]
fn a_node_takes_the_units_that_it_needs_unless_its_body_is_boxed() {
    const FITS: usize = MOST_UNITS * UNIT - size_of::<Header>() - size_of::<usize>();
    #[derive(Clone, Copy)]
    #[repr(align(128))]
    struct Aligned(#[expect(dead_code)] u8);

    assert_eq!(units_with([0_usize; 2]), 1);
    assert_eq!(units_with([0_u8; UNIT]), 2);
    assert_eq!(units_with([0_u8; FITS - 8]), MOST_UNITS);
    assert_eq!(units_with([0_u8; FITS + 8]), 1);
    assert_eq!(units_with(Aligned(0)), 1);
}

#[test]
fn the_node_freed_last_is_the_next_to_be_taken() {
    let pool = pool();
    let mut nodes = [(); 3].map(|()| bodiless(&pool));
    for _ in 0..20 {
        let mut slots = nodes.each_ref().map(Node::slot);
        drop(nodes);
        nodes = [(); 3].map(|()| bodiless(&pool));
        slots.reverse();
        assert_eq!(nodes.each_ref().map(Node::slot), slots);
    }
}

#[test]
fn the_header_of_a_node_that_was_just_freed_can_still_be_read() {
    let pool = pool();
    let nodes = [(); 2].map(|()| bodiless(&pool));
    nodes.iter().for_each(|node| node.timer.set_time(7));
    for slot in nodes.map(|node| node.slot()) {
        let headers = pool.headers();
        let (_, header) = headers.get(slot).unwrap();
        assert_eq!((header.serial, header.timer.time()), (1, 7));
    }
}

#[test]
fn the_first_nodes_to_go_after_a_peak_do_not_keep_their_pages() {
    let pool = pool();
    let mut nodes: Vec<_> = (0..6400).map(|_| bodiless(&pool)).collect();
    let first = nodes[0].slot();
    nodes.drain(..100);
    assert!(pool.headers().get(first).is_some());
    drop(nodes);
    assert!(pool.headers().get(first).is_none());
    assert!(pool.headers().slots().count() <= 16);
}

#[test]
fn a_header_keeps_its_lane_and_its_error_policy_apart() {
    for first in OnError::ALL {
        let header = Header::new(1, first);
        assert_eq!((header.has_lane(), header.on_error()), (false, first));
        for (lane, on_error) in (0..31).zip(OnError::ALL.into_iter().cycle()) {
            let before = header.on_error();
            header.set_lane(lane);
            assert_eq!(header.on_error(), before);
            header.set_on_error(on_error);
            assert!(header.has_lane());
            assert_eq!((header.lane(), header.on_error()), (lane, on_error));
        }
    }
}

#[test]
fn a_header_keeps_every_part_of_a_watch() {
    let header = Header::new(1, OnError::Auto);
    let each = || Events::all().iter().chain([Events::empty(), Events::all()]);
    for (fd, events) in [0, 3, 70_000, i32::MAX].into_iter().cycle().zip(each()) {
        for revents in each().map(|revents| revents - Events::EDGE) {
            header.set_watch(Watch {
                fd,
                events,
                revents,
            });
            let got = header.watch();
            assert_eq!((got.fd, got.events, got.revents), (fd, events, revents));
            header.set_revents(Events::IN);
            let got = header.watch();
            assert_eq!((got.fd, got.events, got.revents), (fd, events, Events::IN));
        }
    }
}
