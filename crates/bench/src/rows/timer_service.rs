//! The timer service: starting and stopping from another thread, punctuality, and an instance's size.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};
use sdevent_timers::{TimerService, TimerThread};

use super::common::random;
use crate::drivers::{Service, TimerMulti, TokioSleeps, TokioTasks};
use crate::harness::Target::{AtMost, Behind, Speedup};
use crate::harness::{Job, Peer, Row, Unit};
use crate::probes::{self, monotonic};

const TICK: Duration = Duration::from_millis(1);
const SLOW_CALLBACK: Duration = Duration::from_millis(500);

pub(super) fn rows() -> Vec<Row> {
    let start_stop = Row::new(
        "service-start-stop",
        "Start a timer of the service from another thread and stop it, beside n live ones; \
         tokio's is a bare `Sleep` of its multi-thread runtime",
        &[
            (Peer::Rust, start_stop::<TimerService>),
            (Peer::C, start_stop::<TimerMulti>),
            (Peer::Tokio, start_stop::<TokioSleeps>),
        ],
    )
    .target(Speedup(2.0));
    let replace = Row::new(
        "service-replace",
        "The same, but the timer stopped is a random one of the n",
        &[
            (Peer::Rust, replace::<TimerService>),
            (Peer::C, replace::<TimerMulti>),
            (Peer::Tokio, replace::<TokioSleeps>),
        ],
    )
    .target(Speedup(1.0));
    let task = Row::new(
        "service-task",
        "As service-replace, but tokio's timer is a task that sleeps and is aborted. \
         What its workers spend is not counted",
        &[
            (Peer::Rust, self::replace::<TimerService>),
            (Peer::C, self::replace::<TimerMulti>),
            (Peer::Tokio, self::replace::<TokioTasks>),
        ],
    )
    .target(Speedup(2.0));
    let ticks = [
        Row::new(
            "service-late",
            "Median lateness of n fixed-rate ticks of 1 ms; `epoll` is a bare timerfd",
            &[
                (Peer::Rust, |job| Ok(median(fixed_rate(job)?))),
                (Peer::Epoll, |job| Ok(median(timerfd_rate(job)?))),
            ],
        ),
        Row::new(
            "service-late-beside",
            "The same while another instance's callback takes 500 ms, again and again",
            &[
                (Peer::Rust, |job| {
                    beside_slow(|| fixed_rate(job)).map(median)
                }),
                (Peer::Epoll, |job| {
                    beside_slow(|| timerfd_rate(job)).map(median)
                }),
            ],
        ),
        Row::new(
            "service-late-delay",
            "Median lateness of n ticks that each come 1 ms after the last returned, as in C, \
             beside that slow instance",
            &[
                (Peer::Rust, |job| {
                    beside_slow(|| fixed_delay(job)).map(median)
                }),
                (Peer::C, |job| c_delay_beside_slow(job).map(median)),
                (Peer::Epoll, |job| {
                    beside_slow(|| timerfd_delay(job)).map(median)
                }),
            ],
        ),
    ]
    .map(|row| row.target(Behind(25.0, Peer::Epoll)));
    let drift = Row::new(
        "service-drift",
        "How far the median lateness of the last tenth of n fixed-rate ticks is from the first's, \
         beside that slow instance",
        &[
            (Peer::Rust, |job| beside_slow(|| fixed_rate(job)).map(drift)),
            (Peer::Epoll, |job| {
                beside_slow(|| timerfd_rate(job)).map(drift)
            }),
        ],
    )
    .target(Behind(25.0, Peer::Epoll));
    let instances = Row::new(
        "service-instance",
        "Resident bytes for one of n instances that share a thread and hold a timer each",
        &[(Peer::Rust, bytes_per_instance)],
    );

    let sized = [start_stop, replace, task].map(|row| [row.at(64), row.at(1_000_000)]);
    let mut rows = sized.concat();
    let timed = ticks.into_iter().chain([drift]);
    rows.extend(timed.map(|row| row.at(1_000).unit(Unit::Microseconds).rounds(3)));
    let instances = instances.at(10_000).unit(Unit::Bytes).rounds(1);
    rows.push(instances.target(AtMost(4096.0)));
    rows
}

/// Counts the callbacks that ran.
static FIRED: AtomicUsize = AtomicUsize::new(0);

/// Timeouts of one to ten minutes, in milliseconds.
fn far(random: &mut Rng) -> u32 {
    random.u32(60_000..600_000)
}

/// Times `step` on a service with `job.size` live timers, then checks that its timers do fire.
fn time_among_live<S: Service>(
    job: &Job,
    mut step: impl FnMut(&S, &mut [S::Timer], &mut Rng) -> Result<()>,
) -> Result<f64> {
    let (service, mut random) = (S::open(job)?, random());
    let live = (0..job.size).map(|_| service.start(far(&mut random), &FIRED));
    let mut live = live.collect::<Result<Vec<_>>>()?;
    let figure = job.time(|count| {
        (0..count).try_for_each(|_| step(&service, &mut live, &mut random))?;
        Ok(count)
    })?;
    ensure!(FIRED.load(Relaxed) == 0, "a far timer fired");
    let _near = service.start(1, &FIRED)?;
    let start = Instant::now();
    while FIRED.load(Relaxed) == 0 {
        ensure!(start.elapsed().as_secs() < 30, "a near timer did not fire");
        thread::sleep(TICK);
    }
    Ok(figure)
}

fn start_stop<S: Service>(job: &Job) -> Result<f64> {
    time_among_live::<S>(job, |service, _, random| {
        service.stop(service.start(far(random), &FIRED)?)
    })
}

fn replace<S: Service>(job: &Job) -> Result<f64> {
    time_among_live::<S>(job, |service, live, random| {
        let old = &mut live[random.usize(..job.size)];
        service.stop(std::mem::replace(old, service.start(far(random), &FIRED)?))
    })
}

/// How late each tick was, in microseconds.
type Lateness = Vec<f64>;

fn micros_since(due: Duration, now: Duration) -> f64 {
    (now.as_secs_f64() - due.as_secs_f64()) * 1e6
}

fn median(mut lateness: Lateness) -> f64 {
    lateness.sort_by(f64::total_cmp);
    lateness[lateness.len() / 2]
}

fn drift(lateness: Lateness) -> f64 {
    let tenth = lateness.len().div_ceil(10);
    let (first, last) = (&lateness[..tenth], &lateness[lateness.len() - tenth..]);
    (median(last.into()) - median(first.into())).abs()
}

/// Collects `job.size` ticks from the timer that `start` sets up. Nobody waits on the channel
/// meanwhile, so a tick wakes no second thread.
fn collect<T>(job: &Job, start: impl FnOnce(Sender<f64>) -> Result<T>) -> Result<Lateness> {
    let (sender, ticks) = mpsc::channel();
    let _service = start(sender)?;
    thread::sleep(TICK * u32::try_from(job.size)?);
    let lateness: Lateness = ticks.iter().take(job.size).collect();
    ensure!(lateness.len() == job.size, "the timer ended");
    ensure!(lateness.iter().all(|&it| it >= 0.0), "a tick came early");
    Ok(lateness)
}

fn fixed_rate(job: &Job) -> Result<Lateness> {
    collect(job, |ticks| {
        let service = TimerService::new()?;
        let mut due = monotonic();
        service.every(TICK).start(move |cx| {
            due += TICK * (1 + cx.missed() as u32);
            _ = ticks.send(micros_since(due, monotonic()));
        })?;
        Ok(service)
    })
}

/// A callback that reports how much more than a tick has passed since it last returned.
fn gap_reporter(ticks: Sender<f64>) -> impl FnMut() + Send {
    let mut returned = monotonic();
    move || {
        _ = ticks.send(micros_since(returned + TICK, monotonic()));
        returned = monotonic();
    }
}

fn fixed_delay(job: &Job) -> Result<Lateness> {
    collect(job, |ticks| {
        let (service, mut report) = (TimerService::new()?, gap_reporter(ticks));
        service.every(TICK).fixed_delay().start(move |_| report())?;
        Ok(service)
    })
}

fn c_delay_beside_slow(job: &Job) -> Result<Lateness> {
    let slow = TimerMulti::open(job)?;
    slow.repeat(1, || thread::sleep(SLOW_CALLBACK))?;
    collect(job, |ticks| {
        let service = TimerMulti::open(job)?;
        service.repeat(1, gap_reporter(ticks))?;
        Ok(service)
    })
}

fn beside_slow(measure: impl FnOnce() -> Result<Lateness>) -> Result<Lateness> {
    let slow = TimerService::new()?;
    slow.every(TICK).start(|_| thread::sleep(SLOW_CALLBACK))?;
    measure()
}

/// A blocking read of a timerfd, which is the least that a tick can take.
struct BareTimerfd(std::os::fd::OwnedFd);

impl BareTimerfd {
    fn new() -> Result<Self> {
        let fd = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        Ok(Self(fd))
    }

    fn arm(&self, first: Duration, period: Duration) -> Result<()> {
        let times = Itimerspec {
            it_interval: period.try_into()?,
            it_value: first.try_into()?,
        };
        Ok(timerfd_settime(&self.0, TimerfdTimerFlags::ABSTIME, &times).map(drop)?)
    }

    /// Returns how many ticks have passed.
    fn wait(&self) -> Result<u32> {
        let mut count = [0; 8];
        rustix::io::read(&self.0, &mut count)?;
        Ok(u64::from_ne_bytes(count).try_into()?)
    }
}

fn timerfd_rate(job: &Job) -> Result<Lateness> {
    let (timer, mut due) = (BareTimerfd::new()?, monotonic());
    timer.arm(due + TICK, TICK)?;
    let tick = |_| {
        due += TICK * timer.wait()?;
        Ok(micros_since(due, monotonic()))
    };
    (0..job.size).map(tick).collect()
}

fn timerfd_delay(job: &Job) -> Result<Lateness> {
    let timer = BareTimerfd::new()?;
    let tick = |_| {
        let due = monotonic() + TICK;
        timer.arm(due, Duration::ZERO)?;
        timer.wait()?;
        Ok(micros_since(due, monotonic()))
    };
    (0..job.size).map(tick).collect()
}

fn bytes_per_instance(job: &Job) -> Result<f64> {
    let (thread, mut random) = (TimerThread::new()?, random());
    let before = probes::resident_bytes()?;
    let instance = |_| {
        let service = TimerService::builder().thread(&thread).build()?;
        Service::start(&service, far(&mut random), &FIRED)?;
        Ok(service)
    };
    let instances = (0..job.size).map(instance).collect::<Result<Vec<_>>>()?;
    // The thread takes instances in by order, so it has them all when the last one's timer fires.
    let (sender, fired) = mpsc::channel();
    let last = &instances[job.size - 1];
    last.after(TICK).start(move |_| _ = sender.send(()))?;
    fired.recv()?;
    Ok((probes::resident_bytes()? - before) / job.size as f64)
}
