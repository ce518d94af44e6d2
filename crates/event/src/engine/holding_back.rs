//! Keeping a source from running for a while: rate limits, and rests after failures.

use super::deadlines::HOLD_CLOCK;
use super::extras::Count;
use super::state::{Core, Node};
use crate::node::Flags;
use crate::types::{Error, RateLimit, Result};

impl Core {
    pub(crate) fn set_ratelimit(&self, node: &Node, limit: Option<RateLimit>) -> Result<()> {
        if !node.class().allows_ratelimit {
            return Err(Error::WrongKind(node.class().kind));
        }
        let limit = limit.filter(|limit| !limit.interval.is_zero() && limit.burst > 0);
        if limit.is_some() {
            // A limit often trips because descriptors have run out, so open the clock now.
            self.open_clock(HOLD_CLOCK)?;
        }
        let extras = self.extras(node);
        self.leave_ratelimit(node)?;
        node.flags.update(|flags| {
            if limit.is_some() {
                flags | Flags::HAS_RATELIMIT
            } else {
                flags - Flags::HAS_RATELIMIT
            }
        });
        extras.ratelimit.set(limit);
        extras.count.take();
        Ok(())
    }

    /// Counts a run. Returns `false` if the source's rate limit holds it back instead.
    #[inline(never)]
    pub(super) fn admit(&self, node: &Node) -> bool {
        let extras = self.extras(node);
        let (count, now) = (extras.count.get(), self.time.read(HOLD_CLOCK));
        let counted = extras
            .ratelimit
            .get()
            .map_or(Some(count), |limit| count.with_run(limit, now));
        match counted {
            Some(count) => extras.count.set(count),
            None => self.hold_back(node, count.window_end, false),
        }
        counted.is_some()
    }

    /// Keeps a live source from running until `end`. It keeps its event.
    pub(super) fn hold_back(&self, node: &Node, end: u64, is_resting: bool) {
        let extras = self.extras(node);
        extras.held_until.set(end);
        extras.is_resting.set(is_resting);
        _ = self.set_mode(node, node.flags.get() | Flags::HELD_BACK);
    }

    /// Undoes [`hold_back`](Self::hold_back). On failure the source is still held back.
    pub(super) fn let_run(&self, node: &Node) -> Result<()> {
        let extras = self.extras(node);
        self.set_mode(node, node.flags.get() - Flags::HELD_BACK)?;
        if !extras.is_resting.get() {
            extras.count.set(Count::default());
        }
        Ok(())
    }

    pub(crate) fn is_ratelimited(&self, node: &Node) -> bool {
        node.has(Flags::HELD_BACK) && !self.extras(node).is_resting.get()
    }

    /// Returns whether the source was limited.
    pub(crate) fn leave_ratelimit(&self, node: &Node) -> Result<bool> {
        let is_limited = self.is_ratelimited(node);
        if is_limited {
            self.let_run(node)?;
        }
        Ok(is_limited)
    }
}
