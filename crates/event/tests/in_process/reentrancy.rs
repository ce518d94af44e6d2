//! Any callback or destructor may add, change or drop any source, its own included.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use sdevent::kind::Kind;
use sdevent::{
    Accuracy, Enabled, Error, Events, Handle, InotifyMask, LoopHandle, Outcome, RateLimit, Source,
    Waker,
};

use crate::support::*;
use crate::{OnDrop, advance, simulated};

/// What [`Meddler::on_drop`] makes.
type Guard = Box<dyn Fn() -> Outcome>;

/// Does all that a callback may do, to its own source and to another.
#[derive(Clone)]
struct Meddler {
    ev: LoopHandle<String>,
    own: Rc<OnceCell<Handle>>,
    victim: Rc<Cell<Option<Source>>>,
}

impl Meddler {
    fn new(ev: &Loop) -> Self {
        let victim = reader(ev, 'x', 9, &Flag::lowered()).erase();
        Self {
            ev: ev.handle(),
            own: Rc::default(),
            victim: Rc::new(Cell::new(Some(victim))),
        }
    }

    fn adopt<K: Kind>(&self, source: Source<K>) {
        self.own.set(source.erase().float()).unwrap();
    }

    fn meddle(&self) -> Outcome {
        let victim = self.victim.take().expect("it was called twice");
        let own = self.own.get().filter(|own| own.exists());
        for source in own.into_iter().chain([&*victim]) {
            source.set_enabled(Enabled::Off)?;
            source.set_enabled(Enabled::On)?;
            source.set_description("changed")?;
            // Some kinds refuse these.
            _ = source.set_priority(-7);
            _ = source.set_ratelimit(Some(RateLimit {
                interval: SECOND,
                burst: 9,
            }));
            _ = self.ev.set_prepare(source, |_, _| Ok(()));
            source.remove();
        }
        self.ev.snapshot()?;
        self.ev.on_exit().once(say('e'))?;
        Ok(())
    }

    /// A handler that does nothing but meddle when it is dropped.
    fn on_drop(&self) -> Guard {
        let meddler = self.clone();
        let guard = OnDrop(move || meddler.meddle().unwrap());
        Box::new(move || {
            let _owned = &guard;
            Ok(())
        })
    }
}

/// Checks that the callback which `arrange` sets up meddles once, and that the loop is sound after it.
fn check(arrange: impl FnOnce(&Loop, Meddler) -> Outcome) -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    let meddler = Meddler::new(&ev);
    arrange(&ev, meddler.clone())?;
    let mut log = advance(&ev, 5 * SECOND);
    ev.exit(0)?;
    ev.run(&mut log)?;
    assert_eq!((log.as_str(), heard.take()), ("e", vec![]));
    assert!(meddler.victim.take().is_none());
    Ok(())
}

/// Attaches a meddling handler to the builder.
macro_rules! check_handler {
    ($ev:ident => $builder:expr) => {
        check(|$ev, meddler| {
            let inner = meddler.clone();
            Ok(meddler.adopt($builder.attach(move |_, _, _| inner.meddle())?))
        })
    };
}

#[test]
fn from_the_handlers_of_timers_and_tasks() -> Outcome {
    check_handler!(ev => ev.after(SECOND, Accuracy::EXACT))?;
    check_handler!(ev => ev.every(SECOND, Accuracy::EXACT))?;
    check_handler!(ev => ev.every(SECOND, Accuracy::EXACT).fixed_delay())?;
    check_handler!(ev => ev.defer().enabled(Enabled::On))?;
    check_handler!(ev => ev.on_exit().enabled(Enabled::On))?;
    check_handler!(ev => {
        ev.defer().once(|_, _, _| Ok(()))?;
        ev.post()
    })
}

#[test]
fn from_the_handlers_of_descriptors() -> Outcome {
    check_handler!(ev => ev.io(Flag::raised(), Events::IN))?;
    check_handler!(ev => ev.channel(sdevent::unbounded_channel::<()>()?.1))?;
    let waker = Waker::new()?;
    waker.wake();
    check_handler!(ev => ev.woken_by(&waker))?;
    let folder = tempfile::tempdir()?;
    check_handler!(ev => {
        let path = folder.path().join("new");
        ev.defer().once(|_, _, _| Ok(std::fs::write(path, "text")?))?;
        ev.inotify(&folder, InotifyMask::ALL_EVENTS)
    })
}

#[test]
fn from_a_prepare_callback() -> Outcome {
    check(|ev, meddler| {
        let inner = meddler.clone();
        Ok(meddler.adopt(
            ev.defer()
                .prepare(move |_, _| inner.meddle())
                .attach(say('x'))?,
        ))
    })
}

#[test]
fn from_an_expiry_callback() -> Outcome {
    check(|ev, meddler| {
        let (inner, busy) = (meddler.clone(), ev.defer().enabled(Enabled::On));
        let busy = busy
            .ratelimit(SECOND, 1)
            .on_ratelimit_expiry(move |_, _| inner.meddle());
        Ok(meddler.adopt(busy.attach(|_, _, _| Ok(()))?))
    })
}

#[test]
fn from_the_error_hook_and_the_slow_handler_hook() -> Outcome {
    check(|ev, meddler| {
        meddler.adopt(ev.defer().attach(|_, _, _| Err("failure".into()))?);
        Ok(ev.set_error_hook(move |_| meddler.meddle().unwrap()))
    })?;
    check(|ev, meddler| {
        meddler.adopt(ev.defer().attach(|_, cx, _| Ok(cx.elapse(SECOND)?))?);
        Ok(ev.on_slow_handler(SECOND, move |_| meddler.meddle().unwrap()))
    })
}

#[test]
fn from_a_handlers_destructor() -> Outcome {
    check(|ev, meddler| {
        let guard = meddler.on_drop();
        Ok(drop(ev.defer().attach(move |_, _, _| guard())?))
    })?;
    check(|ev, meddler| {
        let guard = meddler.on_drop();
        Ok(meddler.adopt(ev.defer().attach(move |_, cx, _| {
            cx.source().remove();
            guard()
        })?))
    })
}

#[test]
fn from_the_destructor_of_whatever_a_failed_attach_was_given() -> Outcome {
    let attempts: [fn(&Loop, Guard) -> Option<Error>; 6] = [
        |ev, guard| {
            ev.raw_io(-1, Events::IN)
                .attach(move |_, _, _| guard())
                .err()
        },
        |ev, guard| {
            ev.raw_io(i32::MAX, Events::IN)
                .prepare(move |_, _| guard())
                .attach(say('x'))
                .err()
        },
        |ev, guard| {
            ev.on_exit()
                .prepare(move |_, _| guard())
                .attach(say('x'))
                .err()
        },
        |ev, guard| {
            ev.every(Duration::ZERO, Accuracy::EXACT)
                .attach(move |_, _, _| guard())
                .err()
        },
        |ev, guard| {
            ev.inotify("/", InotifyMask::empty())
                .attach(move |_, _, _| guard())
                .err()
        },
        |ev, guard| {
            ev.child(i32::MAX as u32)
                .attach(move |_, _, _| guard())
                .err()
        },
    ];
    attempts.into_iter().try_for_each(|attempt| {
        check(|ev, meddler| Ok(assert!(attempt(ev, meddler.on_drop()).is_some())))
    })
}

#[test]
fn from_the_destructor_of_a_replaced_callback() -> Outcome {
    type Replace = fn(&Loop, &Source, Guard) -> sdevent::Result<()>;
    let replacements: [Replace; 4] = [
        |ev, source, guard| {
            ev.set_prepare(source, move |_, _| guard())
                .and(source.clear_prepare())
        },
        |ev, source, guard| {
            ev.set_ratelimit_expiry(source, move |_, _| guard())?;
            source.clear_ratelimit_expiry()
        },
        |ev, _, guard| {
            ev.set_error_hook(move |_| guard().unwrap());
            Ok(ev.set_error_hook(|failure| panic!("{failure}")))
        },
        |ev, _, guard| {
            ev.on_slow_handler(SECOND, move |_| guard().unwrap());
            Ok(ev.set_statistics(false))
        },
    ];
    replacements.into_iter().try_for_each(|replace| {
        check(|ev, meddler| Ok(replace(ev, &defer(ev, 'x', 0).erase(), meddler.on_drop())?))
    })
}

#[test]
fn from_a_destructor_while_the_loop_is_dropped() -> Outcome {
    let ev = simulated();
    let meddler = Meddler::new(&ev);
    let guard = meddler.on_drop();
    ev.defer().attach(move |_, _, _| guard())?.float();
    drop(ev);
    assert!(meddler.victim.take().is_none());
    Ok(())
}

#[test]
fn no_callback_can_run_the_loop() -> Outcome {
    fn nested(log: &mut String, ev: &Loop) -> Outcome {
        let results = [
            ev.run_once(log, None),
            ev.prepare(log),
            ev.wait(log, None),
            ev.dispatch(log),
        ];
        assert_eq!(
            results.to_vec(),
            vec![Err(Error::WrongPhase(ev.state())); 4]
        );
        Ok(log.push(format!("{:?}", ev.state()).remove(0)))
    }
    let ev = simulated();
    let busy = ev.defer().enabled(Enabled::On).ratelimit(SECOND, 1);
    let busy = busy.on_ratelimit_expiry(|log, cx| cx.exit(0).map(|()| nested(log, cx))?);
    let _busy = busy.attach(|log, cx, _| nested(log, cx))?;
    let prepared = ev.post().prepare(|log, cx| {
        cx.source().remove();
        nested(log, cx)
    });
    let _prepared = prepared.attach(say('x'))?;
    ev.on_exit().once(|log, cx, _| nested(log, cx))?;
    assert_eq!(advance(&ev, SECOND), "PRAE");
    Ok(())
}
