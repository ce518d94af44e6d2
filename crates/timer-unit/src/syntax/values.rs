//! Kinds of value that several keys take.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use crate::hint;
use crate::parse_error::ParseError;

pub(crate) fn parse_boolean(text: &str) -> Result<bool, ParseError> {
    boolean(text).ok_or_else(|| {
        ParseError::new("it is no boolean")
            .with_hint("write `yes` or `no`".to_owned())
            .with_hint(hint::for_decoration(text, |bare| boolean(bare).is_some()))
    })
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 6]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_true = is_among(["yes", "true", "on", "1", "y", "t"]);
    (is_true || is_among(["no", "false", "off", "0", "n", "f"])).then_some(is_true)
}

pub(crate) fn parse_number<T>(text: &str, range: RangeInclusive<T>) -> Result<T, ParseError>
where
    T: FromStr + PartialOrd + Display,
{
    let number = |text: &str| text.parse().ok().filter(|number| range.contains(number));
    number(text).ok_or_else(|| {
        ParseError::new(format!(
            "it is no number from {} to {}",
            range.start(),
            range.end()
        ))
        .with_hint(hint::for_decoration(text, |bare| number(bare).is_some()))
    })
}

/// What `choices` has beside the word `text`.
pub(crate) fn parse_choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, ParseError> {
    let find = |text: &str| choices.iter().find(|(word, _)| *word == text);
    find(text).map(|&(_, value)| value).ok_or_else(|| {
        let words: Vec<_> = choices
            .iter()
            .map(|(word, _)| format!("`{word}`"))
            .collect();
        ParseError::new(format!("it is none of {}", words.join(", ")))
            .with_hint(hint::for_decoration(text, |bare| find(bare).is_some()))
    })
}

/// A number of bytes such as `512M` or `1.5G`, in powers of 1,024.
pub(crate) fn parse_size(text: &str) -> Result<u64, ParseError> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power = match &text[digits.len()..] {
        "" => Some(0),
        suffix => ["B", "K", "M", "G", "T", "P", "E"]
            .iter()
            .position(|known| *known == suffix),
    };
    let size = power.and_then(|power| {
        let (digits, unit) = (digits.trim_end(), 1_u64 << (10 * power));
        let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
        let fraction: f64 = format!("0{fraction}").parse().ok()?;
        let whole = whole.parse::<u64>().ok()?.checked_mul(unit)?;
        whole.checked_add((fraction * unit as f64) as u64)
    });
    size.ok_or_else(|| ParseError::new("it is no size such as `4096` or `512M`"))
}

pub(crate) fn parse_absolute_path(text: &str) -> Result<PathBuf, ParseError> {
    if text.starts_with('/') {
        return Ok(text.into());
    }
    let home = text
        .starts_with(['~', '$'])
        .then(|| "`%h` is the home folder".to_owned());
    Err(ParseError::new("the path must start with `/`")
        .with_hint(home)
        .with_hint(hint::for_decoration(text, |bare| bare.starts_with('/'))))
}
