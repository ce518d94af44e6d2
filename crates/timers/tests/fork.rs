//! A child inherits every lock that its parent's other threads held at the fork, and nobody to
//! release them. Rather than wait for bad luck, this stops those threads at each of their
//! allocations, which is where they spend time under a lock, and forks there.
//!
//! It has the process to itself, since it replaces the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use sdevent_timers::{Accuracy, TimerService};

const NOBODY_WAITS: u8 = 0;
const AWAITS_FORK: u8 = 1;
const FORKED: u8 = 2;

static STOPPING: AtomicBool = AtomicBool::new(false);
static STATE: AtomicU8 = AtomicU8::new(NOBODY_WAITS);

thread_local! {
    static FORKS: Cell<bool> = const { Cell::new(false) };
}

#[global_allocator]
static ALLOCATOR: StopsForFork = StopsForFork;

struct StopsForFork;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for StopsForFork {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !FORKS.get() {
            for (from, to) in [(NOBODY_WAITS, AWAITS_FORK), (FORKED, NOBODY_WAITS)] {
                while STOPPING.load(SeqCst)
                    && STATE.compare_exchange(from, to, SeqCst, SeqCst).is_err()
                {
                    pause();
                }
            }
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn pause() {
    thread::sleep(Duration::from_micros(50));
}

/// Makes an instance, and has it run one timer and, if asked to, report the failure of another.
fn use_a_service(with_failure: bool) {
    let (queue, expiries) = mpsc::channel();
    let timers = TimerService::builder().post_to(move |expiry| _ = queue.send(expiry));
    let timers = timers.build().unwrap();
    // With slack, the loop needs the offset of this boot.
    let slack = Accuracy::within(Duration::from_micros(100));
    let due = || {
        let timer = timers.after(Duration::from_micros(100)).accuracy(slack);
        timer.start(|_| {}).unwrap();
        expiries.recv().unwrap()
    };
    assert!(due().run());
    if with_failure {
        drop(due());
    }
}

fn be_busy() {
    // Enough at once that std's table of threads has to grow.
    let sleepers: Vec<_> = (0..24).map(|_| thread::spawn(thread::park)).collect();
    use_a_service(false);
    let stderr = io::stderr().lock();
    black_box(Box::new(0));
    drop(stderr);
    for sleeper in sleepers {
        sleeper.thread().unpark();
        sleeper.join().unwrap();
    }
}

/// Returns the child's wait status.
fn fork_and_use_a_service() -> i32 {
    let mut status = -1;
    // SAFETY: the child ends without returning, and the calls are given valid memory.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            STOPPING.store(false, SeqCst);
            libc::alarm(30);
            libc::dup2(libc::open(c"/dev/null".as_ptr(), libc::O_WRONLY), 2);
            let worked = std::panic::catch_unwind(|| use_a_service(true)).is_ok();
            libc::_exit((!worked).into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    status
}

#[test]
fn a_forked_child_can_make_an_instance_whatever_its_parents_threads_were_doing() {
    FORKS.set(true);
    STOPPING.store(true, SeqCst);
    let (busy, mut forks, mut status) = (thread::spawn(be_busy), 0, 0);
    while status == 0 && !busy.is_finished() {
        if STATE.load(SeqCst) == AWAITS_FORK {
            status = fork_and_use_a_service();
            forks += 1;
            STATE.store(FORKED, SeqCst);
        }
        pause();
    }
    STOPPING.store(false, SeqCst);
    busy.join().unwrap();
    assert_ne!(status, libc::SIGALRM, "child {forks} hung");
    assert_eq!(status, 0, "child {forks} failed");
    assert!(forks > 24);
}
