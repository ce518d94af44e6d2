//! Errors and panics.

use std::cell::RefCell;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use sdevent::{Error, OnError};
use sdevent_async::{Cancelled, TaskSet, sleep, spawn, timeout};

use super::*;

async fn fail() -> Outcome {
    Err(io::Error::from_raw_os_error(13).into())
}

fn reports(ev: &Loop) -> Rc<RefCell<Vec<String>>> {
    let reports = Rc::<RefCell<Vec<_>>>::default();
    let hooks = Rc::clone(&reports);
    ev.set_error_hook(move |failure| hooks.borrow_mut().push(failure.to_string()));
    reports
}

#[test]
fn an_awaited_error_goes_to_the_awaiting_task_alone() {
    let ev = simulated();
    let reports = reports(&ev);
    let error = finish(&ev, async { spawn(fail())?.await }).unwrap_err();
    assert!(error.is::<io::Error>() && reports.borrow().is_empty());
}

#[test]
fn an_error_that_nobody_awaits_is_reported_once_with_the_name() -> Outcome {
    let (ev, set) = (simulated(), TaskSet::new());
    let reports = reports(&ev);
    let task = |name| ev.task().description(name).spawn(fail());
    let held = task("held")?;
    task("detached")?.detach();
    set.insert(task("member")?);
    drain(&ev);
    assert!(finish(&ev, held).unwrap_err().is::<io::Error>());
    let expected = ["held", "detached", "member"].map(|name| {
        format!("task source {name:?} failed and is now removed: Permission denied (os error 13)")
    });
    assert_eq!(*reports.borrow(), expected);
    assert!(set.is_empty());
    Ok(())
}

#[test]
fn the_exit_policy_holds_even_for_an_awaited_task() -> Outcome {
    let ev = simulated();
    let task = ev
        .task()
        .priority(1)
        .on_error(OnError::Exit)
        .spawn(fail())?;
    let _joiner = start(&ev, 0, task);
    assert!(matches!(ev.run(&mut String::new()), Err(Error::Failed(_))));
    assert_eq!(ev.exit_code(), Some(-13));
    Ok(())
}

#[test]
fn a_failure_callback_runs_and_no_policy_polls_a_failed_future_again() -> Outcome {
    for policy in [
        OnError::Auto,
        OnError::Continue,
        OnError::Disable,
        OnError::Remove,
    ] {
        let ev = simulated();
        let _reports = reports(&ev);
        let builder = ev.task().on_error(policy);
        let task = builder
            .on_failure(|log, _, _| log.push('f'))
            .spawn(fail())?;
        assert_eq!((&*drain(&ev), task.exists()), ("f", false));
    }
    Ok(())
}

#[test]
fn a_panic_removes_its_task_and_leaves_the_loop_usable() {
    let ev = simulated();
    let task = start(&ev, 1, async { panic!("expected") });
    let _joiner = start(&ev, 0, async {
        Ok(say(task.await.unwrap_err().is::<Cancelled>()))
    });
    assert!(catch_unwind(AssertUnwindSafe(|| drain(&ev))).is_err());
    assert_eq!(drain(&ev), "true");
}

#[test]
fn an_error_whose_waiter_has_given_up_is_reported_with_the_handles_end() -> Outcome {
    let ev = simulated();
    let reports = reports(&ev);
    let mut late = ev.task().description("late").spawn(async {
        sleep(2 * SECOND).await?;
        fail().await
    })?;
    let _impatient = start(&ev, 0, async move {
        assert!(timeout(SECOND, &mut late).await.is_err());
        Ok(sleep(2 * SECOND).await?)
    });
    advance(&ev, 3 * SECOND);
    let reports = reports.borrow();
    assert!(reports.len() == 1 && reports[0].starts_with("task source \"late\" failed"));
    Ok(())
}
