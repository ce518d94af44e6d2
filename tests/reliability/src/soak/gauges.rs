//! Memory and descriptors over the course of a soak.

use anyhow::{Context, Result, ensure};
use sdevent_test_support::heap;

use crate::census;

#[derive(Default)]
pub(super) struct Gauges {
    heap: Vec<usize>,
    resident: Vec<usize>,
    descriptors: Vec<usize>,
}

impl Gauges {
    pub(super) fn read(&mut self) -> Result<()> {
        let status = std::fs::read_to_string("/proc/self/status")?;
        let resident = status
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
        self.resident
            .push(resident.context("no VmRSS")?.trim().parse()?);
        self.heap.push(heap::in_use() / 1024);
        self.descriptors.push(census::open_descriptors().len());
        Ok(())
    }

    pub(super) fn require_flat(&self) -> Result<()> {
        let heap = compare("heap in KiB", &self.heap, |early| early / 50 + 32);
        let descriptors = compare("open descriptors", &self.descriptors, |_| 4);
        if !is_sanitized() {
            compare("resident memory in KiB", &self.resident, |early| {
                early / 50 + 1024
            })?;
        }
        heap.and(descriptors)
    }
}

/// AddressSanitizer holds on to freed memory.
fn is_sanitized() -> bool {
    option_env!("RUSTFLAGS").is_some_and(|flags| flags.contains("sanitizer"))
}

/// The first quarter is for warming up. A leak raises the floor, which passing load does not.
fn compare(name: &str, readings: &[usize], slack: fn(usize) -> usize) -> Result<()> {
    let mut quarters = readings.chunks(readings.len().div_ceil(4));
    let (early, late) = quarters
        .nth(1)
        .zip(quarters.last())
        .context("too few readings")?;
    let range = |quarter: &[usize]| {
        quarter.iter().fold((usize::MAX, 0), |(low, high), &it| {
            (low.min(it), high.max(it))
        })
    };
    let (early, late) = (range(early), range(late));
    println!(
        "  {name:<28} {} to {} in the second quarter, {} to {} in the last",
        early.0, early.1, late.0, late.1
    );
    ensure!(late.0 <= early.0 + slack(early.0), "{name} grew");
    Ok(())
}
