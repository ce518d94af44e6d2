//! Debian's systemd and journald, unmodified, with libsdevent as their loop.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::machine::{A_WHILE, Machine, Marks, eventually};

/// A started unit, stopped on drop.
struct Unit<'a>(&'a Machine, &'a str);

impl<'a> Unit<'a> {
    fn start(machine: &'a Machine, name: &'a str) -> Result<Self> {
        machine.run(&format!("systemctl start {name}"))?;
        Ok(Self(machine, name))
    }

    fn stop(&self) -> Result<String> {
        self.0.run(&format!("systemctl stop {}", self.1))
    }

    fn show(&self, property: &str) -> Result<String> {
        show(self.0, self.1, property)
    }
}

impl Drop for Unit<'_> {
    fn drop(&mut self) {
        self.stop().expect("stopping the unit");
    }
}

fn show(machine: &Machine, unit: &str, property: &str) -> Result<String> {
    machine.run(&format!(
        "systemctl show --value --property {property} {unit}"
    ))
}

/// The file whose code called libc to make the system call that the process sleeps in.
fn sleeps_in(pid: &str) -> Result<String> {
    let hex = |digits: &str| u64::from_str_radix(digits, 16);
    let call = fs::read_to_string(format!("/proc/{pid}/syscall"))?;
    // The line ends with the stack pointer and the program counter, unless it is "running".
    let Some(stack_pointer) = call.rsplit(" 0x").nth(1) else {
        return Ok(call);
    };
    let mut stack = [[0; 8]; 16];
    File::open(format!("/proc/{pid}/mem"))?
        .read_exact_at(stack.as_flattened_mut(), hex(stack_pointer)?)?;

    let maps = fs::read_to_string(format!("/proc/{pid}/maps"))?;
    let code = maps
        .lines()
        .filter(|mapping| mapping.contains(" r-xp ") && !mapping.contains("/libc.so"));
    for word in stack.map(u64::from_ne_bytes) {
        for mapping in code.clone() {
            let mut fields = mapping.split(['-', ' ']);
            let mut address = || anyhow::Ok(hex(fields.next().context("an address")?)?);
            if (address()?..address()?).contains(&word) {
                return Ok(mapping.rsplit('/').next().unwrap_or_default().to_owned());
            }
        }
    }
    Ok(call)
}

fn assert_served(pid: &str) -> Result<()> {
    eventually("libsdevent.so.0", || sleeps_in(pid))
}

guest_tests! {
    fn pid_1_and_journald_sleep_in_our_loop(machine) {
        assert_served("1")?;
        assert_served(&show(machine, "systemd-journald.service", "MainPID")?)
    }

    fn an_idle_pid_1_does_not_run(_machine) {
        // The file holds the time on a CPU, and the number of turns there.
        let usage = || fs::read_to_string("/proc/1/schedstat");
        eventually(true, || {
            let before = usage()?;
            thread::sleep(A_WHILE);
            Ok(usage()? == before)
        })
    }

    fn the_journal_keeps_every_line_in_order(machine) {
        let _chatter = Unit::start(machine, "chatter.service")?;
        let lines = machine.run("seq 300")?;
        eventually(lines, || machine.run("journalctl --identifier chatter --output cat"))
    }

    fn a_monotonic_timer_waits_and_then_repeats(machine) {
        let runs = Marks::new(machine, "repeating")?;
        let start = Instant::now();
        let _timer = Unit::start(machine, "repeating.timer")?;
        eventually(true, || Ok(runs.count()? >= 1))?;
        assert!(start.elapsed() >= Duration::from_secs(1));
        eventually(true, || Ok(runs.count()? >= 3))
    }

    fn a_calendar_timer_follows_the_clock_both_ways(machine) {
        let runs = Marks::new(machine, "noon")?;
        machine.set_clock("2040-06-01T11:59:57Z")?;
        let _timer = Unit::start(machine, "noon.timer")?;
        machine.set_clock("2040-06-01T11:00Z")?;
        runs.stay_at(0)?;
        machine.set_clock("2040-06-01T11:59:59Z")?;
        runs.reach(1)
    }

    fn a_timer_hears_of_changes_to_the_clock_and_the_zone(machine) {
        let runs = Marks::new(machine, "changes")?;
        let timer = Unit::start(machine, "changes.timer")?;
        machine.set_clock("2040-06-02T06:00Z")?;
        runs.reach(1)?;
        eventually("waiting", || timer.show("SubState"))?;
        machine.set_zone("Asia/Tokyo")?;
        runs.reach(2)
    }

    fn a_path_unit_sees_its_file_arrive(machine) {
        let runs = Marks::new(machine, "inbox")?;
        let _path = Unit::start(machine, "inbox.path")?;
        fs::create_dir("/run/draft")?;
        fs::write("/run/draft/inbox", "letter")?;
        runs.stay_at(0)?;
        fs::rename("/run/draft", "/run/spool")?;
        runs.reach(1)
    }

    fn a_failing_service_is_restarted_until_it_succeeds(machine) {
        let runs = Marks::new(machine, "flaky")?;
        let service = Unit::start(machine, "flaky.service")?;
        runs.reach(3)?;
        eventually("dead", || service.show("SubState"))?;
        runs.stay_at(3)
    }

    fn a_service_that_will_not_stop_is_killed(machine) {
        let runs = Marks::new(machine, "stubborn")?;
        let service = Unit::start(machine, "stubborn.service")?;
        runs.reach(1)?;
        service.stop()?;
        assert_eq!(service.show("Result")?, "timeout");
        Ok(())
    }

    fn the_watchdog_spares_a_live_loop_and_ends_a_stuck_one(machine) {
        let service = Unit::start(machine, "heartbeat.service")?;
        thread::sleep(Duration::from_secs(7));
        assert_eq!(service.show("SubState")?, "running");
        machine.run("systemctl kill --signal USR1 heartbeat.service")?;
        eventually("watchdog", || service.show("Result"))
    }

    fn a_timer_survives_reloading_and_executing_pid_1_anew(machine) {
        let runs = Marks::new(machine, "noon")?;
        let timer = Unit::start(machine, "noon.timer")?;
        machine.run("systemctl daemon-reload")?;
        machine.run("systemctl daemon-reexec")?;
        assert_eq!(timer.show("SubState")?, "waiting");
        assert_served("1")?;
        machine.set_clock("2040-06-01T12:00:01Z")?;
        runs.reach(1)
    }
}
