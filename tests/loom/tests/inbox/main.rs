//! The queue through which other threads wake a loop's tasks and sources. Its eventfd is real.

mod atomic;
#[allow(dead_code)]
#[path = "../../../../crates/event/src/sys/inbox.rs"]
mod inbox;
mod stand_ins;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicBool;
use loom::thread;

use self::inbox::{Inbox, Letter};
use self::stand_ins::{descriptor, fork, types};

fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(test);
}

/// Two threads each leave news, with no ordering of their own, and post the letter that `letter_of` gives
/// them. Meanwhile the loop reads its mail and goes to sleep. News that it missed must still reach it.
fn post_to_a_loop_that_falls_asleep(letter_of: [usize; 2], is_posted_already: bool) {
    model(move || {
        let inbox = Inbox::new().unwrap();
        let letters = [(); 2].map(|()| Letter::new(&inbox));
        let news = Arc::new([(); 2].map(|()| AtomicBool::new(false)));
        if is_posted_already {
            letters[0].post();
        }
        let posters = [0, 1].map(|poster| {
            let (news, letter) = (Arc::clone(&news), Arc::clone(&letters[letter_of[poster]]));
            thread::spawn(move || {
                news[poster].store(true, Relaxed);
                letter.post();
            })
        });

        let mut heard = [false; 2];
        let read_mail = |heard: &mut [bool; 2]| {
            for letter in inbox.take() {
                for poster in [0, 1] {
                    let is_its = Arc::ptr_eq(&letter, &letters[letter_of[poster]]);
                    heard[poster] |= is_its && news[poster].load(Relaxed);
                }
            }
        };
        read_mail(&mut heard);
        let sleeps = !inbox.listen();
        for poster in posters {
            poster.join().unwrap();
        }

        let has_rung = rustix::io::read(&*inbox, &mut [0; 8]).is_ok();
        assert!(heard == [true; 2] || !sleeps || has_rung, "it sleeps on");
        read_mail(&mut heard);
        assert_eq!(heard, [true; 2], "a wake was lost");
        assert_eq!(letters.each_ref().map(Arc::strong_count), [1, 1]);
    });
}

#[test]
fn wakes_of_two_tasks_reach_a_loop_that_falls_asleep() {
    post_to_a_loop_that_falls_asleep([0, 1], false);
}

#[test]
fn wakes_of_one_task_merge_and_none_is_lost() {
    post_to_a_loop_that_falls_asleep([0, 0], false);
}

#[test]
fn a_wake_is_not_lost_while_its_letter_is_being_read() {
    post_to_a_loop_that_falls_asleep([0, 1], true);
}

#[test]
fn a_wake_that_meets_the_end_of_its_loop_leaks_nothing() {
    model(|| {
        let inbox = Inbox::new().unwrap();
        let posters = [(); 2].map(|()| {
            let letter = Letter::new(&inbox);
            thread::spawn(move || letter.post())
        });
        inbox.close();
        for poster in posters {
            poster.join().unwrap();
        }
        assert_eq!(Arc::strong_count(&inbox), 1);
    });
}
