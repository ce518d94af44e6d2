//! Work on the loop's pool.

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use sdevent::kind::Blocking;
use sdevent::{Enabled, Error, EventLoop, Outcome, Source};

use crate::support::{FOREVER, Loop, SECOND, drain, failures, say, timer, wait_for};
use crate::{MILLISECOND, OnDrop, advance, simulated};

/// Work that has begun, and that goes on until the sender is dropped.
fn stuck(ev: &Loop, name: char) -> (Source<Blocking<()>>, mpsc::Sender<()>) {
    let ((begin, begun), (release, released)) = (mpsc::channel(), mpsc::channel());
    let work = ev.blocking(move |_| _ = (begin.send(()), released.recv()));
    let source = work.attach(say(name)).unwrap();
    begun.recv_timeout(FOREVER).unwrap();
    (source, release)
}

#[test]
fn every_result_comes_back_once_and_then_the_loop_is_idle() -> Outcome {
    let (ev, mut results) = (EventLoop::<Vec<u32>>::new()?, Vec::new());
    ev.set_exit_on_idle(true);
    for number in 0..5_000 {
        ev.blocking(move |_| number)
            .attach(|results, _, result| Ok(results.push(result?)))?
            .float();
    }
    ev.run(&mut results)?;
    results.sort_unstable();
    assert!(results.into_iter().eq(0..5_000));
    Ok(())
}

#[test]
fn a_panic_is_the_handlers_to_deal_with_and_spares_the_thread() -> Outcome {
    let ev = simulated();
    let heard = failures(&ev);
    ev.set_blocking_threads(1)?;
    ev.blocking(|_| panic!("no {}", String::from("luck")))
        .description("sum")
        .once(|_, _, result| Ok(result?))?;
    ev.blocking(|_| std::panic::panic_any('p'))
        .once(|log, _, result| {
            Ok(log.push(*result.unwrap_err().into_payload().downcast().unwrap()))
        })?;
    // Its result panics as the pool drops it.
    let (release, released) = mpsc::channel::<()>();
    let (begin, begun) = mpsc::channel();
    let unwanted = ev.blocking(move |_| {
        _ = (begin.send(()), released.recv());
        OnDrop(|| panic!("in a destructor"))
    });
    let unwanted = unwanted.attach(say('x'))?;
    begun.recv_timeout(FOREVER)?;
    drop((unwanted, release));
    ev.blocking(|_| ()).once(say('a'))?;
    assert_eq!(advance(&ev, SECOND), "pa");
    let [failure] = &heard.take()[..] else {
        panic!("not one failure")
    };
    assert!(failure.ends_with("the blocking work panicked: no luck"));
    Ok(())
}

#[test]
fn threads_start_until_the_limit_and_no_further() -> Outcome {
    let (ev, mut threads) = (EventLoop::<HashSet<_>>::simulated()?, HashSet::new());
    ev.set_blocking_threads(4)?;
    let all_four = Arc::new(Barrier::new(4));
    for _ in 0..40 {
        let all_four = Arc::clone(&all_four);
        ev.blocking(move |_| (all_four.wait(), thread::current().id()).1)
            .once(|threads, _, id| Ok(_ = threads.insert(id?)))?;
    }
    ev.advance(&mut threads, SECOND)?;
    assert_eq!(threads.len(), 4);
    assert!(!threads.contains(&thread::current().id()));
    let refusal = ev.set_blocking_threads(0);
    assert!(matches!(refusal, Err(Error::InvalidArgument(_))));
    Ok(())
}

#[test]
fn a_higher_limit_starts_work_that_waits() -> Outcome {
    let ev = Loop::new()?;
    ev.set_blocking_threads(1)?;
    let _first = stuck(&ev, 'a');
    ev.blocking(|_| ()).once(say('b'))?;
    ev.set_blocking_threads(2)?;
    assert_eq!(wait_for(&ev, 1), "b");
    Ok(())
}

#[test]
fn dropping_the_source_drops_work_that_has_not_begun() -> Outcome {
    let (ev, runs) = (simulated(), Arc::new(AtomicUsize::new(0)));
    ev.set_blocking_threads(1)?;
    let (_first, release) = stuck(&ev, 'a');
    let counter = Arc::clone(&runs);
    let work = ev.blocking(move |_| counter.fetch_add(1, SeqCst));
    drop(work.attach(say('x'))?);
    assert_eq!(Arc::strong_count(&runs), 1);
    ev.blocking(|_| ()).once(say('b'))?;
    drop(release);
    assert_eq!(advance(&ev, SECOND), "ab");
    assert_eq!(runs.load(SeqCst), 0);
    Ok(())
}

#[test]
fn dropping_the_loop_tells_work_that_has_begun_and_does_not_wait() -> Outcome {
    let ev = Loop::new()?;
    let ((tell, told), _stuck) = (mpsc::channel(), stuck(&ev, 'a'));
    ev.blocking(move |job| {
        tell.send(job.is_cancelled()).unwrap();
        while !job.is_cancelled() {
            thread::sleep(MILLISECOND);
        }
        tell.send(true).unwrap();
    })
    .once(say('x'))?;
    assert!(!told.recv_timeout(FOREVER)?);
    ev.exit(0)?;
    ev.run(&mut String::new())?;
    drop(ev);
    assert!(told.recv_timeout(FOREVER)?);
    Ok(())
}

#[test]
fn simulated_time_stands_still_for_work() -> Outcome {
    let ev = simulated();
    let _timer = timer(&ev, 't', -1, MILLISECOND);
    ev.blocking(|_| thread::sleep(30 * MILLISECOND))
        .once(say('w'))?;
    assert_eq!(advance(&ev, SECOND), "wt");
    Ok(())
}

#[test]
fn a_paused_source_keeps_its_result_and_holds_no_time_up() -> Outcome {
    let ev = simulated();
    ev.set_blocking_threads(1)?;
    let (source, release) = stuck(&ev, 'a');
    source.pause()?;
    assert_eq!(advance(&ev, SECOND), "");
    drop(release);
    ev.blocking(|_| ()).once(say('b'))?;
    assert_eq!(advance(&ev, SECOND), "b");
    source.resume()?;
    assert_eq!(drain(&ev), "a");
    source.set_enabled(Enabled::On)?;
    assert_eq!(advance(&ev, SECOND), "");
    Ok(())
}

#[test]
fn work_waits_until_its_source_is_on() -> Outcome {
    let (ev, (tell, told)) = (simulated(), mpsc::channel());
    ev.set_blocking_threads(1)?;
    let work = ev.blocking(move |_| tell.send(())).enabled(Enabled::Off);
    let source = work.attach(say('a'))?;
    ev.blocking(|_| ()).once(say('b'))?;
    assert_eq!(advance(&ev, SECOND), "b");
    assert!(told.try_recv().is_err());
    source.set_enabled(Enabled::Oneshot)?;
    assert_eq!(advance(&ev, SECOND), "a");
    Ok(())
}
