//! Dropping, failing, and changing units from inside their handlers.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use sdevent::{Accuracy, Context, Enabled, EventLoop, OnError, Priority};
use sdevent_timer_unit::jiff::tz::TimeZone;
use sdevent_timer_unit::{Job, Scheduler, Unit, UnitSource};

use crate::machine::{Machine, Runs, span, unit};

#[test]
fn dropping_a_unit_leaves_nothing_in_the_loop() {
    let mut machine = Machine::new();
    let before = machine.ev.snapshot().unwrap().sources.len();
    drop(machine.start("OnCalendar=hourly; OnActiveSec=1h"));
    assert_eq!(machine.ev.snapshot().unwrap().sources.len(), before);
    assert_eq!(machine.pass("1d").take_runs(), "");
}

#[test]
fn a_unit_follows_the_clock_after_its_scheduler_is_dropped() {
    let ev = EventLoop::<u32>::simulated().unwrap();
    let scheduler = Scheduler::with_zone(&ev, TimeZone::UTC).unwrap();
    let source = scheduler
        .unit(unit("a.timer", "OnClockChange=yes"))
        .attach(|runs, _, _| {
            *runs += 1;
            Ok(())
        });
    source.unwrap().float();
    drop(scheduler);
    let mut runs = 0;
    ev.set_wall_clock(std::time::SystemTime::UNIX_EPOCH)
        .unwrap();
    ev.run_until_idle(&mut runs).unwrap();
    assert_eq!(runs, 1);
}

#[test]
fn a_handler_may_reload_and_drop_its_own_unit() {
    let mut machine = Machine::new();
    let own = Rc::new(RefCell::new(None::<UnitSource>));
    let inner = own.clone();
    let source = machine
        .scheduler
        .unit(unit("a.timer", "OnCalendar=1:00"))
        .attach(move |runs, _, job| {
            runs.push(job.started());
            if let (1, Some(source)) = (runs.len(), &*inner.borrow()) {
                return Ok(source.reload(unit("a.timer", "OnCalendar=2:00"))?);
            }
            inner.take();
            Ok(())
        });
    own.replace(Some(source.unwrap()));
    assert_eq!(machine.pass("1w").take_runs(), "1 01:00, 1 02:00");
}

#[test]
fn dropping_the_loop_frees_a_handler_that_holds_its_source_and_job() {
    let mut machine = Machine::new();
    let held = Rc::new((Cell::new(None), Cell::new(None)));
    let (inner, watcher) = (held.clone(), Rc::downgrade(&held));
    let source = machine
        .scheduler
        .unit(unit("a.timer", "OnCalendar=hourly"))
        .attach(move |_, _, job| {
            inner.0.set(Some(job));
            Ok(())
        });
    held.1.set(Some(source.unwrap()));
    drop(held);
    let warnings = machine.pass("1d").warnings.clone();
    drop(machine);
    assert_eq!(watcher.strong_count(), 0);
    assert_eq!(Rc::into_inner(warnings).unwrap().take(), [""; 0]);
}

#[test]
fn a_failing_handler_is_reported_and_runs_again_unless_told_not_to() {
    for (on_error, expected) in [(None, 3), (Some(OnError::Disable), 1)] {
        let mut machine = Machine::new();
        let failures = Rc::new(Cell::new(0));
        let counter = failures.clone();
        machine.ev.set_error_hook(move |failure| {
            assert!(failure.to_string().contains("a.timer"), "{failure}");
            counter.update(|count| count + 1);
        });
        let mut builder = machine.scheduler.unit(unit("a.timer", "OnCalendar=hourly"));
        if let Some(on_error) = on_error {
            builder = builder.on_error(on_error);
        }
        builder
            .attach(|_, _, _| Err("disk full".into()))
            .unwrap()
            .float();
        machine.pass("3h");
        assert_eq!(failures.get(), expected);
    }
}

#[test]
fn units_due_together_run_by_priority() {
    let ev = EventLoop::<Vec<i64>>::simulated().unwrap();
    let scheduler = Scheduler::with_zone(&ev, TimeZone::UTC).unwrap();
    for priority in [5, -5, 0] {
        let builder = scheduler.calendar("daily".parse().unwrap(), Accuracy::EXACT);
        let source = builder
            .priority(Priority(priority))
            .attach(move |order, _, _| {
                order.push(priority);
                Ok(())
            });
        source.unwrap().float();
    }
    let mut order = Vec::new();
    ev.advance(&mut order, span("1d")).unwrap();
    assert_eq!(order, [-5, 0, 5]);
}

#[test]
fn what_falls_due_while_a_unit_is_paused_or_off_makes_one_run() {
    for lines in [
        "OnCalendar=hourly",
        "OnActiveSec=1h; OnUnitActiveSec=1h",
        "OnCalendar=2199-1-1; OnActiveSec=1h; OnUnitActiveSec=1h",
    ] {
        for is_paused in [true, false] {
            let mut machine = Machine::new();
            let source = machine.start(lines);
            if is_paused {
                source.pause()
            } else {
                source.set_enabled(Enabled::Off)
            }
            .unwrap();
            assert_eq!(machine.pass("5h").take_runs(), "", "{lines}");
            if is_paused {
                source.resume()
            } else {
                source.set_enabled(Enabled::On)
            }
            .unwrap();
            assert_eq!(
                machine.pass("90min").take_runs(),
                "1 05:00, 1 06:00",
                "{lines}"
            );
        }
    }
}

#[test]
fn a_unit_takes_the_settings_of_any_source() {
    let mut machine = Machine::new();
    let hourly = |name| machine.scheduler.unit(unit(name, "OnCalendar=hourly"));
    let record = |runs: &mut Runs, _: &Context<Runs, Unit>, job: Job| {
        runs.push(job.started());
        Ok(())
    };
    let _once = hourly("a.timer")
        .enabled(Enabled::Oneshot)
        .attach(record)
        .unwrap();
    let _limited = hourly("b.timer")
        .ratelimit(span("150min"), 1)
        .attach(record)
        .unwrap();
    assert_eq!(machine.pass("5h").take_runs(), "1 01:00, 1 01:00, 1 03:30");
}
