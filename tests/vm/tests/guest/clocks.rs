//! Timers while the real clocks jump and the machine sleeps.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::Uid;
use sdevent::{
    Accuracy, Boottime, BoottimeAlarm, Clock, EventLoop, Monotonic, Realtime, RealtimeAlarm,
};

use crate::machine::{A_WHILE, PATIENCE, SECOND};

type Log = Vec<&'static str>;

/// Adds a timer that logs `name` once clock `C` has gone on by `delay`.
fn log_after<C: Clock>(ev: &EventLoop<Log>, delay: Duration, name: &'static str) -> Result<()> {
    ev.at(ev.read_clock::<C>() + delay, Accuracy::EXACT)
        .once(move |log, _, _| {
            log.push(name);
            Ok(())
        })?;
    Ok(())
}

/// Runs the loop for `span`, and returns what it logged. `meanwhile` runs once the loop is asleep.
fn log_of(
    ev: &EventLoop<Log>,
    span: Duration,
    meanwhile: impl FnOnce() -> Result<()> + Send,
) -> Result<Log> {
    thread::scope(|scope| {
        let other = scope.spawn(|| {
            thread::sleep(SECOND);
            meanwhile()
        });
        let (mut log, end) = (Log::new(), Instant::now() + span);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            ev.run_once(&mut log, Some(left))?;
        }
        other.join().expect("the thread does not panic")?;
        Ok(log)
    })
}

guest_tests! {
    fn a_step_forward_wakes_only_the_wall_clock_timers_that_it_passes(machine) {
        let ev = EventLoop::new()?;
        log_after::<Realtime>(&ev, 600 * SECOND, "passed")?;
        log_after::<RealtimeAlarm>(&ev, 600 * SECOND, "passed")?;
        log_after::<Realtime>(&ev, 7200 * SECOND, "ahead")?;
        log_after::<Monotonic>(&ev, 600 * SECOND, "monotonic")?;
        log_after::<Boottime>(&ev, 600 * SECOND, "boottime")?;
        assert_eq!(log_of(&ev, A_WHILE, || machine.set_clock("2040-06-01T07:00Z"))?, ["passed"; 2]);
        Ok(())
    }

    fn a_step_back_delays_only_the_wall_clock_timers(machine) {
        let ev = EventLoop::new()?;
        log_after::<Realtime>(&ev, 2 * SECOND, "wall")?;
        log_after::<Monotonic>(&ev, 2 * SECOND, "monotonic")?;
        assert_eq!(log_of(&ev, 60 * SECOND, || machine.set_clock("2040-06-01T05:59Z"))?, ["monotonic"]);
        assert_eq!(log_of(&ev, A_WHILE, || Ok(()))?, ["wall"]);
        Ok(())
    }

    fn timers_set_after_a_step_back_of_decades_fire_in_order(machine) {
        let ev = EventLoop::new()?;
        log_after::<Realtime>(&ev, 3600 * SECOND, "old")?;
        assert!(log_of(&ev, A_WHILE, || machine.set_clock("2001-01-01T00:00Z"))?.is_empty());
        log_after::<Realtime>(&ev, 30 * SECOND, "later")?;
        log_after::<Realtime>(&ev, SECOND, "sooner")?;
        assert_eq!(log_of(&ev, PATIENCE, || Ok(()))?, ["sooner", "later"]);
        assert_eq!(log_of(&ev, A_WHILE, || machine.set_clock("2040-06-01T08:00Z"))?, ["old"]);
        Ok(())
    }

    fn a_clock_change_source_hears_each_step_and_nothing_else(machine) {
        let ev = EventLoop::<Log>::new()?;
        let _source = ev.clock_change().attach(|log, _, _| {
            log.push("step");
            Ok(())
        })?;
        assert!(log_of(&ev, A_WHILE, || machine.set_zone("Asia/Tokyo"))?.is_empty());
        for time in ["2040-06-01T09:00Z", "2040-06-01T03:00Z"] {
            assert_eq!(log_of(&ev, A_WHILE, || machine.set_clock(time))?, ["step"]);
        }
        Ok(())
    }

    fn a_wall_clock_alarm_wakes_a_suspended_machine(machine) {
        let ev = EventLoop::new()?;
        log_after::<RealtimeAlarm>(&ev, 6 * SECOND, "alarm")?;
        assert_eq!(log_of(&ev, A_WHILE, || machine.suspend())?, ["alarm"]);
        Ok(())
    }

    fn a_suspend_until_a_boottime_alarm_holds_up_only_monotonic_timers(machine) {
        let ev = EventLoop::new()?;
        log_after::<Monotonic>(&ev, 4 * SECOND, "monotonic")?;
        log_after::<Boottime>(&ev, 5 * SECOND, "boottime")?;
        log_after::<BoottimeAlarm>(&ev, 6 * SECOND, "alarm")?;
        assert_eq!(log_of(&ev, A_WHILE, || machine.suspend())?, ["boottime", "alarm", "monotonic"]);
        Ok(())
    }

    fn an_alarm_is_refused_without_the_capability(_machine) {
        let unprivileged = thread::spawn(|| {
            rustix::thread::set_thread_uid(Uid::from_raw(65534))?;
            log_after::<BoottimeAlarm>(&EventLoop::new()?, SECOND, "alarm")
        });
        let refusal = unprivileged.join().expect("the thread does not panic");
        let error = refusal.expect_err("no alarm is set");
        assert_eq!(error.downcast::<sdevent::Error>()?.errno(), rustix::io::Errno::PERM.raw_os_error());
        Ok(())
    }
}
