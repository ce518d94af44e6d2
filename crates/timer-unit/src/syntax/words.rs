//! Splits a value into words, with the quotes and escapes of `systemd.syntax(7)`.

use crate::parse_error::{ParseError, Quoted};

pub(crate) struct Word<'a> {
    /// With its quotes and backslashes.
    pub(crate) written: &'a str,
    pub(crate) text: String,
}

/// The words of a setting's value. An unknown escape keeps its backslash.
pub(crate) fn split(value: &str) -> Result<Vec<Word<'_>>, ParseError> {
    let (mut words, mut rest) = (Vec::new(), value.trim_ascii_start());
    while !rest.is_empty() {
        let (bytes, length, open_quote) = first_word(rest.as_bytes(), c_escape);
        let (written, after) = rest.split_at(length);
        if let Some(quote) = open_quote {
            let (quote, written) = (char::from(quote), Quoted(written));
            return Err(ParseError::new(format!(
                "the {quote} in {written} is not closed"
            )));
        }
        let text = String::from_utf8(bytes).map_err(|_| {
            ParseError::new(format!("the escapes in {} are not UTF-8", Quoted(written)))
        })?;
        words.push(Word { written, text });
        rest = after.trim_ascii_start();
    }
    Ok(words)
}

/// The words of a variable's value. A backslash protects any byte, and no quote need be closed.
pub(crate) fn split_variable(value: &[u8]) -> Vec<Vec<u8>> {
    let (mut words, mut rest) = (Vec::new(), value.trim_ascii_start());
    while !rest.is_empty() {
        let (word, length, _) = first_word(rest, |after, word| {
            word.extend(after.first());
            after.len().min(1)
        });
        words.push(word);
        rest = rest[length..].trim_ascii_start();
    }
    words
}

/// The word that starts `text`, how many bytes it takes up, and any quote that it leaves open.
///
/// `unescape` gets what follows a backslash, adds to the word, and returns how much it has used.
fn first_word(
    text: &[u8],
    unescape: impl Fn(&[u8], &mut Vec<u8>) -> usize,
) -> (Vec<u8>, usize, Option<u8>) {
    let (mut word, mut at, mut quote) = (Vec::new(), 0, None);
    while let Some(&byte) = text.get(at) {
        match (byte, quote) {
            (b'\\', _) => at += unescape(&text[at + 1..], &mut word),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            (_, None) if byte.is_ascii_whitespace() => break,
            _ => word.push(byte),
        }
        at += 1;
    }
    (word, at, quote)
}

fn c_escape(after: &[u8], word: &mut Vec<u8>) -> usize {
    let Some(&letter) = after.first() else {
        word.push(b'\\');
        return 0;
    };
    let simple = b"abfnrtvs\\\"'".iter().position(|&known| known == letter);
    if let Some(index) = simple {
        word.push(b"\x07\x08\x0c\n\r\t\x0b \\\"'"[index]);
        return 1;
    }
    let (digits, radix) = match letter {
        b'x' => (1..3, 16),
        b'u' => (1..5, 16),
        b'U' => (1..9, 16),
        _ => (0..3, 8),
    };
    let length = digits.end;
    let number = after.get(digits).and_then(|digits| {
        digits.iter().try_fold(0, |number: u32, &digit| {
            Some(number * radix + char::from(digit).to_digit(radix)?)
        })
    });
    // A NUL would cut the word short.
    let bytes = number
        .filter(|&number| number != 0)
        .and_then(|number| match letter {
            b'u' | b'U' => char::from_u32(number).map(|char| char.to_string().into_bytes()),
            _ => u8::try_from(number).ok().map(|byte| vec![byte]),
        });
    let (bytes, length) = bytes.map_or((vec![b'\\', letter], 1), |bytes| (bytes, length));
    word.extend(bytes);
    length
}
