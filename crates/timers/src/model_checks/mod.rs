//! The races between starting, stopping, destroying and callbacks, under loom.
//!
//! Each test runs for every interleaving with up to three preemptions, or as
//! many as `$LOOM_MAX_PREEMPTIONS` says. A hang fails it too.

use std::sync::Arc;
use std::time::Duration;

use crate::platform::{self, Condvar, FAR, Mutex, spawn};
use crate::{Context, Error, Expiry, Stopped, TimerService, TimerThread};

const SOON: Duration = Duration::from_millis(1);

fn model(scenario: fn()) {
    let mut checker = loom::model::Builder::new();
    checker.preemption_bound.get_or_insert(3);
    checker.check(move || {
        platform::reset_clock();
        spawn(scenario).join().unwrap();
    });
}

/// A value that the model's threads change and wait for. Each use is a chance to be preempted.
#[derive(Default)]
struct Shared<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Shared<T> {
    fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.value.lock().unwrap());
        self.changed.notify_all();
        result
    }

    fn wait_for<R>(&self, mut found: impl FnMut(&mut T) -> Option<R>) -> R {
        let mut value = self.value.lock().unwrap();
        loop {
            match found(&mut value) {
                Some(result) => return result,
                None => value = self.changed.wait(value).unwrap(),
            }
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
struct Seen {
    calls: u32,
    dropped: bool,
}

/// What has become of one callback.
#[derive(Clone, Default)]
struct Probe(Arc<Shared<Seen>>);

struct NotesDrop(Probe);

impl Drop for NotesDrop {
    fn drop(&mut self) {
        self.0.0.change(|seen| seen.dropped = true);
    }
}

impl Probe {
    /// If periodic, it stops itself at its second call, which keeps the model finite.
    fn callback(&self) -> impl Fn(&Context) + Send + use<> {
        let owned = NotesDrop(self.clone());
        move |cx| {
            if owned.0.count_call() == 2 {
                cx.stop(cx.id());
            }
        }
    }

    fn count_call(&self) -> u32 {
        self.0.change(|seen| {
            seen.calls += 1;
            seen.calls
        })
    }

    fn seen(&self) -> Seen {
        self.0.wait_for(|seen| Some(*seen))
    }

    fn calls_once_dropped(&self) -> u32 {
        self.0.wait_for(|seen| seen.dropped.then_some(seen.calls))
    }
}

/// A panic in a callback would otherwise only be printed.
fn builder() -> crate::ServiceBuilder {
    TimerService::builder().on_failure(|failure| {
        eprintln!("{failure}");
        std::process::abort()
    })
}

fn service() -> TimerService {
    builder().build().unwrap()
}

fn posting_service() -> (TimerService, impl Fn() -> Expiry) {
    let queue = Arc::new(Shared::<Vec<Expiry>>::default());
    let posted = Arc::clone(&queue);
    let timers = builder().post_to(move |expiry| posted.change(|queue| queue.push(expiry)));
    (timers.build().unwrap(), move || queue.wait_for(Vec::pop))
}

#[test]
fn a_timer_fires_once_or_one_of_two_stops_reports_preventing_it() {
    model(|| {
        let (timers, probe) = (service(), Probe::default());
        let id = timers.after(SOON).start(probe.callback()).unwrap();
        let handle = timers.handle();
        let other = spawn(move || handle.stop(id));
        let stops = [timers.stop(id), other.join().unwrap()];
        let prevented = stops.iter().filter(|&&it| it == Stopped::Prevented).count();
        assert_eq!(probe.calls_once_dropped() as usize + prevented, 1);
    });
}

#[test]
fn earlier_deadlines_from_two_threads_each_wake_the_thread() {
    model(|| {
        let (timers, probes) = (service(), [Probe::default(), Probe::default()]);
        let far = timers.after(FAR).start(probes[0].callback()).unwrap();
        let handle = timers.handle();
        let other = spawn(move || assert!(handle.reschedule(far, 2 * SOON)));
        timers.after(SOON).start(probes[1].callback()).unwrap();
        assert_eq!(probes.map(|probe| probe.calls_once_dropped()), [1, 1]);
        other.join().unwrap();
    });
}

#[test]
fn a_timer_behind_a_stopped_ones_alarm_still_fires() {
    model(|| {
        let (timers, probe) = (service(), Probe::default());
        timers.stop(timers.after(SOON).start(|_| {}).unwrap());
        timers.after(2 * SOON).start(probe.callback()).unwrap();
        assert_eq!(probe.calls_once_dropped(), 1);
    });
}

#[test]
fn a_postponement_either_holds_or_reports_that_it_came_too_late() {
    model(|| {
        let (timers, probe) = (service(), Probe::default());
        let id = timers.after(SOON).start(probe.callback()).unwrap();
        let postponed = timers.reschedule(id, FAR);
        drop(timers);
        assert_eq!(probe.seen().calls, u32::from(!postponed));
    });
}

#[test]
fn a_periodic_timer_is_over_when_the_waiting_stop_returns() {
    model(|| {
        let (timers, probe) = (service(), Probe::default());
        let id = timers.every(SOON).start(probe.callback()).unwrap();
        timers.stop_and_wait(id);
        let seen = probe.seen();
        assert!(seen.dropped);
        assert_eq!(timers.pending(), 0);
        drop(timers);
        assert_eq!(probe.seen(), seen);
    });
}

#[test]
fn nothing_runs_after_either_of_two_destroys_returns() {
    model(|| {
        // A shared thread is not joined, so only the waiting can make this hold.
        let thread = TimerThread::new().unwrap();
        let (timers, probe) = (builder().thread(&thread).build().unwrap(), Probe::default());
        timers.after(SOON).start(probe.callback()).unwrap();
        let destroy = move || {
            timers.destroy();
            assert!(probe.seen().dropped);
        };
        let other = spawn(destroy.clone());
        destroy();
        other.join().unwrap();
    });
}

#[test]
fn a_start_that_races_with_destroy_is_refused_or_cancelled() {
    model(|| {
        let (timers, probe) = (service(), Probe::default());
        let (handle, callback) = (timers.handle(), probe.callback());
        let other = spawn(move || handle.after(SOON).start(callback));
        drop(timers);
        let calls = probe.seen().calls;
        let started = other.join().unwrap();
        assert!(started.is_ok() || started == Err(Error::Destroyed) && calls == 0);
        assert_eq!(probe.calls_once_dropped(), calls);
    });
}

#[test]
fn the_last_clone_may_be_dropped_by_the_callback_or_its_starter() {
    model(|| {
        let (timers, probe) = (service(), Probe::default());
        let (clone, callback) = (timers.clone(), probe.callback());
        let drops_clone = move |cx: &Context| {
            drop(clone);
            callback(cx);
        };
        timers.after(SOON).start(drops_clone).unwrap();
        drop(timers);
        assert_eq!(probe.calls_once_dropped(), 1);
    });
}

#[test]
fn destroy_waits_for_a_callback_that_destroys_too() {
    model(|| {
        let (timers, probe) = (service(), Probe::default());
        let callback = probe.callback();
        let destroys = move |cx: &Context| {
            cx.destroy();
            callback(cx);
        };
        timers.every(SOON).start(destroys).unwrap();
        timers.destroy();
        let seen = probe.seen();
        assert!(seen.dropped && seen.calls <= 1);
    });
}

#[test]
fn destroying_one_instance_leaves_its_threads_other_timers_running() {
    model(|| {
        let thread = TimerThread::new().unwrap();
        let [doomed, kept] = [(); 2].map(|()| builder().thread(&thread).build().unwrap());
        let probe = Probe::default();
        drop(thread);
        doomed.after(SOON).start(|_| {}).unwrap();
        kept.after(SOON).start(probe.callback()).unwrap();
        drop(doomed);
        assert_eq!(probe.calls_once_dropped(), 1);
    });
}

#[test]
fn a_posted_timer_runs_or_is_reported_prevented() {
    model(|| {
        let ((timers, next_expiry), probe) = (posting_service(), Probe::default());
        let id = timers.after(SOON).start(probe.callback()).unwrap();
        let expiry = next_expiry();
        let worker = spawn(move || expiry.run());
        let prevented = timers.stop_and_wait(id) == Stopped::Prevented;
        let (calls, dropped) = (u32::from(!prevented), true);
        assert_eq!(probe.seen(), Seen { calls, dropped });
        assert_eq!(worker.join().unwrap(), !prevented);
    });
}

#[test]
fn a_posted_periodic_timer_wakes_the_thread_for_its_next_tick() {
    model(|| {
        let ((timers, next_expiry), probe) = (posting_service(), Probe::default());
        timers.every(SOON).start(probe.callback()).unwrap();
        assert!(next_expiry().run() && next_expiry().run());
        assert_eq!(probe.calls_once_dropped(), 2);
    });
}

#[test]
fn two_posted_callbacks_may_both_destroy_their_instance() {
    model(|| {
        let (timers, next_expiry) = posting_service();
        for _ in 0..2 {
            timers.after(SOON).start(|cx| cx.destroy()).unwrap();
        }
        let (first, second) = (next_expiry(), next_expiry());
        let worker = spawn(move || first.run());
        assert!(second.run() | worker.join().unwrap());
    });
}
