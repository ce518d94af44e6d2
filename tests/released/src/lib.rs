//! The programs of version 0.1.0's manual, which must keep working.
//!
//! `pages` has those that stood whole on a page, and `programs` those that the porting guide
//! quoted. They are copies: change one only to take an upgrade step that the changelog gives.
#![cfg(doctest)]

#[doc = include_str!("../pages/readme.md")]
mod readme {}
#[doc = include_str!("../pages/guide.md")]
mod guide {}
#[doc = include_str!("../pages/testing.md")]
mod testing {}
#[doc = include_str!("../pages/timer-service.md")]
mod timer_service {}
#[doc = include_str!("../pages/timer-units.md")]
mod timer_units {}
