//! Many threads at once. The choices are seeded; the interleaving is the machine's.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use sdevent_timers::{
    Context, Expiry, ServiceBuilder, ServiceHandle, Stopped, TimerId, TimerService, TimerThread,
};

use crate::support::{reporting, wait_until};

const THREADS: u64 = 4;

/// Each way to run callbacks: on an own thread, on a shared one, and on a pool of workers.
fn builders() -> [ServiceBuilder; 3] {
    let (queue, expiries) = mpsc::channel::<Expiry>();
    let expiries = Arc::new(Mutex::new(expiries));
    for expiries in vec![expiries; 3] {
        let next = move || expiries.lock().unwrap().recv().ok();
        thread::spawn(|| std::iter::from_fn(next).for_each(|expiry| _ = expiry.run()));
    }
    [
        TimerService::builder(),
        TimerService::builder().thread(&TimerThread::new().unwrap()),
        TimerService::builder().post_to(move |expiry| _ = queue.send(expiry)),
    ]
}

fn short(random: &mut Rng) -> Duration {
    Duration::from_micros(random.u64(1..200))
}

/// Every one-shot started so far, with how often it fired or was reported prevented.
type Ledger = Arc<Mutex<Vec<(TimerId, Arc<AtomicU32>)>>>;

/// Starts a timer, or meddles with a recent one of anybody's. Callbacks do the same.
fn act(timers: &ServiceHandle, ledger: &Ledger, random: &mut Rng) {
    let recent = ledger
        .lock()
        .unwrap()
        .iter()
        .nth_back(random.usize(..30))
        .cloned();
    let prevented = match (random.u8(..6), &recent) {
        (0, Some((id, _))) => timers.stop(*id) == Stopped::Prevented,
        (1, Some((id, _))) => timers.stop_and_wait(*id) == Stopped::Prevented,
        (2, Some((id, _))) => {
            _ = timers.reschedule(*id, short(random));
            return;
        }
        _ => {
            let endings = Arc::new(AtomicU32::new(0));
            let (own, shared, mut fork) = (endings.clone(), ledger.clone(), random.fork());
            let id = timers.after(short(random)).start(move |cx| {
                act(cx, &shared, &mut fork);
                own.fetch_add(1, SeqCst);
            });
            return ledger.lock().unwrap().push((id.unwrap(), endings));
        }
    };
    recent.unwrap().1.fetch_add(prevented.into(), SeqCst);
}

#[test]
fn each_timer_fires_exactly_once_or_is_reported_stopped() {
    for builder in builders() {
        let ((timers, failures), ledger) = (reporting(builder), Ledger::default());
        thread::scope(|scope| {
            for mut random in (0..THREADS).map(Rng::with_seed) {
                let (timers, ledger) = (&timers, &ledger);
                scope.spawn(move || (0..15_000).for_each(|_| act(timers, ledger, &mut random)));
            }
        });
        // Each callback holds a reference.
        wait_until(|| Arc::strong_count(&ledger) == 1);
        let ledger = ledger.lock().unwrap();
        assert!(ledger.iter().all(|(_, endings)| endings.load(SeqCst) == 1));
        assert_eq!((timers.pending(), failures.try_recv().ok()), (0, None));
    }
}

/// A module's data, which no callback may touch once the module is unloaded.
#[derive(Default)]
struct Module {
    unloaded: AtomicBool,
    calls: AtomicU32,
    late_calls: AtomicU32,
}

impl Module {
    /// Starts and stops timers until the instance refuses. Some of them destroy it.
    fn keep_busy(self: &Arc<Self>, timers: &ServiceHandle, mut random: Rng) {
        loop {
            let (module, destroys) = (Arc::clone(self), random.u8(..) < 2);
            let callback = move |cx: &Context| {
                module.calls.fetch_add(1, SeqCst);
                if destroys {
                    cx.destroy();
                }
                thread::yield_now();
                let late = module.unloaded.load(SeqCst);
                module.late_calls.fetch_add(late.into(), SeqCst);
            };
            let Ok(id) = timers.every(short(&mut random)).start(callback) else {
                return;
            };
            thread::sleep(short(&mut random));
            if random.bool() {
                timers.stop_and_wait(id);
            }
        }
    }
}

#[test]
fn nothing_runs_after_destroy_returns() {
    let mut random = Rng::with_seed(1);
    for builder in (0..60).flat_map(|_| builders()) {
        let ((timers, failures), module) = (reporting(builder), Arc::<Module>::default());
        thread::scope(|scope| {
            for _ in 0..THREADS {
                let fork = random.fork();
                scope.spawn(|| module.keep_busy(&timers, fork));
            }
            for _ in 0..2 {
                scope.spawn(|| {
                    wait_until(|| module.calls.load(SeqCst) > 0);
                    timers.destroy();
                    module.unloaded.store(true, SeqCst);
                });
            }
        });
        assert_eq!(Arc::strong_count(&module), 1, "a callback is still alive");
        assert_eq!(module.late_calls.load(SeqCst), 0);
        assert_eq!(failures.try_recv().ok(), None);
    }
}
