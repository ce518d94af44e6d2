//! Values that several scenarios use.

use std::time::Duration;

pub(super) const NOTHING: &[&str] = &[];

/// Long enough that the loop usually sleeps for it.
pub(super) const SOON: Duration = Duration::from_millis(15);
