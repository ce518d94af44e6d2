//! Unsorted buckets for timers that cannot affect the wake-up yet.
//!
//! A bucket promises one thing: none of its timers is earlier than its floor.
//! Buckets may overlap, and the directory that finds the bucket for a time is
//! only a cache, so no jump of the clock can invalidate anything.
//!
//! A bucket is a chain of blocks from one shared pool, full but for the last.
//! A timer's *place* is its block's number times [`BLOCK`], plus its offset.

use sdevent_prioq::Heap;

use super::pool::Pool;
use crate::NEVER;

pub(super) const BLOCK: usize = 32;

/// A bucket of grade g spans 8^g microseconds.
const GRADE_BITS: u32 = 3;
const GRADES: usize = (u64::BITS / GRADE_BITS) as usize + 1;

/// Directory entries for each grade: the buckets that span two grades higher.
const LANES: usize = 64;

/// So many buckets do without the directory.
const FEW_BUCKETS: u32 = 8;

/// A timer this many microseconds away is taken for a timeout that will not fire.
const DISTANT: u64 = 1_000_000;

/// The grade whose buckets span between 1/64 and 1/8 of `distance`.
#[inline]
pub(super) fn grade_for(distance: u64) -> u32 {
    ((distance >> GRADE_BITS) | 1).ilog2() / GRADE_BITS
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Bucket {
    pub(super) floor: u64,
    pub(super) grade: u32,
    /// Zero once the bucket is released.
    pub(super) len: u32,
    last_block: u32,
    heap_position: u32,
}

impl Bucket {
    /// Whether `time`, which is at least the floor, is within the bucket's span.
    #[inline]
    pub(super) fn spans(&self, time: u64) -> bool {
        (time - self.floor) >> (self.grade * GRADE_BITS) == 0
    }
}

#[derive(Debug, Default)]
struct Block {
    /// Its bucket's, so that moving a timer looks at nothing else.
    floor: u64,
    bucket: u32,
    previous: u32,
}

/// The bucket that the last distant timer went to, and how far beyond its floor it takes others.
#[derive(Debug, Default)]
struct Recent {
    number: u32,
    floor: u64,
    reach: u64,
}

#[derive(Debug)]
pub(super) struct Far {
    recent: Recent,
    blocks: Pool<Block>,
    ids: Vec<u32>,
    buckets: Pool<Bucket>,
    by_floor: Heap<u64, u32>,
    /// Empty while there are few buckets: a timer service has thousands of small queues.
    directory: Vec<u32>,
}

impl Far {
    pub(super) fn new() -> Self {
        Self {
            recent: Recent::default(),
            blocks: Pool::default(),
            ids: Vec::new(),
            buckets: Pool::default(),
            by_floor: Heap::new(),
            directory: Vec::new(),
        }
    }

    /// No timer here is earlier than this.
    #[inline]
    pub(super) fn floor(&self) -> u64 {
        self.by_floor.peek().map_or(NEVER, |(&floor, _)| floor)
    }

    /// The floor of the bucket that holds `place`, or `None` if that is in no bucket.
    #[inline(always)]
    pub(super) fn floor_at(&self, place: u32) -> Option<u64> {
        self.blocks
            .get(place / BLOCK as u32)
            .map(|block| block.floor)
    }

    /// The bucket with the lowest floor, and its number.
    pub(super) fn first(&self) -> Option<(u32, Bucket)> {
        self.by_floor
            .peek()
            .map(|(_, &number)| (number, self.buckets[number]))
    }

    /// Files a timer and returns its place.
    #[inline(always)]
    pub(super) fn insert(&mut self, id: u32, time: u64, grade: u32) -> u32 {
        let shift = grade * GRADE_BITS;
        let floor = time >> shift << shift;
        let entry = grade as usize * LANES + (time >> shift) as usize % LANES;
        let mut number = self.directory.get(entry).copied().unwrap_or_default();
        if !self
            .buckets
            .get(number)
            .is_some_and(|it| it.floor == floor && it.grade == grade && it.len > 0)
        {
            number = self.open_bucket(floor, grade);
            if !self.directory.is_empty() || number >= FEW_BUCKETS {
                self.directory.resize(GRADES * LANES, 0);
                self.directory[entry] = number;
            }
        }
        self.append(number, id)
    }

    /// Files a new timer. Most distant ones are gone before their bucket is opened, so any bucket
    /// at least half as far away will do. Staying with one keeps adding and dropping in the cache.
    #[inline(always)]
    pub(super) fn insert_new(&mut self, id: u32, time: u64, now: u64) -> u32 {
        let Recent {
            number,
            floor,
            reach,
        } = self.recent;
        if time.checked_sub(floor).is_some_and(|beyond| beyond < reach) {
            return self.append(number, id);
        }
        self.insert_and_remember(id, time, now)
    }

    /// Puts a new timer in a vacated place, if that is in a bucket at least a third as far away.
    #[inline(always)]
    pub(super) fn fill(&mut self, place: u32, id: u32, time: u64, now: u64) -> bool {
        let suits = |floor: u64| {
            floor <= time && time - floor <= floor.saturating_sub(now).saturating_mul(2)
        };
        let fits = self.floor_at(place).is_some_and(suits);
        if fits {
            self.ids[place as usize] = id;
        }
        fits
    }

    #[inline(never)]
    fn insert_and_remember(&mut self, id: u32, time: u64, now: u64) -> u32 {
        let place = self.insert(id, time, grade_for(time.abs_diff(now)));
        let Block {
            floor,
            bucket: number,
            ..
        } = self.blocks[place / BLOCK as u32];
        if let reach @ DISTANT.. = floor.saturating_sub(now) {
            self.recent = Recent {
                number,
                floor,
                reach,
            };
        }
        place
    }

    #[inline(always)]
    fn append(&mut self, number: u32, id: u32) -> u32 {
        let bucket = &mut self.buckets[number];
        let offset = bucket.len % BLOCK as u32;
        bucket.len += 1;
        let block = if offset == 0 {
            self.open_block(number)
        } else {
            bucket.last_block
        };
        let place = block * BLOCK as u32 + offset;
        self.ids[place as usize] = id;
        place
    }

    /// Vacates `place`. Returns the timer that has moved there, unless it was its bucket's last.
    #[inline(always)]
    pub(super) fn remove(&mut self, place: u32) -> Option<u32> {
        let number = self.blocks[place / BLOCK as u32].bucket;
        let bucket = &mut self.buckets[number];
        bucket.len -= 1;
        let offset = bucket.len as usize % BLOCK;
        let end = bucket.last_block as usize * BLOCK + offset;
        let last = self.ids[end];
        self.ids[place as usize] = last;
        if offset == 0 {
            self.close_block(number);
        }
        (end != place as usize).then_some(last)
    }

    /// Takes the timers of a bucket's last block out, into `ids`.
    pub(super) fn take_block<'a>(&mut self, number: u32, ids: &'a mut [u32; BLOCK]) -> &'a [u32] {
        let bucket = &mut self.buckets[number];
        let count = (bucket.len as usize - 1) % BLOCK + 1;
        ids.copy_from_slice(&self.ids[bucket.last_block as usize * BLOCK..][..BLOCK]);
        bucket.len -= count as u32;
        self.forget_if_recent(number);
        self.close_block(number);
        &ids[..count]
    }

    fn forget_if_recent(&mut self, number: u32) {
        if self.recent.number == number {
            self.recent = Recent::default();
        }
    }

    #[inline(never)]
    fn open_bucket(&mut self, floor: u64, grade: u32) -> u32 {
        let number = self.buckets.insert(Bucket {
            floor,
            grade,
            ..Bucket::default()
        });
        self.by_floor.push(floor, number, track(&mut self.buckets));
        number
    }

    #[inline(never)]
    fn open_block(&mut self, number: u32) -> u32 {
        let bucket = &mut self.buckets[number];
        let block = self.blocks.insert(Block {
            floor: bucket.floor,
            bucket: number,
            previous: bucket.last_block,
        });
        if block as usize * BLOCK == self.ids.len() {
            self.ids.extend([0; BLOCK]);
        }
        bucket.last_block = block;
        block
    }

    #[inline(never)]
    fn close_block(&mut self, number: u32) {
        let bucket = &mut self.buckets[number];
        self.blocks.release(bucket.last_block);
        bucket.last_block = self.blocks[bucket.last_block].previous;
        if bucket.len == 0 {
            let position = bucket.heap_position as usize;
            self.by_floor.remove(position, track(&mut self.buckets));
            self.buckets.release(number);
            self.forget_if_recent(number);
        }
    }
}

fn track(buckets: &mut Pool<Bucket>) -> impl FnMut(&u32, usize) {
    |&number, position| buckets[number].heap_position = position as u32
}
