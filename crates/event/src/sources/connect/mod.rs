//! Connecting to a server.

mod attempts;
mod destination;

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

use rustix::io::Errno;
use rustix::net::SocketAddrAny;

use self::attempts::Attempts;
pub use self::destination::Destination;
use self::destination::Place;
use super::blocking::Job;
use super::real_wait::RealWait;
use crate::kind::{Control, Kind, RunsOnce};
use crate::{Accuracy, Builder, Enabled, EventLoop, Outcome, Result, SourceKind, Timestamp};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// How long simulated time waits for a server, in real time.
const LONGEST_ANSWER: Duration = Duration::from_secs(1);

/// A source that connects a stream of type `T`. See [`EventLoop::connect`].
pub struct Connect<T = TcpStream> {
    place: Place,
    timeout: Duration,
    end: Cell<Timestamp>,
    stage: RefCell<Stage>,
    real_wait: RealWait,
    stream: PhantomData<T>,
}

enum Stage {
    New,
    LookingUp(Job<io::Result<Vec<SocketAddrAny>>>),
    Connecting(Attempts),
    Over,
}

impl<T> Connect<T> {
    fn new(place: Place) -> Self {
        Self {
            place,
            timeout: DEFAULT_TIMEOUT,
            end: Cell::new(Timestamp::NEVER),
            stage: RefCell::new(Stage::New),
            real_wait: RealWait::default(),
            stream: PhantomData,
        }
    }

    fn begin(&self, source: &Control<Self>) -> io::Result<Stage> {
        if !matches!(self.place, Place::Name(_)) {
            return Ok(Stage::Connecting(Attempts::new(self.place.addresses()?)));
        }
        let name = self.place.clone();
        let lookup = Job::start(source, Box::new(move |_| name.addresses()))?;
        self.real_wait.begin(source, self.timeout);
        Ok(Stage::LookingUp(lookup))
    }

    /// Does all that can be done without waiting.
    fn go_on(&self, source: &Control<Self>) -> io::Result<Option<OwnedFd>> {
        let (stage, now) = (&mut *self.stage.borrow_mut(), source.ev().read_clock());
        if let Stage::New = stage {
            self.end
                .set(now.checked_add(self.timeout).unwrap_or(Timestamp::NEVER));
            *stage = self.begin(source)?;
        }
        if let Stage::LookingUp(lookup) = stage
            && let Some(found) = lookup.take_result()
        {
            *stage = Stage::Connecting(Attempts::new(found.map_err(io::Error::other)??));
        }
        let mut deadline = self.end.get();
        if let Stage::Connecting(attempts) = stage {
            if let Some(socket) = attempts.go_on(source.as_any(), now)? {
                return Ok(Some(socket));
            }
            deadline = deadline.min(attempts.next_start());
            match attempts.awaits_an_answer() {
                true => self
                    .real_wait
                    .begin(source, LONGEST_ANSWER.min(self.timeout)),
                false => self.real_wait.end(source),
            }
        }
        if now >= self.end.get() {
            return Err(Errno::TIMEDOUT.into());
        }
        source.set_deadline(deadline, Accuracy::EXACT)?;
        Ok(None)
    }

    fn finish(&self, source: &Control<Self>) {
        self.real_wait.end(source);
        source.clear_deadline();
        match self.stage.replace(Stage::Over) {
            Stage::LookingUp(lookup) => lookup.cancel(),
            Stage::Connecting(attempts) => attempts.abandon(source.as_any()),
            Stage::New | Stage::Over => {}
        }
    }
}

impl<T: From<OwnedFd> + 'static> Kind for Connect<T> {
    type Event<'a> = io::Result<T>;
    const KIND: SourceKind = SourceKind::Other("connect");
    const ALLOWS_RATELIMIT: bool = false;

    fn started(&self, source: &Control<Self>) -> Result<()> {
        match &*self.stage.borrow() {
            Stage::New => source.mark_ready(),
            Stage::LookingUp(lookup) if lookup.is_done() => source.mark_ready(),
            _ => {}
        }
        self.real_wait.check(source);
        Ok(())
    }

    fn stopped(&self, source: &Control<Self>) {
        self.real_wait.check(source);
    }

    fn flush(&self, source: &Control<Self>) -> Outcome {
        self.real_wait.check(source);
        Ok(())
    }

    fn removed(&self, source: &Control<Self>) {
        self.finish(source);
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(io::Result<T>) -> Outcome,
    ) -> Outcome {
        if matches!(*self.stage.borrow(), Stage::Over) {
            return Ok(());
        }
        let Some(result) = self.go_on(source).transpose() else {
            return Ok(());
        };
        self.finish(source);
        source.set_enabled(Enabled::Off)?;
        handler(result.map(T::from).map_err(|error| {
            let message = format!("cannot connect to {}: {error}", self.place);
            io::Error::new(error.kind(), message)
        }))
    }
}

impl<T: From<OwnedFd> + 'static> RunsOnce for Connect<T> {}

impl<T> fmt::Debug for Connect<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connect").field(&self.place).finish()
    }
}

impl<S: 'static> EventLoop<S> {
    /// Connects over TCP, and runs the handler with the non-blocking stream or with what went wrong.
    ///
    /// ```
    /// use std::io::Write;
    /// use std::net::TcpListener;
    ///
    /// let server = TcpListener::bind("127.0.0.1:0")?;
    /// let ev = sdevent::EventLoop::new()?;
    /// ev.set_exit_on_idle(true);
    /// ev.connect(format!("localhost:{}", server.local_addr()?.port()))
    ///     .once(|(), _, stream| Ok(stream?.write_all(b"hello")?))?;
    ///
    /// ev.run(&mut ())?;
    /// assert_eq!(std::io::read_to_string(server.accept()?.0)?, "hello");
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// A name is looked up on the [pool](Self::blocking); an address needs no thread. The addresses are
    /// tried in order, each when the one before has failed or been silent for 250 ms, and the first to
    /// answer wins. The whole may take 30 s, or what its builder's `timeout` says.
    /// The source then turns off. Dropping it before gives up.
    ///
    /// [Simulated time](Self::advance) stands still for the lookup, and for up to a second of real
    /// time for each answer.
    ///
    /// # Errors
    /// All go to the handler, and name the destination.
    pub fn connect(&self, to: impl Into<Destination>) -> Builder<'_, S, Connect> {
        self.add(Connect::new(to.into().0))
    }

    /// As [`connect`](Self::connect), to the Unix stream socket at `path`. It waits while the server's
    /// queue is full. A path that starts with a zero byte is an abstract name.
    pub fn connect_unix(&self, path: impl AsRef<Path>) -> Builder<'_, S, Connect<UnixStream>> {
        self.add(Connect::new(Place::Path(path.as_ref().into())))
    }
}

impl<S: 'static, T: From<OwnedFd> + 'static> Builder<'_, S, Connect<T>> {
    /// Sets how long the lookup and all attempts may take together, before the handler
    /// gets [`TimedOut`](io::ErrorKind::TimedOut).
    pub fn timeout(self, timeout: Duration) -> Self {
        self.configure(|connect| connect.timeout = timeout)
    }
}
