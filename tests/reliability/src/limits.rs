//! Every scenario under the limits that services really meet, each in a process of its own.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::process::{Gid, Uid, geteuid};
use rustix::thread::{self, UnshareFlags};
use sdevent_test_support::process::stdout_of;
use syscalls::Sysno;

use crate::rig::Squeeze;
use crate::scenarios::Run;
use crate::{case, scenarios, seccomp};

/// Confines the process, and says what to do around each call.
type Confine = fn() -> Result<Squeeze>;

const LIMITS: &[(&str, Confine)] = &[
    ("no-descriptors", || Ok(Squeeze::SpareDescriptors(0))),
    ("one-descriptor", || Ok(Squeeze::SpareDescriptors(1))),
    ("two-descriptors", || Ok(Squeeze::SpareDescriptors(2))),
    ("closed-stdio", || Ok(Squeeze::ClosedStdio)),
    ("signal-bursts", || Ok(Squeeze::SignalBursts)),
    ("no-proc", hide_proc),
    ("unprivileged", drop_privileges),
    ("system-service", filter_calls),
];

/// These would never end if every iteration lacked descriptors. The loop's own tests lift the shortage.
const OPEN_AS_THEY_RUN: [&str; 2] = ["accept", "connect"];

/// Hands the filter's calls to the cases.
const ALLOWED_CALLS: &str = "SDEVENT_ALLOWED_CALLS";

pub(crate) fn check() -> Result<()> {
    let mut cases = Vec::new();
    for (limit, _) in LIMITS {
        cases.extend(
            scenarios::runs()
                .filter(|(scenario, _)| {
                    !(limit.contains("descriptor") && OPEN_AS_THEY_RUN.contains(scenario))
                })
                .map(|(scenario, driver)| format!("confine {scenario} {driver} {limit}")),
        );
    }
    let listing = stdout_of(Command::new("systemd-analyze").arg("syscall-filter"))?;
    let allowed = calls_in("@system-service", &listing).join(" ");
    let environment = [(ALLOWED_CALLS, &*allowed), case::NO_LEAK_SANITIZER];
    case::require_all_passed(&case::run_all(&cases, &environment)?)?;
    println!(
        "limits: {} cases under {} limits",
        cases.len(),
        LIMITS.len()
    );
    Ok(())
}

/// The members of a group are indented under it, and may be groups.
fn calls_in<'a>(group: &str, listing: &'a str) -> Vec<&'a str> {
    let from_group = listing.lines().skip_while(|line| *line != group).skip(1);
    let members = from_group
        .take_while(|line| line.starts_with(' '))
        .map(str::trim);
    let expand = |member: &'a str| match member.as_bytes() {
        [b'@', ..] => calls_in(member, listing),
        [b'#', ..] => Vec::new(),
        _ => vec![member],
    };
    members.flat_map(expand).collect()
}

pub(crate) fn run_case(scenario: &str, driver: &str, limit: &str) -> Result<()> {
    let (_, confine) = LIMITS
        .iter()
        .find(|(name, _)| *name == limit)
        .context("no such limit")?;
    let run = Run::new(scenario, driver, confine()?)?;
    run.heap_kept()?;
    run.keeping_at_most(0)
}

fn hide_proc() -> Result<Squeeze> {
    let (uid, gid) = (geteuid(), rustix::process::getegid());
    let mut namespaces = UnshareFlags::NEWNS;
    namespaces.set(UnshareFlags::NEWUSER, !uid.is_root());
    // SAFETY: the descriptor table stays as it is.
    unsafe { thread::unshare_unsafe(namespaces) }.context("cannot make a mount namespace")?;
    if !uid.is_root() {
        std::fs::write("/proc/self/setgroups", "deny")?;
        std::fs::write("/proc/self/uid_map", format!("{0} {0} 1", uid.as_raw()))?;
        std::fs::write("/proc/self/gid_map", format!("{0} {0} 1", gid.as_raw()))?;
    }
    // Without this, the mount would spread to the machine.
    mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )?;
    mount("tmpfs", "/proc", "tmpfs", MountFlags::empty(), None)?;
    // Before Linux 6.4, prctl cannot stand in for /proc/self/auxv.
    let refuse = libc::SECCOMP_RET_ERRNO | libc::EINVAL as u32;
    seccomp::install(&[Sysno::prctl], refuse, libc::SECCOMP_RET_ALLOW, 0)?;
    Ok(Squeeze::None)
}

fn drop_privileges() -> Result<Squeeze> {
    const NOBODY: u32 = 65534;
    if geteuid().is_root() {
        thread::set_thread_groups(&[])?;
        thread::set_thread_gid(Gid::from_raw(NOBODY))?;
        thread::set_thread_uid(Uid::from_raw(NOBODY))?;
    }
    Ok(Squeeze::None)
}

/// Any other call kills the process.
fn filter_calls() -> Result<Squeeze> {
    let names = std::env::var(ALLOWED_CALLS)
        .with_context(|| format!("${ALLOWED_CALLS} must list the calls"))?;
    // The rest are other architectures'.
    let calls: Vec<Sysno> = names
        .split(' ')
        .filter_map(|name| name.parse().ok())
        .collect();
    ensure!(
        !calls.contains(&Sysno::reboot),
        "the filter allows too much"
    );
    seccomp::install(
        &calls,
        libc::SECCOMP_RET_ALLOW,
        libc::SECCOMP_RET_KILL_PROCESS,
        0,
    )?;
    Ok(Squeeze::None)
}
