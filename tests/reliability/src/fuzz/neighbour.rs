//! A thread with loops of its own, which races the random program for the process's signals.

use sdevent::{EventLoop, Signal, Waker};
use sdevent_test_support::random::watchable_signals;
use sdevent_test_support::signals::{Route, Set, queue, send_together};

const ROUNDS: usize = 8;

pub(super) fn run(wakers: &[Waker]) {
    Set::of([]).block_only();
    for _ in 0..ROUNDS {
        // The program may have taken every descriptor.
        if let Err(error) = subscribe_and_hear() {
            assert_eq!(error.errno(), libc::EMFILE, "{error}");
        }
        // These interrupt the program wherever it is.
        watchable_signals()
            .into_iter()
            .for_each(|signal| _ = queue(signal, 0));
        wakers.iter().for_each(Waker::wake);
    }
}

/// Whatever the other loop subscribes to or drops meanwhile, this one must hear everything.
fn subscribe_and_hear() -> sdevent::Result<()> {
    let (ev, signals) = (EventLoop::<Vec<i32>>::new()?, watchable_signals());
    for signal in signals.into_iter().filter_map(Signal::from_raw) {
        let source = ev.signal(signal).attach(|heard, _, info| {
            heard.push(info.signal().as_raw());
            Ok(())
        });
        source?.float();
    }
    send_together(&signals, Route::HereToHere);
    let mut heard = Vec::new();
    ev.run_until_idle(&mut heard)?;
    let missed = signals.iter().find(|signal| !heard.contains(signal));
    assert_eq!(missed, None, "a second loop missed a signal");
    Ok(())
}
