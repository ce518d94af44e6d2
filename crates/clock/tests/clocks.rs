//! Reading real and simulated clocks, and arming the kernel.

mod support;

use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use rustix::time::{Timespec, timerfd_gettime};
use sdevent_clock::{BootOffset, ClockId, NEVER, Window};

use self::support::{Ahead, Timekeeper};

type Timerfd = sdevent_clock::Timerfd<Ahead<0>>;

const HOUR: u64 = 3_600_000_000;

fn readings(time: &Timekeeper) -> [u64; 5] {
    ClockId::ALL.map(|clock| time.read(clock))
}

fn has_fired(timerfd: &Timerfd) -> bool {
    rustix::io::read(timerfd, &mut [0; 8]) != Err(Errno::AGAIN)
}

fn time_left(timerfd: impl AsFd) -> Duration {
    let left: Timespec = timerfd_gettime(timerfd).unwrap().it_value;
    left.try_into().unwrap()
}

#[test]
fn clocks_have_names_and_only_two_are_alarms() {
    assert_eq!(ClockId::RealtimeAlarm.to_string(), "realtime-alarm");
    assert_eq!(
        ClockId::ALL.map(ClockId::is_alarm),
        [false, false, false, true, true]
    );
}

#[test]
fn simulated_clocks_advance_suspend_and_step() {
    let time = Timekeeper::simulated();
    assert!(time.is_simulated() && !Timekeeper::real().is_simulated());
    let clocks = time.simulation().unwrap();
    clocks.set_realtime(100);
    clocks.advance(10);
    clocks.suspend(1);
    assert_eq!(readings(&time), [111, HOUR + 10, HOUR + 11, 111, HOUR + 11]);
    time.simulation().unwrap().advance(NEVER);
    assert_eq!(readings(&time), [NEVER - 1; 5]);
}

#[test]
fn now_is_kept_only_from_a_tick_until_it_is_forgotten() {
    let time = Timekeeper::simulated();
    let step = |time: &Timekeeper| {
        time.simulation().unwrap().advance(1);
        (time.has_ticked(), time.now(ClockId::Monotonic) - HOUR)
    };
    assert_eq!([step(&time), step(&time)], [(false, 1), (false, 2)]);
    time.tick();
    assert_eq!([step(&time), step(&time)], [(true, 3), (true, 3)]);
    time.forget_readings();
    assert_eq!(step(&time), (true, 5));
}

#[test]
fn a_delay_is_rounded_up_and_cannot_reach_never() {
    let after = |delay| Timekeeper::simulated().after(ClockId::Monotonic, delay);
    assert_eq!(after(Duration::ZERO), Some(HOUR));
    assert_eq!(after(Duration::from_nanos(1001)), Some(HOUR + 2));
    assert_eq!(
        after(Duration::from_micros(NEVER - HOUR - 1)),
        Some(NEVER - 1)
    );
    assert_eq!(after(Duration::from_micros(NEVER - HOUR)), None);
    assert_eq!(after(Duration::MAX), None);
}

#[test]
fn the_wall_clock_reads_as_the_standard_librarys() {
    let micros = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as u64;
    let (before, reading) = (micros(), Timekeeper::real().read(ClockId::Realtime));
    assert!((before..=micros()).contains(&reading));
}

#[test]
fn wake_ups_follow_the_boot_id_unless_an_offset_is_set() {
    let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let time = Timekeeper::real();
    assert_eq!(Some(time.boot_offset()), BootOffset::from_id(&id));
    assert_eq!(Timekeeper::simulated().boot_offset(), BootOffset::default());
    time.set_boot_offset(BootOffset::new(Duration::from_micros(7)));
    assert_eq!(
        time.sleep_between(Window {
            earliest: 1,
            latest: 100
        }),
        7
    );
}

#[test]
fn a_timerfd_holds_the_time_that_it_was_given() {
    let (time, mut timerfd) = (
        Timekeeper::real(),
        Timerfd::open(ClockId::Monotonic, Ok).unwrap(),
    );
    let deadline = (time.read(ClockId::Monotonic) + HOUR).next_multiple_of(1_000_000) + 987_654;
    let most = deadline - time.read(ClockId::Monotonic);
    timerfd.arm(deadline).unwrap();
    let left = time_left(&timerfd).as_micros() as u64;
    assert!((deadline - time.read(ClockId::Monotonic) - 1..=most).contains(&left));
    assert_eq!(timerfd.armed(), deadline);
    timerfd.arm(NEVER).unwrap();
    assert!(time_left(&timerfd).is_zero() && !has_fired(&timerfd));
}

#[test]
fn a_timerfd_fires_for_time_zero_and_again_only_once_it_is_known_to_have_fired() {
    let mut timerfd = Timerfd::open(ClockId::Boottime, Ok).unwrap();
    for _ in 0..2 {
        timerfd.arm(0).unwrap();
        assert!((0..1_000_000).any(|_| has_fired(&timerfd)));
        timerfd.arm(0).unwrap();
        assert!(!has_fired(&timerfd));
        timerfd.fired();
    }
}

#[test]
fn a_timerfd_that_watches_for_clock_changes_is_armed_but_never_due() {
    let timerfd = Timerfd::open(ClockId::Realtime, Ok).unwrap();
    timerfd.watch_clock_changes().unwrap();
    assert!(time_left(&timerfd).as_secs() > 1_000_000);
    // No test may set the clock, so ask the kernel whether it would cancel the timer.
    let path = format!("/proc/self/fdinfo/{}", timerfd.as_fd().as_raw_fd());
    assert!(
        std::fs::read_to_string(path)
            .unwrap()
            .contains("settime flags: 03")
    );
}

#[test]
fn a_timerfd_follows_the_programs_clock_where_that_is_not_the_kernels() {
    let time = sdevent_clock::Timekeeper::<Ahead<86_400>>::real();
    let mut timerfd =
        sdevent_clock::Timerfd::<Ahead<86_400>>::open(ClockId::Monotonic, Ok).unwrap();
    timerfd.arm(time.read(ClockId::Monotonic) + HOUR).unwrap();
    assert!((3000..=3600).contains(&time_left(&timerfd).as_secs()));
}
