//! Changes of deadline that are noted now and made together.
//!
//! Among very many timers, each change misses the cache. Made one at a time
//! they wait for each other; made in one short loop, the misses overlap. They
//! are made before anything can look: see [`Core::inner`].

use std::cell::Cell;

use super::{Core, Data, Inner};
use crate::{Result, SourceId, SourceKind};

const MOST: usize = 64;

/// A timer's id, as bits, and its new time.
type Move = Cell<(u64, u64)>;

/// Kept outside [`Inner`], so that noting a move takes no borrow.
pub(super) struct Moves {
    count: Cell<usize>,
    noted: [Move; MOST],
}

impl Moves {
    pub(super) fn new() -> Self {
        Self {
            count: Cell::new(0),
            noted: [const { Cell::new((0, 0)) }; MOST],
        }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.count.get() == 0
    }

    #[inline(never)]
    pub(super) fn make(&self, inner: &mut Inner) {
        let noted = &self.noted[..self.count.take()];
        let stored = noted.iter().take_while(|noted| {
            let (id, time) = noted.get();
            inner.is_timer(id) && inner.try_move(SourceId::from_bits(id).index, time)
        });
        let rest = &noted[stored.count()..];
        // Fetching these first keeps a move that is more than a store from holding up the others.
        let timers = rest.iter().rfold(0_u64, |timers, noted| {
            timers << 1 | u64::from(inner.is_timer(noted.get().0))
        });
        for (number, (id, time)) in rest.iter().map(Cell::get).enumerate() {
            if timers >> number & 1 == 1 {
                inner.set_time(SourceId::from_bits(id).index, time);
            }
        }
    }
}

impl Core {
    /// Sets the time of `id`, if that is still a timer.
    #[inline(always)]
    pub(crate) fn move_timer(&self, id: SourceId, time: u64) -> Result<()> {
        self.check_open()?;
        let count = self.moves.count.get();
        self.moves.noted[count % MOST].set((id.to_bits(), time));
        self.moves.count.set(count + 1);
        if count + 1 == MOST {
            self.make_moves();
        }
        Ok(())
    }

    #[cold]
    fn make_moves(&self) {
        drop(self.inner());
    }
}

impl Inner {
    #[inline(always)]
    fn is_timer(&self, id: u64) -> bool {
        let slot = self.table.get(SourceId::from_bits(id));
        slot.is_some_and(|slot| {
            matches!(slot.data, Data::Timer(_)) && slot.kind == SourceKind::Timer
        })
    }
}
