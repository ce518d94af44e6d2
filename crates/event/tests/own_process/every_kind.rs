//! Each built-in kind of source, as it fails, rests and is paused.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use sdevent::kind::{Defer, Periodic, Timer};
use sdevent::{
    Accuracy, Delivery, Enabled, EventLoop, Events, Handle, InotifyMask, Outcome, Realtime,
    Received, Resource, Signal, Waker, unbounded_channel,
};

use crate::isolation::*;
use crate::support::*;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// Gives a source one event.
type Fire = Box<dyn Fn(&Handle) -> Outcome>;

/// Adds a source whose handler takes one event and calls [`Trial::run`].
type Add = fn(&EventLoop<Trial>, &Path) -> Outcome<(Handle, Fire)>;

#[derive(Default)]
struct Trial {
    subject: Rc<OnceCell<(Handle, Fire)>>,
    runs: u32,
    fails: bool,
    causes_its_next_event: bool,
}

impl Trial {
    fn source(&self) -> &Handle {
        &self.subject.get().unwrap().0
    }

    fn fire(&self) -> Outcome {
        self.subject.get().unwrap().1(self.source())
    }

    fn run(&mut self) -> Outcome {
        self.runs += 1;
        if self.causes_its_next_event {
            self.fire()?;
        }
        if self.fails { Err("no".into()) } else { Ok(()) }
    }

    /// How often the handler runs while `duration` passes.
    fn runs_in(&mut self, ev: &EventLoop<Self>, duration: Duration) -> Outcome<u32> {
        ev.advance(self, duration)?;
        Ok(std::mem::take(&mut self.runs))
    }
}

macro_rules! subject {
    ($builder:expr, |$event:pat_param| $take:expr, $fire:expr) => {{
        let source = $builder.attach(|trial, _, $event| {
            _ = $take;
            trial.run()
        })?;
        Ok((source.erase().float(), Box::new($fire)))
    }};
}

fn signal(ev: &EventLoop<Trial>, signal: Signal, delivery: Delivery) -> Outcome<(Handle, Fire)> {
    let builder = ev.signal(signal).delivery(delivery);
    subject!(builder, |_| (), move |_| Ok(raise(signal)))
}

/// The kinds whose handler can keep them ready.
const REPEATING: &[(&str, Add)] = &[
    ("listener", |ev, folder| {
        let path = folder.join("socket");
        let builder = ev.io(UnixListener::bind(&path)?, Events::IN);
        subject!(builder, |(listener, _)| listener.accept()?, move |_| Ok(
            drop(UnixStream::connect(&path)?)
        ))
    }),
    ("accept", |ev, folder| {
        let path = folder.join("socket");
        let builder = ev.accept(UnixListener::bind(&path)?);
        subject!(builder, |_| (), move |_| Ok(drop(UnixStream::connect(
            &path
        )?)))
    }),
    ("datagrams", |ev, _| {
        let (ours, theirs) = UnixDatagram::pair()?;
        let builder = ev.io(ours, Events::IN);
        subject!(builder, |(socket, _)| socket.recv(&mut [0])?, move |_| Ok(
            _ = theirs.send(b".")?
        ))
    }),
    ("pipe", |ev, _| {
        let (reader, writer) = std::io::pipe()?;
        let builder = ev.io(reader, Events::IN);
        subject!(builder, |(pipe, _)| pipe.read_exact(&mut [0])?, move |_| {
            Ok((&writer).write_all(b".")?)
        })
    }),
    ("timer", |ev, _| {
        subject!(ev.after(DAY, Accuracy::EXACT), |_| (), |it| Ok(it
            .downcast::<Timer>()?
            .restart(Duration::ZERO)?))
    }),
    ("periodic", |ev, _| {
        subject!(ev.every(DAY, Accuracy::EXACT), |_| (), |it| Ok(it
            .downcast::<Periodic>()?
            .restart(Duration::ZERO)?))
    }),
    ("defer", |ev, _| {
        subject!(ev.defer().enabled(Enabled::Off), |()| (), |it| Ok(it
            .downcast::<Defer>()?
            .set_enabled(Enabled::Oneshot)?))
    }),
    ("signal", |ev, _| signal(ev, Signal::TERM, Delivery::Auto)),
    ("signal that all threads block", |ev, _| {
        signal(ev, Signal::USR2, Delivery::Auto)
    }),
    ("signal by signalfd", |ev, _| {
        signal(ev, Signal::USR1, Delivery::Block)
    }),
    ("inotify", |ev, folder| {
        let (folder, made) = (folder.to_owned(), Cell::new(0));
        subject!(
            ev.inotify(&folder, InotifyMask::CREATE),
            |_| (),
            move |_| {
                let name = made.replace(made.get() + 1).to_string();
                Ok(drop(File::create(folder.join(name))?))
            }
        )
    }),
    ("channel", |ev, _| {
        let (sender, receiver) = unbounded_channel()?;
        subject!(
            ev.channel(receiver),
            |received| if let Received::Messages(mut messages) = received {
                messages.next();
            },
            move |_| Ok(sender.send(())?)
        )
    }),
    ("waker", |ev, _| {
        let waker = Waker::new()?;
        subject!(ev.woken_by(&waker), |()| (), move |_| Ok(waker.wake()))
    }),
    ("pressure", |ev, folder| {
        let manager = UnixListener::bind(folder.join("pressure"))?;
        set_variable("MEMORY_PRESSURE_WATCH", folder.join("pressure"));
        let builder = ev.pressure(Resource::Memory);
        let (manager, _) = manager.accept()?;
        subject!(builder, |()| (), move |_| Ok((&manager).write_all(b".")?))
    }),
];

const OTHERS: &[(&str, Add)] = &[("clock change", |ev, _| {
    subject!(ev.clock_change(), |()| (), |it| {
        let ev = it.event_loop();
        Ok(ev.set_wall_clock(ev.now_of::<Realtime>() + SECOND)?)
    })
})];

fn for_each(
    kinds: &[&[(&str, Add)]],
    test: fn(&EventLoop<Trial>, &mut Trial) -> Outcome,
) -> Outcome {
    for (name, add) in kinds.concat() {
        println!("{name}");
        let (ev, folder) = (EventLoop::simulated()?, tempfile::tempdir()?);
        ev.set_error_hook(|failure| assert_eq!(failure.error.to_string(), "no"));
        let trial = &mut Trial::default();
        _ = trial.subject.set(add(&ev, folder.path())?);
        assert_eq!(trial.runs_in(&ev, SECOND)?, 0);
        test(&ev, trial)?;
    }
    Ok(())
}

#[test]
fn a_source_that_has_failed_hears_its_next_event_at_once() {
    isolated_with(&[Signal::USR2], || {
        for_each(&[REPEATING, OTHERS], |ev, trial| {
            trial.fails = true;
            for _ in 0..5 {
                trial.fire()?;
                assert_eq!(trial.runs_in(ev, Duration::ZERO)?, 1);
            }
            Ok(())
        })
    });
}

#[test]
fn a_source_that_keeps_failing_rests_up_to_a_second_and_a_success_resets_that() {
    isolated_with(&[Signal::USR2], || {
        for_each(&[REPEATING], |ev, trial| {
            for _ in 0..2 {
                (trial.fails, trial.causes_its_next_event) = (true, true);
                trial.fire()?;
                // Twice at once, and then after 1, 3, 7 and so on up to 511 ms.
                assert_eq!(trial.runs_in(ev, Duration::ZERO)?, 2);
                assert_eq!(trial.runs_in(ev, SECOND)?, 9);
                assert_eq!(trial.runs_in(ev, 60 * SECOND)?, 60);
                (trial.fails, trial.causes_its_next_event) = (false, false);
                assert_eq!(trial.runs_in(ev, 5 * SECOND)?, 1, "the last event");
            }
            Ok(())
        })
    });
}

#[test]
fn a_paused_source_keeps_its_event_and_lets_the_loop_sleep() {
    isolated_with(&[Signal::USR2], || {
        for_each(&[REPEATING, OTHERS], |ev, trial| {
            trial.source().pause()?;
            trial.fire()?;
            assert_eq!(trial.runs_in(ev, 60 * SECOND)?, 0);
            assert!(ev.take_wakeups()?.is_empty());
            trial.source().resume()?;
            Ok(assert_eq!(trial.runs_in(ev, SECOND)?, 1))
        })
    });
}

#[test]
fn a_source_that_is_paused_while_it_waits_for_its_turn_runs_once() {
    isolated_with(&[Signal::USR2], || {
        for_each(&[REPEATING, OTHERS], |ev, trial| {
            trial.fire()?;
            let urgent = ev.defer().priority(-1);
            urgent.once(|trial, _, _| Ok(trial.source().pause()?))?;
            assert_eq!(trial.runs_in(ev, SECOND)?, 0);
            trial.source().resume()?;
            Ok(assert_eq!(trial.runs_in(ev, SECOND)?, 1))
        })
    });
}

#[test]
fn a_source_that_is_paused_while_it_rests_stays_paused_and_keeps_its_event() {
    isolated_with(&[Signal::USR2], || {
        for_each(&[REPEATING], |ev, trial| {
            (trial.fails, trial.causes_its_next_event) = (true, true);
            trial.fire()?;
            trial.runs_in(ev, SECOND)?;
            trial.source().pause()?;
            (trial.fails, trial.causes_its_next_event) = (false, false);
            assert_eq!(trial.runs_in(ev, 5 * SECOND)?, 0);
            trial.source().resume()?;
            Ok(assert_eq!(trial.runs_in(ev, Duration::ZERO)?, 1))
        })
    });
}

#[test]
fn a_paused_child_is_reported_when_resumed_and_reaped_although_its_handler_fails() {
    isolated(|| {
        let ev = Loop::new()?;
        let heard = failures(&ev);
        let child = ev.spawn(Command::new("true").stdin(Stdio::null()));
        let child = child.attach(|log, _, _| {
            log.push('c');
            Err("no".into())
        })?;
        child.pause()?;
        let pid = rustix::process::Pid::from_raw(child.pid()? as i32).unwrap();
        let pidfd = rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?;
        assert!(is_readable(pidfd, FOREVER) && drain(&ev).is_empty());
        child.resume()?;
        assert_eq!((drain(&ev), heard.borrow().len()), ("c".into(), 1));
        Ok(assert!(!Path::new(&format!("/proc/{pid}")).exists()))
    });
}
