//! Time spans, calendar expressions and unit files, with no loop and no clock.

mod brute_force;
mod calendar;
mod drop_ins;
mod fuzz;
#[path = "../generate/mod.rs"]
mod generate;
mod hints;
mod span;
mod unit_file;
