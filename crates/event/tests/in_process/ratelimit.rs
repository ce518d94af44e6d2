//! Rate limits.

use std::time::Duration;

use sdevent::kind::{Defer, Io};
use sdevent::{Accuracy, Enabled, Events, Outcome, RateLimit, Source, State};

use crate::support::*;
use crate::{MICROSECOND, advance, simulated, wakeups};

const ONCE_A_SECOND: Option<RateLimit> = Some(RateLimit {
    interval: SECOND,
    burst: 1,
});

/// Runs twice a second.
fn busy(ev: &Loop) -> Source<Defer> {
    let busy = ev.defer().enabled(Enabled::On).ratelimit(SECOND, 2);
    busy.attach(say('b')).unwrap()
}

/// A reader that has just become limited for a second, with an event waiting.
fn limited(ev: &Loop, priority: i64) -> Outcome<(Source<Io<Flag>>, Flag)> {
    let flag = Flag::raised();
    let source = reader(ev, 'r', priority, &flag);
    source.set_ratelimit(ONCE_A_SECOND)?;
    assert_eq!(drain(ev), "r");
    flag.raise();
    assert_eq!(drain(ev), "");
    assert!(source.is_ratelimited()?);
    Ok((source, flag))
}

#[test]
fn a_source_runs_its_burst_and_rests_until_exactly_the_windows_end() {
    let ev = simulated();
    let _busy = busy(&ev);
    assert_eq!(advance(&ev, SECOND - MICROSECOND), "bb");
    assert_eq!(advance(&ev, MICROSECOND), "bb");
    assert_eq!(wakeups(&ev, 2 * SECOND), [SECOND, 2 * SECOND]);
}

#[test]
fn a_limit_ends_on_real_time() -> Outcome {
    let ev = Loop::new()?;
    let busy = ev.defer().enabled(Enabled::On);
    let _busy = busy.ratelimit(SECOND / 100, 1).attach(say('b'))?;
    assert_eq!(wait_for(&ev, 3), "bbb");
    Ok(())
}

#[test]
fn a_quiet_window_is_forgotten() -> Outcome {
    let (ev, flag) = (simulated(), Flag::lowered());
    let source = reader(&ev, 'r', 0, &flag);
    source.set_ratelimit(ONCE_A_SECOND)?;
    for _ in 0..3 {
        flag.raise();
        assert_eq!(drain(&ev), "r");
        assert_eq!(wakeups(&ev, SECOND + MICROSECOND), []);
    }
    Ok(())
}

#[test]
fn a_limited_source_keeps_its_event_and_its_one_shot() -> Outcome {
    let ev = simulated();
    let (source, flag) = limited(&ev, 0)?;
    source.set_enabled(Enabled::Oneshot)?;
    flag.lower();
    assert_eq!(advance(&ev, SECOND), "r");
    assert_eq!(source.enabled()?, Enabled::Off);
    Ok(())
}

#[test]
fn the_less_urgent_run_while_a_source_rests() {
    let ev = simulated();
    let _both = (busy(&ev), defer(&ev, 'z', 1));
    assert_eq!(drain(&ev), "bbz");
}

#[test]
fn a_limit_ends_among_pending_disabled_and_distant_timers() -> Outcome {
    let ev = simulated();
    let boot = |delay| ev.after_on::<sdevent::Boottime>(delay, Accuracy::DEFAULT);
    let _off = boot(Duration::ZERO)
        .enabled(Enabled::Off)
        .attach(say('x'))?;
    let _far = boot(100 * SECOND).attach(say('x'))?;
    let overdue = boot(Duration::ZERO)
        .enabled(Enabled::On)
        .ratelimit(3 * SECOND, 1);
    let _both = (overdue.attach(say('t'))?, busy(&ev));
    assert_eq!(drain(&ev), "btb");
    assert_eq!(advance(&ev, 2 * SECOND), "bbbb");
    assert_eq!(advance(&ev, SECOND).matches('t').count(), 1);
    Ok(())
}

#[test]
fn an_urgent_sources_limit_ends_during_a_batch() -> Outcome {
    let ev = simulated();
    let _limited = limited(&ev, -1)?;
    let _batch = ['a', 'b', 'c'].map(|name| defer(&ev, name, 0));
    assert_eq!(steps(&ev, 1), "a");
    ev.elapse(SECOND)?;
    assert_eq!(drain(&ev), "rbc");
    Ok(())
}

#[test]
fn a_source_that_is_off_does_not_wake_the_loop_when_its_limit_ends() -> Outcome {
    let ev = simulated();
    let (source, _) = limited(&ev, 0)?;
    source.set_enabled(Enabled::Off)?;
    assert_eq!(wakeups(&ev, 2 * SECOND), []);
    assert!(!source.is_ratelimited()?);
    Ok(())
}

#[test]
fn a_source_that_was_off_for_a_while_runs_when_its_limit_ends() -> Outcome {
    let ev = simulated();
    let (source, _) = limited(&ev, 0)?;
    source.set_enabled(Enabled::Off)?;
    assert_eq!(advance(&ev, SECOND / 2), "");
    source.set_enabled(Enabled::On)?;
    assert_eq!(advance(&ev, SECOND / 2), "r");
    Ok(())
}

#[test]
fn a_window_counts_suspend() -> Outcome {
    let ev = simulated();
    let _limited = limited(&ev, 0)?;
    ev.suspend(SECOND)?;
    assert_eq!(drain(&ev), "r");
    Ok(())
}

#[test]
fn the_expiry_callback_runs_first_and_finds_its_source_released() -> Outcome {
    let ev = simulated();
    let (source, _) = limited(&ev, 0)?;
    ev.set_ratelimit_expiry(&source, |log, cx| {
        assert_eq!(
            (cx.state(), cx.source().is_ratelimited()?),
            (State::Armed, false)
        );
        Ok(log.push('e'))
    })?;
    assert_eq!(advance(&ev, SECOND), "er");
    Ok(())
}

#[test]
fn work_that_is_pending_after_an_expiry_callback_runs_without_a_sleep() -> Outcome {
    let ev = simulated();
    let (source, _) = limited(&ev, 0)?;
    ev.set_ratelimit_expiry(&source, |log, _| Ok(log.push('e')))?;
    ev.elapse(SECOND)?;
    let _defer = defer(&ev, 'd', 0);
    assert_eq!(wait_for(&ev, 3), "edr");
    Ok(())
}

#[test]
fn leaving_or_lifting_a_limit_releases_at_once_without_the_callback() -> Outcome {
    for lift in [false, true] {
        let ev = simulated();
        let (source, _) = limited(&ev, 0)?;
        ev.set_ratelimit_expiry(&source, |log, _| Ok(log.push('e')))?;
        if lift {
            source.set_ratelimit(None)?;
        } else {
            assert!(source.leave_ratelimit()?);
        }
        assert!(!source.leave_ratelimit()?);
        assert_eq!(advance(&ev, 2 * SECOND), "r");
    }
    Ok(())
}

#[test]
fn a_zero_interval_or_burst_is_no_limit() -> Outcome {
    let ev = simulated();
    let source = busy(&ev);
    assert_eq!(source.ratelimit()?.map(|limit| limit.burst), Some(2));
    for (interval, burst) in [(Duration::ZERO, 1), (SECOND, 0)] {
        source.set_ratelimit(Some(RateLimit { interval, burst }))?;
        assert_eq!((source.ratelimit()?, steps(&ev, 3)), (None, "bbb".into()));
    }
    Ok(())
}

#[test]
fn a_limited_source_can_be_dropped() -> Outcome {
    let ev = simulated();
    drop(limited(&ev, 0)?);
    assert_eq!(wakeups(&ev, 2 * SECOND), []);
    Ok(())
}

#[test]
fn a_source_whose_descriptor_was_taken_meanwhile_fails_and_the_rest_run() -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    let (source, flag) = limited(&ev, 0)?;
    let usurper = ev.io(flag, Events::IN).enabled(Enabled::Oneshot);
    let _usurper = usurper.attach(|log, _, _| Ok(log.push('u')))?;
    ev.elapse(SECOND)?;
    assert_eq!(drain(&ev), "u");
    assert_eq!(source.enabled()?, Enabled::Off);
    assert!(heard.borrow()[0].contains("already has a source"));
    Ok(())
}

#[test]
fn a_limit_ends_during_a_batch_whose_handlers_never_touch_the_loop() -> Outcome {
    let ev = Loop::new()?;
    let urgent = ev.defer().priority(-1).enabled(Enabled::On);
    let _urgent = urgent.ratelimit(SECOND / 100, 1).attach(say('u'))?;
    for _ in 0..6 {
        let slow = ev.defer().attach(|log, _, ()| {
            std::thread::sleep(SECOND / 200);
            Ok(log.push('.'))
        });
        slow?.float();
    }
    let mut log = String::new();
    run_until(&ev, &mut log, |log| log.matches('.').count() == 6);
    Ok(assert!(!log.contains("...."), "{log}"))
}
