//! Sending messages to a loop from other threads.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::{self, SendError, TryRecvError, TrySendError};

use super::bell::Bell;
use crate::kind::{Cause, Control, Kind};
use crate::{Builder, Enabled, Error, EventLoop, Origin, Outcome, Result, SourceKind};

/// The most messages that one run of the handler gets, so that a flood cannot starve other sources.
const MESSAGES_PER_RUN: usize = 1024;

const MOST_BYTES: usize = 1 << 30;

/// A channel to a loop that holds any number of messages.
///
/// ```
/// use sdevent::{EventLoop, Received};
///
/// let ev = EventLoop::<u32>::new()?;
/// let (sender, receiver) = sdevent::unbounded_channel::<u32>()?;
/// let _results = ev.channel(receiver).attach(|sum, cx, received| match received {
///     Received::Messages(messages) => Ok(*sum += messages.sum::<u32>()),
///     Received::Closed => Ok(cx.exit(0)?),
/// })?;
/// std::thread::spawn(move || (1..=100).try_for_each(|number| sender.send(number)));
///
/// let mut sum = 0;
/// ev.run(&mut sum)?;
/// assert_eq!(sum, 5050);
/// # Ok::<(), sdevent::Error>(())
/// ```
///
/// # Errors
/// Those of [`Origin::here`].
pub fn unbounded_channel<T>() -> Result<(Sender<T>, Receiver<T>)> {
    let (sender, receiver) = mpsc::channel();
    pair(Queue::Unbounded(sender), receiver)
}

/// A channel to a loop whose senders wait while it holds `capacity` messages,
/// besides the one that is next for the handler. The room is allocated at once.
///
/// # Errors
/// [`Error::InvalidArgument`] for a capacity of zero or one that takes over
/// 1 GiB, and those of [`unbounded_channel`].
pub fn bounded_channel<T>(capacity: usize) -> Result<(Sender<T>, Receiver<T>)> {
    if capacity == 0 {
        return Err(Error::InvalidArgument("a channel needs room for a message"));
    }
    if capacity.saturating_mul(size_of::<(usize, T)>()) > MOST_BYTES {
        return Err(Error::InvalidArgument(
            "a bounded channel can take at most 1 GiB; use an unbounded one",
        ));
    }
    let (sender, receiver) = mpsc::sync_channel(capacity);
    pair(Queue::Bounded(sender), receiver)
}

fn pair<T>(queue: Queue<T>, receiver: mpsc::Receiver<T>) -> Result<(Sender<T>, Receiver<T>)> {
    let bell = Arc::<Bell>::default();
    let sender = Sender {
        queue,
        bell: Arc::new(RingsOnDrop(Arc::clone(&bell))),
    };
    Ok((
        sender,
        Receiver {
            queue: receiver,
            bell,
            next: None,
            origin: Origin::here()?,
        },
    ))
}

enum Queue<T> {
    Unbounded(mpsc::Sender<T>),
    Bounded(mpsc::SyncSender<T>),
}

struct RingsOnDrop(Arc<Bell>);

impl Drop for RingsOnDrop {
    fn drop(&mut self) {
        self.0.ring();
    }
}

/// The sending end of a channel. It can be cloned and sent to other threads.
pub struct Sender<T> {
    // Dropped in this order, so the loop is woken to a channel that is closed already.
    queue: Queue<T>,
    bell: Arc<RingsOnDrop>,
}

impl<T> Sender<T> {
    /// Sends a message, waiting for room if the channel is bounded.
    ///
    /// # Errors
    /// The message, if the receiver or its source has been dropped, or if the loop's own thread
    /// finds the channel full and so would wait for ever. [`try_send`](Self::try_send) tells which.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        match &self.queue {
            Queue::Unbounded(queue) => queue.send(message),
            Queue::Bounded(queue) if self.bell.0.is_heard_by_this_thread() => {
                queue.try_send(message).map_err(
                    |(TrySendError::Full(message) | TrySendError::Disconnected(message))| {
                        SendError(message)
                    },
                )
            }
            Queue::Bounded(queue) => queue.send(message),
        }
        .inspect(|()| self.bell.0.ring())
    }

    /// Sends a message without waiting.
    ///
    /// # Errors
    /// The message, if the channel is full or the receiver is gone.
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        match &self.queue {
            Queue::Unbounded(queue) => queue.send(message).map_err(Into::into),
            Queue::Bounded(queue) => queue.try_send(message),
        }
        .inspect(|()| self.bell.0.ring())
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        let queue = match &self.queue {
            Queue::Unbounded(queue) => Queue::Unbounded(queue.clone()),
            Queue::Bounded(queue) => Queue::Bounded(queue.clone()),
        };
        Self {
            queue,
            bell: Arc::clone(&self.bell),
        }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}

/// The receiving end of a channel, to be given to [`EventLoop::channel`].
#[derive(Debug)]
pub struct Receiver<T> {
    queue: mpsc::Receiver<T>,
    bell: Arc<Bell>,
    /// Taken out to see whether there is one.
    next: Option<T>,
    /// Where it was made, or attached.
    origin: Origin,
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        // Emptying the queue waits for a send in progress, whose thread a forked child lacks.
        if !self.origin.is_here() {
            let queue = std::mem::replace(&mut self.queue, mpsc::channel().1);
            std::mem::forget((queue, self.next.take()));
        }
    }
}

impl<T> Receiver<T> {
    fn peek(&mut self) -> Result<(), TryRecvError> {
        if self.next.is_none() {
            self.next = Some(self.queue.try_recv()?);
        }
        Ok(())
    }

    /// Whether the handler has anything to hear. While it has, the bell stays rung, and senders leave the loop alone.
    fn has_news(&mut self) -> bool {
        self.peek() != Err(TryRecvError::Empty) || {
            self.bell.silence();
            self.peek() != Err(TryRecvError::Empty)
        }
    }
}

/// What a channel's handler is called for.
#[derive(Debug)]
pub enum Received<'a, T> {
    /// At least one message.
    Messages(Messages<'a, T>),
    /// Every sender is gone and every message has been taken. The source is now off.
    Closed,
}

/// Up to 1,024 messages, in order. Those that the handler leaves come again in its next run.
#[derive(Debug)]
pub struct Messages<'a, T> {
    receiver: &'a mut Receiver<T>,
    left: usize,
}

impl<T> Iterator for Messages<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        self.left = self.left.checked_sub(1)?;
        self.receiver
            .next
            .take()
            .or_else(|| self.receiver.queue.try_recv().ok())
    }
}

/// A source that receives messages of type `T`. See [`EventLoop::channel`].
#[derive(Debug)]
pub struct Channel<T> {
    receiver: RefCell<Receiver<T>>,
    bell: Arc<Bell>,
}

impl<T: 'static> Kind for Channel<T> {
    type Event<'a> = Received<'a, T>;
    const KIND: SourceKind = SourceKind::Channel;

    fn added(&self, source: &Control<Self>) -> Result<()> {
        self.receiver.borrow_mut().origin = Origin::here()?;
        self.bell.connect(source)
    }

    fn started(&self, source: &Control<Self>) -> Result<()> {
        self.notice(source, Cause::Woken)
    }

    fn notice(&self, source: &Control<Self>, _: Cause) -> Result<()> {
        self.bell.mark_if_rung(source);
        Ok(())
    }

    fn removed(&self, _: &Control<Self>) {
        self.bell.disconnect();
    }

    fn dispatch(
        &self,
        source: &Control<Self>,
        handler: impl FnOnce(Received<'_, T>) -> Outcome,
    ) -> Outcome {
        let receiver = &mut *self.receiver.borrow_mut();
        let outcome = match receiver.peek() {
            Ok(()) => handler(Received::Messages(Messages {
                receiver,
                left: MESSAGES_PER_RUN,
            })),
            // The last run took the message before its sender had rung.
            Err(TryRecvError::Empty) => Ok(()),
            Err(TryRecvError::Disconnected) => {
                source.set_enabled(Enabled::Off)?;
                handler(Received::Closed)
            }
        };
        // In a child that the handler has forked, the queue may be stuck in a send.
        if !source.ev().is_forked() && receiver.has_news() {
            self.bell.ring();
            self.bell.mark_if_rung(source);
        }
        outcome
    }
}

impl<S: 'static> EventLoop<S> {
    /// A source that runs while `receiver` has messages, and once when its
    /// senders are gone. See [`unbounded_channel`] for an example.
    ///
    /// # Errors
    /// From `attach`: [`Error::Os`], as when no descriptor is left.
    pub fn channel<T: 'static>(&self, receiver: Receiver<T>) -> Builder<'_, S, Channel<T>> {
        self.add(Channel {
            bell: Arc::clone(&receiver.bell),
            receiver: RefCell::new(receiver),
        })
    }
}
