//! A kind whose hooks change their own source and others, or panic.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use sdevent::kind::{Any, Cause, Control, Kind};
use sdevent::{
    Accuracy, Enabled, Events, Handle, Outcome, Priority, Result, Source, SourceKind, State,
};

use crate::support::*;
use crate::{OnDrop, advance, simulated};

const HOOKS: [&str; 9] = [
    "added",
    "attached",
    "started",
    "changing_priority",
    "notice",
    "dispatch",
    "flush",
    "stopped",
    "removed",
];

type Deed = Box<dyn FnOnce(&Control<Any>)>;

/// Waits for everything that a kind can, and does its deed in one hook.
struct Meddler {
    hook: &'static str,
    deed: Cell<Option<Deed>>,
    flag: Flag,
    heard: Rc<RefCell<Vec<&'static str>>>,
}

impl Meddler {
    fn hear(&self, hook: &'static str, source: &Control<Self>) {
        self.heard.borrow_mut().push(hook);
        if hook == self.hook
            && let Some(deed) = self.deed.take()
        {
            deed(source.as_any());
        }
        // It must still be whole, whatever the deed was.
        assert!(HOOKS.contains(&self.hook) && !self.heard.borrow().contains(&"dropped"));
    }
}

impl Drop for Meddler {
    fn drop(&mut self) {
        self.heard.borrow_mut().push("dropped");
    }
}

impl Kind for Meddler {
    type Event<'a> = ();
    const KIND: SourceKind = SourceKind::Other("meddler");

    fn added(&self, source: &Control<Self>) -> Result<()> {
        source.watch(&self.flag, Events::IN)?;
        source.set_deadline(source.ev().now() + SECOND, Accuracy::EXACT)?;
        Ok(self.hear("added", source))
    }

    fn attached(&self, source: &Control<Self>) {
        self.hear("attached", source);
    }

    fn started(&self, source: &Control<Self>) -> Result<()> {
        Ok(self.hear("started", source))
    }

    fn stopped(&self, source: &Control<Self>) {
        self.hear("stopped", source);
    }

    fn changing_priority(&self, source: &Control<Self>, _: Priority) -> Result<()> {
        Ok(self.hear("changing_priority", source))
    }

    fn removed(&self, source: &Control<Self>) {
        self.hear("removed", source);
    }

    fn notice(&self, source: &Control<Self>, _: Cause) -> Result<()> {
        source.mark_ready();
        Ok(self.hear("notice", source))
    }

    fn flush(&self, source: &Control<Self>) -> Outcome {
        Ok(self.hear("flush", source))
    }

    fn dispatch(&self, source: &Control<Self>, handler: impl FnOnce(()) -> Outcome) -> Outcome {
        self.flag.lower();
        source.take_expired_deadline();
        source.request_flush();
        self.hear("dispatch", source);
        handler(())
    }
}

/// Takes a meddler through all its hooks, between bystanders that each have one event. Returns what ran.
fn live_through(
    hook: &'static str,
    deed: impl FnOnce(&Control<Any>, &[Handle]) + 'static,
) -> String {
    println!("in {hook}");
    let (ev, log, heard) = (simulated(), &mut String::new(), Rc::<RefCell<_>>::default());
    let _reports = failures(&ev);
    let edge = |name| {
        let source = ev.io(Flag::lowered(), Events::IN | Events::EDGE);
        let source = source.attach(move |log, _, (flag, _)| {
            flag.lower();
            Ok(log.push(name))
        });
        source.unwrap()
    };
    let (before, after) = (edge('a'), edge('b'));
    let others = [before.as_any().clone(), after.as_any().clone()];
    let _timer = timer(&ev, 'c', 0, SECOND);
    let (flag, is_done) = (Flag::lowered(), Rc::new(Cell::new(false)));
    let done = Rc::clone(&is_done);
    let meddler = Meddler {
        hook,
        deed: Cell::new(Some(Box::new(move |source| {
            let _done = OnDrop(|| done.set(true));
            deed(source, &others)
        }))),
        flag: flag.clone(),
        heard: Rc::clone(&heard),
    };

    let attempt = |step: &mut dyn FnMut()| {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(step)) {
            assert_eq!(panic.downcast_ref(), Some(&"the deed"));
        }
    };
    let (mut meddler, mut source) = (Some(meddler), None::<Source<Meddler>>);
    attempt(&mut || {
        source = ev
            .add(meddler.take().unwrap())
            .attach(|_, _, _| Ok(()))
            .ok()
    });
    attempt(&mut || _ = source.as_ref().map(|it| it.set_priority(-(1 << 40))));
    _ = before.with(|flag| flag.raise());
    flag.raise();
    _ = after.with(|flag| flag.raise());
    for _ in 0..2 {
        attempt(&mut || ev.advance(log, SECOND).unwrap());
    }
    attempt(&mut || _ = source.as_ref().map(|it| it.set_enabled(Enabled::Off)));
    attempt(&mut || source = None);
    *log += &advance(&ev, SECOND);

    let count = |hook| heard.borrow().iter().filter(|&&it| it == hook).count();
    assert!(is_done.get() && ev.state() == State::Initial);
    assert_eq!((count("removed"), count("dropped")), (1, 1));
    // Whatever takes its place inherits nothing, and the loop knows when it is idle.
    let heir = ev.defer().attach(|_, _, _| Ok(())).unwrap();
    assert_eq!(heir.description(), Ok(None));
    drop((before, after));
    ev.set_exit_on_idle(true);
    ev.run(log).unwrap();
    let mut ran: Vec<_> = log.chars().collect();
    ran.sort();
    ran.into_iter().collect()
}

#[test]
fn any_hook_can_remove_or_change_its_own_source() {
    let deeds: [fn(&Control<Any>); 9] = [
        |source| source.remove(),
        |source| _ = source.set_enabled(Enabled::Off),
        |source| _ = source.set_enabled(Enabled::Oneshot),
        |source| _ = source.pause(),
        |source| _ = source.pause().and(source.resume()),
        |source| _ = source.set_priority(i64::MAX),
        |source| _ = source.set_description("meddler"),
        |source| source.fail("given up"),
        |source| source.clear_deadline(),
    ];
    for (hook, deed) in HOOKS
        .into_iter()
        .flat_map(|hook| deeds.map(|deed| (hook, deed)))
    {
        assert_eq!(live_through(hook, move |source, _| deed(source)), "abc");
    }
}

#[test]
fn any_hook_can_add_move_or_remove_other_sources() {
    for hook in HOOKS {
        let ran = live_through(hook, |source, others| {
            others[0].set_priority(5).unwrap();
            others[1].pause().and(others[1].resume()).unwrap();
            source.ev().defer().once(|_, _, _| Ok(())).unwrap();
        });
        assert_eq!(ran, "abc");
        let ran = live_through(hook, |_, others| others.iter().for_each(Handle::remove));
        // The last two hooks come after the bystanders have run.
        assert_eq!(
            ran,
            if HOOKS[7..].contains(&hook) {
                "abc"
            } else {
                "c"
            }
        );
    }
}

#[test]
fn a_panic_in_any_hook_costs_no_other_source_its_event() {
    for hook in HOOKS {
        assert_eq!(live_through(hook, |_, _| panic!("the deed")), "abc");
    }
}
