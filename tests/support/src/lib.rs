//! What the test suites share. It does not depend on the loop, so the loop's own tests can use it.

pub mod c_api;
pub mod heap;
pub mod process;
pub mod random;
pub mod signals;
