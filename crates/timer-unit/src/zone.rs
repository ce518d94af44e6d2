//! Time zones: the machine's own, and those that expressions name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{env, fs};

use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{SignedDuration, Timestamp};

use crate::parse_error::{ParseError, Quoted};

/// `TZ` names no time zone.
#[derive(Debug, thiserror::Error)]
#[error("TZ={0} names no time zone; write a name such as Europe/Berlin or UTC")]
pub struct ZoneError(String);

const MACHINE_ZONE_FILE: &str = "/etc/localtime";

/// The local time zone as it is now: `TZ`, else `/etc/localtime`, else UTC.
///
/// # Errors
///
/// A `TZ` that names no zone is refused, since guessing would run every job at the wrong hour.
pub fn local_zone() -> Result<TimeZone, ZoneError> {
    let named = zone_by_name()?;
    let Some(Ok(bytes)) = local_zone_file().map(fs::read) else {
        return Ok(named);
    };
    // The file decides, not the name that it links to: another zone may be mounted over that.
    let from_file = |name| TimeZone::tzif(name, &bytes).ok();
    Ok(match named.iana_name().and_then(from_file) {
        Some(zone) if zone == named => named,
        _ => from_file("Local").unwrap_or(named),
    })
}

fn zone_by_name() -> Result<TimeZone, ZoneError> {
    let variable = zone_variable();
    // Unlike `try_system`, this keeps no answer from before the zone changed.
    let zone = TimeZone::try_system_with_tz_env(variable.as_ref().map(|tz| tz.as_encoded_bytes()));
    zone.or_else(|_| {
        let tz = variable.unwrap_or_default().display().to_string();
        match tz.strip_prefix(':').unwrap_or(&tz) {
            // `TZ=:/etc/localtime` is a common setting, even in images that lack the file.
            "" | MACHINE_ZONE_FILE => Ok(TimeZone::UTC),
            name => listed_zone(name).ok_or_else(|| ZoneError(tz.clone())),
        }
    })
}

/// `TZ`. A privileged program takes only a zone's name from its caller, never a file to open.
fn zone_variable() -> Option<OsString> {
    let is_listed = |tz: &str| listed_zone(tz.strip_prefix(':').unwrap_or(tz)).is_some();
    env::var_os("TZ").filter(|tz| !sdevent::is_privileged() || tz.to_str().is_some_and(is_listed))
}

/// The zone with this IANA name. Some systems leave out older names, such as `US/Eastern`.
fn listed_zone(name: &str) -> Option<TimeZone> {
    let zone = TimeZone::get(name).or_else(|_| TimeZoneDatabase::bundled().get(name));
    zone.ok()
}

/// The file that [`local_zone`] depends on, unless `TZ` names the zone itself.
pub(crate) fn local_zone_file() -> Option<PathBuf> {
    let Some(tz) = zone_variable() else {
        return Some(MACHINE_ZONE_FILE.into());
    };
    let path = tz.as_bytes().strip_prefix(b":").unwrap_or(tz.as_bytes());
    path.starts_with(b"/")
        .then(|| OsStr::from_bytes(path).into())
}

/// The zone that ends a calendar expression, with its name as it is printed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct NamedZone {
    pub(crate) name: Box<str>,
    pub(crate) rules: TimeZone,
}

impl NamedZone {
    pub(crate) fn utc() -> Self {
        Self {
            name: "UTC".into(),
            rules: TimeZone::UTC,
        }
    }

    /// Finds `UTC`, an IANA name, or an abbreviation of the local zone.
    pub(crate) fn parse(name: &str) -> Result<Self, ParseError> {
        if name.eq_ignore_ascii_case("UTC") {
            return Ok(Self::utc());
        }
        let listed = listed_zone(name);
        let spelling = listed.as_ref().and_then(TimeZone::iana_name);
        let hint = match (&listed, spelling) {
            (Some(rules), Some(spelling)) if spelling == name => {
                let (name, rules) = (name.into(), rules.clone());
                return Ok(Self { name, rules });
            }
            (_, Some(spelling)) => format!("write `{spelling}`"),
            (_, None) => "zones have names such as `Europe/Berlin` or `UTC`".to_owned(),
        };
        Self::local_abbreviated(name).ok_or_else(|| {
            ParseError::new(format!("{} is no time zone", Quoted(name))).with_hint(hint)
        })
    }

    fn local_abbreviated(name: &str) -> Option<Self> {
        const YEAR: SignedDuration = SignedDuration::from_hours(366 * 24);
        let (rules, now) = (local_zone().ok()?, Timestamp::now());
        let changes = rules.following(now).map(|change| change.timestamp());
        let known = (changes.take_while(|&time| time.duration_since(now) < YEAR))
            .chain([now])
            .any(|time| name.eq_ignore_ascii_case(rules.to_offset_info(time).abbreviation()));
        let name = name.to_ascii_uppercase().into();
        known.then_some(Self { name, rules })
    }
}
