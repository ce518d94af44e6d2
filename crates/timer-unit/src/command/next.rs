//! `sdevent-timer next`.

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::common::{rounded_distance, say};
use crate::calendar::Calendar;
use crate::timer::{TimerUnit, Trigger};
use crate::zone::local_zone;

#[derive(clap::Args)]
pub(super) struct Next {
    /// Show the times after this one, such as 2025-01-01T00:00:00Z [default: now]
    #[arg(long, value_name = "RFC3339", value_parser = parse_time)]
    from: Option<Timestamp>,
    /// How many times to show
    #[arg(long, short = 'n', value_name = "N", default_value = "5")]
    count: NonZeroUsize,
    /// Print only the times, in UTC, or the word `never`
    #[arg(long)]
    utc: bool,
    /// A calendar expression such as 'Mon..Fri 03:00', or a unit
    #[arg(value_name = "EXPRESSION|FILE.timer")]
    what: PathBuf,
}

fn parse_time(text: &str) -> Result<Timestamp, String> {
    (text.parse()).map_err(|error| format!("write it like 2025-01-01T00:00:00Z ({error})"))
}

impl Next {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let (from, zone) = (self.from.unwrap_or_else(Timestamp::now), local_zone()?);
        match self.what.to_string_lossy().parse::<Calendar>() {
            Ok(calendar) => {
                let heading = [calendar.to_string()];
                self.print(&heading, calendar.times_after(from, &zone), from, &zone)?;
            }
            Err(_) if is_unit(&self.what) => {
                let unit = TimerUnit::load(&self.what)?.runnable()?;
                unit.warnings().iter().for_each(say);
                self.print(&describe(&unit), unit.times_from(from, &zone), from, &zone)?;
            }
            Err(error) => return Err(error).context("bad calendar expression"),
        }
        Ok(ExitCode::SUCCESS)
    }

    fn print(
        &self,
        heading: &[String],
        times: impl Iterator<Item = Timestamp>,
        from: Timestamp,
        zone: &TimeZone,
    ) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        if !self.utc {
            writeln!(out, "{}\n", heading.join("\n"))?;
        }
        let mut times = times.take(self.count.get()).peekable();
        if times.peek().is_none() {
            writeln!(out, "never")?;
        }
        for time in times {
            if self.utc {
                writeln!(out, "{time}")?;
            } else {
                let local = time.to_zoned_datetime(zone.clone());
                let wait = rounded_distance(from, time);
                writeln!(out, "{}  in {wait}", local.strftime("%a %F %T%.f %Z"))?;
            }
        }
        out.flush()
    }
}

fn is_unit(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "timer")
        || path.exists()
}

fn describe(unit: &TimerUnit) -> Vec<String> {
    let (triggers, settings) = (unit.triggers(), &unit.settings);
    let mut lines: Vec<_> = triggers.iter().map(Trigger::to_string).collect();
    if triggers
        .iter()
        .any(|trigger| matches!(trigger, Trigger::Monotonic(..)))
    {
        lines.push("This assumes that machine and timer start now, and jobs take no time.".into());
    }
    for (key, span) in [
        ("AccuracySec", settings.accuracy),
        ("RandomizedDelaySec", settings.randomized_delay),
        ("RandomizedOffsetSec", settings.randomized_offset),
    ] {
        if span.as_micros() > 1 {
            lines.push(format!("{key}= makes a run up to {span} later."));
        }
    }
    for (what, wanted) in [
        ("clock", settings.on_clock_change),
        ("zone", settings.on_timezone_change),
    ] {
        lines.extend(wanted.then(|| format!("It also runs when the {what} changes.")));
    }
    lines
}
