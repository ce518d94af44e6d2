//! `sdevent-timer run` while the real clock and zone change.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread;

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};

use crate::machine::{Machine, Marks, SECOND};

/// The running command. It is stopped on drop.
pub(crate) struct Runner(Child);

impl Runner {
    /// Runs one unit, whose job adds a line to `/run/{name}`.
    fn start(_: &Machine, name: &str, settings: &str) -> Result<Self> {
        let unit = format!("/tmp/{name}.timer");
        fs::write(&unit, format!("[Timer]\nAccuracySec=1ms\n{settings}\n"))?;
        let mut command = Command::new("sdevent-timer");
        command.args(["run", "--state-dir", "/tmp/stamps", &unit, "--"]);
        Self::spawn(command.args(["sh", "-c", r#"echo >> "/run/$0""#, name]))
    }

    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        let child = command
            .stderr(fs::File::create("/dev/console")?)
            .stdin(Stdio::null())
            .spawn()?;
        // The guest's clock counts instructions, so this is enough on any host.
        thread::sleep(SECOND);
        Ok(Self(child))
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).expect("signalling the command");
        let status = self.0.wait().expect("waiting for the command");
        assert!(
            status.success() || thread::panicking(),
            "it ended with {status}"
        );
    }
}

guest_tests! {
    fn a_step_over_many_elapses_runs_the_job_once(machine) {
        let runs = Marks::new(machine, "forward")?;
        let _runner = Runner::start(machine, "forward", "OnCalendar=12:00")?;
        runs.stay_at(0)?;
        machine.set_clock("2040-06-09T06:00Z")?;
        runs.stay_at(1)
    }

    fn a_step_back_postpones_the_job(machine) {
        let runs = Marks::new(machine, "back")?;
        let _runner = Runner::start(machine, "back", "OnCalendar=06:00:03")?;
        machine.set_clock("2040-06-01T05:59:55Z")?;
        runs.stay_at(0)?;
        runs.stay_at(1)
    }

    fn a_new_zone_moves_the_job(machine) {
        let runs = Marks::new(machine, "zone")?;
        let _runner = Runner::start(machine, "zone", "OnCalendar=12:00")?;
        machine.set_zone("America/New_York")?;
        runs.stay_at(0)?;
        machine.set_clock("2040-06-01T12:00Z")?;
        runs.stay_at(0)?;
        machine.set_clock("2040-06-01T15:59:58Z")?;
        runs.stay_at(1)
    }

    fn a_unit_can_ask_to_run_when_the_clock_or_the_zone_changes(machine) {
        let runs = Marks::new(machine, "either")?;
        let _runner = Runner::start(machine, "either", "OnClockChange=yes\nOnTimezoneChange=yes")?;
        runs.stay_at(0)?;
        machine.set_clock("2040-06-01T05:00Z")?;
        runs.stay_at(1)?;
        machine.set_zone("Asia/Tokyo")?;
        runs.stay_at(2)?;
        machine.set_zone("Etc/UTC")?;
        runs.stay_at(3)
    }

    fn a_persistent_unit_makes_up_once_for_runs_missed_while_down(machine) {
        let runs = Marks::new(machine, "missed")?;
        let start = || Runner::start(machine, "missed", "OnCalendar=12:00\nPersistent=yes");
        for (time, total) in [("01T11:59:58", 1), ("05T06:00", 2), ("05T07:00", 2)] {
            machine.set_clock(&format!("2040-06-{time}Z"))?;
            let _runner = start()?;
            runs.stay_at(total)?;
        }
        Ok(())
    }

    fn a_waking_unit_ends_a_suspend_and_a_plain_one_catches_up_once(machine) {
        let runs = [Marks::new(machine, "waking")?, Marks::new(machine, "plain")?];
        let _waking = Runner::start(machine, "waking", "OnCalendar=06:00:08\nWakeSystem=yes")?;
        let _plain = Runner::start(machine, "plain", "OnCalendar=06:00:04..05")?;
        machine.suspend()?;
        runs.iter().try_for_each(|runs| runs.stay_at(1))
    }
}
