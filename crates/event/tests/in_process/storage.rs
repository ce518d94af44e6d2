//! Sources of any size and priority, and handles that outlive them.

use std::rc::Rc;
use std::time::Duration;

use sdevent::{Accuracy, Error, EventLoop, Outcome, Priority};

use crate::support::*;
use crate::{MILLISECOND, advance, simulated};

#[test]
fn neither_a_handle_nor_an_id_reaches_a_later_source() -> Outcome {
    let ev = simulated();
    let old = timer(&ev, 'x', 0, SECOND).handle();
    let forgotten = timer(&ev, 'x', 0, SECOND).id();
    for _ in 0..100 {
        let new = timer(&ev, 'n', 0, SECOND);
        old.remove();
        assert_eq!(old.restart(Duration::ZERO), Err(Error::Stale));
        assert!(ev.find_source(forgotten).is_none() && ev.find_source(new.id()).is_some());
        assert_eq!([drain(&ev), advance(&ev, SECOND)], ["", "n"]);
    }
    Ok(())
}

#[test]
fn a_removed_timer_refuses_a_time_through_its_source_as_through_a_handle() -> Outcome {
    let ev = simulated();
    let source = timer(&ev, 'x', 0, SECOND);
    source.set_time(ev.now() + 2 * SECOND)?;
    source.remove();
    let later = ev.now() + 3 * SECOND;
    assert_eq!(source.set_time(later), Err(Error::Stale));
    assert_eq!(source.handle().set_time(later), Err(Error::Stale));
    Ok(assert_eq!(advance(&ev, 5 * SECOND), ""))
}

#[test]
fn priorities_keep_their_order_beyond_32_bits() -> Outcome {
    let (low, high) = (i64::from(i32::MIN), i64::from(i32::MAX));
    let priorities = [
        i64::MIN,
        low - 1,
        low,
        low + 1,
        0,
        high,
        high + 1,
        1 << 32,
        i64::MAX,
    ];
    let ev = simulated();
    let ranked = || {
        priorities
            .into_iter()
            .zip("abcdefghi".chars().collect::<Vec<_>>())
    };
    let mut sources = Vec::new();
    for (priority, name) in ranked().rev() {
        sources.push(defer(&ev, name, priority).erase());
        sources.push(timer(&ev, name, priority, Duration::ZERO).erase());
        sources.push(reader(&ev, name, 7, &Flag::raised()).erase());
        sources[sources.len() - 1].set_priority(priority)?;
        assert_eq!(sources[sources.len() - 2].priority()?, Priority(priority));
    }
    Ok(assert_eq!(drain(&ev), "aaabbbcccdddeeefffggghhhiii"))
}

#[test]
fn timers_of_many_priorities_run_by_priority_and_then_by_deadline() -> Outcome {
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (ev, mut ran) = (EventLoop::<Vec<usize>>::simulated()?, Vec::new());
        let mut timers = Vec::new();
        for number in 0..100 {
            let timer = ev.after(random.u32(1..30) * MILLISECOND, Accuracy::EXACT);
            let timer = timer.priority(random.i64(-6..6));
            timers.push(timer.attach(move |ran, _, _| Ok(ran.push(number)))?);
            timers[random.usize(..=number)].set_priority(random.i64(-6..6))?;
        }
        let key = |&number: &usize| {
            let timer = &timers[number];
            (timer.priority().unwrap(), timer.time().unwrap(), number)
        };
        for _ in 0..3 {
            let before = ev.now();
            ev.elapse(10 * MILLISECOND)?;
            let is_due = |number: &usize| before < key(number).1 && key(number).1 <= ev.now();
            let mut expected: Vec<_> = (0..100).filter(is_due).collect();
            expected.sort_by_key(key);
            ev.run_until_idle(&mut ran)?;
            assert_eq!(std::mem::take(&mut ran), expected, "seed {seed}");
        }
    }
    Ok(())
}

/// Runs and drops many handlers that each own a `T`.
fn own_many<T: PartialEq + 'static>(make: fn(u8) -> T) -> Outcome {
    let (ev, alive) = (simulated(), Rc::new(()));
    let sources = (0..200).map(|number| {
        let (value, alive) = (make(number), Rc::clone(&alive));
        ev.defer().attach(move |log, _, _| {
            let (address, _) = (std::hint::black_box(&raw const value), &alive);
            assert!(address.is_aligned() && value == make(number));
            Ok(log.push('.'))
        })
    });
    let mut sources = sources.collect::<Result<Vec<_>, _>>()?;
    sources.truncate(150);
    assert_eq!((drain(&ev).len(), Rc::strong_count(&alive)), (150, 151));
    drop(ev);
    Ok(assert_eq!(Rc::strong_count(&alive), 1))
}

#[test]
fn a_handler_can_be_of_any_size() -> Outcome {
    own_many(|_| ())?;
    own_many(|byte| [byte; 9])?;
    own_many(|byte| [byte; 300])?;
    own_many(|byte| [byte; 968])?;
    own_many(|byte| [byte; 969])?;
    own_many(|byte| [byte; 20_000])
}

#[test]
fn a_handler_can_be_of_any_alignment() -> Outcome {
    macro_rules! aligned_to {
        ($($bytes:literal),*) => {$({
            #[derive(PartialEq)]
            #[repr(align($bytes))]
            struct Aligned(u8);
            own_many(Aligned)?;
        })*};
    }
    aligned_to!(16, 32, 64, 128, 4096);
    Ok(())
}
