//! An indexed min-heap.
