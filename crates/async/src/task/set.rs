//! Tasks that are joined or cancelled together.

use std::fmt;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use sdevent::{Outcome, Result};

use super::handle::{Task, spawn};
use super::progress::{Members, Stage};
use super::waiter::Waiter;

/// Owns any number of tasks, and cancels them when it is dropped.
///
/// A task leaves the set when it ends, and its error is reported as a detached task's is, so a server
/// need never collect its connections. To gather results, await the [`Task`]s with a combinator instead.
///
/// ```
/// use std::time::Duration;
/// use sdevent_async::{TaskSet, sleep, timeout};
///
/// sdevent_async::run(async |_| {
///     let mut requests = TaskSet::new();
///     for millis in [1, 2, 1_000_000] {
///         requests.spawn(async move { Ok(sleep(Duration::from_millis(millis)).await?) })?;
///     }
///     // A graceful stop: those that are not done in time go with the set.
///     assert!(timeout(Duration::from_millis(20), requests.join()).await.is_err());
///     Ok(())
/// })?;
/// # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
/// ```
#[derive(Default)]
pub struct TaskSet(Rc<Members>);

impl TaskSet {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// [Spawns](spawn) a task and inserts it.
    ///
    /// # Errors
    /// As [`spawn`].
    pub fn spawn(&self, future: impl Future<Output = Outcome> + 'static) -> Result<()> {
        spawn(future).map(|task| self.insert(task))
    }

    /// Takes a task over.
    pub fn insert(&self, task: Task) {
        if !task.is_finished() {
            let source = task.hand_over(Some(Stage::InSet(Rc::downgrade(&self.0))));
            self.0.tasks.borrow_mut().insert(source.id(), source);
        }
    }

    /// How many of its tasks have yet to end.
    pub fn len(&self) -> usize {
        self.0.tasks.borrow().len()
    }

    /// Whether all have ended.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Waits until all have ended.
    pub async fn join(&mut self) {
        poll_fn(|cx| {
            if self.is_empty() {
                return Poll::Ready(());
            }
            self.0.waiter.set(Waiter::new(cx));
            Poll::Pending
        })
        .await;
    }

    /// Cancels all, oldest first. The set can be used again.
    pub fn cancel(&self) {
        drop(self.0.tasks.take());
    }
}

impl fmt::Debug for TaskSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSet").field("len", &self.len()).finish()
    }
}
