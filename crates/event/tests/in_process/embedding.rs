//! Driving the loop phase by phase, as a host does.

use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use sdevent::{InotifyMask, Outcome, State};

use crate::support::*;
use crate::{MICROSECOND, MILLISECOND};

const AT_ONCE: Option<Duration> = Some(Duration::ZERO);

/// The next `count` names that are logged under a host which polls the loop's descriptor.
fn host(ev: &Loop, count: usize) -> Outcome<String> {
    let mut log = String::new();
    while log.len() < count {
        let ready = ev.prepare(&mut log)? || {
            assert!(is_readable(ev.fd()?, FOREVER), "the host hung");
            ev.wait(&mut log, AT_ONCE)?
        };
        if ready {
            ev.dispatch(&mut log)?;
        }
    }
    Ok(log)
}

#[test]
fn the_phases_follow_each_other() -> Outcome {
    let (ev, flag, log) = (Loop::new()?, Flag::lowered(), &mut String::new());
    let _reader = reader(&ev, 'r', 0, &flag);
    assert_eq!((ev.prepare(log)?, ev.state()), (false, State::Armed));
    assert_eq!(
        (ev.wait(log, AT_ONCE)?, ev.state()),
        (false, State::Initial)
    );
    flag.raise();
    assert_eq!((ev.prepare(log)?, ev.state()), (false, State::Armed));
    assert_eq!((ev.wait(log, None)?, ev.state()), (true, State::Pending));
    assert_eq!((ev.dispatch(log)?, ev.state()), (true, State::Initial));
    assert_eq!(log, "r");
    Ok(())
}

#[test]
fn the_descriptor_wakes_a_host_for_timers_and_input_and_then_rests() -> Outcome {
    let (ev, flag) = (Loop::new()?, Flag::lowered());
    let fd = ev.fd()?.as_raw_fd();
    let _timer = timer(&ev, 't', 0, 2 * MILLISECOND);
    assert_eq!(host(&ev, 1)?, "t");
    let _reader = reader(&ev, 'r', 0, &flag);
    flag.raise();
    assert_eq!(host(&ev, 1)?, "r");
    assert!(!ev.prepare(&mut String::new())?);
    assert!(!is_readable(ev.fd()?, Duration::ZERO));
    assert_eq!(ev.fd()?.as_raw_fd(), fd);
    Ok(())
}

#[test]
fn an_idle_iteration_arms_the_timers_for_a_host() -> Outcome {
    for host_came_first in [false, true] {
        let ev = Loop::new()?;
        if host_came_first {
            ev.fd()?;
        }
        let _timer = timer(&ev, 't', 0, 20 * MILLISECOND);
        assert!(steps(&ev, 1) == "t" || is_readable(ev.fd()?, FOREVER));
    }
    Ok(())
}

#[test]
fn a_host_may_prepare_twice() -> Outcome {
    let (ev, log) = (Loop::new()?, &mut String::new());
    assert!(!ev.prepare(log)? && !ev.prepare(log)?);
    let _timer = timer(&ev, 't', 0, MILLISECOND);
    assert_eq!(host(&ev, 1)?, "t");
    let _defer = defer(&ev, 'd', 0);
    assert!(ev.prepare(log)? && ev.prepare(log)?);
    assert_eq!((host(&ev, 1)?, ev.prepare(log)?), ("d".into(), false));
    Ok(())
}

#[test]
fn buffered_inotify_events_need_no_further_wake_up() -> Outcome {
    let (ev, folder) = (Loop::new()?, tempfile::tempdir()?);
    let watch = ev.inotify(&folder, InotifyMask::CREATE);
    let _watch = watch.attach(|log, _, _| Ok(log.push('i')))?;
    std::fs::write(folder.path().join("a"), "")?;
    std::fs::write(folder.path().join("b"), "")?;
    assert_eq!(host(&ev, 2)?, "ii");
    Ok(())
}

#[test]
fn an_exit_from_a_prepare_callback_does_not_leave_the_host_waiting() -> Outcome {
    let (ev, log) = (Loop::new()?, &mut String::new());
    let source = reader(&ev, 'x', 0, &Flag::lowered());
    ev.set_prepare(&source, |_, cx| Ok(cx.exit(0)?))?;
    assert!(ev.prepare(log)?);
    assert_eq!((ev.dispatch(log)?, ev.state()), (false, State::Finished));
    Ok(())
}

#[test]
fn work_that_turns_up_after_prepare_is_not_slept_on() -> Outcome {
    let changes: [fn(&Loop); 3] = [
        |ev| _ = defer(ev, 'd', 0).float(),
        |ev| ev.exit(0).unwrap(),
        |ev| ev.set_exit_on_idle(true),
    ];
    for change in changes {
        let (ev, log, start) = (Loop::new()?, &mut String::new(), Instant::now());
        assert!(!ev.prepare(log)?);
        change(&ev);
        ev.wait(log, Some(FOREVER))?;
        assert!(start.elapsed() < FOREVER);
    }
    Ok(())
}

#[test]
fn a_source_dropped_before_dispatch_does_not_run() -> Outcome {
    let (ev, log) = (Loop::new()?, &mut String::new());
    let source = defer(&ev, 'x', 0);
    assert!(ev.prepare(log)?);
    drop(source);
    assert_eq!((ev.dispatch(log)?, log.as_str()), (true, ""));
    Ok(())
}

/// Many timers that were postponed past the one, `t`, that is due next.
fn postponed_crowd(ev: &Loop) -> Outcome {
    for number in 0..30_000 {
        let timer = timer(ev, 'x', 0, MICROSECOND * number).float();
        timer.restart(1000 * SECOND)?;
    }
    timer(ev, 't', 0, 50 * MILLISECOND).float();
    Ok(())
}

#[test]
fn a_host_is_woken_to_go_on_with_sorting() -> Outcome {
    let ev = Loop::new()?;
    postponed_crowd(&ev)?;
    assert_eq!(host(&ev, 1)?, "t");
    Ok(())
}

#[test]
fn a_blocking_wait_finishes_the_sorting_by_itself() -> Outcome {
    let (ev, log) = (Loop::new()?, &mut String::new());
    postponed_crowd(&ev)?;
    assert!(!ev.prepare(log)? && ev.wait(log, Some(FOREVER))?);
    ev.dispatch(log)?;
    assert_eq!(log, "t");
    Ok(())
}

#[test]
fn a_timer_that_c_adds_after_prepare_does_not_shorten_the_wait() -> Outcome {
    let (ev, log) = (Loop::new()?, &mut String::new());
    ev.raw_fd()?;
    assert!(!ev.prepare(log)?);
    let timer = ev
        .after(MILLISECOND, sdevent::Accuracy::EXACT)
        .on_error(sdevent::OnError::Disable);
    let (_timer, start) = (timer.attach(say('t'))?, Instant::now());
    assert!(ev.wait(log, Some(30 * MILLISECOND))?);
    assert!(start.elapsed() >= 30 * MILLISECOND);
    Ok(())
}
