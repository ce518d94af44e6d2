//! The same services under systemd and under `sdevent-timer`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::machine::{Machine, eventually};
use crate::timer_command::Runner;

const UNITS: &str = "/run/systemd/system";
const SEEN: &str = "/tmp/seen";
const STATE: &str = "--state-dir=/tmp/compared";

/// Records its arguments and its environment, less what is meant to differ.
const PROBE: &str = r#"#!/bin/sh
exec >> /tmp/seen
printf '[%s]' "$@"; echo
env | grep -vE '^(INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|TRIGGER_.*|LANG|PATH|MAINPID|MONITOR_INVOCATION_ID)=' | sort
echo "$(id) in $(pwd), umask $(umask)${MAINPID:+, beside its main process}"
"#;

/// After each `== NAME`, the lines of a `Type=oneshot` service.
const SERVICES: &str = include_str!("compared.services");

fn install(machine: &Machine) -> Result<Vec<String>> {
    fs::write(
        "/etc/passwd",
        "root:x:0:0::/root:/bin/sh\nworker:x:700:700::/tmp/worker:/bin/ash\n",
    )?;
    fs::write(
        "/etc/group",
        "root:x:0:\nworker:x:700:\nstaff:x:701:worker\nguests:x:702:\n",
    )?;
    fs::create_dir_all("/tmp/worker")?;
    fs::create_dir_all("/var/tmp")?;
    fs::write("/usr/bin/probe", PROBE)?;
    fs::set_permissions("/usr/bin/probe", fs::Permissions::from_mode(0o755))?;
    fs::write("/tmp/compared.env", include_str!("compared.env"))?;

    let mut names = Vec::new();
    fs::create_dir_all(UNITS)?;
    for service in SERVICES.split("\n== ").skip(1) {
        let (name, lines) = service.split_once('\n').unwrap_or_default();
        fs::write(
            format!("{UNITS}/{name}.service"),
            format!("[Service]\nType=oneshot\n{lines}"),
        )?;
        fs::write(
            format!("{UNITS}/{name}.timer"),
            "[Timer]\nOnCalendar=2199-1-1\n",
        )?;
        names.extend((!name.starts_with("handler")).then(|| name.to_owned()));
    }
    machine.run("systemctl daemon-reload")?;
    Ok(names)
}

fn start_runner() -> Result<Runner> {
    let mut command = Command::new("sdevent-timer");
    // Jobs inherit the runner's environment, and systemd's have next to none.
    Runner::spawn(command.args(["run", STATE, UNITS]).env_clear())
}

/// What a service's commands saw, and its result. `run` runs it to its end and returns that.
fn observe(machine: &Machine, run: impl FnOnce() -> Result<String>) -> Result<String> {
    machine.run(
        "rm -rf /var/lib/compared /var/cache/compared /var/log/compared /etc/compared /tmp/out",
    )?;
    fs::write(SEEN, "")?;
    fs::set_permissions(SEEN, fs::Permissions::from_mode(0o666))?;
    let result = run()?;
    // Anything that follows the service gets its turn.
    std::thread::sleep(crate::machine::SECOND);
    let is_tidy = !fs::exists("/run/compared")?;
    Ok(format!(
        "{}result {result}, tidy {is_tidy}",
        fs::read_to_string(SEEN)?
    ))
}

fn under_systemd(machine: &Machine, name: &str) -> Result<String> {
    // It fails if the service does.
    let _ = machine.run(&format!("systemctl start {name}.service"));
    let show = |property| {
        machine.run(&format!(
            "systemctl show --value -p {property} {name}.service"
        ))
    };
    eventually(true, || {
        Ok(matches!(&*show("SubState")?, "dead" | "failed"))
    })?;
    show("Result")
}

fn under_runner(machine: &Machine, name: &str) -> Result<String> {
    let _ = machine.run(&format!("sdevent-timer start {STATE} --wait {name}"));
    let rows: Vec<serde_json::Value> =
        serde_json::from_str(&machine.run(&format!("sdevent-timer list {STATE} --json"))?)?;
    let row = rows
        .iter()
        .find(|row| row["service"] == format!("{name}.service"));
    Ok(
        match row
            .and_then(|row| row["result"].as_str())
            .unwrap_or_default()
        {
            // systemd has no result for a service that it has passed over.
            "condition" | "exec-condition" | "assert" => "success".to_owned(),
            result => result.to_owned(),
        },
    )
}

guest_tests! {
    fn services_see_and_do_the_same_as_under_systemd(machine) {
        let names = install(machine)?;
        let _runner = start_runner()?;
        let mut differences = String::new();
        for name in &names {
            let theirs = observe(machine, || under_systemd(machine, name))?;
            let ours = observe(machine, || under_runner(machine, name))?;
            let is_as_meant = theirs.contains("uid=") != name.starts_with("never");
            if ours != theirs || !is_as_meant {
                differences += &format!("\n== {name} under systemd\n{theirs}\n== and here\n{ours}\n");
                differences += &machine.run(&format!("journalctl -qo cat -u {name}.service"))?;
            }
        }
        ensure!(names.len() > 20 && differences.is_empty(), "{differences}");
        Ok(())
    }

    fn users_keep_to_their_own_runners_and_their_own_power(machine) {
        install(machine)?;
        let as_worker = |arguments: &[&str]| {
            let mut command = Command::new("sdevent-timer");
            let output = command.args(arguments).uid(700).gid(700).stdin(Stdio::null()).output()?;
            ensure!(output.status.code() == Some(1), "{output:?}");
            Ok(String::from_utf8(output.stderr)?)
        };
        let _runner = start_runner()?;
        for mode in ["700", "777"] {
            machine.run(&format!("chmod -R {mode} /tmp/compared/runners"))?;
            for request in [&["list", STATE][..], &["start", STATE, "user"]] {
                let refusal = as_worker(request)?;
                ensure!(refusal.contains("own user and root"), "{refusal}");
            }
        }
        machine.run("chmod 700 /tmp/compared/runners")?;
        let refusal = as_worker(&["run", STATE, UNITS])?;
        ensure!(refusal.contains("another user's runner"), "{refusal}");
        let refusal = as_worker(&["run", &format!("{UNITS}/as-root.timer")])?;
        ensure!(refusal.contains("lacks the privilege"), "{refusal}");
        Ok(())
    }
}
