//! What a C signal handler may do to a loop that waits.

use std::cell::RefCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use sdevent::{Exit, LoopHandle};

use crate::isolation::*;
use crate::support::*;

thread_local! {
    static WAITING: RefCell<Option<LoopHandle<String>>> = const { RefCell::new(None) };
}

/// Uses the ready queue, the timers, the epoll set and the pool.
extern "C" fn meddle(_: libc::c_int) {
    WAITING.with_borrow(|ev| {
        let ev = ev.as_ref().unwrap();
        ev.sources().for_each(|source| source.remove());
        reader(ev, 'r', -2, &Flag::raised()).float();
        timer(ev, 't', -1, Duration::ZERO).float();
        ev.defer().once(|_, cx, _| Ok(cx.exit(7)?)).unwrap();
    });
}

#[test]
fn nothing_is_borrowed_while_the_loop_waits() {
    isolated(|| {
        static IS_SET_UP: AtomicBool = AtomicBool::new(false);
        let (ev, log) = (Loop::new()?, &mut String::new());
        let _idle = (
            reader(&ev, 'x', 0, &Flag::lowered()),
            timer(&ev, 'x', 0, 10 * FOREVER),
        );
        WAITING.set(Some(ev.handle()));
        // SAFETY: the handler runs only while this thread is in the kernel, and so holds no lock.
        let thread = unsafe {
            libc::signal(libc::SIGUSR1, meddle as *const () as usize);
            libc::gettid()
        };
        let sender = std::thread::spawn(move || {
            let path = format!("/proc/self/task/{thread}/stat");
            let is_asleep = || std::fs::read_to_string(&path).unwrap().contains(") S ");
            // Twice, since it could also be waiting for the allocator's lock.
            while !(0..2).all(|_| {
                std::thread::sleep(Duration::from_millis(5));
                IS_SET_UP.load(SeqCst) && is_asleep()
            }) {}
            // SAFETY: it takes only numbers.
            unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, libc::SIGUSR1) }
        });
        IS_SET_UP.store(true, SeqCst);
        assert_eq!((ev.run(log)?, log.as_str()), (Exit(7), "rt"));
        Ok(assert_eq!(sender.join().unwrap(), 0))
    });
}
