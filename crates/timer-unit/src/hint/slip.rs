//! Slips that any value or key can have: a misspelling, quotes, a trailing comment.

use crate::parse_error::Quoted;

/// Longer text is no slip of habit, and guessing would only delay its refusal.
pub(super) const LONGEST_HABIT: usize = 400;

/// The hint for a value that is right but for a trailing comment, quotes or a semicolon.
pub(crate) fn for_decoration(text: &str, is_valid: impl Fn(&str) -> bool) -> Option<String> {
    let bare = undecorated(text);
    if bare == text || !is_valid(bare) {
        return None;
    }
    let bare = Quoted(bare);
    Some(match uncommented(text).len() + 1 < text.len() {
        true => format!("a comment needs a line of its own, so write just {bare}"),
        false => format!("write just {bare}"),
    })
}

fn uncommented(text: &str) -> &str {
    text.split(['#', ';']).next().unwrap_or(text)
}

pub(super) fn undecorated(text: &str) -> &str {
    let is_quote = |char| matches!(char, '"' | '\'' | '“' | '”' | '‘' | '’');
    uncommented(text).trim().trim_matches(is_quote).trim()
}

/// The one of `names` that `word` most resembles, if any is close.
pub(crate) fn closest<'a>(word: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > LONGEST_HABIT {
        return None;
    }
    let word = word.to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase());
    (names.into_iter().map(|name| (likeness(name), name)))
        .filter(|&(likeness, _)| likeness >= 0.65)
        .reduce(|best, other| if other.0 > best.0 { other } else { best })
        .map(|(_, name)| name)
}
