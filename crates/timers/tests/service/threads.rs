use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use sdevent::{EventLoop, Timestamp};
use sdevent_timers::{
    Accuracy, ClockId, Context, Error, ServiceHandle, TimerId, TimerService, TimerThread,
    unblock_signals_in,
};

use crate::support::{Gate, HOUR, MS, next, observing, run_past, service, wait_until};

fn on(thread: &TimerThread) -> TimerService {
    TimerService::builder().thread(thread).build().unwrap()
}

/// The folder in /proc of the thread that runs the callbacks.
fn task_of(timers: &ServiceHandle) -> PathBuf {
    let (callback, task) = observing(|_| fs::canonicalize("/proc/thread-self").unwrap());
    timers.after(MS).start(callback).unwrap();
    next(&task)
}

/// How often a thread has gone to sleep, once it has stayed asleep for a while.
fn sleeps_when_settled(task: &Path) -> u64 {
    let sleeps_if_asleep = || {
        thread::sleep(20 * MS);
        let status = fs::read_to_string(task.join("status")).unwrap();
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
        let sleeps = field("voluntary_ctxt_switches:")?.trim().parse().ok();
        sleeps.filter(|_| status.contains("(sleeping)"))
    };
    let mut sleeps = None;
    wait_until(|| {
        sleeps = sleeps_if_asleep();
        sleeps.is_some() && sleeps == sleeps_if_asleep()
    });
    sleeps.unwrap()
}

#[test]
fn instances_and_their_ids_can_be_shared_between_threads() {
    fn shareable<T: Send + Sync + Clone>() {}
    shareable::<(TimerService, ServiceHandle, TimerThread, TimerId)>();
    let timers = service();
    thread::scope(|scope| _ = scope.spawn(|| run_past(&timers, MS)));
}

#[test]
fn a_stuck_callback_does_not_delay_another_instance() {
    let (stuck, (callback, gate)) = (service(), Gate::new());
    stuck.after(MS).start(callback).unwrap();
    next(&gate.entered);
    run_past(&service(), MS);
}

#[test]
fn neither_idleness_nor_later_deadlines_wake_the_thread() {
    let timers = service();
    let task = task_of(&timers);
    let idle = sleeps_when_settled(&task);
    thread::sleep(300 * MS);
    assert_eq!(sleeps_when_settled(&task), idle);

    let earliest = timers.after(HOUR).start(|_| {}).unwrap();
    let waiting = sleeps_when_settled(&task);
    assert!(waiting > idle);
    for _ in 0..10_000 {
        timers.after(2 * HOUR).start(|_| {}).unwrap();
        timers.stop(timers.after(HOUR).start(|_| {}).unwrap());
        assert!(timers.reschedule(earliest, HOUR));
    }
    assert_eq!(sleeps_when_settled(&task), waiting);
}

#[test]
fn ten_thousand_instances_share_a_thread_and_are_destroyed_independently() {
    let (thread, (sender, fired)) = (TimerThread::new().unwrap(), mpsc::channel());
    let instances = (0..10_000).map(|number| {
        let (timers, sender) = (on(&thread), sender.clone());
        let report = move |_: &Context| sender.send((number, thread::current().id())).unwrap();
        let id = timers.after(HOUR).start(report).unwrap();
        (timers, id)
    });
    let instances: Vec<_> = instances.collect();
    let kept: Vec<_> = instances.into_iter().step_by(2).collect();
    drop((thread, sender));

    assert!(kept.iter().all(|(timers, id)| timers.reschedule(*id, MS)));
    let (mut numbers, threads): (Vec<i32>, HashSet<_>) = fired.iter().unzip();
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq((0..10_000).step_by(2)));
    assert_eq!(threads.len(), 1);
}

#[test]
fn instances_come_and_go_while_their_shared_thread_is_stuck() {
    let (thread, (callback, gate)) = (TimerThread::new().unwrap(), Gate::new());
    let stuck = on(&thread);
    stuck.after(MS).start(callback).unwrap();
    next(&gate.entered);
    let other = on(&thread);
    other.every(MS).start(|_| {}).unwrap();
    drop(other);
    gate.open();
    run_past(&stuck, MS);
}

#[test]
fn a_callback_can_make_an_instance_on_its_own_thread() {
    let thread = TimerThread::new().unwrap();
    let (timers, (callback, made)) = (on(&thread), observing(move |_| on(&thread)));
    timers.after(MS).start(callback).unwrap();
    let made = next(&made);
    run_past(&made, MS);
}

#[test]
fn an_instance_that_is_always_due_does_not_starve_its_threads_others() {
    fn again(cx: &Context) {
        _ = cx.after(Duration::ZERO).start(again);
    }
    let thread = TimerThread::new().unwrap();
    let busy = on(&thread);
    busy.after(MS).start(again).unwrap();
    run_past(&on(&thread), 5 * MS);
}

#[test]
fn a_shared_thread_serves_or_refuses_each_clock_as_a_loop_does() {
    let (thread, ev) = (TimerThread::new().unwrap(), EventLoop::<()>::new().unwrap());
    for clock in ClockId::ALL {
        let timer = ev.at_on(clock, Timestamp::NEVER, Accuracy::EXACT);
        let expected = timer.attach(|_, _, _| Ok(())).map(drop);
        for builder in [
            TimerService::builder(),
            TimerService::builder().thread(&thread),
        ] {
            let built = builder.clock(clock).build();
            let served = built.map(|timers| run_past(&timers, MS));
            assert_eq!(served, expected.clone().map_err(Error::Setup));
        }
    }
}

#[test]
fn a_thread_ends_with_its_last_instance_even_if_that_destroys_itself() {
    let timers = service();
    let task = task_of(&timers);
    timers.after(MS).start(|cx| cx.destroy()).unwrap();
    wait_until(|| !task.exists());
}

#[test]
fn a_callback_can_start_a_process_without_the_threads_blocked_signals() {
    let (callback, is_empty) = observing(|_| {
        let mut grep = Command::new("grep");
        grep.args(["SigBlk:.0*$", "/proc/self/status"]);
        let inherited = grep.output().unwrap().status.success();
        unblock_signals_in(&mut grep);
        (inherited, grep.output().unwrap().status.success())
    });
    let timers = service();
    timers.after(MS).start(callback).unwrap();
    assert_eq!(next(&is_empty), (false, true));
}
