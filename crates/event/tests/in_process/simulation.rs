//! Simulated time.

use std::os::unix::net::UnixDatagram;
use std::time::{Duration, SystemTime};

use sdevent::{
    Accuracy, Boottime, BoottimeAlarm, ClockId, Enabled, Error, Monotonic, Outcome, Realtime,
    RealtimeAlarm, State,
};

use crate::support::*;
use crate::{MICROSECOND, MILLISECOND, advance, simulated, wakeups};

const HOUR: Duration = Duration::from_secs(3600);

/// Timers an hour off, named for their clocks: `r`ealtime, `m`onotonic and `b`oottime.
fn plain_timers(ev: &Loop) -> Outcome {
    ev.after_on::<Realtime>(HOUR, Accuracy::EXACT)
        .once(say('r'))?;
    ev.after_on::<Monotonic>(HOUR, Accuracy::EXACT)
        .once(say('m'))?;
    ev.after_on::<Boottime>(HOUR, Accuracy::EXACT)
        .once(say('b'))?;
    Ok(())
}

#[test]
fn a_simulation_starts_at_a_fixed_time() {
    let ev = simulated();
    assert!(ev.is_simulated());
    assert_eq!(ev.now().as_micros(), 3_600_000_000);
    let new_year = SystemTime::UNIX_EPOCH + Duration::from_secs(1_735_689_600);
    assert_eq!(SystemTime::from(ev.now_of::<Realtime>()), new_year);
}

#[test]
fn all_five_clocks_follow_it() -> Outcome {
    let ev = simulated();
    for (clock, name) in ClockId::ALL.into_iter().zip('a'..) {
        ev.at_on(clock, ev.now_on(clock) + HOUR, Accuracy::EXACT)
            .once(say(name))?;
    }
    assert_eq!(advance(&ev, HOUR - MICROSECOND), "");
    assert_eq!(advance(&ev, MICROSECOND), "abcde");
    Ok(())
}

#[test]
fn time_stands_still_while_the_loop_waits_for_a_real_descriptor() -> Outcome {
    let (ev, flag, log) = (simulated(), Flag::lowered(), &mut String::new());
    let _both = (timer(&ev, 't', 0, MICROSECOND), reader(&ev, 'r', 0, &flag));
    let start = ev.now();
    assert!(!ev.run_once(log, Some(2 * MILLISECOND))?);
    flag.raise();
    assert_eq!((wait_for(&ev, 1), ev.now()), ("r".into(), start));
    Ok(())
}

#[test]
fn two_simulations_do_not_affect_each_other() {
    let (moved, still) = (simulated(), simulated());
    advance(&moved, HOUR);
    assert_eq!(moved.now() - still.now(), HOUR);
}

#[test]
fn timers_with_slack_share_a_wake_up_on_the_boot_offset() -> Outcome {
    let ev = simulated();
    ev.set_boot_offset(17 * SECOND)?;
    for seconds in [5, 10, 15] {
        ev.after(seconds * SECOND, Accuracy::within(60 * SECOND))
            .once(say('t'))?;
    }
    assert_eq!(wakeups(&ev, HOUR), [17 * SECOND]);
    assert!(ev.snapshot()?.sources.is_empty());
    Ok(())
}

#[test]
fn a_step_forward_fires_only_the_wall_clocks_timers() -> Outcome {
    let ev = simulated();
    plain_timers(&ev)?;
    ev.set_wall_clock(ev.now_of::<Realtime>() + HOUR)?;
    assert_eq!(drain(&ev), "r");
    Ok(())
}

#[test]
fn a_step_back_delays_only_the_wall_clocks_timers() -> Outcome {
    let ev = simulated();
    plain_timers(&ev)?;
    ev.set_wall_clock(ev.now_of::<Realtime>() - HOUR)?;
    assert_eq!(advance(&ev, 2 * HOUR - MICROSECOND), "mb");
    assert_eq!(advance(&ev, MICROSECOND), "r");
    Ok(())
}

#[test]
fn a_suspend_stops_only_the_monotonic_clock() -> Outcome {
    let ev = simulated();
    plain_timers(&ev)?;
    assert_eq!(ev.suspend(5 * HOUR)?, 5 * HOUR);
    assert_eq!(drain(&ev), "rb");
    assert_eq!(wakeups(&ev, 2 * HOUR), [HOUR]);
    Ok(())
}

#[test]
fn a_timer_on_an_alarm_clock_ends_a_suspend() -> Outcome {
    let ev = simulated();
    ev.after_on::<RealtimeAlarm>(HOUR, Accuracy::EXACT)
        .once(say('r'))?;
    ev.after_on::<BoottimeAlarm>(3 * HOUR, Accuracy::EXACT)
        .once(say('b'))?;
    assert_eq!((ev.suspend(9 * HOUR)?, drain(&ev)), (HOUR, "r".into()));
    assert_eq!((ev.suspend(9 * HOUR)?, drain(&ev)), (2 * HOUR, "b".into()));
    Ok(())
}

#[test]
fn a_clock_change_source_hears_of_steps_and_resumes_but_not_of_passing_time() -> Outcome {
    let ev = simulated();
    let _change = ev.clock_change().attach(say('c'))?;
    assert_eq!(advance(&ev, HOUR), "");
    ev.set_wall_clock(SystemTime::UNIX_EPOCH)?;
    ev.set_wall_clock(SystemTime::UNIX_EPOCH + HOUR)?;
    assert_eq!(drain(&ev), "c");
    ev.suspend(HOUR)?;
    assert_eq!(drain(&ev), "c");
    Ok(())
}

#[test]
fn a_real_clock_change_source_starts_quiet() -> Outcome {
    let ev = Loop::new()?;
    let _change = ev.clock_change().attach(say('c'))?;
    assert!(!ev.run_once(&mut String::new(), Some(Duration::ZERO))?);
    Ok(())
}

pub(crate) fn pings(manager: &UnixDatagram) -> usize {
    let buffer = &mut [0; 32];
    let is_ping = |_: &u32| {
        manager
            .recv(buffer)
            .is_ok_and(|len| &buffer[..len] == b"WATCHDOG=1")
    };
    (0..).take_while(is_ping).count()
}

pub(crate) fn watchdog(ev: &Loop, timeout: Duration) -> Outcome<(UnixDatagram, tempfile::TempDir)> {
    let folder = tempfile::tempdir()?;
    let manager = UnixDatagram::bind(folder.path().join("notify"))?;
    manager.set_nonblocking(true)?;
    ev.feed_watchdog(timeout, folder.path().join("notify"))?;
    assert_eq!((ev.watchdog(), pings(&manager)), (true, 1));
    Ok((manager, folder))
}

#[test]
fn the_watchdog_wakes_the_loop_between_half_and_three_quarters_of_its_timeout() -> Outcome {
    let ev = simulated();
    let (manager, _folder) = watchdog(&ev, 8 * SECOND)?;
    assert_eq!(wakeups(&ev, 11 * SECOND), [5 * SECOND, 10 * SECOND]);
    assert_eq!(pings(&manager), 2);
    assert!(!ev.set_watchdog(false)?);
    assert_eq!(wakeups(&ev, HOUR), []);
    Ok(())
}

#[test]
fn a_ping_that_finds_the_managers_queue_full_is_repeated_in_time() -> Outcome {
    let ev = simulated();
    let (manager, folder) = watchdog(&ev, 8 * SECOND)?;
    let other_service = UnixDatagram::unbound()?;
    other_service.set_nonblocking(true)?;
    // Each sender's own buffer may fill before the manager's queue does.
    let send = |socket: &UnixDatagram| socket.send_to(b"WATCHDOG=1", folder.path().join("notify"));
    while send(&other_service).is_ok() {
        let another = UnixDatagram::unbound()?;
        another.set_nonblocking(true)?;
        while send(&another).is_ok() {}
    }
    advance(&ev, 6 * SECOND);
    pings(&manager);
    advance(&ev, 2 * SECOND - MICROSECOND);
    assert_eq!(pings(&manager), 1);
    Ok(())
}

#[test]
fn the_watchdog_is_fed_during_a_batch_once_a_quarter_has_passed() -> Outcome {
    let ev = simulated();
    let (manager, _folder) = watchdog(&ev, 8 * SECOND)?;
    let _batch = ['a', 'b', 'c', 'd'].map(|name| defer(&ev, name, 0));
    steps(&ev, 1);
    ev.elapse(2 * SECOND - MICROSECOND)?;
    assert_eq!((steps(&ev, 1), pings(&manager)), ("b".into(), 0));
    ev.elapse(MICROSECOND)?;
    assert_eq!((steps(&ev, 1), pings(&manager)), ("c".into(), 1));
    Ok(())
}

#[test]
fn a_loop_that_never_idles_is_an_error() -> Outcome {
    let ev = simulated();
    let _busy = ev.defer().enabled(Enabled::On).attach(|_, _, _| Ok(()))?;
    assert_eq!(ev.advance(&mut String::new(), HOUR), Err(Error::NeverIdle));
    Ok(())
}

#[test]
fn waiting_for_simulated_time_is_an_error_once_the_due_timers_have_run() {
    let (ev, log) = (simulated(), &mut String::new());
    let _timers = (timer(&ev, 'a', 0, Duration::ZERO), timer(&ev, 'b', 0, HOUR));
    assert_eq!(ev.run(log), Err(Error::WouldHang));
    assert_eq!(log, "a");
    assert_eq!(advance(&ev, HOUR), "b");
}

#[test]
fn advancing_stops_running_handlers_at_an_exit() -> Outcome {
    let ev = simulated();
    ev.after(SECOND, Accuracy::EXACT)
        .once(|_, cx, _| Ok(cx.exit(0)?))?;
    let _rest = (
        timer(&ev, 'x', 0, 2 * SECOND),
        ev.on_exit().attach(say('e'))?,
    );
    assert_eq!(
        (advance(&ev, HOUR), ev.state()),
        ("e".into(), State::Finished)
    );
    Ok(())
}

#[test]
fn real_time_cannot_be_moved() -> Outcome {
    let ev = Loop::new()?;
    let results = [
        ev.advance(&mut String::new(), SECOND),
        ev.elapse(SECOND),
        ev.suspend(SECOND).map(drop),
        ev.set_wall_clock(SystemTime::UNIX_EPOCH),
        ev.set_boot_offset(SECOND),
        ev.take_wakeups().map(drop),
    ];
    assert_eq!(results, [const { Err(Error::NotSimulated) }; 6]);
    Ok(())
}

#[test]
fn waiting_for_a_condition_takes_no_simulated_time_and_stops_when_it_holds() -> Outcome {
    let (ev, mut log) = (simulated(), String::new());
    let (start, waker) = (ev.now(), sdevent::Waker::new()?);
    let _woken = ev.woken_by(&waker).attach(|log, cx, ()| {
        defer(cx, 'd', 0).float();
        Ok(log.push('w'))
    })?;
    std::thread::spawn(move || waker.wake());
    ev.run_until(&mut log, FOREVER, |log| !log.is_empty())?;
    assert_eq!((log.as_str(), ev.now()), ("w", start));
    Ok(())
}

#[test]
fn waiting_for_a_condition_that_never_holds_fails() -> Outcome {
    let ev = simulated();
    let wait = |timeout| ev.run_until(&mut String::new(), timeout, |_| false);
    assert_eq!(wait(MILLISECOND), Err(Error::TimedOut));
    let _busy = ev.defer().enabled(Enabled::On).attach(say('b'))?;
    assert_eq!(wait(MILLISECOND), Err(Error::TimedOut));
    ev.exit(0)?;
    assert_eq!(wait(FOREVER), Err(Error::Finished));
    Ok(())
}
