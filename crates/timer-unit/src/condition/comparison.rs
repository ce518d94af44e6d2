//! Comparisons such as `>=5.10`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use glob::Pattern;

/// Each operator, with the orders that satisfy it. The longer come first.
const OPERATORS: [(&str, &[Ordering]); 8] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<>", &[Less, Greater]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("=", &[Equal]),
];

/// The orders that the operator at the start of `text` accepts, and what follows it.
pub(super) fn take_operator(text: &str) -> Option<(&'static [Ordering], &str)> {
    OPERATORS
        .iter()
        .find_map(|&(sign, orders)| Some((orders, text.strip_prefix(sign)?.trim_start())))
}

/// Whether `version` satisfies `expression`, which is a comparison or else a pattern.
pub(super) fn version_satisfies(version: &str, expression: &str) -> bool {
    if let Some(pattern) = expression.strip_prefix("!$=") {
        return !matches_pattern(version, pattern.trim_start());
    }
    match take_operator(expression) {
        Some((orders, other)) => orders.contains(&parts(version).cmp(&parts(other))),
        None => matches_pattern(version, expression.trim_start_matches("$=").trim_start()),
    }
}

pub(super) fn matches_pattern(text: &str, pattern: &str) -> bool {
    Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(text))
}

/// The runs of digits and of letters, so that 5.10 sorts after 5.9, and a number after a word.
fn parts(version: &str) -> Vec<(Option<u64>, &[u8])> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    let runs = version
        .as_bytes()
        .chunk_by(|left, right| class(left) == class(right));
    runs.filter(|run| run[0].is_ascii_alphanumeric())
        .map(|run| match String::from_utf8_lossy(run).parse() {
            Ok(number) => (Some(number), &run[..0]),
            Err(_) => (None, run),
        })
        .collect()
}
