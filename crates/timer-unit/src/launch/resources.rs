//! A job's share of the machine: priorities and limits.

use std::fs;
use std::io::{self, ErrorKind};

use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;
use rustix::process::{self, Resource, Rlimit};
use sdevent::launch::{self, CpuPolicy, IoClass};

use super::order::{Failure, Stage};
use crate::service::process::{CPU_POLICIES, IO_CLASSES, ProcessSettings};
use crate::syntax::values::parse_choice;

pub(super) fn set_priorities(
    settings: &ProcessSettings,
    warn: &mut impl FnMut(String),
) -> Result<(), Failure> {
    // A container may seldom raise a priority. A job without it has less power, not more.
    let mut check = |stage: Stage, key: &str, outcome: io::Result<()>| match outcome {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            warn(format!("`{key}=` is not applied: {error}"));
            Ok(())
        }
        _ => outcome.map_err(stage.cannot(format_args!("apply `{key}=`"))),
    };
    if let Some(score) = settings.oom_score {
        check(
            Stage::OomScore,
            "OOMScoreAdjust",
            fs::write("/proc/self/oom_score_adj", score.to_string()),
        )?;
    }
    if let Some(nice) = settings.nice {
        check(
            Stage::Nice,
            "Nice",
            process::setpriority_process(None, nice).map_err(Into::into),
        )?;
    }
    if let Some(Ok(policy)) = settings
        .cpu_policy
        .as_ref()
        .map(|word| parse_choice(word, &CPU_POLICIES))
    {
        let priority = match policy {
            CpuPolicy::Fifo | CpuPolicy::RoundRobin => settings.cpu_priority.unwrap_or(1).max(1),
            _ => 0,
        };
        let outcome = launch::set_cpu_policy(policy, priority, settings.resets_cpu_policy_on_fork);
        check(Stage::CpuPolicy, "CPUSchedulingPolicy", outcome)?;
    }
    if settings.io_class.is_some() || settings.io_level.is_some() {
        let class = settings
            .io_class
            .as_ref()
            .and_then(|word| parse_choice(word, &IO_CLASSES).ok());
        let outcome = launch::set_io_priority(
            class.unwrap_or(IoClass::BestEffort),
            settings.io_level.unwrap_or(4),
        );
        check(Stage::IoPriority, "IOSchedulingClass", outcome)?;
    }
    if !settings.cpus.is_empty() {
        let mut cpus = CpuSet::new();
        settings
            .cpus
            .iter()
            .flat_map(|&(first, last)| first..=last)
            .try_for_each(|cpu| cpus.set(cpu))
            .and_then(|()| sched_setaffinity(Pid::from_raw(0), &cpus))
            .map_err(Stage::CpuAffinity.cannot("apply `CPUAffinity=`"))?;
    }
    Ok(())
}

pub(super) fn set_limits(
    settings: &ProcessSettings,
    open_files: Option<u64>,
    warn: &mut impl FnMut(String),
) -> Result<(), Failure> {
    let inherited = Rlimit {
        current: open_files,
        ..process::getrlimit(Resource::Nofile)
    };
    process::setrlimit(Resource::Nofile, inherited)
        .map_err(Stage::Limits.cannot("restore the limit on open files"))?;
    for (key, (resource, wanted)) in settings
        .limits
        .iter()
        .filter_map(|limit| Some((&limit.key, limit.for_kernel()?)))
    {
        let outcome = process::setrlimit(resource, wanted).or_else(|error| {
            // As under systemd, a limit that cannot be raised so far is raised as far as it can be.
            let ceiling = process::getrlimit(resource).maximum.ok_or(error)?;
            let capped =
                |bound: Option<u64>| Some(bound.map_or(ceiling, |bound| bound.min(ceiling)));
            warn(format!(
                "`{key}=` is capped at {ceiling}, the runner's own hard limit"
            ));
            process::setrlimit(
                resource,
                Rlimit {
                    current: capped(wanted.current),
                    maximum: capped(wanted.maximum),
                },
            )
        });
        outcome.map_err(Stage::Limits.cannot(format_args!("apply `{key}=`")))?;
    }
    Ok(())
}
