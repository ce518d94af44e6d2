//! Turns a small file into text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The largest file read, in bytes.
pub(crate) const LARGEST_FILE: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum TextError {
    #[error("cannot read it: {0}")]
    Unreadable(io::Error),
    #[error("the file is over 1 MiB")]
    TooLarge,
    #[error("the file is not UTF-8 text: it has NUL bytes")]
    Binary,
}

pub(crate) fn read(path: &Path) -> Result<String, TextError> {
    // One byte past the limit tells that a file is too large, however large it is.
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes))
        .map_err(TextError::Unreadable)?;
    decode(&bytes).map(Cow::into_owned)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, TextError> {
    if bytes.len() > LARGEST_FILE {
        return Err(TextError::TooLarge);
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    match text.contains('\0') {
        true => Err(TextError::Binary),
        false => Ok(text),
    }
}

/// Whether decoding lost some of `value`. That does no harm in a comment, but does in a password.
pub(crate) fn is_garbled(value: &str) -> bool {
    value.contains(char::REPLACEMENT_CHARACTER)
}

/// Files joined with `cat` have a byte order mark in the middle.
pub(crate) fn is_blank(char: char) -> bool {
    char.is_whitespace() || char == '\u{feff}'
}
