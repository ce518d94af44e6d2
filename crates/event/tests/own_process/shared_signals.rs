//! Signals beside other threads, loops and libraries.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use rustix::process::{getpid, kill_process};
use sdevent::{Delivery, Outcome, Signal};
use sdevent_test_support::signals::disposition;
use tokio::signal::unix::{SignalKind, signal};

use crate::isolation::*;
use crate::signals::listen;
use crate::support::*;

fn terminate() {
    kill_process(getpid(), rustix::process::Signal::TERM).unwrap();
}

#[test]
fn a_signal_that_only_the_loops_thread_blocks_is_heard() {
    isolated(|| {
        // A thread blocks every signal until it has started.
        let (start, started) = mpsc::channel();
        thread::spawn(move || start.send(()).map(|()| thread::sleep(10 * FOREVER)));
        started.recv()?;
        set_mask(&[Signal::TERM]);
        let ev = Loop::new()?;
        let _source = listen(&ev, 's', Signal::TERM, Delivery::Auto);
        for _ in 0..20 {
            terminate();
            assert_eq!(wait_for(&ev, 1), "s");
        }
        Ok(assert_eq!(drain(&ev), ""))
    });
}

#[test]
fn four_loops_all_hear_a_signal_that_the_launcher_blocked() {
    isolated_with(&[Signal::TERM], || {
        let (ready, subscribed) = mpsc::channel();
        let all_heard = Arc::new(Barrier::new(4));
        let loops = [(); 4].map(|()| {
            let (ready, all_heard) = (ready.clone(), Arc::clone(&all_heard));
            thread::spawn(move || {
                let ev = Loop::new().unwrap();
                let _source = listen(&ev, 's', Signal::TERM, Delivery::Auto);
                let hear = |_| ready.send(()).map(|()| wait_for(&ev, 1)).unwrap();
                let heard = (0..20).map(hear).collect::<String>();
                all_heard.wait();
                heard + &drain(&ev)
            })
        });
        for _ in 0..20 {
            (0..4).try_for_each(|_| subscribed.recv_timeout(FOREVER))?;
            terminate();
        }
        let heard = loops.map(|thread| thread.join().unwrap().len());
        Ok(assert_eq!(heard, [20; 4]))
    });
}

/// Subscribes to `SIGTERM`. The result waits for one, and unsubscribes when it is dropped.
type Library = fn() -> Outcome<Box<dyn FnMut()>>;

fn signal_hook() -> Outcome<Box<dyn FnMut()>> {
    let mut signals = signal_hook::iterator::Signals::new([libc::SIGTERM])?;
    Ok(Box::new(move || {
        assert_eq!(signals.forever().next(), Some(libc::SIGTERM))
    }))
}

fn tokio() -> Outcome<Box<dyn FnMut()>> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_io().build()?;
    let mut signals = runtime.block_on(async { signal(SignalKind::terminate()) })?;
    Ok(Box::new(move || runtime.block_on(signals.recv()).unwrap()))
}

/// Has each side leave and come back, in every order, and sends a signal after each step.
fn share_with(library: Library, it_is_first: bool) -> Outcome {
    let ev = Loop::new()?;
    let (mut ours, mut theirs) = (None, None);
    let steps = if it_is_first { "TO" } else { "OT" }.to_owned() + "oOtToOoOtoOT";
    for step in steps.chars() {
        match step {
            'O' => ours = Some(listen(&ev, 's', Signal::TERM, Delivery::Auto)),
            'T' => theirs = Some(library()?),
            'o' => ours = None,
            _ => theirs = None,
        }
        // While all threads block it, only the loop can have it delivered.
        if ours.is_some() || theirs.is_some() && !is_blocked(Signal::TERM) {
            terminate();
            let count = usize::from(ours.is_some());
            assert_eq!(wait_for(&ev, count).len(), count);
            theirs.iter_mut().for_each(|hear| hear());
            assert_eq!(drain(&ev), "", "after {step}");
        }
    }
    Ok(())
}

fn is_blocked(signal: Signal) -> bool {
    sdevent_test_support::signals::Set::blocked().contains(signal.as_raw())
}

#[test]
fn signal_hook_can_subscribe_first() {
    isolated(|| share_with(signal_hook, true));
}

#[test]
fn signal_hook_can_subscribe_second() {
    isolated(|| share_with(signal_hook, false));
}

#[test]
fn signal_hook_hears_a_signal_that_the_launcher_blocked() {
    isolated_with(&[Signal::TERM], || share_with(signal_hook, true));
}

#[test]
fn tokio_can_subscribe_first() {
    isolated(|| share_with(tokio, true));
}

#[test]
fn tokio_can_subscribe_second() {
    isolated(|| share_with(tokio, false));
}

static CALLS: AtomicU32 = AtomicU32::new(0);
static PREVIOUS: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

/// As a C library's: it takes no record, and so has none for the handler that it replaced.
extern "C" fn plain_handler(signal: c_int) {
    type WithRecord = extern "C" fn(c_int, *mut libc::siginfo_t, *mut libc::c_void);
    CALLS.fetch_add(1, SeqCst);
    if let previous @ 2.. = PREVIOUS.load(SeqCst) {
        // SAFETY: the only handler that it replaces is the loop's, which has this type.
        let previous = unsafe { std::mem::transmute::<usize, WithRecord>(previous) };
        previous(signal, null_mut(), null_mut());
    }
}

/// Returns the action that `signal` had.
fn set_action(signal: Signal, action: Option<&libc::sigaction>) -> libc::sigaction {
    let action = action.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: all zeros is a valid action, and the tests' handlers are async-signal-safe.
    unsafe {
        let mut before = std::mem::zeroed();
        assert_eq!(libc::sigaction(signal.as_raw(), action, &mut before), 0);
        before
    }
}

fn install_plain_handler(signal: Signal, flags: c_int) -> libc::sigaction {
    let mut action = set_action(signal, None);
    PREVIOUS.store(action.sa_sigaction, SeqCst);
    (action.sa_sigaction, action.sa_flags) = (plain_handler as *const () as usize, flags);
    set_action(signal, Some(&action))
}

#[test]
fn a_handler_without_a_record_can_call_the_loops_from_above_and_from_below() {
    isolated(|| {
        let ev = Loop::new()?;
        let mut source = listen(&ev, 's', Signal::USR1, Delivery::Auto);
        install_plain_handler(Signal::USR1, 0);
        for calls in 1..4 {
            raise(Signal::USR1);
            assert_eq!((drain(&ev), CALLS.load(SeqCst)), ("s".into(), calls));
            drop(source);
            source = listen(&ev, 's', Signal::USR1, Delivery::Auto);
        }
        Ok(())
    });
}

#[test]
fn a_handler_that_has_left_is_not_brought_back() {
    isolated(|| {
        let ev = Loop::new()?;
        let source = listen(&ev, 's', Signal::WINCH, Delivery::Auto);
        let ours = install_plain_handler(Signal::WINCH, 0);
        drop(source);
        drop(listen(&ev, 's', Signal::WINCH, Delivery::Auto));
        set_action(Signal::WINCH, Some(&ours));
        drop(listen(&ev, 's', Signal::WINCH, Delivery::Auto));
        Ok(assert_eq!(disposition(libc::SIGWINCH), libc::SIG_DFL))
    });
}

#[test]
fn an_earlier_handler_keeps_what_it_asked_of_the_kernel() {
    isolated(|| {
        // One that does not ask for restarts counts on the signal to interrupt a call.
        let asked = [0, libc::SA_RESTART, libc::SA_NOCLDSTOP, libc::SA_NOCLDWAIT];
        let (ev, all) = (Loop::new()?, asked.iter().sum::<c_int>());
        for flags in asked {
            install_plain_handler(Signal::CHLD, flags);
            let _source = listen(&ev, 's', Signal::CHLD, Delivery::Auto);
            assert_eq!(set_action(Signal::CHLD, None).sa_flags & all, flags);
        }
        Ok(())
    });
}
