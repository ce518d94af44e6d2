//! zbus 6 on the loop's thread: give a [`Runtime`] to its connection builder.
//!
//! zbus wants all that it holds to be `Send` and `Sync`, and may use or drop it on any thread.
//! So it holds only channels, and a task for each request does the work in the loop.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::pin::Pin;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures_channel::oneshot;
use futures_lite::FutureExt;
use sdevent::{Events, LoopHandle, Outcome, Sender};
use zbus::runtime::{Interest, IoSource, traits};

use crate::blocking::blocking;
use crate::io::turns::Turns;
use crate::stream::BuilderExt;
use crate::task::{current, event_loop, spawn};
use crate::time::sleep;

type Request = Box<dyn FnOnce() -> sdevent::Result<()> + Send>;
type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Runs a zbus connection on a loop. Interface methods then run as its tasks,
/// and so can use [`with_state`](crate::with_state). The connection itself works from any thread.
#[derive(Debug, Clone)]
pub struct Runtime(Sender<Request>);

impl Runtime {
    /// A runtime with the loop and the priority of the calling task.
    ///
    /// # Errors
    /// [`sdevent::Error::InvalidArgument`] outside a task.
    pub fn new() -> sdevent::Result<Self> {
        let (sender, receiver) = sdevent::unbounded_channel::<Request>()?;
        let mut requests = event_loop()?
            .channel(receiver)
            .description("zbus")
            .stream()?;
        let server = spawn(async move {
            while let Some(request) = requests.recv().await? {
                request()?;
            }
            Ok(())
        })?;
        server.set_description("zbus")?;
        server.detach();
        Ok(Self(sender))
    }

    /// Has the loop run `work` as a task.
    fn request<T: Send + 'static>(
        &self,
        name: &str,
        work: impl AsyncFnOnce(LoopHandle) -> Outcome<T> + Send + 'static,
    ) -> Task<T> {
        let ((finish, result), (keep, is_kept)) = (oneshot::channel(), oneshot::channel());
        let name = format!("zbus {name}");
        let request = move || {
            let ev = event_loop()?;
            let abandoned = async {
                if is_kept.await.is_ok() {
                    pending().await
                }
            };
            let task = spawn(async {
                abandoned
                    .or(async { _ = finish.send(work(ev).await) })
                    .await;
                Ok(())
            })?;
            task.set_description(name).map(|()| task.detach())
        };
        // If the loop is gone, the task's result says so.
        _ = self.0.send(Box::new(request));
        Task { result, keep }
    }
}

impl traits::Runtime for Runtime {
    type RegisteredIoSource = Registration;
    type Sleep = Boxed<()>;
    type Task<T: Send + 'static> = Task<T>;

    fn register_io_source(&self, source: IoSource) -> io::Result<Registration> {
        let waiters = Arc::<Waiters>::default();
        let woken = WakesWhenDropped(Arc::clone(&waiters));
        let watch = self.request("socket", async move |ev| {
            let (waiters, both) = (
                Arc::clone(&woken.0),
                Events::IN | Events::OUT | Events::EDGE,
            );
            let priority = current::with(|current| current.task.priority())?;
            let builder = ev.io(source, both).priority(priority).description("zbus");
            let watch = builder.attach(move |(), _, (_, events)| {
                waiters.wake(events);
                Ok(())
            });
            if let Err(error) = &watch {
                _ = woken.0.ending.set(error.clone());
                return Ok(());
            }
            pending().await
        });
        Ok(Registration {
            waiters,
            turns: Turns::default(),
            _watch: watch,
        })
    }

    fn sleep(&self, delay: Duration) -> Boxed<()> {
        // Without a loop nothing else would end either, so a timeout may as well run out.
        let timer = self.request("timer", async move |_| Ok(sleep(delay).await?));
        Box::pin(async { _ = timer.await })
    }

    fn spawn<T: Send + 'static>(
        &self,
        name: &str,
        future: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        self.request(name, async |_| Ok(future.await))
    }

    fn connect_tcp(&self, to: SocketAddr) -> impl Future<Output = io::Result<IoSource>> + Send {
        self.request("connect", async move |ev| {
            Ok(OwnedFd::from(ev.connect(to).wait().await??).into())
        })
    }

    fn connect_unix(&self, path: &Path) -> impl Future<Output = io::Result<IoSource>> + Send {
        let path = path.to_owned();
        self.request("connect", async move |ev| {
            Ok(OwnedFd::from(ev.connect_unix(path).wait().await??).into())
        })
    }

    fn spawn_process(
        &self,
        mut command: Command,
        stdin: Stdio,
        stdout: Stdio,
        stderr: Stdio,
    ) -> io::Result<Boxed<io::Result<ExitStatus>>> {
        sdevent::unblock_signals_in(command.stdin(stdin).stdout(stdout).stderr(stderr));
        let pid = command.spawn()?.id();
        let ending = self.request("helper", async move |ev| {
            Ok(ev.child(pid).wait().await?.status().into())
        });
        // It is to be reaped whatever becomes of the future.
        Ok(Box::pin(ending.outlive_future()))
    }

    fn spawn_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Boxed<T> {
        let result = self.request("blocking work", async |_| blocking(|_| work()).await);
        let result = result.outlive_future();
        Box::pin(async {
            result
                .await
                .expect("zbus's blocking work has no way to fail")
        })
    }
}

/// A task in the loop, as zbus holds it. Dropping it cancels the task.
#[derive(Debug)]
pub struct Task<T> {
    result: oneshot::Receiver<Outcome<T>>,
    keep: oneshot::Sender<()>,
}

impl<T> Task<T> {
    fn outlive_future(self) -> impl Future<Output = io::Result<T>> {
        _ = self.keep.send(());
        async { to_io(self.result.await) }
    }
}

fn to_io<T>(result: Result<Outcome<T>, oneshot::Canceled>) -> io::Result<T> {
    let result = result.map_err(|_| io::Error::other(crate::Cancelled))?;
    result.map_err(|error| {
        error
            .downcast()
            .map_or_else(io::Error::other, |error| *error)
    })
}

impl<T> Future for Task<T> {
    type Output = io::Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        Pin::new(&mut self.result).poll(cx).map(to_io)
    }
}

impl<T: Send + 'static> traits::TaskHandle<T> for Task<T> {
    fn detach(self) {
        _ = self.keep.send(());
    }
}

/// A socket that the loop watches for zbus.
#[derive(Debug)]
pub struct Registration {
    waiters: Arc<Waiters>,
    turns: Turns,
    _watch: Task<()>,
}

#[derive(Debug, Default)]
struct Waiters {
    readers: Mutex<Vec<Waker>>,
    writers: Mutex<Vec<Waker>>,
    /// Why the socket is not watched any more.
    ending: OnceLock<sdevent::Error>,
}

impl Waiters {
    fn of(&self, direction: Events) -> MutexGuard<'_, Vec<Waker>> {
        let wakers = match direction {
            Events::IN => &self.readers,
            _ => &self.writers,
        };
        wakers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self, events: Events) {
        for direction in [Events::IN, Events::OUT] {
            if events.intersects(direction | Events::ERR | Events::HUP) {
                let wakers = std::mem::take(&mut *self.of(direction));
                wakers.into_iter().for_each(Waker::wake);
            }
        }
    }
}

/// Keeps other threads from waiting for a loop that is gone.
struct WakesWhenDropped(Arc<Waiters>);

impl Drop for WakesWhenDropped {
    fn drop(&mut self) {
        _ = self.0.ending.set(sdevent::Error::LoopDropped);
        self.0.wake(Events::HUP);
    }
}

impl traits::PollIo for Registration {
    fn poll_io<T>(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        mut operation: impl FnMut() -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        ready!(self.turns.take(cx));
        // Held over the attempt, so that an edge just after it finds the waker.
        let mut wakers = self.waiters.of(match interest {
            Interest::Readable => Events::IN,
            _ => Events::OUT,
        });
        match operation() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            result => return Poll::Ready(result),
        }
        self.turns.reset();
        if let Some(error) = self.waiters.ending.get() {
            return Poll::Ready(Err(error.clone().into()));
        }
        if !wakers.iter().any(|waker| waker.will_wake(cx.waker())) {
            wakers.push(cx.waker().clone());
        }
        Poll::Pending
    }
}
