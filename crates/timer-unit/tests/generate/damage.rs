//! Damage for any text.

use fastrand::Rng;

/// `text` with a few characters dropped, doubled, or replaced by one of `scraps`.
pub(crate) fn damaged(rng: &mut Rng, text: &str, scraps: &[&str]) -> String {
    let mut pieces: Vec<_> = text.split_inclusive(|_| true).collect();
    pieces.extend(text.is_empty().then_some(""));
    for _ in 0..[1, 1, 1, 2, 3][rng.usize(..5)] {
        let (at, scrap) = (rng.usize(..pieces.len()), scraps[rng.usize(..scraps.len())]);
        match rng.u8(..4) {
            0 => pieces[at] = "",
            1 => pieces[at] = scrap,
            2 => pieces.insert(at, pieces[at]),
            _ => pieces.insert(at, scrap),
        }
    }
    pieces.concat()
}

/// How many times the usual number of cases to try: `SDEVENT_TEST_SCALE`, or 1.
pub(crate) fn scale() -> u64 {
    std::env::var("SDEVENT_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}
