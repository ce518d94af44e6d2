//! A vector whose vacated places are used again.

use std::ops::{Index, IndexMut};

#[derive(Debug, Default)]
pub(super) struct Pool<T> {
    items: Vec<T>,
    vacant: Vec<u32>,
}

impl<T> Pool<T> {
    pub(super) fn insert(&mut self, item: T) -> u32 {
        if let Some(index) = self.vacant.pop() {
            self[index] = item;
            return index;
        }
        self.items.push(item);
        // Room for every place to fall vacant, so that releasing never allocates.
        self.vacant.reserve(self.items.capacity());
        self.items.len() as u32 - 1
    }

    /// The item stays readable until its place is used again.
    pub(super) fn release(&mut self, index: u32) {
        self.vacant.push(index);
    }

    #[inline]
    pub(super) fn get(&self, index: u32) -> Option<&T> {
        self.items.get(index as usize)
    }
}

impl<T> Index<u32> for Pool<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.items[index as usize]
    }
}

impl<T> IndexMut<u32> for Pool<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.items[index as usize]
    }
}
