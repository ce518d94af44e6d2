//! Turns matching wall-clock readings into instants, across gaps and repeated hours.

use std::iter;

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::expression::Calendar;

const MICROSECOND: SignedDuration = SignedDuration::from_micros(1);

impl Calendar {
    /// The first time strictly after `base`, or `None` if there is none.
    ///
    /// `local` is the zone to use unless the expression names its own; see
    /// [`local_zone`](crate::local_zone).
    pub fn next_after(&self, base: Timestamp, local: &TimeZone) -> Option<Timestamp> {
        next_after(self, base, self.zone().unwrap_or(local))
    }

    /// Every time after `base`, in order.
    pub fn times_after(
        &self,
        base: Timestamp,
        local: &TimeZone,
    ) -> impl Iterator<Item = Timestamp> + use<'_> {
        let local = local.clone();
        let next = move |&time: &Timestamp| self.next_after(time, &local);
        iter::successors(next(&base), next)
    }
}

/// The first time of `calendar` in `zone` that is strictly after `base`.
fn next_after(calendar: &Calendar, base: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let first_from = |reading| calendar.pattern.first_from(&calendar.terms, reading);
    let offset = zone.to_offset(base);
    let reading = offset.to_datetime(base);
    // Stepping the reading, not the instant, keeps a gap that starts a microsecond from now.
    let mut from = reading.checked_add(MICROSECOND).ok()?;

    if let AmbiguousOffset::Fold { before, after } = zone.to_ambiguous_timestamp(reading).offset() {
        let turn = change_after(zone, reading, before)?;
        let (repeat_start, repeat_end) = (after.to_datetime(turn), before.to_datetime(turn));
        let repeated_from = |from| first_from(from).filter(|&found| found < repeat_end);
        let is_first_pass = offset == before;
        if is_first_pass && let Some(found) = repeated_from(from) {
            return before.to_timestamp(found).ok();
        }
        if calendar.has_wildcard_hour()
            && let Some(found) = repeated_from(if is_first_pass { repeat_start } else { from })
        {
            return after.to_timestamp(found).ok();
        }
        from = repeat_end;
    }

    let found = first_from(from)?;
    match zone.to_ambiguous_timestamp(found).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            offset.to_timestamp(found).ok()
        }
        AmbiguousOffset::Gap { after, .. } => change_after(zone, found, after),
    }
}

/// The change of offset that makes `reading` ambiguous, given the greater of its two offsets.
fn change_after(zone: &TimeZone, reading: DateTime, greater: Offset) -> Option<Timestamp> {
    let earliest = greater.to_timestamp(reading).ok()?;
    let offset = zone.to_offset(earliest);
    let change = zone
        .following(earliest)
        .find(|change| change.offset() != offset)?;
    Some(change.timestamp())
}
