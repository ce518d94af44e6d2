//! Pressure sources on the kernel's own files.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};
use sdevent::{EventLoop, Priority, Resource};

use crate::machine::{A_WHILE, Machine, PATIENCE};

const CGROUPS: &str = "/sys/fs/cgroup";

/// Moves the test into a new control group with one limit, and back on drop.
struct Group {
    folder: String,
    home: String,
}

impl Group {
    fn enter(_: &Machine, limit: (&str, &str)) -> Result<Self> {
        let home = fs::read_to_string("/proc/self/cgroup")?
            .trim()
            .replace("0::", CGROUPS);
        let folder = format!("{CGROUPS}/{}", limit.0.replace('.', "-"));
        fs::write(
            format!("{CGROUPS}/cgroup.subtree_control"),
            "+cpu +memory +io",
        )?;
        fs::create_dir(&folder)?;
        fs::write(format!("{folder}/{}", limit.0), limit.1)?;
        fs::write(format!("{folder}/cgroup.procs"), "0")?;
        Ok(Self { folder, home })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        fs::write(format!("{}/cgroup.procs", self.home), "0").expect("leaving the group");
        fs::remove_dir(&self.folder).expect("removing the group");
    }
}

/// Runs the loop until its source has reported, or `span` is over.
fn reports_within(ev: &EventLoop<bool>, span: Duration) -> Result<bool> {
    let (mut reported, end) = (false, Instant::now() + span);
    while !reported && let Some(left) = end.checked_duration_since(Instant::now()) {
        ev.run_once(&mut reported, Some(left))?;
    }
    Ok(reported)
}

/// The same from a host's loop, whose poll takes the kernel's event.
fn reports_to_host_within(ev: &EventLoop<bool>, span: Duration) -> Result<bool> {
    let (mut reported, end) = (false, Instant::now() + span);
    let mut polled = [PollFd::from_borrowed_fd(ev.fd()?, PollFlags::IN)];
    while !reported && let Some(left) = end.checked_duration_since(Instant::now()) {
        if !ev.prepare(&mut reported)? {
            poll(&mut polled, Some(&left.try_into()?))?;
            if !ev.wait(&mut reported, Some(Duration::ZERO))? {
                continue;
            }
        }
        ev.dispatch(&mut reported)?;
    }
    Ok(reported)
}

/// A source must be silent until `dd`, given `load`, runs into the group's `limit`, report, and fall silent again.
fn assert_reports(
    machine: &Machine,
    resource: Resource,
    limit: (&str, &str),
    load: &str,
) -> Result<()> {
    let _group = Group::enter(machine, limit)?;
    let ev = EventLoop::new()?;
    let _source =
        ev.pressure(resource)
            .priority(Priority::IMPORTANT)
            .attach(|reported, _, _| {
                *reported = true;
                Ok(())
            })?;
    assert!(!reports_within(&ev, A_WHILE)?, "a report without pressure");

    let mut load = Command::new("dd").args(load.split(' ')).spawn()?;
    let ways = [
        reports_within,
        reports_within,
        reports_to_host_within,
        reports_to_host_within,
    ];
    let reports = ways.map(|reports_within| reports_within(&ev, PATIENCE));
    load.kill()?;
    load.wait()?;
    assert!(
        reports.iter().all(|report| matches!(report, Ok(true))),
        "under pressure: {reports:?}"
    );

    // The last window may still hold a stall.
    reports_within(&ev, A_WHILE)?;
    assert!(
        !reports_within(&ev, A_WHILE)?,
        "a report after the pressure"
    );
    Ok(())
}

guest_tests! {
    fn cpu_pressure_is_reported_while_it_lasts(machine) {
        assert_reports(machine, Resource::Cpu, ("cpu.max", "5000 100000"), "if=/dev/zero of=/dev/null")
    }

    fn memory_pressure_is_reported_while_it_lasts(machine) {
        let load = "if=/dev/zero of=/dev/null bs=64M";
        assert_reports(machine, Resource::Memory, ("memory.high", "8M"), load)
    }

    fn io_pressure_is_reported_while_it_lasts(machine) {
        let limit = format!("{} riops=10", fs::read_to_string("/sys/block/nvme0n1/dev")?.trim());
        let load = "if=/dev/nvme0n1 of=/dev/null bs=4k iflag=direct";
        assert_reports(machine, Resource::Io, ("io.max", &limit), load)
    }
}
