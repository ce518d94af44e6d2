//! The obvious code, on default settings.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::SendError;
use std::time::{Duration, Instant};

use sdevent::{Accuracy, Enabled, Error, Events, OnError, Outcome, Received, bounded_channel};

use crate::support::*;
use crate::{MILLISECOND, advance, simulated};

#[test]
fn run_returns_a_vital_sources_failure_after_the_exit_sources() -> Outcome {
    for ev in [Loop::new()?, simulated()] {
        let vital = ev.defer().on_error(OnError::Exit);
        vital.once(|_, _, _| Err("no database".into()))?;
        ev.on_exit().once(|log, cx, _| {
            log.push('e');
            Ok(cx.exit(0)?)
        })?;
        let mut log = String::new();
        let error = ev.run(&mut log).unwrap_err();
        assert!(error.to_string().ends_with("no database") && log == "e");
    }
    Ok(())
}

#[test]
fn on_a_simulated_loop_a_failure_fails_the_call_that_ran_it() -> Outcome {
    type Call = fn(&Loop, &mut String) -> Result<(), Error>;
    let calls: [Call; 5] = [
        |ev, log| ev.advance(log, SECOND),
        |ev, log| ev.run_until_idle(log),
        |ev, log| ev.run_until(log, SECOND, |_| false),
        |ev, log| ev.run(log).map(drop),
        |ev, log| ev.prepare(log).and(ev.dispatch(log)).map(drop),
    ];
    for call in calls {
        let ev = simulated();
        ev.defer().once(|_, _, _| Err("a bug".into()))?;
        let _next = defer(&ev, 'n', 0);
        let error = call(&ev, &mut String::new()).unwrap_err();
        assert!(error.to_string().ends_with("a bug") && drain(&ev) == "n");
    }
    Ok(())
}

#[test]
fn continuing_rests_too_and_disabling_stays_on_request() -> Outcome {
    for (policy, runs) in [(OnError::Continue, 11), (OnError::Disable, 1)] {
        let ev = simulated();
        let heard = failures(&ev);
        let source = ev.io(Flag::raised(), Events::IN).on_error(policy);
        let _source = source.attach(|_, _, _| Err("no".into()))?;
        advance(&ev, SECOND);
        assert_eq!(heard.borrow().len(), runs);
    }
    Ok(())
}

#[test]
fn a_source_that_also_waits_for_exceptions_rests_too() -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    let source = ev.io(Flag::raised(), Events::IN | Events::PRI);
    let _source = source.attach(|_, _, _| Err("no".into()))?;
    advance(&ev, SECOND);
    Ok(assert_eq!(heard.borrow().len(), 11))
}

#[test]
fn the_less_urgent_run_while_a_failing_source_rests() -> Outcome {
    let ev = simulated();
    let _heard = failures(&ev);
    let failing = ev.defer().enabled(Enabled::On).priority(-1);
    let _failing = failing.attach(|_, _, _| Err("no".into()))?;
    let _other = defer(&ev, 'o', 0);
    assert_eq!(drain(&ev), "o");
    Ok(assert!(ev.snapshot()?.to_string().contains("resting")))
}

#[test]
fn a_prepare_callback_that_keeps_failing_rests_although_the_handler_succeeds() -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    let source = ev.defer().enabled(Enabled::On);
    let _source = source.prepare(|_, _| Err("no".into())).attach(say('x'))?;
    advance(&ev, SECOND);
    Ok(assert!((2..=20).contains(&heard.borrow().len())))
}

#[test]
fn a_timer_that_is_paused_and_resumed_fires_once() -> Outcome {
    let ev = simulated();
    let source = timer(&ev, 't', 0, 2 * SECOND);
    for expected in ["", "t", ""] {
        source.pause()?;
        assert_eq!(advance(&ev, SECOND), "");
        source.resume()?;
        assert_eq!(drain(&ev), expected);
    }
    Ok(())
}

#[test]
fn post_and_exit_sources_can_be_paused() -> Outcome {
    let ev = simulated();
    let (post, exit) = (ev.post().attach(say('p'))?, ev.on_exit().attach(say('e'))?);
    post.pause().and(exit.pause())?;
    ev.defer().once(say('a'))?;
    assert_eq!(drain(&ev), "a");
    post.resume()?;
    ev.defer().once(say('b'))?;
    assert_eq!(drain(&ev), "bp");
    ev.on_exit().once(say('f'))?;
    ev.exit(0)?;
    Ok(assert_eq!(drain(&ev), "f"))
}

#[test]
fn the_longest_duration_means_never() -> Outcome {
    for ev in [Loop::new()?, simulated()] {
        let once = ev
            .after(Duration::MAX, Accuracy::DEFAULT)
            .attach(say('a'))?;
        let every = ev
            .every(Duration::MAX, Accuracy::DEFAULT)
            .attach(say('e'))?;
        let restarted = timer(&ev, 'r', 0, Duration::ZERO);
        restarted.restart(Duration::MAX)?;
        assert!(!ev.run_once(&mut String::new(), Some(MILLISECOND))?);
        once.restart(Duration::ZERO)
            .and(every.restart(Duration::ZERO))?;
        assert_eq!(wait_for(&ev, 2), "ae");
        assert!(!ev.run_once(&mut String::new(), Some(MILLISECOND))?);
        every.restart(Duration::MAX)?;
        assert!(!ev.is_simulated() || advance(&ev, 100_000_000 * SECOND).is_empty());
    }
    Ok(())
}

#[test]
fn slack_never_costs_a_tick() -> Outcome {
    for (period, offset) in [1, 7, 100, 249, 250, 300].into_iter().zip(0..) {
        let ev = simulated();
        ev.set_boot_offset(offset * 37 * MILLISECOND)?;
        let ticker = ev.every(period * MILLISECOND, Accuracy::DEFAULT);
        let _ticker = ticker.attach(say('t'))?;
        assert_eq!(advance(&ev, 20 * period * MILLISECOND).len(), 20);
    }
    Ok(())
}

#[test]
fn a_condition_that_a_thread_makes_true_ends_the_wait() -> Outcome {
    for ev in [Loop::new()?, simulated()] {
        let (flag, start) = (Arc::new(AtomicBool::new(false)), Instant::now());
        let theirs = Arc::clone(&flag);
        std::thread::spawn(move || {
            std::thread::sleep(20 * MILLISECOND);
            theirs.store(true, SeqCst);
        });
        ev.run_until(&mut String::new(), FOREVER, |_| flag.load(SeqCst))?;
        assert!(start.elapsed() < FOREVER);
    }
    Ok(())
}

#[test]
fn the_loops_own_thread_gets_its_message_back_from_a_full_channel() -> Outcome {
    let (ev, (sender, receiver)) = (simulated(), bounded_channel(1)?);
    let _source = ev
        .channel(receiver)
        .attach(|log, _, received| match received {
            Received::Messages(messages) => Ok(log.extend::<sdevent::Messages<char>>(messages)),
            Received::Closed => Ok(()),
        })?;
    let sent = ['a', 'b'].map(|message| sender.send(message));
    assert_eq!(sent, [Ok(()), Err(SendError('b'))]);
    Ok(assert_eq!(drain(&ev), "a"))
}

#[test]
fn what_a_host_changes_while_the_loop_waits_wakes_it() -> Outcome {
    type Change = fn(&Loop, &sdevent::Source<sdevent::kind::Timer>) -> Result<(), Error>;
    let changes: [Change; 7] = [
        |ev, _| ev.defer().once(say('x')).map(drop),
        |ev, _| Ok(_ = timer(ev, 'x', 0, MILLISECOND).float()),
        |_, timer| timer.restart(MILLISECOND),
        |ev, timer| timer.set_time(ev.now()),
        |ev, _| ev.sources().nth(1).unwrap().resume(),
        |ev, _| ev.sources().nth(2).unwrap().set_enabled(Enabled::Oneshot),
        |ev, _| ev.exit(0),
    ];
    for change in changes {
        let (ev, log) = (Loop::new()?, &mut String::new());
        let distant = timer(&ev, 'x', 0, 100 * FOREVER);
        defer(&ev, 'x', 0).float().pause()?;
        defer(&ev, 'x', 0).float().set_enabled(Enabled::Off)?;
        ev.on_exit().once(say('x'))?;
        let fd = ev.fd()?;
        assert!(!ev.prepare(log)? && !is_readable(fd, Duration::ZERO));
        change(&ev, &distant)?;
        loop {
            assert!(is_readable(fd, FOREVER), "the host sleeps on");
            if ev.wait(log, Some(Duration::ZERO))? || ev.prepare(log)? {
                break;
            }
        }
        ev.dispatch(log)?;
        assert_eq!(log, "x");
    }
    Ok(())
}
