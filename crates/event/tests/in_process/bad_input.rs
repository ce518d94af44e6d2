//! Bad input gives an error that names the cause, and leaves the loop as it was.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use libc::{EBADF, EBUSY, EDOM, EEXIST, EINVAL, ENOENT, EOPNOTSUPP, EPERM, ESTALE};
use sdevent::kind::{Io, Timer};
use sdevent::{
    Accuracy, ClockId, Enabled, Error, Events, InotifyMask, OnError, Outcome, RateLimit, Realtime,
    Result, Timestamp,
};

use crate::simulated;
use crate::support::*;

/// No process has this many descriptors.
const CLOSED: i32 = i32::MAX;

#[track_caller]
fn refused<T>(ev: &Loop, errno: i32, cause: &str, call: impl FnOnce() -> Result<T>) {
    let before = (ev.snapshot(), ev.state(), ev.iteration());
    let error = call().err().expect("the call succeeded");
    assert_eq!(error.errno(), errno, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
    assert_eq!((ev.snapshot(), ev.state(), ev.iteration()), before);
}

#[test]
fn a_closed_descriptor() {
    let ev = simulated();
    for fd in [-1, CLOSED] {
        let cause = format!("descriptor {fd} is not open");
        refused(&ev, EBADF, &cause, || {
            ev.raw_io(fd, Events::IN).attach(say('x'))
        });
    }
}

#[test]
fn a_regular_file_or_a_directory() -> Outcome {
    let ev = simulated();
    for file in [tempfile::tempfile()?, File::open("/")?] {
        refused(&ev, EPERM, "regular files", || {
            ev.io(file, Events::IN)
                .pollable_only()
                .attach(|_, _, _| Ok(()))
        });
    }
    Ok(())
}

#[test]
fn the_same_descriptor_twice() {
    let (ev, flag) = (simulated(), Flag::raised());
    let _first = reader(&ev, 'r', 0, &flag);
    let again = ev.io(flag, Events::OUT).priority(-1);
    refused(&ev, EEXIST, "already has a source", || {
        again.attach(|_, _, _| Ok(()))
    });
    assert_eq!(drain(&ev), "r");
}

#[test]
fn turning_on_a_source_whose_descriptor_was_taken() -> Outcome {
    let (ev, flag) = (simulated(), Flag::raised());
    let old = reader(&ev, 'o', 0, &flag);
    old.set_enabled(Enabled::Off)?;
    let new = reader(&ev, 'n', 0, &flag);
    refused(&ev, EEXIST, "already has a source", || {
        old.set_enabled(Enabled::On)
    });
    assert_eq!(drain(&ev), "n");
    drop(new);
    ev.set_exit_on_idle(true);
    ev.run(&mut String::new())?;
    Ok(())
}

#[test]
fn moving_to_a_bad_descriptor_or_mask() -> Outcome {
    let (ev, flag) = (simulated(), Flag::raised());
    let source = ev
        .raw_io(flag.as_fd().as_raw_fd(), Events::IN)
        .attach(say('r'))?;
    refused(&ev, EBADF, "not open", || source.set_fd(CLOSED));
    let unknown = Events::from_bits_retain(libc::EPOLLONESHOT as u32);
    refused(&ev, EINVAL, "mask", || source.set_events(unknown));
    assert_eq!(steps(&ev, 2), "rr");
    Ok(())
}

#[test]
fn the_loops_own_descriptor() -> Outcome {
    let ev = simulated();
    let own = ev.raw_io(ev.fd()?.as_raw_fd(), Events::IN);
    refused(&ev, EINVAL, "its own descriptor", || own.attach(say('x')));
    Ok(())
}

#[test]
fn an_alarm_clock_works_or_says_why_not() -> Outcome {
    let ev = Loop::new()?;
    for clock in [ClockId::RealtimeAlarm, ClockId::BoottimeAlarm] {
        let add = || {
            ev.at_on(clock, Timestamp::ZERO, Accuracy::EXACT)
                .once(say('t'))
        };
        match add() {
            Ok(_) => assert_eq!(wait_for(&ev, 1), "t"),
            Err(Error::ClockNotPermitted(_)) => refused(&ev, EPERM, "CAP_WAKE_ALARM", add),
            Err(_) => refused(&ev, EOPNOTSUPP, &format!("no {clock} clock"), add),
        }
    }
    Ok(())
}

#[test]
fn a_time_that_overflows_is_never() -> Outcome {
    let ev = simulated();
    let timer = timer(&ev, 'x', 0, Duration::ZERO);
    for delay in [Duration::MAX, Duration::from_micros(u64::MAX - 1)] {
        let once = ev.after(delay, Accuracy::EXACT).once(say('x'))?;
        ev.every(delay, Accuracy::EXACT).attach(say('x'))?.float();
        timer.restart(delay)?;
        assert_eq!(
            [once.time()?, timer.time()?],
            [sdevent::Timestamp::NEVER; 2]
        );
    }
    Ok(assert_eq!(crate::advance(&ev, 1_000_000_000 * SECOND), ""))
}

#[test]
fn a_zero_period_capacity_or_watchdog_timeout() {
    let ev = simulated();
    refused(&ev, EINVAL, "period", || {
        ev.every(Duration::ZERO, Accuracy::EXACT).attach(say('x'))
    });
    refused(&ev, EINVAL, "room", || sdevent::bounded_channel::<u8>(0));
    refused(&ev, EINVAL, "1 GiB", || {
        sdevent::bounded_channel::<u8>(usize::MAX)
    });
    refused(&ev, EINVAL, "timeout", || {
        ev.feed_watchdog(Duration::ZERO, "")
    });
}

#[test]
fn a_call_in_the_wrong_phase() -> Outcome {
    let (ev, log) = (simulated(), &mut String::new());
    refused(&ev, EBUSY, "between iterations", || ev.wait(log, None));
    refused(&ev, EBUSY, "between iterations", || ev.dispatch(log));
    assert!(!ev.prepare(log)?);
    refused(&ev, EBUSY, "armed", || ev.dispatch(log));
    refused(&ev, EBUSY, "armed", || ev.run(log));
    let _defer = defer(&ev, 'd', 0);
    assert!(ev.wait(log, None)?);
    refused(&ev, EBUSY, "about to dispatch", || ev.wait(log, None));
    refused(&ev, EBUSY, "about to dispatch", || ev.run_once(log, None));
    ev.dispatch(log)?;
    assert_eq!(log, "d");
    Ok(())
}

#[test]
fn a_stale_handle_whose_slot_has_been_reused() {
    let ev = simulated();
    let stale = timer(&ev, 'x', 0, SECOND).handle();
    let _heir = timer(&ev, 't', 0, Duration::ZERO);
    refused(&ev, ESTALE, "removed", || stale.restart(SECOND));
    refused(&ev, ESTALE, "removed", || stale.set_enabled(Enabled::Off));
    refused(&ev, ESTALE, "removed", || stale.set_priority(1));
    refused(&ev, ESTALE, "removed", || {
        ev.set_prepare(&stale, |_, _| Ok(()))
    });
    stale.remove();
    assert_eq!(drain(&ev), "t");
}

#[test]
fn a_setting_that_the_kind_does_not_have() -> Outcome {
    let ev = simulated();
    let (post, exit) = (ev.post().attach(say('x'))?, ev.on_exit().attach(say('x'))?);
    let limit = RateLimit {
        interval: SECOND,
        burst: 1,
    };
    refused(&ev, EDOM, "post", || post.set_ratelimit(Some(limit)));
    refused(&ev, EDOM, "post", || {
        ev.post().ratelimit(SECOND, 1).once(say('x'))
    });
    refused(&ev, EDOM, "exit", || exit.is_pending());
    refused(&ev, EDOM, "exit", || exit.set_on_error(OnError::Exit));
    refused(&ev, EDOM, "exit", || {
        ev.on_exit().prepare(|_, _| Ok(())).once(say('x'))
    });
    Ok(())
}

#[test]
fn a_handle_of_another_kind_clock_or_object() {
    let ev = simulated();
    let (timer, reader) = (
        timer(&ev, 'x', 0, SECOND),
        reader(&ev, 'x', 0, &Flag::lowered()),
    );
    refused(&ev, EDOM, "io", || reader.downcast::<Timer>()?.time());
    refused(&ev, EDOM, "timer", || {
        timer.downcast::<Timer<Realtime>>()?.time()
    });
    refused(&ev, EDOM, "io", || {
        reader.downcast::<Io<File>>()?.with(|_| ())
    });
}

#[test]
fn another_loops_source() {
    let (ev, other) = (simulated(), simulated());
    let foreign = defer(&other, 'x', 0);
    refused(&ev, EINVAL, "another loop", || {
        ev.set_prepare(&foreign, |_, _| Ok(()))
    });
}

#[test]
fn running_without_the_loops_state() {
    let ev = simulated();
    refused(&ev, EINVAL, "type of state", || ev.stateless().run(&mut ()));
}

#[test]
fn a_file_that_cannot_be_watched() -> Outcome {
    let (ev, folder) = (simulated(), tempfile::tempdir()?);
    let watch = |name, mask| {
        ev.inotify(folder.path().join(name), mask)
            .attach(|_, _, _| Ok(()))
    };
    let named = format!("cannot watch {:?}: No such", folder.path().join("missing"));
    refused(&ev, ENOENT, &named, || {
        watch("missing", InotifyMask::MODIFY)
    });
    refused(&ev, EINVAL, "needs events", || {
        watch("", InotifyMask::empty())
    });
    Ok(())
}

#[test]
fn too_many_watches_are_not_blamed_on_the_disk() {
    let (path, errno) = (std::path::Path::new("/spool").into(), libc::ENOSPC);
    assert_eq!(
        sdevent::Error::Watch { path, errno }.to_string(),
        r#"cannot watch "/spool": the limit fs.inotify.max_user_watches is reached"#
    );
}
