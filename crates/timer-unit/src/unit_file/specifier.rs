//! The `%` specifiers of `systemd.unit(5)`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::name::Name;
use crate::host::account::{Account, group_name};
use crate::host::facts;
use crate::host::folders::{self, BaseFolder};
use crate::parse_error::ParseError;
use crate::syntax::text::LARGEST_FILE;
use crate::syntax::words;

/// What the specifiers of one unit stand for.
pub(crate) struct Specifiers<'a> {
    pub(crate) name: Name<'a>,
    /// The unit's main file.
    pub(crate) file: &'a Path,
}

impl Specifiers<'_> {
    pub(crate) fn expand<'v>(&self, value: &'v str) -> Result<Cow<'v, str>, ParseError> {
        if !value.contains('%') {
            return Ok(value.into());
        }
        let (mut expanded, mut chars) = (String::new(), value.chars().peekable());
        while let Some(char) = chars.next() {
            // As in `100% sure`, a sign before anything else stands for itself.
            match chars
                .next_if(|&next| char == '%' && (next.is_ascii_alphanumeric() || next == '%'))
            {
                Some(letter) => expanded += &self.meaning(letter)?,
                None => expanded.push(char),
            }
            if expanded.len() > LARGEST_FILE {
                return Err(ParseError::new("the value expands to over 1 MiB"));
            }
        }
        Ok(expanded.into())
    }

    /// Splits `value` into words, and then expands each, so that a specifier never adds a word.
    pub(crate) fn expand_words(&self, value: &str) -> Result<Vec<String>, ParseError> {
        let words = words::split(value)?;
        words
            .iter()
            .map(|word| self.expand(&word.text).map(Cow::into_owned))
            .collect()
    }

    /// Whether this is a template, and `value` has a place for its instance.
    pub(crate) fn lack_instance_for(&self, value: &str) -> bool {
        self.name.is_template() && (value.contains("%i") || value.contains("%I"))
    }

    fn meaning(&self, letter: char) -> Result<String, ParseError> {
        let name = self.name;
        let instance = name.instance.unwrap_or_default();
        let last_part = name.prefix.rsplit('-').next().unwrap_or_default();
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let real_file = || {
            self.file
                .canonicalize()
                .unwrap_or_else(|_| self.file.into())
        };
        let lacking =
            |what| ParseError::new(format!("`%{letter}` needs a {what}, and there is none"));
        Ok(match letter {
            '%' => "%".to_owned(),
            'n' => name.whole.to_owned(),
            'N' => name.stem.to_owned(),
            'p' => name.prefix.to_owned(),
            'P' => unescaped(name.prefix)?,
            'i' => instance.to_owned(),
            'I' => unescaped(instance)?,
            'j' => last_part.to_owned(),
            'J' => unescaped(last_part)?,
            'f' => format!(
                "/{}",
                unescaped(name.instance.unwrap_or(name.prefix))?.trim_start_matches('/')
            ),
            'y' => text(real_file()),
            'Y' => text(real_file().parent().map(Path::to_owned).unwrap_or_default()),

            'u' => Account::own().name.clone(),
            'U' => Account::own().uid.to_string(),
            'g' => group_name(Account::own().gid),
            'G' => Account::own().gid.to_string(),
            'h' => text(Account::own().home.clone()),
            's' => text(Account::own().shell.clone()),

            't' => text(BaseFolder::Runtime.path()),
            'S' => text(BaseFolder::State.path()),
            'C' => text(BaseFolder::Cache.path()),
            'L' => text(BaseFolder::Logs.path()),
            'E' => text(BaseFolder::Configuration.path()),
            'D' => text(folders::shared_data()),
            'd' => text(
                BaseFolder::Runtime
                    .path()
                    .join("credentials")
                    .join(name.whole),
            ),
            'T' => text(folders::temporary("/tmp")),
            'V' => text(folders::temporary("/var/tmp")),

            'H' => facts::host_name(),
            'l' => facts::short_host_name(),
            'q' => facts::pretty_host_name(),
            'm' => facts::machine_id().ok_or_else(|| lacking("machine id"))?,
            'b' => facts::boot_id().ok_or_else(|| lacking("boot id"))?,
            'a' => facts::architecture(),
            'v' => facts::kernel_release(),
            'o' => facts::os_release("ID"),
            'w' => facts::os_release("VERSION_ID"),
            'W' => facts::os_release("VARIANT_ID"),
            'B' => facts::os_release("BUILD_ID"),
            'M' => facts::os_release("IMAGE_ID"),
            'A' => facts::os_release("IMAGE_VERSION"),
            _ => {
                return Err(ParseError::new(format!("`%{letter}` is no specifier"))
                    .with_hint("write `%%` for a percent sign".to_owned()));
            }
        })
    }
}

/// Undoes `systemd-escape`: `-` is a slash, and `\xHH` a byte.
fn unescaped(part: &str) -> Result<String, ParseError> {
    let part = part.replace('-', "/");
    let mut pieces = part.split("\\x");
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece
            .get(..2)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok())
        {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend("\\x".bytes().chain(piece.bytes())),
        }
    }
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'));
    text.ok_or_else(|| ParseError::new("the escapes in the unit's name are not UTF-8 text"))
}
