//! calloop. A timer moves through its `Dispatcher`, and an idle callback that queues itself again
//! stands for a defer.

use std::time::{Duration, Instant};

use anyhow::Result;
use calloop::channel;
use calloop::generic::Generic;
use calloop::ping::make_ping;
use calloop::timer::{TimeoutAction, Timer};
use calloop::{Dispatcher, EventLoop, Interest, LoopHandle, Mode, PostAction, RegistrationToken};

use super::{
    Channels, Defers, Driver, Fd, Readers, SendMessage, Servers, TIMEOUT, Timers, Work, tally,
};
use crate::harness::Job;

/// The loop's state is its own handle, which spares callbacks a clone.
struct State(LoopHandle<'static, State>);

struct Timeout {
    dispatcher: Dispatcher<'static, Timer, State>,
    token: RegistrationToken,
}

impl Timeout {
    fn new(state: &State, id: usize, deadline: Instant) -> Result<Self> {
        let dispatcher = Dispatcher::new(Timer::from_deadline(deadline), move |_, _, _| {
            tally::hit(id);
            TimeoutAction::Drop
        });
        let token = state.0.register_dispatcher(dispatcher.clone())?;
        Ok(Self { dispatcher, token })
    }

    fn reset(&self, state: &State, deadline: Instant) -> calloop::Result<()> {
        self.dispatcher.as_source_mut().set_deadline(deadline);
        state.0.update(&self.token)
    }
}

pub(crate) struct Calloop {
    event_loop: EventLoop<'static, State>,
    state: State,
    /// calloop caches no time, so the driver does, as the C loops do.
    now: Instant,
    timers: Vec<Timeout>,
    sources: usize,
    /// Idle callbacks do not keep the loop from sleeping, so with defers this is zero.
    timeout: Option<Duration>,
}

impl Calloop {
    fn after(&self, delay: u64) -> Instant {
        self.now + Duration::from_micros(delay)
    }

    fn next_id(&mut self) -> usize {
        self.sources += 1;
        self.sources - 1
    }

    fn watch(&self, fd: Fd, mut handler: impl FnMut(&State) + 'static) -> Result<()> {
        let source = Generic::new(fd, Interest::READ, Mode::Level);
        let inserted = self.state.0.insert_source(source, move |_, _, state| {
            handler(state);
            Ok(PostAction::Continue)
        });
        Ok(inserted.map(drop).map_err(|failure| failure.error)?)
    }
}

impl Driver for Calloop {
    fn new(job: &Job) -> Result<Self> {
        let event_loop = EventLoop::try_new()?;
        Ok(Self {
            state: State(event_loop.handle()),
            event_loop,
            now: Instant::now(),
            timers: Vec::with_capacity(job.size),
            sources: 0,
            timeout: None,
        })
    }

    fn poll(&mut self) -> Result<()> {
        self.event_loop.dispatch(Duration::ZERO, &mut self.state)?;
        self.now = Instant::now();
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        while !tally::reached() {
            self.event_loop.dispatch(self.timeout, &mut self.state)?;
        }
        Ok(())
    }
}

impl Timers for Calloop {
    fn add_timer(&mut self, delay: u64) -> Result<()> {
        let timer = Timeout::new(&self.state, self.timers.len(), self.after(delay))?;
        self.timers.push(timer);
        Ok(())
    }

    fn reset_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        Ok(self.timers[id].reset(&self.state, self.after(delay))?)
    }

    fn replace_timer(&mut self, id: usize, delay: u64) -> Result<()> {
        self.state.0.remove(self.timers[id].token);
        self.timers[id] = Timeout::new(&self.state, id, self.after(delay))?;
        Ok(())
    }
}

impl Readers for Calloop {
    fn add_reader(&mut self, fd: Fd) -> Result<()> {
        let id = self.next_id();
        self.watch(fd, move |_| tally::hit(id))
    }
}

impl Defers for Calloop {
    fn add_defer(&mut self) -> Result<()> {
        fn queue(state: &State, id: usize) {
            state.0.insert_idle(move |state| {
                tally::hit(id);
                queue(state, id);
            });
        }
        let id = self.next_id();
        queue(&self.state, id);
        self.timeout = Some(Duration::ZERO);
        Ok(())
    }
}

impl Servers for Calloop {
    fn add_connection<W: Work>(&mut self, work: &'static W, id: usize) -> Result<()> {
        let timer = Timeout::new(&self.state, id, self.after(TIMEOUT))?;
        self.watch(work.input(id), move |state| {
            work.handle(id);
            let deadline = Instant::now() + Duration::from_micros(TIMEOUT);
            timer.reset(state, deadline).expect("the timer is live");
        })
    }
}

/// calloop's two channels have different sender types.
#[derive(Clone)]
enum Sender {
    Bounded(channel::SyncSender<usize>),
    Unbounded(channel::Sender<usize>),
}

impl Channels for Calloop {
    fn add_channel(&mut self, capacity: Option<usize>) -> Result<impl SendMessage + use<>> {
        let (sender, receiver) = match capacity {
            Some(capacity) => {
                let (sender, receiver) = channel::sync_channel(capacity);
                (Sender::Bounded(sender), receiver)
            }
            None => {
                let (sender, receiver) = channel::channel();
                (Sender::Unbounded(sender), receiver)
            }
        };
        let inserted = self.state.0.insert_source(receiver, |event, _, _| {
            if let channel::Event::Msg(message) = event {
                tally::hit(message);
            }
        });
        inserted.map_err(|failure| failure.error)?;
        Ok(move |message| {
            let sent = match &sender {
                Sender::Bounded(sender) => sender.send(message),
                Sender::Unbounded(sender) => sender.send(message),
            };
            sent.expect("the loop is alive");
        })
    }

    fn add_waker(&mut self) -> Result<impl Fn() + use<>> {
        let (ping, source) = make_ping()?;
        let inserted = self.state.0.insert_source(source, |_, _, _| tally::hit(0));
        inserted.map_err(|failure| failure.error)?;
        Ok(move || ping.ping())
    }
}
