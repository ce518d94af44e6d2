//! Brings the running timers in line with their files, at the start and at each reload.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::catalog::{Reading, is_masked};
use super::event::Listener;
use super::runs::Runs;
use crate::control::registration::Registration;
use crate::log::{Log, RUNNER};
use crate::unit_file::diagnostic::LoadError;

/// Why the files are being read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Start,
    Signal,
    /// Only what has changed is logged.
    Watch,
}

/// Refuses to start if a timer that was asked for by name does not load, or if none can run.
pub(super) fn vet_start(reading: &Reading, log: &Log, expects_changes: bool) -> Result<()> {
    let failures: Vec<_> = (reading.timers.iter())
        .filter_map(|(name, (listed, entry))| Some((name, listed, entry.as_ref().err()?)))
        .collect();
    let is_named_bad = failures
        .iter()
        .any(|(_, listed, error)| listed.is_named && !is_masked(error));
    let is_all_bad =
        !failures.is_empty() && failures.len() == reading.timers.len() && !expects_changes;
    if is_named_bad || is_all_bad || !reading.errors.is_empty() {
        reading
            .errors
            .iter()
            .for_each(|error| log.problems(RUNNER, error.diagnostics()));
        failures
            .iter()
            .for_each(|(name, _, error)| log.problems(name, error.diagnostics()));
        ensure!(
            is_named_bad || !reading.errors.is_empty(),
            "nothing was started, since no timer loads"
        );
        bail!("nothing was started, since not every unit loads");
    }
    Ok(())
}

pub(super) fn apply<S: Listener>(
    runs: &mut Runs<S>,
    mut reading: Reading,
    registration: Option<&Registration>,
    occasion: Occasion,
) -> Result<()> {
    let log = runs.cx.log.clone();
    reading
        .errors
        .iter()
        .for_each(|error| log.problems(RUNNER, error.diagnostics()));
    // A folder that cannot be listed may well still hold its timers.
    if reading.errors.is_empty() {
        let is_gone = |name: &&String| !reading.timers.contains_key(*name);
        for name in runs
            .timers
            .by_name
            .keys()
            .filter(is_gone)
            .cloned()
            .collect::<Vec<_>>()
        {
            runs.timers.take(&name);
            log.info(&name, "removed, since its file has gone");
        }
    }
    let known_failures = std::mem::take(&mut runs.timers.failures);
    for (name, (_, entry)) in &reading.timers {
        if let Err(error) = entry {
            if occasion != Occasion::Watch || known_failures.get(name) != Some(error) {
                report_failure(runs, name, error);
            }
            runs.timers.failures.insert(name.clone(), error.clone());
        }
    }
    reading.timers.retain(|_, (_, entry)| entry.is_ok());

    let names: BTreeSet<_> = reading
        .timers
        .keys()
        .chain(runs.timers.by_name.keys())
        .map(String::as_str)
        .collect();
    let claimed = registration
        .map(|registration| registration.claim(&names))
        .transpose();
    let failed = |error: &_| {
        log.warn(
            RUNNER,
            format_args!("cannot tell whether another runner has these timers: {error}"),
        )
    };
    for (name, pid) in claimed
        .inspect_err(failed)
        .ok()
        .flatten()
        .unwrap_or_default()
    {
        let cause =
            format!("another runner, process {pid}, already runs {name} with this state folder");
        ensure!(
            occasion != Occasion::Start,
            "{cause}; each job would run twice"
        );
        log.error(&name, cause);
        reading.timers.remove(&name);
    }

    let now = runs.timers.scheduler.now();
    for (name, entry) in reading
        .timers
        .into_iter()
        .filter_map(|(name, (_, entry))| Some((name, entry.ok()?)))
    {
        if occasion == Occasion::Watch && runs.timers.is_current(&entry) {
            continue;
        }
        let (is_new, is_running) = (
            !runs.timers.by_name.contains_key(&name),
            runs.is_running(&entry.task.service.name),
        );
        match (runs.timers.put(entry, now, is_running), occasion) {
            (Err(error), Occasion::Start) => bail!("cannot start {name}: {error}"),
            (Err(error), _) => log.error(&name, format_args!("cannot start it: {error}")),
            (Ok(()), Occasion::Start) => {}
            (Ok(()), _) => log.info(&name, if is_new { "added" } else { "reloaded" }),
        }
        runs.timers.log_next_elapse(&name);
    }
    if runs.timers.by_name.is_empty() && occasion != Occasion::Watch {
        log.warn(RUNNER, "there is no timer to run");
    }
    Ok(())
}

/// A slip in a file must not stop a job. A unit that is gone, or may no longer run, does stop.
fn report_failure<S: Listener>(runs: &mut Runs<S>, name: &str, error: &LoadError) {
    let (log, timers) = (&runs.cx.log, &mut runs.timers);
    if is_masked(error) {
        timers.take(name);
        let file = error.diagnostics()[0].path().display();
        return log.info(name, format_args!("not run, since {file} is masked"));
    }
    log.problems(name, error.diagnostics());
    if error.absence.is_none() && timers.by_name.contains_key(name) {
        log.info(name, "not reloaded; the old version stays");
        timers.log_next_elapse(name);
    } else if timers.take(name).is_some() {
        log.error(name, "removed, since it can no longer run");
    } else {
        log.error(name, "not started, since it does not load");
    }
}
