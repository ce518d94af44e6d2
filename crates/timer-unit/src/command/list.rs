//! `sdevent-timer list`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::common::{StateOption, rounded_distance};
use crate::control::messages::{Reply, Request, TimerRow};
use crate::span::TimeSpan;
use crate::zone::local_zone;

const HEADINGS: [&str; 8] = [
    "NEXT", "LEFT", "LAST", "DURATION", "RESULT", "STATE", "TIMER", "SERVICE",
];

#[derive(clap::Args)]
pub(super) struct List {
    #[command(flatten)]
    state: StateOption,
    /// Print an array with an object for each timer
    #[arg(long)]
    json: bool,
}

impl List {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let mut rows = Vec::new();
        for runner in self.state.runners()? {
            if let Reply::Timers(timers) = runner.ask(&Request::List)? {
                rows.extend(timers);
            }
        }
        rows.sort_by(|one, other| order(one).cmp(&order(other)));
        let mut out = BufWriter::new(io::stdout().lock());
        match self.json {
            true => writeln!(out, "{}", serde_json::to_string(&rows)?)?,
            false => print_table(&mut out, &rows, &local_zone()?)?,
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

fn order(row: &TimerRow) -> (Timestamp, &str) {
    (row.next.unwrap_or(Timestamp::MAX), &row.timer)
}

fn print_table(out: &mut impl Write, rows: &[TimerRow], zone: &TimeZone) -> io::Result<()> {
    let now = Timestamp::now();
    let mut table = vec![HEADINGS.map(str::to_owned)];
    table.extend(
        rows.iter()
            .map(|row| cells(row, now, zone).map(|cell| cell.unwrap_or_else(|| "-".into()))),
    );
    let width = |column: usize| {
        table
            .iter()
            .map(|cells| cells[column].chars().count())
            .max()
    };
    let widths: Vec<_> = (0..HEADINGS.len()).filter_map(width).collect();
    for cells in &table {
        let padded: Vec<_> = cells
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| format!("{cell:width$}"))
            .collect();
        writeln!(out, "{}", padded.join("  ").trim_end())?;
    }
    Ok(())
}

fn cells(row: &TimerRow, now: Timestamp, zone: &TimeZone) -> [Option<String>; 8] {
    let local = |time: Timestamp| {
        time.to_zoned_datetime(zone.clone())
            .strftime("%a %F %T %Z")
            .to_string()
    };
    let span = |seconds: f64| match seconds {
        ..60.0 => format!("{seconds:.3}s"),
        _ => TimeSpan::from_micros(seconds as u64 * 1_000_000).to_string(),
    };
    let left = |next: Timestamp| match next.duration_since(now).as_secs() {
        ..=0 => "now".to_owned(),
        _ => rounded_distance(now, next).to_string(),
    };
    let so_far = row
        .last
        .filter(|_| row.running)
        .map(|start| now.duration_since(start).as_secs_f64().max(0.0));
    let result = row
        .result
        .as_deref()
        .map(|result| match (result, row.status) {
            ("exit-code", Some(status)) => format!("exit-code {status}"),
            ("signal", Some(status)) => format!("signal {}", status.saturating_sub(128)),
            _ => result.to_owned(),
        });
    [
        row.next.map(local),
        row.next.map(left),
        row.last.map(local),
        row.duration.or(so_far).map(span),
        result,
        Some(row.state.clone()),
        Some(row.timer.clone()),
        Some(row.service.clone()),
    ]
}
