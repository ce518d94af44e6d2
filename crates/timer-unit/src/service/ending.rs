//! How a process can end, and the lists of endings in `SuccessExitStatus=` and its like.

use std::fmt;

use sdevent::Signal;

use crate::parse_error::{ParseError, Quoted};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Exited(u8),
    Killed(Signal),
}

/// The names of exit codes, from the LSB and `sysexits.h`, each list with its first code.
const NAMED_CODES: [(u8, &str); 2] = [
    (
        0,
        "SUCCESS FAILURE INVALIDARGUMENT NOTIMPLEMENTED NOPERMISSION NOTINSTALLED NOTCONFIGURED NOTRUNNING",
    ),
    (
        64,
        "USAGE DATAERR NOINPUT NOUSER NOHOST UNAVAILABLE SOFTWARE OSERR OSFILE CANTCREAT IOERR \
         TEMPFAIL PROTOCOL NOPERM CONFIG",
    ),
];

impl Ending {
    /// Adds the endings in `value` to `list`, or empties it.
    pub(super) fn extend_list(list: &mut Vec<Self>, value: &str) -> Result<(), ParseError> {
        if value.is_empty() {
            list.clear();
        }
        for word in value.split_whitespace() {
            let named = |&(first, names): &(u8, &str)| {
                Some(first + names.split(' ').position(|name| name == word)? as u8)
            };
            let code = word
                .parse()
                .ok()
                .or_else(|| NAMED_CODES.iter().find_map(named));
            list.push(
                code.map(Self::Exited)
                    .or_else(|| signal_named(word).map(Self::Killed))
                    .ok_or_else(|| {
                        ParseError::new(format!(
                            "{} is neither a status from 0 to 255 nor a signal",
                            Quoted(word)
                        ))
                    })?,
            );
        }
        Ok(())
    }

    /// As a shell has it in `$?`.
    pub(crate) fn shell_status(self) -> u8 {
        match self {
            Self::Exited(code) => code,
            Self::Killed(signal) => 128 + signal.as_raw() as u8,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exit status: {code}"),
            Self::Killed(signal) => write!(f, "signal: {} (SIG{signal})", signal.as_raw()),
        }
    }
}

fn signal_named(word: &str) -> Option<Signal> {
    let name = word.strip_prefix("SIG").unwrap_or(word);
    (1..=64)
        .filter_map(Signal::from_raw)
        .find(|signal| signal.to_string() == name)
}

pub(super) fn parse_signal(text: &str) -> Result<Signal, ParseError> {
    let signal = text
        .parse()
        .ok()
        .and_then(Signal::from_raw)
        .or_else(|| signal_named(text));
    let is_standard =
        |signal: &Signal| rustix::process::Signal::from_named_raw(signal.as_raw()).is_some();
    signal
        .filter(is_standard)
        .ok_or_else(|| ParseError::new("it is no standard signal such as `SIGINT`"))
}
