//! Defer, post and exit sources, prepare callbacks, and the end of a loop.

use sdevent::{Enabled, Error, Exit, Outcome, State, Timestamp};

use crate::support::*;
use crate::{advance, simulated};

#[test]
fn defers_that_are_on_take_turns() -> Outcome {
    let ev = simulated();
    for name in 'a'..='c' {
        defer(&ev, name, 0).float().set_enabled(Enabled::On)?;
    }
    assert_eq!(steps(&ev, 7), "abcabca");
    Ok(())
}

#[test]
fn once_removes_the_source_while_a_spent_floating_one_stays() -> Outcome {
    let ev = simulated();
    let (once, floating) = (ev.defer().once(say('a'))?, defer(&ev, 'b', 0).float());
    assert_eq!(drain(&ev), "ab");
    assert_eq!((once.exists(), floating.exists()), (false, true));
    Ok(())
}

#[test]
fn a_post_runs_after_others_as_its_priority_allows() -> Outcome {
    for (priority, expected) in [(1, "dddp"), (-1, "dpdpdp")] {
        let ev = simulated();
        let _post = ev.post().priority(priority).attach(say('p'))?;
        assert_eq!(drain(&ev), "");
        let _defers = ['d'; 3].map(|name| defer(&ev, name, 0));
        assert_eq!(drain(&ev), expected);
    }
    Ok(())
}

#[test]
fn a_post_that_a_handler_adds_runs_for_it() -> Outcome {
    let ev = simulated();
    ev.defer()
        .once(|_, cx, _| Ok(drop(cx.post().once(say('p'))?)))?;
    assert_eq!(drain(&ev), "p");
    Ok(())
}

#[test]
fn exit_sources_run_by_priority_instead_of_what_was_pending() -> Outcome {
    let (ev, log) = (simulated(), &mut String::new());
    let _never = (defer(&ev, 'x', -9), ev.post().attach(say('x'))?);
    ev.on_exit().priority(1).once(say('c'))?;
    ev.on_exit().priority(5).once(say('a'))?.set_priority(-1)?;
    ev.on_exit().enabled(Enabled::Off).once(say('x'))?;
    ev.on_exit().once(|log, cx, _| {
        assert_eq!((cx.state(), cx.exit_code()), (State::Exiting, Some(3)));
        cx.on_exit().priority(2).once(say('d'))?;
        cx.exit(4)?;
        Ok(log.push('b'))
    })?;
    ev.exit(3)?;
    assert_eq!((ev.run(log)?, log.as_str()), (Exit(4), "abcd"));
    assert_eq!((ev.state(), ev.iteration()), (State::Finished, 4));
    Ok(())
}

#[test]
fn exit_sources_that_stay_on_take_turns() -> Outcome {
    let ev = simulated();
    let on = |name| ev.on_exit().enabled(Enabled::On).attach(say(name));
    let _both = (on('a')?, on('b')?);
    ev.exit(0)?;
    assert_eq!(steps(&ev, 4), "abab");
    Ok(())
}

#[test]
fn a_finished_loop_refuses_work_but_lets_sources_be_turned_off_and_dropped() -> Outcome {
    let (ev, log) = (simulated(), &mut String::new());
    let source = defer(&ev, 'x', 0);
    ev.exit(0)?;
    ev.run(log)?;
    let results = [
        ev.run(log).map(drop),
        ev.exit(1),
        ev.defer().once(say('x')).map(drop),
        source.set_enabled(Enabled::On),
        source.set_priority(1),
    ];
    assert_eq!(results, [const { Err(Error::Finished) }; 5]);
    assert_eq!(source.set_enabled(Enabled::Off), Ok(()));
    Ok(())
}

#[test]
fn an_idle_loop_exits_once_its_last_source_and_the_posts_have_run() -> Outcome {
    let (ev, log) = (simulated(), &mut String::new());
    ev.set_exit_on_idle(true);
    let _all = (
        defer(&ev, 'd', 0),
        ev.post().attach(say('p'))?,
        ev.on_exit().attach(say('e'))?,
    );
    assert_eq!((ev.run(log)?, log.as_str()), (Exit(0), "dpe"));
    assert!(ev.exit_on_idle());
    Ok(())
}

#[test]
fn a_timer_that_never_fires_keeps_the_loop_from_idling() -> Outcome {
    let ev = simulated();
    ev.set_exit_on_idle(true);
    let never = timer(&ev, 'x', 0, SECOND);
    never.set_time(Timestamp::NEVER)?;
    advance(&ev, 10 * SECOND);
    assert_eq!(ev.state(), State::Initial);
    drop(never);
    drain(&ev);
    assert_eq!(ev.state(), State::Finished);
    Ok(())
}

#[test]
fn a_prepare_callback_can_leave_the_loop_idle() -> Outcome {
    let ev = simulated();
    ev.set_exit_on_idle(true);
    let last = timer(&ev, 'x', 0, SECOND);
    ev.set_prepare(&last, |_, cx| Ok(cx.source().set_enabled(Enabled::Off)?))?;
    assert_eq!(ev.run(&mut String::new())?, Exit(0));
    Ok(())
}

#[test]
fn prepare_callbacks_of_live_sources_run_by_priority_in_each_iteration() -> Outcome {
    let ev = simulated();
    let [a, b, c] = [('a', 2), ('b', 1), ('c', 3)].map(|(name, priority)| {
        let source = timer(&ev, 'x', priority, SECOND);
        let prepared = ev.set_prepare(&source, move |log, cx| {
            assert_eq!(cx.state(), State::Preparing);
            Ok(log.push(name))
        });
        prepared.map(|()| source).unwrap()
    });
    assert_eq!(steps(&ev, 2), "bacbac");
    c.set_priority(0)?;
    assert_eq!(steps(&ev, 1), "cba");
    a.set_enabled(Enabled::Off)?;
    b.clear_prepare()?;
    assert_eq!(steps(&ev, 1), "c");
    a.set_enabled(Enabled::On)?;
    assert_eq!(steps(&ev, 2), "acca");
    Ok(())
}

#[test]
fn a_prepare_callback_that_replaces_itself_runs_once_in_the_iteration() -> Outcome {
    let ev = simulated();
    let source = timer(&ev, 'x', 0, SECOND);
    ev.set_prepare(&source, |log, cx| {
        cx.source().clear_prepare()?;
        cx.set_prepare(&cx.source(), |log, _| Ok(log.push('b')))?;
        Ok(log.push('a'))
    })?;
    assert_eq!(steps(&ev, 2), "ab");
    Ok(())
}
