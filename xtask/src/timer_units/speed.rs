//! Times `sdevent-timer` with many units, and with a job.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::project;

const ROUNDS: usize = 5;

pub(super) fn run(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo build --release --bin sdevent-timer").run()?;
    let program = project::target_dir().join("release/sdevent-timer");
    println!("Medians of {ROUNDS}:");
    for count in [10, 10_000] {
        let folder = tempfile::tempdir()?;
        write_units(folder.path(), count)?;
        let rounds = (0..ROUNDS).map(|_| measure(sh, &program, folder.path(), count));
        let rounds = rounds.collect::<Result<Vec<_>>>()?;
        let [first_list, list, job, stop, memory] = [0, 1, 2, 3, 4].map(|column| {
            let mut figures: Vec<_> = rounds.iter().map(|round| round[column]).collect();
            figures.sort_by(f64::total_cmp);
            figures[ROUNDS / 2]
        });
        println!(
            "{count} timers: start to list {first_list:.0} ms, list {list:.0} ms, \
             start --wait {job:.0} ms, stop {stop:.0} ms, {memory:.0} MB"
        );
    }
    Ok(())
}

/// Persistent timers with a service each. None is due while it is timed.
fn write_units(folder: &Path, count: usize) -> Result<()> {
    for number in 0..count {
        let (hour, minute) = (number / 60 % 24, number % 60);
        let timer = format!("[Timer]\nOnCalendar=2199-*-* {hour}:{minute}\nPersistent=yes\n");
        let service = format!(
            "[Unit]\nDescription=Job {number}\n\n[Service]\nType=oneshot\nNice=10\n\
             Environment=NAME=%N\nExecStart=true --job ${{NAME}}\n"
        );
        fs::write(folder.join(format!("job{number}.timer")), timer)?;
        fs::write(folder.join(format!("job{number}.service")), service)?;
    }
    Ok(())
}

/// Milliseconds for each step of a runner's life in a new state folder, and its megabytes.
fn measure(sh: &Shell, program: &Path, units: &Path, count: usize) -> Result<[f64; 5]> {
    let state = tempfile::tempdir()?;
    let _state = sh.push_env("XDG_STATE_HOME", state.path());
    let mut lap = Instant::now();
    let mut milliseconds = || {
        std::mem::replace(&mut lap, Instant::now())
            .elapsed()
            .as_secs_f64()
            * 1e3
    };
    let mut command = Command::new(program);
    command
        .arg("run")
        .arg(units)
        .env("XDG_STATE_HOME", state.path());
    let mut runner = command.stderr(Stdio::null()).spawn()?;

    let list = || cmd!(sh, "{program} list").quiet().ignore_stderr().read();
    let mut table = list();
    while table.is_err() && runner.try_wait()?.is_none() {
        std::thread::sleep(Duration::from_millis(1));
        table = list();
    }
    let first_list = milliseconds();
    let again = list();
    let second_list = milliseconds();
    let job = cmd!(sh, "{program} start --wait job0")
        .quiet()
        .ignore_stderr()
        .run();
    let job_time = milliseconds();

    let pid = runner.id().to_string();
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    cmd!(sh, "sh -c 'kill $0' {pid}").quiet().run()?;
    ensure!(runner.wait()?.success(), "the runner failed");
    let stop = milliseconds();

    job?;
    for table in [table?, again?] {
        ensure!(
            table.matches("waiting").count() == count,
            "timers are missing"
        );
    }
    let mut words = status
        .split_whitespace()
        .skip_while(|&word| word != "VmRSS:");
    let kilobytes: f64 = words.nth(1).context("no VmRSS")?.parse()?;
    Ok([first_list, second_list, job_time, stop, kilobytes / 1e3])
}
