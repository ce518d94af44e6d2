//! A random program's async tasks. Each poll is a handler like any other, and then awaits something at random.

use std::cell::OnceCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

use futures_util::future::{FutureExt, LocalBoxFuture, select};
use futures_util::stream::{FuturesUnordered, StreamExt};
use sdevent::kind::Kind;
use sdevent::{Boottime, Builder, Handle, Outcome, Result, Source};
use sdevent_async::prelude::*;
use sdevent_async::{Async, Task, TaskKind, TaskSet, sleep, sleep_until, timeout};
use sdevent_test_support::random::{CHANNELS, Slot};

use super::callbacks::Actor;
use super::rust_adds::{duration, within};
use super::world::World;

const DELAYS: [u64; 5] = [0, 1, 1000, 60_000_000, u64::MAX];

/// A second owner of the source, as the rest of the program holds them.
fn as_source<K>(handle: &Handle<K>) -> Source {
    handle.clone().into_source().erase()
}

/// A future within which no destructor panics: an `async` block would leak the error that it is
/// returning, and `FuturesUnordered` its other members.
struct Shielded(Rc<World>, Option<LocalBoxFuture<'static, ()>>);

impl Shielded {
    fn with<R>(&mut self, action: impl FnOnce(&mut Option<LocalBoxFuture<'static, ()>>) -> R) -> R {
        let before = self.0.in_future.replace(true);
        let result = action(&mut self.1);
        self.0.in_future.set(before);
        result
    }
}

impl Drop for Shielded {
    fn drop(&mut self) {
        self.with(|future| *future = None);
    }
}

impl World {
    /// A task that awaits a few things and ends.
    pub(super) fn add_task(
        self: &Rc<Self>,
        builder: Builder<'_, (), TaskKind>,
        slot: Slot,
    ) -> Result<Source> {
        let world = Rc::clone(self);
        let task = self.spawn(builder, slot, async move {
            for _ in 0..world.dice().below(12) {
                _ = world.wait(slot, 2).await;
            }
        })?;
        let source = as_source(&task);
        task.detach();
        Ok(source)
    }

    /// Any source, read by a task that gives up on a wait now and then.
    pub(super) fn add_as_stream<K: Kind>(
        self: &Rc<Self>,
        builder: Builder<'_, (), K>,
        slot: Slot,
    ) -> Result<Source> {
        let (mut events, world) = (builder.stream_with(|_| Some(()))?, Rc::clone(self));
        let source = as_source(&events);
        let reader = self.spawn(self.ev.task(), slot, async move {
            while events.exists() {
                _ = select(events.next(), world.wait(slot, 0)).await;
                yield_once().await;
            }
        });
        reader.map(Task::detach).map(|()| source)
    }

    fn spawn(
        self: &Rc<Self>,
        builder: Builder<'_, (), TaskKind>,
        slot: Slot,
        future: impl Future<Output = ()> + 'static,
    ) -> Result<Task> {
        let (actor, own) = (Actor::new(self, slot), Rc::new(OnceCell::<Handle>::new()));
        let (mut future, handle) = (
            Shielded(Rc::clone(self), Some(Box::pin(future))),
            Rc::clone(&own),
        );
        let task = builder.spawn(poll_fn(move |cx| {
            actor.poll(handle.get().expect("a task is not polled as it is spawned"))?;
            future
                .with(|future| {
                    future
                        .as_mut()
                        .expect("it is not dropped")
                        .as_mut()
                        .poll(cx)
                })
                .map(Ok)
        }))?;
        own.get_or_init(|| task.as_any().clone());
        Ok(task)
    }

    /// Errors are expected. `depth` bounds the nesting.
    fn wait(self: &Rc<Self>, slot: Slot, depth: u32) -> LocalBoxFuture<'static, Outcome> {
        let world = Rc::clone(self);
        Box::pin(async move {
            let (dice, inner) = (world.dice(), || world.wait(slot, depth - 1));
            let child = || world.spawn(world.ev.task(), slot, inner().map(drop));
            let delay = duration(dice.pick(&DELAYS));
            match dice.below(if depth == 0 { 5 } else { 11 }) {
                0 => yield_once().await,
                1 => sleep(delay).accuracy(within(dice.pick(&DELAYS))).await?,
                2 => {
                    let time = world.ev.now_of::<Boottime>() + delay;
                    sleep_until(time).await?;
                    assert!(world.ev.read_clock() >= time, "a sleep ended early");
                }
                3 => {
                    let descriptor = Async::new(world.outside.descriptor(dice.below(CHANNELS))?)?;
                    descriptor.readable().await?;
                    descriptor.writable().await?;
                }
                4 => world.swap_wakers().await,
                5 => timeout(delay, inner()).await??,
                6 => drop(select(inner(), inner()).await),
                7 => {
                    FuturesUnordered::from_iter([inner(), inner()])
                        .map(drop)
                        .collect()
                        .await
                }
                8 => child()?.await?,
                9 => child()?.detach(),
                _ => {
                    let mut set = TaskSet::new();
                    set.insert(child()?);
                    set.insert(child()?);
                    timeout(delay, set.join()).await?;
                }
            }
            Ok(())
        })
    }

    /// Wakes the task that came here last, which may be long gone, and waits for the next.
    async fn swap_wakers(&self) {
        wait_once(|waker| {
            if let Some(last) = self.last_waker.replace(Some(waker.clone())) {
                last.wake();
            }
        })
        .await;
    }
}

async fn yield_once() {
    wait_once(Waker::wake_by_ref).await;
}

async fn wait_once(register: impl FnOnce(&Waker)) {
    let mut register = Some(register);
    poll_fn(|cx| match register.take() {
        Some(register) => {
            register(cx.waker());
            Poll::Pending
        }
        None => Poll::Ready(()),
    })
    .await;
}
