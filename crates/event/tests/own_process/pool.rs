//! The pool's threads, as the process sees them.

use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use sdevent::{Error, Signal};

use crate::isolation::{forked, isolated, set_mask, signal_set};
use crate::support::{FOREVER, Loop, say, wait_for};

fn threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

/// Sooner than an idle thread would end by itself.
#[track_caller]
fn soon(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < FOREVER / 2);
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_command_that_work_starts_blocks_only_what_the_loops_thread_does() {
    isolated(|| {
        let ev = Loop::new()?;
        for (mask, bits) in [(&[][..], 0), (&[Signal::HUP], 1), (&[], 0)] {
            set_mask(mask);
            ev.blocking(|_| Command::new("cat").arg("/proc/self/status").output())
                .once(|log, _, output| Ok(*log = String::from_utf8(output??.stdout)?))?;
            assert_eq!(signal_set(&wait_for(&ev, 1), "SigBlk"), bits);
        }
        Ok(())
    });
}

#[test]
fn threads_start_with_the_first_work_take_no_signal_while_idle_and_end_with_the_loop() {
    isolated(|| {
        let (before, ev) = (threads(), Loop::new()?);
        ev.set_blocking_threads(8)?;
        assert_eq!(threads(), before);
        ev.blocking(|_| fs::canonicalize("/proc/thread-self/status"))
            .once(|log, _, path| Ok(*log = path??.display().to_string()))?;
        let status = wait_for(&ev, 1);
        let blocked = || signal_set(&fs::read_to_string(&status).unwrap(), "SigBlk");
        soon(|| blocked() & 1 << (Signal::TERM.as_raw() - 1) != 0);
        assert_eq!(threads(), before + 1);
        drop(ev);
        soon(|| threads() == before);
        Ok(())
    });
}

#[test]
fn a_forked_child_drops_a_busy_loop_and_does_work_on_its_own() {
    isolated(|| {
        let (ev, (release, released)) = (Loop::new()?, mpsc::channel::<()>());
        ev.set_blocking_threads(1)?;
        ev.blocking(move |_| _ = released.recv()).once(say('a'))?;
        ev.blocking(|_| ()).once(say('b'))?;
        let ev = forked(ev, |ev| {
            let refusal = ev.blocking(|_| ()).once(say('x'));
            assert_eq!(refusal.err(), Some(Error::Forked));
            assert_eq!(ev.set_blocking_threads(2), Err(Error::Forked));
            drop(ev);
            let ev = Loop::new()?;
            ev.blocking(|_| ()).once(say('c'))?;
            assert_eq!(wait_for(&ev, 1), "c");
            Ok(())
        });
        drop(release);
        assert_eq!(wait_for(&ev, 2), "ab");
        Ok(())
    });
}
