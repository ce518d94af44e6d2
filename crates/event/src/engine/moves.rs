//! Changes of deadline that are noted now and made together.
//!
//! Among very many timers, each change misses the cache. Made one at a time
//! they wait for each other; made in one short loop, the misses overlap. They
//! are made before anything can look: see [`Core::inner`].

use super::{Core, Data, Inner};
use crate::{Result, SourceId, SourceKind};

const MOST: usize = 64;

#[derive(Default)]
pub(super) struct Moves(Vec<(SourceId, u64)>);

impl Moves {
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Core {
    /// Sets the time of `id`, if that is still a timer.
    #[inline(always)]
    pub(crate) fn move_timer(&self, id: SourceId, time: u64) -> Result<()> {
        self.check_open()?;
        let mut inner = self.inner.borrow_mut();
        inner.pending.undisturbed = false;
        if inner.moves.0.len() < inner.moves.0.capacity() {
            inner.moves.0.push((id, time));
        } else {
            inner.make_moves_and_note(id, time);
        }
        Ok(())
    }
}

impl Inner {
    #[cold]
    fn make_moves_and_note(&mut self, id: SourceId, time: u64) {
        self.make_moves();
        self.moves.0.reserve_exact(MOST);
        self.moves.0.push((id, time));
    }

    #[inline(never)]
    pub(super) fn make_moves(&mut self) {
        let mut moves = std::mem::take(&mut self.moves.0);
        // Fetching first keeps a move that is more than a store from holding up the rest.
        moves.retain(|&(id, _)| {
            self.table.get(id).is_some_and(|slot| {
                matches!(slot.data, Data::Timer(_)) && slot.kind == SourceKind::Timer
            })
        });
        for (id, time) in moves.drain(..) {
            self.set_time(id.index, time);
        }
        self.moves.0 = moves;
    }
}
