//! Callbacks that return an error or panic.

use std::io;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};

use sdevent::{Enabled, Error, Events, OnError, Outcome, State};

use crate::support::*;
use crate::{OnDrop, simulated};

/// The message that running the loop panics with.
fn panic_of(ev: &Loop) -> &'static str {
    let panic = catch_unwind(AssertUnwindSafe(|| drain(ev))).expect_err("nothing panicked");
    assert_eq!(ev.state(), State::Initial);
    *panic.downcast().unwrap()
}

#[test]
fn a_source_that_fails_under_disable_is_reported_and_turns_off_even_if_it_turned_itself_on()
-> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    let source = ev
        .defer()
        .description("flush")
        .on_error(OnError::Disable)
        .attach(|_, cx, _| {
            cx.source().set_enabled(Enabled::On)?;
            Err("disk full".into())
        })?;
    drain(&ev);
    assert_eq!(source.enabled()?, Enabled::Off);
    assert_eq!(
        *heard.borrow(),
        [r#"defer source "flush" failed and is now off: disk full"#]
    );
    Ok(())
}

#[test]
fn a_source_that_continues_is_reported_each_time() -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    let source = ev.defer().enabled(Enabled::On).on_error(OnError::Continue);
    let source = source.attach(|_, _, _| Err("again".into()))?;
    steps(&ev, 2);
    assert_eq!(*heard.borrow(), ["defer source #1 failed: again"; 2]);
    assert_eq!(source.on_error()?, OnError::Continue);
    Ok(())
}

#[test]
fn a_source_can_be_removed_by_its_failure_with_all_that_it_owns() -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    let (ours, theirs) = UnixStream::pair()?;
    let timeout = timer(&ev, 't', 0, SECOND);
    let source = ev.io(ours, Events::OUT).on_error(OnError::Remove);
    let source = source.description("client").attach(move |_, _, _| {
        timeout.restart(SECOND)?;
        Err("bad request".into())
    })?;
    assert_eq!(source.on_error()?, OnError::Remove);
    drain(&ev);
    assert!(ev.snapshot()?.sources.is_empty() && is_readable(theirs, SECOND));
    assert_eq!(
        *heard.borrow(),
        [r#"io source "client" failed and is now removed: bad request"#]
    );
    Ok(())
}

#[test]
fn a_failed_prepare_callback_can_remove_its_pending_source() -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    let source = ev.defer().on_error(OnError::Remove);
    let source = source.prepare(|_, _| Err("no".into())).attach(say('x'))?;
    let _other = defer(&ev, 'o', 0);
    assert_eq!((drain(&ev), source.exists()), ("o".into(), false));
    assert_eq!(heard.borrow().len(), 1);
    Ok(())
}

#[test]
fn a_vital_sources_error_becomes_the_exit_code() -> Outcome {
    let errors: [(Outcome, i32); 4] = [
        (
            Err(io::Error::from_raw_os_error(libc::ENOSPC).into()),
            libc::ENOSPC,
        ),
        (Err(Error::TimeOverflow.into()), libc::EOVERFLOW),
        (
            Err(io::Error::from(Error::TimeOverflow).into()),
            libc::EOVERFLOW,
        ),
        (Err("no number".into()), libc::EIO),
    ];
    for (outcome, errno) in errors {
        let ev = simulated();
        let heard = failures(&ev);
        ev.defer().on_error(OnError::Exit).once(|_, _, _| outcome)?;
        let error = ev.run(&mut String::new()).unwrap_err();
        assert_eq!((error.errno(), ev.exit_code()), (errno, Some(-errno)));
        assert_eq!(error.to_string(), heard.borrow()[0]);
        assert!(heard.borrow()[0].contains("so the loop exits"));
    }
    Ok(())
}

#[test]
fn a_source_that_removed_itself_is_reported_by_name_and_its_heir_is_spared() -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    ev.defer().description("gone").once(|_, cx, _| {
        defer(cx, 'h', 0).float();
        Err("late".into())
    })?;
    assert_eq!(drain(&ev), "h");
    assert!(heard.borrow()[0].contains("gone"));
    Ok(())
}

#[test]
fn errors_of_prepare_and_expiry_callbacks_count_as_the_sources() -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    let _a = ev
        .defer()
        .on_error(OnError::Disable)
        .prepare(|_, _| Err("prepare".into()))
        .attach(say('a'))?;
    let busy = ev.defer().enabled(Enabled::On).ratelimit(SECOND, 1);
    let _b = busy
        .on_error(OnError::Disable)
        .on_ratelimit_expiry(|_, _| Err("expiry".into()))
        .attach(say('b'))?;
    assert_eq!(crate::advance(&ev, 5 * SECOND), "b");
    assert_eq!(heard.borrow().len(), 2);
    Ok(())
}

#[test]
fn a_handlers_panic_reaches_the_caller_and_the_rest_of_its_batch_runs_later() -> Outcome {
    let ev = simulated();
    let source = ev.defer().enabled(Enabled::On).on_error(OnError::Continue);
    let source = source.attach(|_, _, _| panic!("handler"))?;
    let _rest = (defer(&ev, 'a', 0), defer(&ev, 'b', 0));
    assert_eq!(panic_of(&ev), "handler");
    assert_eq!((source.enabled()?, drain(&ev)), (Enabled::Off, "ab".into()));
    source.set_enabled(Enabled::On)?;
    assert_eq!(panic_of(&ev), "handler");
    Ok(())
}

#[test]
fn the_loop_survives_a_panic_in_every_other_kind_of_callback() -> Outcome {
    let ev = simulated();
    let _prepare = ev
        .defer()
        .prepare(|_, _| panic!("prepare"))
        .attach(say('x'))?;
    assert_eq!(panic_of(&ev), "prepare");

    let busy = ev.defer().enabled(Enabled::On).ratelimit(SECOND, 1);
    let _expiry = busy
        .on_ratelimit_expiry(|_, _| panic!("expiry"))
        .attach(say('b'))?;
    assert_eq!(drain(&ev), "b");
    ev.elapse(SECOND)?;
    assert_eq!(panic_of(&ev), "expiry");

    ev.set_error_hook(|_| panic!("error hook"));
    ev.defer().once(|_, _, _| Err("failure".into()))?;
    assert_eq!(panic_of(&ev), "error hook");

    let bomb = OnDrop(|| panic!("destructor"));
    let source = ev.defer().attach(move |_, cx, _| {
        let _owned = &bomb;
        Ok(cx.source().remove())
    });
    source?.float();
    assert_eq!(panic_of(&ev), "destructor");

    ev.on_exit().once(|_, _, _| panic!("exit"))?;
    ev.on_exit().once(say('e'))?;
    ev.exit(0)?;
    assert_eq!(panic_of(&ev), "exit");
    assert_eq!((drain(&ev), ev.state()), ("e".into(), State::Finished));
    Ok(())
}

#[test]
fn a_report_gives_every_cause_of_the_error() -> Outcome {
    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Step(
        &'static str,
        #[source] Box<dyn std::error::Error + Send + Sync>,
    );

    let ev = simulated();
    let heard = failures(&ev);
    let error = Step("saving", Step("writing", "disk full".into()).into());
    ev.defer().once(|_, _, _| Err(error.into()))?;
    drain(&ev);
    assert!(heard.borrow()[0].ends_with(": saving: writing: disk full"));
    Ok(())
}
