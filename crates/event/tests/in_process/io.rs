//! Sources that own or borrow a descriptor.

use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use sdevent::{Enabled, Error, EventLoop, Events, Outcome};

use crate::simulated;
use crate::support::*;

#[test]
fn dropping_the_source_closes_its_object() -> Outcome {
    let (ev, (ours, theirs)) = (simulated(), UnixStream::pair()?);
    let source = ev.io(ours, Events::IN).attach(|_, _, _| Ok(()))?;
    assert!(!is_readable(&theirs, Duration::ZERO));
    drop(source);
    assert!(is_readable(&theirs, Duration::ZERO));
    Ok(())
}

#[test]
fn the_object_leaves_epoll_before_it_is_closed() -> Outcome {
    let (ev, (ours, _theirs)) = (simulated(), UnixStream::pair()?);
    let (_duplicate, host) = (ours.try_clone()?, ev.fd()?);
    drop(ev.io(ours, Events::OUT).attach(|_, _, _| Ok(()))?);
    assert!(!is_readable(host, Duration::ZERO));
    Ok(())
}

#[test]
fn a_handler_that_removes_its_source_keeps_the_object_until_it_returns() -> Outcome {
    let (ev, (ours, mut theirs)) = (simulated(), UnixStream::pair()?);
    let _source = ev.io(ours, Events::OUT).attach(|_, cx, (stream, _)| {
        cx.source().remove();
        Ok(stream.write_all(b"bye")?)
    })?;
    let mut text = drain(&ev);
    theirs.set_nonblocking(true)?;
    theirs.read_to_string(&mut text)?;
    assert_eq!(text, "bye");
    Ok(())
}

#[test]
fn the_object_can_be_taken_back_and_watched_again() -> Outcome {
    let ev = simulated();
    let flag = reader(&ev, 'x', 0, &Flag::raised()).into_inner()?;
    let _again = reader(&ev, 'r', 0, &flag);
    assert_eq!(drain(&ev), "r");
    Ok(())
}

#[test]
fn other_handlers_can_borrow_the_object_but_its_own_cannot_twice() -> Outcome {
    let ev = simulated();
    let source = ev
        .io(Flag::lowered(), Events::IN)
        .attach(|log, cx, (flag, _)| {
            assert_eq!(cx.source().with(|_| ()), Err(Error::InUse));
            flag.lower();
            Ok(log.push('r'))
        })?;
    let handle = source.handle();
    ev.defer()
        .once(move |_, _, _| Ok(handle.with(|flag| flag.raise())?))?;
    assert_eq!(drain(&ev), "r");
    Ok(())
}

#[test]
fn the_loop_follows_an_object_that_the_handler_swaps() -> Outcome {
    let (ev, old, new) = (simulated(), Flag::raised(), Flag::lowered());
    let next = new.clone();
    let source = ev
        .io(old.clone(), Events::IN)
        .attach(move |log, _, (flag, _)| {
            *flag = next.clone();
            flag.lower();
            Ok(log.push('r'))
        })?;
    assert_eq!(drain(&ev), "r");
    new.raise();
    assert_eq!(
        (drain(&ev), source.fd()?),
        ("r".into(), new.as_fd().as_raw_fd())
    );
    Ok(())
}

#[test]
fn a_swap_drops_the_old_objects_event() -> Outcome {
    let (ev, old, new) = (simulated(), Flag::raised(), Flag::lowered());
    let (source, _first) = (reader(&ev, 'r', 0, &old), defer(&ev, 'd', -1));
    assert_eq!(
        (steps(&ev, 1), source.revents()?),
        ("d".into(), Some(Events::IN))
    );
    source.with(|flag| *flag = new.clone())?;
    assert_eq!((source.revents()?, drain(&ev)), (None, "".into()));
    new.raise();
    assert_eq!(drain(&ev), "r");
    Ok(())
}

#[test]
fn the_loop_follows_a_swap_that_a_panic_cut_short() -> Outcome {
    for in_handler in [false, true] {
        let (ev, old, new) = (simulated(), Flag::raised(), Flag::lowered());
        let next = new.clone();
        let swap = move |flag: &mut Flag| {
            *flag = next.clone();
            panic!("after the swap");
        };
        let inner = swap.clone();
        let source = ev
            .io(old, Events::IN)
            .attach(move |_, _, (flag, _)| Ok(inner(flag)))?;
        let attempt = || {
            if in_handler {
                drop(drain(&ev))
            } else {
                _ = source.with(swap)
            }
        };
        assert!(catch_unwind(AssertUnwindSafe(attempt)).is_err());
        assert_eq!(source.fd()?, new.as_fd().as_raw_fd());
    }
    Ok(())
}

#[test]
fn a_swap_for_what_cannot_be_watched_turns_the_source_off() -> Outcome {
    let (ev, taken) = (simulated(), Flag::raised());
    let (_owner, source) = (
        reader(&ev, 'o', 0, &taken),
        reader(&ev, 'x', 0, &Flag::raised()),
    );
    let swapped = source.with(|flag| *flag = taken.clone());
    assert_eq!(
        swapped,
        Err(Error::AlreadyWatched(taken.as_fd().as_raw_fd()))
    );
    assert_eq!((source.enabled()?, drain(&ev)), (Enabled::Off, "o".into()));
    Ok(())
}

#[test]
fn a_borrowed_descriptor_can_be_changed_and_stays_open() -> Outcome {
    let (ev, quiet, ready) = (simulated(), Flag::lowered(), Flag::raised());
    let source = ev
        .raw_io(quiet.as_fd().as_raw_fd(), Events::IN)
        .attach(say('r'))?;
    source.set_fd(ready.as_fd().as_raw_fd())?;
    assert_eq!(steps(&ev, 1), "r");
    drop(source);
    quiet.raise();
    assert_eq!(drain(&ev), "");
    assert!(is_readable(ready, Duration::ZERO));
    Ok(())
}

#[test]
fn the_handler_is_told_what_happened_and_a_hang_up_needs_no_asking() -> Outcome {
    let (ev, (ours, theirs)) = (EventLoop::<Vec<Events>>::new()?, UnixStream::pair()?);
    let source = ev
        .io(ours, Events::IN | Events::OUT)
        .enabled(Enabled::Oneshot);
    let source = source.attach(|seen, _, (_, events)| Ok(seen.push(events)))?;
    let mut seen = Vec::new();
    ev.run_until_idle(&mut seen)?;
    source.set_events(Events::empty())?;
    source.set_enabled(Enabled::Oneshot)?;
    drop(theirs);
    ev.run_until_idle(&mut seen)?;
    assert_eq!(
        (seen, source.events()?),
        (vec![Events::OUT, Events::HUP], Events::empty())
    );
    Ok(())
}

#[test]
fn an_edge_is_reported_again_when_it_is_asked_for_again() -> Outcome {
    let (ev, edge) = (simulated(), Events::IN | Events::EDGE);
    let source = ev
        .io(Flag::raised(), edge)
        .attach(|log, _, _| Ok(log.push('e')))?;
    assert_eq!(drain(&ev), "e");
    source.set_priority(1)?;
    assert_eq!(drain(&ev), "");
    source.set_events(edge)?;
    assert_eq!(drain(&ev), "e");
    Ok(())
}
