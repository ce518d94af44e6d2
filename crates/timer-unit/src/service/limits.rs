//! `LimitNOFILE=` and the other limits of `setrlimit(2)`.

use rustix::process::{Resource, Rlimit};
use serde::{Deserialize, Serialize};

use crate::parse_error::ParseError;
use crate::span::TimeSpan;
use crate::syntax::values::{parse_number, parse_size};

type Parser = fn(&str) -> Result<u64, ParseError>;

const LIMITS: [(&str, Resource, Parser); 16] = [
    ("LimitCPU", Resource::Cpu, seconds),
    ("LimitFSIZE", Resource::Fsize, parse_size),
    ("LimitDATA", Resource::Data, parse_size),
    ("LimitSTACK", Resource::Stack, parse_size),
    ("LimitCORE", Resource::Core, parse_size),
    ("LimitRSS", Resource::Rss, parse_size),
    ("LimitNOFILE", Resource::Nofile, count),
    ("LimitAS", Resource::As, parse_size),
    ("LimitNPROC", Resource::Nproc, count),
    ("LimitMEMLOCK", Resource::Memlock, parse_size),
    ("LimitLOCKS", Resource::Locks, count),
    ("LimitSIGPENDING", Resource::Sigpending, count),
    ("LimitMSGQUEUE", Resource::Msgqueue, parse_size),
    ("LimitNICE", Resource::Nice, nice),
    ("LimitRTPRIO", Resource::Rtprio, count),
    ("LimitRTTIME", Resource::Rttime, microseconds),
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub(crate) key: String,
    /// `None` is no limit.
    soft: Option<u64>,
    hard: Option<u64>,
}

impl Limit {
    pub(super) fn keys() -> impl Iterator<Item = &'static str> {
        LIMITS.iter().map(|&(key, ..)| key)
    }

    /// Reads `VALUE` or `SOFT:HARD`, if `key` is a limit.
    pub(super) fn parse(key: &str, value: &str) -> Result<Option<Self>, ParseError> {
        let Some((.., parse)) = LIMITS.iter().find(|(known, ..)| *known == key) else {
            return Ok(None);
        };
        let bound = |text| (text != "infinity").then(|| parse(text)).transpose();
        let (soft, hard) = value.split_once(':').unwrap_or((value, value));
        let (soft, hard) = (bound(soft)?, bound(hard)?);
        if soft.unwrap_or(u64::MAX) > hard.unwrap_or(u64::MAX) {
            return Err(ParseError::new("the soft limit is above the hard one"));
        }
        Ok(Some(Self {
            key: key.to_owned(),
            soft,
            hard,
        }))
    }

    pub(crate) fn for_kernel(&self) -> Option<(Resource, Rlimit)> {
        let &(_, resource, _) = LIMITS.iter().find(|(key, ..)| *key == self.key)?;
        Some((
            resource,
            Rlimit {
                current: self.soft,
                maximum: self.hard,
            },
        ))
    }
}

fn count(text: &str) -> Result<u64, ParseError> {
    parse_number(text, 0..=u64::MAX - 1)
}

fn seconds(text: &str) -> Result<u64, ParseError> {
    Ok(text.parse::<TimeSpan>()?.as_micros().div_ceil(1_000_000))
}

fn microseconds(text: &str) -> Result<u64, ParseError> {
    count(text).or_else(|_| Ok(text.parse::<TimeSpan>()?.as_micros()))
}

/// With a sign it is a nice value, and without one the kernel's own number.
fn nice(text: &str) -> Result<u64, ParseError> {
    match text.starts_with(['+', '-']) {
        true => Ok((20 - parse_number(text, -20..=19_i64)?).unsigned_abs()),
        false => parse_number(text, 0..=40),
    }
}
