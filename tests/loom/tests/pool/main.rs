//! The pool for blocking work. Loom fails a model in which any thread is left waiting.

#[path = "../../../../crates/event/src/sources/blocking/pool.rs"]
mod pool;
mod threads;

use std::sync::atomic::Ordering::SeqCst;

use loom::sync::atomic::AtomicUsize;
use loom::sync::mpsc;

use self::pool::{Pool, Task};
use self::threads::{Arc, THREADS_LEFT, TIMES_OUT};

/// `None` has been cancelled.
type Work = Option<Box<dyn FnOnce() + Send>>;

impl Task for Work {
    fn run(self) {
        if let Some(work) = self {
            work();
        }
    }

    fn is_cancelled(&self) -> bool {
        self.is_none()
    }
}

/// Runs `test` with threads that time out and with threads that do not, and then closes the pool.
fn model(limit: usize, threads_left: usize, test: fn(&Pool<Work>)) {
    for times_out in [false, true] {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = Some(3);
        model.check(move || {
            TIMES_OUT.set(times_out);
            THREADS_LEFT.set(threads_left);
            let pool = Pool::new(limit);
            test(&pool);
            pool.set_limit(0);
        });
    }
}

/// The receiver hears when `work` has run.
fn submit(pool: &Pool<Work>, work: impl FnOnce() + Send + 'static) -> mpsc::Receiver<()> {
    let (finish, finished) = mpsc::channel();
    let work = move || {
        work();
        finish.send(()).unwrap();
    };
    pool.submit(Some(Box::new(work))).unwrap();
    finished
}

fn await_all(finished: impl IntoIterator<Item = mpsc::Receiver<()>>) {
    finished.into_iter().for_each(|one| one.recv().unwrap());
}

#[test]
fn work_that_comes_as_a_thread_lingers_sleeps_or_ends_is_run() {
    model(1, 3, |pool| {
        (0..3).for_each(|_| await_all([submit(pool, || ())]));
    });
}

#[test]
fn no_work_waits_behind_work_that_blocks() {
    model(2, 4, |pool| {
        await_all([submit(pool, || ())]);
        let (release, released) = mpsc::channel();
        await_all([
            submit(pool, move || released.recv().unwrap()),
            submit(pool, move || release.send(()).unwrap()),
        ]);
    });
}

#[test]
fn a_lowered_limit_holds_and_loses_no_work() {
    model(2, 4, |pool| {
        await_all([submit(pool, || ()), submit(pool, || ())]);
        pool.set_limit(1);
        let running = Arc::new(AtomicUsize::new(0));
        await_all([Arc::clone(&running), running].map(|running| {
            submit(pool, move || {
                assert_eq!(running.fetch_add(1, SeqCst), 0);
                running.fetch_sub(1, SeqCst);
            })
        }));
    });
}

#[test]
fn work_is_run_or_refused_when_no_more_threads_start() {
    model(2, 1, |pool| {
        let (first, (finish, finished)) = (submit(pool, || ()), mpsc::channel());
        let second = pool.submit(Some(Box::new(move || finish.send(()).unwrap())));
        await_all(second.map(|()| finished).into_iter().chain([first]));
    });
}

#[test]
fn cancelled_work_does_not_pile_up_behind_a_stuck_thread() {
    struct Cancelled {
        _queued: Arc<()>,
    }
    impl Task for Cancelled {
        fn run(self) {}

        fn is_cancelled(&self) -> bool {
            true
        }
    }
    loom::model(|| {
        let (pool, queued) = (Pool::new(0), Arc::new(()));
        (0..100).for_each(|_| {
            pool.submit(Cancelled {
                _queued: Arc::clone(&queued),
            })
            .unwrap()
        });
        assert!(Arc::strong_count(&queued) < 10);
    });
}
