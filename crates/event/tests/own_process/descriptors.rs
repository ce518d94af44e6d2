//! Descriptors that run out, or whose numbers are used again.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::process::Command;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use sdevent::{Accuracy, Delivery, Events, InotifyMask, Outcome, Signal, Waker};
use sdevent_clock::BootOffset;

use crate::isolation::*;
use crate::support::*;

/// Takes every descriptor that is left.
pub(crate) fn exhaust() -> Outcome<Vec<File>> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(64),
            ..limit
        },
    )?;
    Ok(std::iter::from_fn(|| File::open("/dev/null").ok()).collect())
}

fn number(fd: impl AsFd) -> i32 {
    fd.as_fd().as_raw_fd()
}

#[test]
fn without_descriptors_calls_fail_by_cause_and_a_retry_works() {
    isolated(|| {
        let ev = Loop::new()?;
        let signal = |delivery| {
            ev.signal(Signal::USR1)
                .delivery(delivery)
                .attach(|_, _, _| Ok(()))
                .map(drop)
        };
        let calls: [&dyn Fn() -> sdevent::Result<()>; 10] = [
            &|| Loop::new().map(drop),
            &|| ev.woken_by(&Waker::new()?).attach(say('x')).map(drop),
            &|| ev.after(SECOND, Accuracy::EXACT).attach(say('x')).map(drop),
            &|| ev.defer().ratelimit(SECOND, 1).attach(say('x')).map(drop),
            &|| ev.clock_change().attach(say('x')).map(drop),
            &|| {
                ev.inotify("/", InotifyMask::DELETE_SELF)
                    .attach(|_, _, _| Ok(()))
                    .map(drop)
            },
            &|| {
                ev.spawn(&mut Command::new("true"))
                    .kill_on_drop(true)
                    .attach(|_, _, _| Ok(()))
                    .map(drop)
            },
            &|| signal(Delivery::Auto),
            &|| signal(Delivery::Block),
            &|| ev.fd().map(drop),
        ];
        for call in calls {
            let hoard = exhaust()?;
            let error = call().unwrap_err();
            assert_eq!(error.errno(), libc::EMFILE, "{error}");
            assert!(ev.snapshot()?.sources.is_empty());
            drop(hoard);
            call()?;
        }
        Ok(())
    });
}

#[test]
fn without_descriptors_priorities_stay_strict_and_limits_end() {
    isolated(|| {
        let (ev, flag) = (Loop::new()?, Flag::lowered());
        let urgent = reader(&ev, 'u', -1, &flag);
        let limited = ev.defer().priority(1).enabled(sdevent::Enabled::On);
        let _limited = limited.ratelimit(SECOND / 200, 1).attach(say('l'))?;
        let _batch = ['.'; 200].map(|name| defer(&ev, name, 0));
        let _hoard = exhaust()?;
        for _ in 0..200 {
            flag.raise();
            assert_eq!(steps(&ev, 2), "u.");
        }
        drop(urgent);
        Ok(assert_eq!(wait_for(&ev, 3), "lll"))
    });
}

#[test]
fn a_timer_that_takes_the_last_descriptor_still_learns_the_boot_offset() {
    isolated(|| {
        let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        let (ev, mut all) = (Loop::new()?, exhaust()?);
        all.pop();
        let _timer = timer(&ev, 'x', 0, SECOND);
        Ok(assert_eq!(
            Some(BootOffset::of_this_boot()),
            BootOffset::from_id(&id)
        ))
    });
}

#[test]
fn a_dropped_loop_leaves_no_descriptor_open() {
    isolated(|| {
        let before = exhaust()?.len();
        let ev = Loop::new()?;
        ev.fd()?;
        ev.set_signal_exit(true)?;
        ev.inotify("/", InotifyMask::DELETE_SELF)
            .attach(|_, _, _| Ok(()))?
            .float();
        let _kept = (
            timer(&ev, 'x', 0, SECOND),
            reader(&ev, 'x', -1, &Flag::lowered()),
        );
        let _batch = ['.'; 100].map(|name| defer(&ev, name, 0));
        steps(&ev, 90);
        drop(ev);
        // Handles keep the host's descriptor, since it may be lent out through them.
        drop((_kept, _batch));
        Ok(assert_eq!(exhaust()?.len(), before))
    });
}

#[test]
fn dropping_a_source_spares_the_one_that_has_its_number_now() {
    isolated(|| {
        let (ev, old) = (Loop::new()?, Flag::lowered());
        let reused = number(&old);
        let stale = ev.raw_io(reused, Events::IN).attach(say('x'))?;
        drop(old);
        let new = Flag::raised();
        let _heir = reader(&ev, 'r', 0, &new);
        drop(stale);
        Ok(assert_eq!((number(&new), drain(&ev)), (reused, "r".into())))
    });
}

#[test]
fn a_descriptor_closed_while_a_duplicate_lives_neither_runs_nor_spins() {
    isolated(|| {
        let (ev, flag, other) = (Loop::new()?, Flag::raised(), Flag::lowered());
        let (host, duplicate) = (ev.fd()?, flag.as_fd().try_clone_to_owned()?);
        let source = ev.raw_io(number(&duplicate), Events::IN).attach(say('x'))?;
        let _other = reader(&ev, 'r', 0, &other);
        drop((duplicate, source));
        assert!(drain(&ev).is_empty() && !is_readable(host, Duration::ZERO));
        other.raise();
        Ok(assert!(
            is_readable(host, Duration::ZERO) && drain(&ev) == "r"
        ))
    });
}

#[test]
fn a_successor_with_the_same_number_can_be_watched_afresh() {
    isolated(|| {
        let ev = Loop::new()?;
        let first = Flag::raised().as_fd().try_clone_to_owned()?;
        let _source = ev
            .io(first, Events::IN)
            .attach(|log, cx, (fd, _): (&mut OwnedFd, _)| {
                log.push('r');
                if log.len() == 2 {
                    return Ok(cx.source().remove());
                }
                rustix::io::dup2(Flag::raised(), fd)?;
                Ok(cx.source().rewatch(fd)?)
            })?;
        Ok(assert_eq!(drain(&ev), "rr"))
    });
}

#[test]
fn a_host_rests_although_the_only_descriptor_was_closed_before_its_source_went() {
    isolated(|| {
        let (ev, flag, log) = (Loop::new()?, Flag::raised(), &mut String::new());
        let (host, copy) = (ev.fd()?, flag.as_fd().try_clone_to_owned()?);
        let source = ev.raw_io(number(&copy), Events::IN).attach(say('x'))?;
        drop((copy, source));
        assert!(!ev.prepare(log)? && !ev.wait(log, Some(Duration::ZERO))?);
        Ok(assert!(!is_readable(host, Duration::ZERO)))
    });
}

#[test]
fn a_file_whose_event_any_poll_consumes_is_in_one_epoll_set_only() {
    isolated(|| {
        let (ev, mounts) = (Loop::new()?, File::open("/proc/self/mountinfo")?);
        let entry = format!("tfd: {:8} ", number(&mounts));
        let _mounts = ev
            .io(mounts, Events::PRI)
            .priority(-1)
            .attach(|_, _, _| Ok(()))?;
        let _batch: Vec<_> = (0..200).map(|_| defer(&ev, '.', 0)).collect();
        steps(&ev, 100);
        let infos =
            (0..64).flat_map(|fd| std::fs::read_to_string(format!("/proc/self/fdinfo/{fd}")));
        Ok(assert_eq!(
            infos.filter(|info| info.contains(&entry)).count(),
            1
        ))
    });
}

#[test]
fn a_source_does_not_inherit_the_file_that_took_its_number() {
    isolated(|| {
        for events in [Events::IN, Events::IN | Events::PRI] {
            let (ev, old) = (Loop::new()?, Flag::lowered());
            let _stale = ev
                .raw_io(number(&old), events)
                .priority(-1)
                .attach(say('x'))?;
            let reused = number(&old);
            drop(old);
            let stranger = Flag::raised();
            assert_eq!(number(&stranger), reused);

            // A long batch builds an urgent set.
            let _batch = ['.'; 100].map(|name| defer(&ev, name, 0));
            assert_eq!(drain(&ev), ".".repeat(100));

            // An entry that cannot be deleted has the main set rebuilt.
            let duplicate = stranger.as_fd().try_clone_to_owned()?;
            let source = ev.raw_io(number(&duplicate), Events::IN).attach(say('y'))?;
            drop((duplicate, source));
            assert_eq!(drain(&ev) + &drain(&ev), "");
        }
        Ok(())
    });
}

#[test]
fn a_source_does_not_inherit_a_regular_file_or_the_loops_own_descriptor() {
    isolated(|| {
        for events in [Events::IN | Events::PRI, Events::IN] {
            let (ev, busy, old) = (Loop::new()?, Flag::raised(), Flag::lowered());
            let stale = ev.raw_io(number(&old), events).priority(-1);
            let _stale = stale.attach(say('x'))?;
            let reused = number(&old);
            drop(old);
            let file = events.contains(Events::PRI).then(tempfile::tempfile);
            match &file.transpose()? {
                Some(file) => run_batch_beside(&ev, &busy, (number(file), reused))?,
                None => run_batch_beside(&ev, &busy, (number(ev.fd()?), reused))?,
            }
        }
        Ok(())
    });

    fn run_batch_beside(ev: &Loop, busy: &Flag, (taken, reused): (i32, i32)) -> Outcome {
        assert_eq!(taken, reused);
        let _busy = ev
            .raw_io(number(busy), Events::IN)
            .priority(1)
            .attach(say('b'))?;
        let _batch = ['.'; 100].map(|name| defer(ev, name, 0));
        Ok(assert_eq!(steps(ev, 100), ".".repeat(100)))
    }
}
