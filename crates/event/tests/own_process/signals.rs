//! Signal sources, through a handler and through signalfd.

use std::process::Command;
use std::sync::mpsc;
use std::thread;

use sdevent::kind::Signals;
use sdevent::{Delivery, Enabled, Error, EventLoop, Exit, RateLimit, Signal, Source};

use crate::isolation::*;
use crate::support::*;

const BOTH: [Delivery; 2] = [Delivery::Auto, Delivery::Block];

pub(crate) fn listen(ev: &Loop, name: char, signal: Signal, delivery: Delivery) -> Source<Signals> {
    let source = ev.signal(signal).delivery(delivery);
    source.attach(move |log, _, _| Ok(log.push(name))).unwrap()
}

/// Whether this thread has `signal` in the set `name`.
fn is_in(name: &str, signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    signal_set(&status, name) >> (signal.as_raw() - 1) & 1 == 1
}

/// Sends `signal` with `value` to this thread.
fn queue(signal: Signal, value: usize) {
    queue_as(libc::SI_QUEUE, signal, value);
}

/// The same with any code, and with 7 where a sender's ids would be.
fn queue_as(code: i32, signal: Signal, value: usize) {
    // SAFETY: all zeros is a valid record. Its union starts with the sender, and then has the value.
    unsafe {
        #[repr(C)]
        struct Head([i32; 3], Fields);
        #[repr(C)]
        struct Fields([i32; 2], usize);
        let mut info: libc::siginfo_t = std::mem::zeroed();
        (info.si_signo, info.si_code) = (signal.as_raw(), code);
        (*(&raw mut info).cast::<Head>()).1 = Fields([7; 2], value);
        let (process, thread) = (libc::getpid(), libc::gettid());
        assert_eq!(
            libc::syscall(
                libc::SYS_rt_tgsigqueueinfo,
                process,
                thread,
                info.si_signo,
                &info
            ),
            0
        );
    }
}

#[test]
fn a_signal_that_lands_on_an_earlier_thread_wakes_the_loop() {
    isolated(|| {
        let (start, started) = mpsc::channel();
        let earlier = thread::spawn(move || started.recv().map(|()| raise(Signal::TERM)));
        let ev = Loop::new()?;
        let _source = listen(&ev, 's', Signal::TERM, Delivery::Auto);
        start.send(())?;
        assert_eq!(wait_for(&ev, 1), "s");
        Ok(earlier.join().unwrap()?)
    });
}

#[test]
fn the_handler_learns_who_sent_it() {
    isolated(|| {
        let ev = EventLoop::<Option<_>>::new()?;
        let source = ev.signal(Signal::HUP);
        let source = source
            .attach(|seen, _, info| Ok(*seen = Some((info.signal(), info.pid(), info.uid()))))?;
        let mut sender = Command::new("sh").args(["-c", "kill -HUP $PPID"]).spawn()?;
        let mut seen = None;
        run_until(&ev, &mut seen, Option::is_some);
        assert_eq!(
            seen,
            Some((
                source.signal()?,
                sender.id(),
                rustix::process::getuid().as_raw()
            ))
        );
        Ok(assert!(sender.wait()?.success()))
    });
}

#[test]
fn a_plain_child_inherits_no_blocked_signal() {
    isolated(|| {
        let ev = Loop::new()?;
        ev.set_signal_exit(true)?;
        let status = Command::new("cat")
            .arg("/proc/self/status")
            .output()?
            .stdout;
        Ok(assert_eq!(
            signal_set(str::from_utf8(&status)?, "SigBlk"),
            0
        ))
    });
}

#[test]
fn standard_signals_merge_but_one_during_the_handler_is_not_lost() {
    isolated(|| {
        for delivery in BOTH {
            let ev = Loop::new()?;
            let _source = ev
                .signal(Signal::USR1)
                .delivery(delivery)
                .attach(|log, _, info| {
                    if log.is_empty() {
                        raise(Signal::USR1);
                    }
                    Ok(*log += &info.lost().to_string())
                })?;
            (0..5000).for_each(|_| raise(Signal::USR1));
            assert_eq!(drain(&ev), "00");
        }
        Ok(())
    });
}

#[test]
fn realtime_signals_all_arrive_in_order_with_their_values() {
    isolated(|| {
        let signal = Signal::realtime(2).unwrap();
        for delivery in BOTH {
            let (ev, mut values) = (EventLoop::<Vec<i32>>::new()?, Vec::new());
            let source = ev.signal(signal).delivery(delivery);
            let _source = source.attach(|values, _, info| Ok(values.push(info.value())))?;
            (0..50).for_each(|value| queue(signal, value));
            ev.run_until_idle(&mut values)?;
            assert_eq!(values, Vec::from_iter(0..50));
        }
        Ok(assert_eq!(signal.to_string(), "RTMIN+2"))
    });
}

#[test]
fn realtime_signals_that_overflow_are_counted() {
    isolated(|| {
        // More than a pipe holds, even with 64 KiB pages.
        const SENT: u32 = 50_000;
        let (ev, signal) = (
            EventLoop::<(u32, u32)>::new()?,
            Signal::realtime(0).unwrap(),
        );
        let _source = ev.signal(signal).attach(|(runs, lost), _, info| {
            *runs += 1;
            Ok(*lost += info.lost())
        })?;
        (0..SENT).for_each(|_| raise(signal));
        let mut counts = (0, 0);
        ev.run_until_idle(&mut counts)?;
        Ok(assert!(
            counts.1 > 0 && counts.0 + counts.1 == SENT,
            "{counts:?}"
        ))
    });
}

#[test]
fn every_subscribed_loop_hears_on_whichever_thread_it_runs() {
    isolated(|| {
        let (ready, subscribed) = mpsc::channel();
        let other = thread::spawn(move || {
            let ev = Loop::new().unwrap();
            let _source = listen(&ev, 'o', Signal::USR1, Delivery::Auto);
            ready.send(()).unwrap();
            wait_for(&ev, 1)
        });
        let ev = Loop::new()?;
        let _source = listen(&ev, 's', Signal::USR1, Delivery::Auto);
        subscribed.recv()?;
        raise(Signal::USR1);
        assert_eq!(drain(&ev) + &other.join().unwrap(), "so");
        raise(Signal::USR1);
        Ok(assert_eq!(drain(&ev), "s"))
    });
}

#[test]
fn the_last_source_to_go_restores_the_disposition() {
    isolated(|| {
        ignore(Signal::USR2);
        for signal in [Signal::USR1, Signal::USR2].repeat(2) {
            let (first, second) = (Loop::new()?, Loop::new()?);
            let source = listen(&first, 'a', signal, Delivery::Auto);
            listen(&second, 'b', signal, Delivery::Auto).float();
            drop(source);
            assert!(is_in("SigCgt", signal));
            drop(second);
            assert!(!is_in("SigCgt", signal));
            assert_eq!(is_in("SigIgn", signal), signal == Signal::USR2);
        }
        Ok(())
    });
}

#[test]
fn a_source_unblocks_only_what_it_blocked() {
    isolated_with(&[Signal::USR2], || {
        let ev = Loop::new()?;
        let sources = [Signal::USR1, Signal::USR2].map(|it| listen(&ev, 'x', it, Delivery::Block));
        assert!(is_in("SigBlk", Signal::USR1));
        drop(sources);
        Ok(assert!(
            !is_in("SigBlk", Signal::USR1) && is_in("SigBlk", Signal::USR2)
        ))
    });
}

#[test]
fn a_signal_that_was_blocked_and_sent_before_the_source_was_added_is_heard() {
    isolated_with(&[Signal::USR1], || {
        raise(Signal::USR1);
        let ev = Loop::new()?;
        let _source = listen(&ev, 's', Signal::USR1, Delivery::Auto);
        Ok(assert!(drain(&ev) == "s" && is_in("SigBlk", Signal::USR1)))
    });
}

#[test]
fn a_signal_waits_while_its_source_is_off_or_limited_and_holds_nobody_up() {
    isolated(|| {
        for delivery in BOTH {
            let ev = Loop::simulated()?;
            let first = listen(&ev, 'a', Signal::USR1, delivery);
            let _second = listen(&ev, 'b', Signal::USR2, delivery);
            let both = || {
                [Signal::USR1, Signal::USR2].into_iter().for_each(raise);
                drain(&ev)
            };
            first.set_ratelimit(Some(RateLimit {
                interval: SECOND,
                burst: 1,
            }))?;
            first.set_enabled(Enabled::Off)?;
            assert_eq!(both(), "b");
            first.set_enabled(Enabled::On)?;
            assert_eq!([drain(&ev), both()], ["a", "b"]);
            ev.elapse(SECOND)?;
            assert_eq!(drain(&ev), "a");
        }
        Ok(())
    });
}

#[test]
fn an_urgent_signal_interrupts_a_batch() {
    isolated(|| {
        for delivery in BOTH {
            let ev = Loop::new()?;
            let source = listen(&ev, 's', Signal::USR1, delivery);
            source.set_priority(-1)?;
            let _batch = ['.'; 100].map(|name| defer(&ev, name, 0));
            for _ in 0..90 {
                raise(Signal::USR1);
                assert_eq!(steps(&ev, 2), "s.");
            }
        }
        Ok(())
    });
}

#[test]
fn a_handler_can_replace_its_own_source() {
    isolated(|| {
        for delivery in BOTH {
            let ev = Loop::new()?;
            let _first = ev
                .signal(Signal::USR1)
                .delivery(delivery)
                .attach(move |log, cx, _| {
                    cx.source().remove();
                    listen(cx, 'b', Signal::USR1, delivery).float();
                    Ok(log.push('a'))
                })?;
            for expected in ["a", "b"] {
                raise(Signal::USR1);
                assert_eq!(drain(&ev), expected);
            }
        }
        Ok(())
    });
}

#[test]
fn an_interrupt_or_termination_ends_the_loop_cleanly() {
    isolated(|| {
        for signal in [Signal::INT, Signal::TERM] {
            let (ev, log) = (Loop::new()?, &mut String::new());
            assert!(ev.set_signal_exit(true)? && !ev.set_signal_exit(true)?);
            ev.on_exit().once(say('e'))?;
            raise(signal);
            assert_eq!((ev.run(log)?, log.as_str()), (Exit(0), "e"));
        }
        Ok(())
    });
}

#[test]
fn a_refused_signal_leaves_the_process_as_it_was() {
    isolated(|| {
        let ev = Loop::new()?;
        let _term = listen(&ev, 't', Signal::TERM, Delivery::Auto);
        let add = |signal, delivery| {
            ev.signal(signal)
                .delivery(delivery)
                .attach(|_, _, _| Ok(()))
                .err()
        };
        assert_eq!(
            ev.set_signal_exit(true),
            Err(Error::SignalTaken(Signal::TERM))
        );
        assert_eq!(
            add(Signal::TERM, Delivery::Block),
            Some(Error::SignalTaken(Signal::TERM))
        );
        assert_eq!(
            add(Signal::INT, Delivery::AlreadyBlocked),
            Some(Error::SignalNotBlocked(Signal::INT))
        );
        for signal in [Signal::KILL, Signal::SEGV] {
            assert!(matches!(
                add(signal, Delivery::Auto),
                Some(Error::InvalidArgument(_))
            ));
        }
        assert!(!is_in("SigCgt", Signal::INT) && !is_in("SigBlk", Signal::TERM));
        Ok(assert_eq!(ev.snapshot()?.sources.len(), 1))
    });
}

#[test]
fn both_deliveries_read_a_record_by_its_code() {
    isolated(|| {
        use libc::{SI_KERNEL, SI_QUEUE, SI_SIGIO, SI_TIMER, SI_USER};
        for signal in [Signal::USR1, Signal::CHLD] {
            let [by_handler, by_signalfd] = BOTH.map(|delivery| {
                let (ev, mut seen) = (EventLoop::<Vec<_>>::new().unwrap(), Vec::new());
                let _source = ev
                    .signal(signal)
                    .delivery(delivery)
                    .attach(|seen, _, info| {
                        let status = info.as_raw().ssi_status;
                        Ok(seen.push((info.pid(), info.uid(), info.value(), status)))
                    });
                for code in [SI_USER, SI_KERNEL, SI_QUEUE, SI_TIMER, SI_SIGIO, 1] {
                    queue_as(code, signal, 5);
                    ev.run_until_idle(&mut seen).unwrap();
                }
                seen
            });
            assert_eq!((by_handler.len(), by_handler), (6, by_signalfd));
        }
        Ok(())
    });
}

#[test]
fn signals_that_are_pending_together_do_not_overflow_the_signal_stack() {
    isolated(|| {
        let ev = Loop::new()?;
        let signals = [Signal::USR1, Signal::INT, Signal::TERM]
            .into_iter()
            .chain((0..20).filter_map(Signal::realtime))
            .collect::<Vec<_>>();
        for &signal in &signals {
            listen(&ev, 's', signal, Delivery::Auto).float();
        }
        set_mask(&signals);
        signals.iter().copied().for_each(raise);
        set_mask(&[]);
        Ok(assert_eq!(drain(&ev).len(), signals.len()))
    });
}
