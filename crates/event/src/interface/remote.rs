//! Waking a source from any thread.

use std::fmt;
use std::sync::Arc;

use crate::engine::Node;
use crate::sys::Letter;
use crate::types::Result;

/// Makes a source's kind [notice](super::Kind::notice) that it was [woken](crate::kind::Cause::Woken),
/// from any thread. Wakes that come before the loop looks are merged; none is lost.
///
/// All of a loop's remotes share one queue and one eventfd, which is written only while the loop
/// sleeps. Once the source is gone, and in a forked child, waking does nothing.
#[derive(Clone)]
pub struct Remote(pub(crate) Arc<Letter>);

impl Remote {
    pub(super) fn to(node: &Node) -> Result<Self> {
        node.owner().letter_to(node).map(Self)
    }

    /// It never blocks or allocates, so a signal handler may call it too.
    #[inline]
    pub fn wake(&self) {
        self.0.post();
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}
