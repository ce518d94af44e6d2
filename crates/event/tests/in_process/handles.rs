//! Who owns a source, and when handlers are dropped.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use sdevent::{Error, Outcome, Priority, Source, SourceKind};

use crate::support::*;
use crate::{OnDrop, simulated};

/// A source that owns `value` and never runs.
fn holding<T: 'static>(ev: &Loop, value: T) -> Source {
    let source = ev.on_exit().attach(move |_, _, _| {
        let _owned = &value;
        Ok(())
    });
    source.unwrap().erase()
}

#[test]
fn dropping_a_source_removes_it_but_dropping_a_handle_does_not() {
    let ev = simulated();
    let (kept, dropped) = (defer(&ev, 'k', 0), defer(&ev, 'x', 0));
    drop((kept.handle(), dropped, defer(&ev, 'f', 0).float()));
    assert_eq!(drain(&ev), "kf");
}

#[test]
fn a_floating_source_can_be_taken_back() {
    let ev = simulated();
    drop(defer(&ev, 'x', 0).float().into_source());
    assert_eq!(drain(&ev), "");
}

#[test]
fn an_erased_source_keeps_the_shared_settings() -> Outcome {
    let ev = simulated();
    let source = defer(&ev, 'd', 0).erase();
    source.set_priority(Priority::IDLE)?;
    source.set_description("name")?;
    assert_eq!(
        (source.kind()?, source.priority()?),
        (SourceKind::Defer, Priority(100))
    );
    assert_eq!(source.description()?.as_deref(), Some("name"));
    assert!(*source.event_loop() == ev && *source.event_loop() != simulated());
    assert_eq!(drain(&ev), "d");
    Ok(())
}

#[test]
fn dropping_the_loop_drops_every_handler_newest_first() {
    let (ev, order) = (simulated(), Rc::new(RefCell::new(String::new())));
    let add = |name| {
        let order = Rc::clone(&order);
        holding(&ev, OnDrop(move || order.borrow_mut().push(name)))
    };
    let (first, _kept) = (add('a'), add('b'));
    drop(first);
    add('c').float();
    drop(ev);
    assert_eq!(*order.borrow(), "acb");
}

#[test]
fn a_handler_that_owns_its_own_source_and_a_loop_handle_still_dies() {
    let (ev, own) = (simulated(), Rc::new(Cell::new(None)));
    own.set(Some(holding(&ev, (Rc::clone(&own), ev.handle()))));
    let alive = Rc::downgrade(&own);
    drop((own, ev));
    assert_eq!(alive.strong_count(), 0);
}

#[test]
fn a_destructors_panic_does_not_keep_the_other_handlers_alive() {
    let (ev, token) = (simulated(), Rc::new(()));
    let survivor = holding(&ev, Rc::clone(&token));
    holding(&ev, OnDrop(|| panic!("destructor"))).float();
    assert!(catch_unwind(AssertUnwindSafe(|| drop(ev))).is_err());
    assert_eq!(Rc::strong_count(&token), 1);
    assert_eq!(survivor.enabled(), Err(Error::LoopDropped));
}

#[test]
fn what_outlives_the_loop_says_so() {
    let ev = simulated();
    let (source, handle) = (timer(&ev, 'x', 0, SECOND), ev.handle());
    drop(ev);
    assert!(!source.exists());
    assert_eq!(source.restart(SECOND), Err(Error::LoopDropped));
    assert_eq!(
        handle.defer().once(say('x')).err(),
        Some(Error::LoopDropped)
    );
    assert_eq!(handle.run(&mut String::new()), Err(Error::LoopDropped));
}

#[test]
fn a_handler_can_drop_the_loop() -> Outcome {
    let ev = simulated();
    let (handle, _rest) = (ev.handle(), defer(&ev, 'x', 1));
    handle.set_statistics(true);
    handle.defer().once(move |_, _, _| Ok(drop(ev)))?;
    assert_eq!(handle.run(&mut String::new()), Err(Error::LoopDropped));
    Ok(())
}

#[test]
fn a_library_can_add_sources_without_knowing_the_state() -> Outcome {
    let (ev, flag) = (simulated(), Flag::lowered());
    let _reader = reader(&ev, 'r', 0, &flag);
    ev.stateless()
        .defer()
        .once(move |(), _, _| Ok(flag.raise()))?;
    assert_eq!(drain(&ev), "r");
    Ok(())
}

#[test]
fn handles_stay_stale_while_thousands_of_sources_come_and_go() {
    let ev = simulated();
    let crowd = || (0..10_000).map(|_| defer(&ev, 'd', 0)).collect::<Vec<_>>();
    let stale: Vec<_> = crowd().iter().map(Source::handle).collect();
    let _heirs = crowd();
    assert!(!stale.iter().any(|handle| handle.exists()));
    assert_eq!(drain(&ev).len(), 10_000);
}
