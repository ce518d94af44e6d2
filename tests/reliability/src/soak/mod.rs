//! Every kind of load on one loop at once. What is sent is counted against what
//! is delivered, and memory and descriptors must stay flat.

mod bursts;
mod connections;
mod files;
mod gauges;
mod processes;
mod storms;
mod tasks;
mod timers;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sdevent::{Accuracy, EventLoop, Outcome, Source};

use self::gauges::Gauges;
use crate::census::{self, Census};
use crate::signals::{blocking, realtime};

/// Each load adds a little in each beat, which keeps the soak well under one core.
const BEAT: Duration = Duration::from_millis(100);

/// Forks and inotify overflows come this many times in a soak.
const ROUNDS: u32 = 60;

/// How long the last events may take to arrive.
const PATIENCE: Duration = Duration::from_secs(120);

type Loop = EventLoop<Soak>;

#[derive(Default)]
struct Soak {
    /// What makes the load from inside the loop.
    generators: Vec<Source>,
    connections: connections::Connections,
    timers: timers::Timers,
    storms: storms::Storms,
    bursts: bursts::Bursts,
    processes: processes::Processes,
    files: files::Files,
    tasks: tasks::Tasks,
}

/// A kind of event, how many were sent, and how many were delivered.
type Tally = (&'static str, u64, u64);

/// What a thread has sent, by kind.
type Sent = Vec<(&'static str, u64)>;

impl Soak {
    fn every(
        &mut self,
        ev: &Loop,
        period: Duration,
        work: fn(&mut Self, &Loop) -> Outcome,
    ) -> Result<()> {
        let source = ev
            .every(period, Accuracy::within(period / 10))
            .attach(move |soak, cx, _| work(soak, cx))?;
        self.generators.push(source.erase());
        Ok(())
    }

    fn tallies(&self, sent: &Sent) -> Vec<Tally> {
        let delivered = self
            .connections
            .delivered()
            .into_iter()
            .chain(self.storms.delivered())
            .chain(self.tasks.delivered());
        let sent = |kind| {
            sent.iter()
                .find(|it| it.0 == kind)
                .map_or(u64::MAX, |it| it.1)
        };
        let mut tallies: Vec<_> = delivered
            .map(|(kind, count)| (kind, sent(kind), count))
            .collect();
        tallies.push(self.bursts.tally());
        tallies.push(self.timers.tally());
        tallies.extend(self.processes.tallies());
        tallies.extend(self.files.tallies());
        tallies
    }
}

/// The threads that make the load from outside.
#[derive(Default)]
struct Senders {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<Result<Sent>>>,
}

impl Senders {
    /// Calls `send` in each beat. It adds to the count of each of `kinds`.
    fn start<const N: usize>(
        &mut self,
        kinds: [&'static str; N],
        mut send: impl FnMut(&mut [u64; N]) -> Result<()> + Send + 'static,
    ) {
        let stop = Arc::clone(&self.stop);
        self.threads.push(thread::spawn(move || {
            let mut counts = [0; N];
            while !stop.load(Relaxed) {
                send(&mut counts)?;
                thread::sleep(BEAT);
            }
            Ok(kinds.into_iter().zip(counts).collect())
        }));
    }
}

pub(crate) fn check(seconds: u64, timer_count: usize) -> Result<()> {
    let length = Duration::from_secs(seconds);
    let round = (length / ROUNDS).max(Duration::from_secs(1));
    census::limit_descriptors(1024)?;
    let _blocking = blocking(&[realtime(storms::BLOCKED)]);
    let before = Census::take();
    let (ev, mut soak, mut senders) = (Loop::new()?, Soak::default(), Senders::default());
    ev.set_error_hook(|failure| panic!("{failure}"));
    timers::start(&ev, &mut soak, timer_count, length / 10)?;
    connections::start(&ev, &mut senders)?;
    tasks::start(&ev, &mut senders)?;
    storms::start(&ev, &mut senders)?;
    bursts::start(&ev, &mut soak, &mut senders)?;
    processes::start(&ev, &mut soak)?;
    files::start(&ev, &mut soak, round)?;

    let (start, mut gauges) = (Instant::now(), Gauges::default());
    let (mut next_fork, mut next_reading) = (start + round, start);
    while start.elapsed() < length {
        ev.run_once(&mut soak, Some(BEAT))?;
        let now = Instant::now();
        if now > next_reading {
            gauges.read()?;
            next_reading += length / 100;
        }
        if now > next_fork {
            match processes::fork()? {
                Some(child) => processes::watch_fork(&ev, &mut soak, child)?,
                None => processes::leave_fork(ev, soak),
            }
            next_fork += round;
        }
    }
    let tallies = wind_down(&ev, &mut soak, senders)?;
    crate::invariants::check_invariants(&ev.stateless());
    let left = ev.snapshot()?.sources.len();
    drop((ev, soak));

    println!("soak: {seconds} s, {timer_count} timers alive, {left} sources at the end");
    for (kind, sent, delivered) in &tallies {
        println!("  {kind:<28} {sent:>10} sent {delivered:>10} delivered");
    }
    ensure!(
        tallies
            .iter()
            .all(|(_, sent, delivered)| sent == delivered && *sent > 0),
        "events were lost"
    );
    gauges.require_flat()?;
    before.require_unchanged()
}

/// Stops the load, and runs until all of it has arrived.
fn wind_down(ev: &Loop, soak: &mut Soak, senders: Senders) -> Result<Vec<Tally>> {
    soak.generators.clear();
    bursts::unblock();
    senders.stop.store(true, Relaxed);
    let deadline = Instant::now() + PATIENCE;
    let run_while = |soak: &mut Soak, waits: &dyn Fn(&Soak) -> bool| {
        while waits(soak) && Instant::now() < deadline {
            (0..=1000)
                .take_while(|_| ev.run_once(soak, Some(BEAT)) == Ok(true))
                .count();
        }
    };
    run_while(soak, &|_| {
        !senders.threads.iter().all(JoinHandle::is_finished)
    });
    let mut sent = Sent::new();
    for thread in senders.threads {
        ensure!(thread.is_finished(), "a sender is stuck");
        sent.extend(thread.join().expect("senders do not panic")?);
    }
    soak.timers.stop(ev)?;
    run_while(soak, &|soak| {
        soak.tallies(&sent)
            .iter()
            .any(|(_, sent, delivered)| delivered < sent)
    });
    // Anything that still came would be one too many.
    ev.run_until_idle(soak)?;
    Ok(soak.tallies(&sent))
}
