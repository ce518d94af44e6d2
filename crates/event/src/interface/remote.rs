//! Waking a source from any thread.

use std::cell::RefCell;
use std::fmt;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::engine::{Core, Node};
use crate::sys::Letter;
use crate::types::Result;

thread_local! {
    /// This thread's loops that have a remote.
    static LOOPS: RefCell<Vec<Weak<Core>>> = const { RefCell::new(Vec::new()) };
}

/// Makes a source's kind [notice](super::Kind::notice) that it was [woken](crate::kind::Cause::Woken),
/// from any thread. Wakes that come before the loop looks are merged; none is lost.
///
/// All of a loop's remotes share one queue and one eventfd, which is written only while the loop
/// sleeps. Once the source is gone, and in a forked child, waking does nothing.
#[derive(Clone)]
pub struct Remote(pub(crate) Arc<Letter>);

impl Remote {
    pub(super) fn to(node: &Node) -> Result<Self> {
        let core = node.owner();
        let is_first = core.inbox().is_none();
        let letter = core.letter_to(node)?;
        if is_first {
            // While the thread ends, wakers take the way of other threads.
            _ = LOOPS.try_with(|loops| {
                let mut loops = loops.borrow_mut();
                loops.retain(|known| known.strong_count() > 0);
                loops.push(Rc::downgrade(core));
            });
        }
        Ok(Self(letter))
    }

    /// It never blocks or allocates, so a signal handler may call it too.
    #[inline]
    pub fn wake(&self) {
        self.0.post();
    }
}

/// A waker for futures. Woken by a handler of the source's own loop, it skips the queue and does
/// [`mark_ready_in_batch`](super::Control::mark_ready_in_batch). It is not for signal handlers.
impl From<Remote> for Waker {
    #[inline]
    fn from(remote: Remote) -> Self {
        remote.0.into()
    }
}

impl Wake for Letter {
    #[inline]
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let is_ours = |core: &Rc<Core>| {
            core.inbox()
                .is_some_and(|inbox| Arc::ptr_eq(inbox, &self.inbox))
        };
        let own = LOOPS.try_with(|loops| {
            loops
                .borrow()
                .iter()
                .filter_map(Weak::upgrade)
                .find(is_ours)
        });
        // A loop that is not running may be waiting in a host, which only the eventfd wakes.
        match own.ok().flatten().filter(|core| core.is_running.get()) {
            Some(core) => {
                _ = core
                    .addressee(self)
                    .inspect(|node| core.mark_ready_in_batch(node))
            }
            None => self.post(),
        }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}
