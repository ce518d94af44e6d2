//! Boots Debian's systemd on libsdevent in a virtual machine, and runs `tests/vm` inside.

mod debian;
mod image;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use self::debian::Debian;
use self::image::Image;
use crate::project;

/// Only a hang reaches this, however busy the host.
const PATIENCE: &str = "5m";

/// The guest's tests run only if they find `sdevent.vm` here. The last two stop a crashed machine.
const KERNEL_ARGUMENTS: &str = "sdevent.vm console=ttyS0 quiet no_timer_check mitigations=off \
    rdinit=/usr/lib/systemd/systemd systemd.unit=guest-tests.service systemd.show_status=no \
    systemd.crash_reboot panic=-1";

/// The clocks count instructions and skip idle time, so no result depends on the host's load.
/// The disk holds nothing, and is there to make I/O pressure.
const HARDWARE: &str = "-accel tcg -icount shift=0,sleep=off -m 512 \
    -nodefaults -nic none -display none -no-reboot \
    -blockdev null-co,node-name=zeroes,read-zeroes=on \
    -device nvme,drive=zeroes,serial=zeroes";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only the tests whose names contain this.
    filter: Option<String>,
}

pub(crate) fn run(sh: &Shell, options: Options) -> Result<()> {
    let debian = Debian::fetch(sh)?;
    let folder = project::target_dir().join("vm");
    sh.remove_path(&folder)?;

    let image = Image::new(sh, folder.join("root"), &debian)?;
    image.add_program(&project::release_library(sh)?, "usr/lib/libsdevent.so.0")?;
    image.write("etc/ld.so.preload", "/usr/lib/libsdevent.so.0\n")?;
    for (name, program) in build_guest_programs(sh)? {
        image.add_program(&program, &format!("usr/bin/{name}"))?;
    }
    image.add_folder(
        &project::root().join("tests/vm/units"),
        "etc/systemd/system",
    )?;
    let filter = options.filter.unwrap_or_default();
    image.write("etc/test-filter", &format!("FILTER={filter}\n"))?;
    image.pack(&folder.join("initramfs"))?;

    boot(sh, &debian.kernel, &folder)
}

/// The names and files of the guest's tests and of the programs that they start.
fn build_guest_programs(sh: &Shell) -> Result<Vec<(String, PathBuf)>> {
    let targets =
        "--test guest --test in_process --test own_process --bin heartbeat --bin sdevent-timer"
            .split_whitespace();
    let messages = cmd!(
        sh,
        "cargo build {targets...} --message-format json-render-diagnostics"
    )
    .read()?;
    let mut programs = Vec::new();
    for line in messages.lines() {
        let message: serde_json::Value = serde_json::from_str(line)?;
        if let (Some(name), Some(file)) = (
            message["target"]["name"].as_str(),
            message["executable"].as_str(),
        ) {
            programs.push((name.into(), file.into()));
        }
    }
    Ok(programs)
}

/// Runs the machine until it stops, and judges what it wrote to its two serial ports.
fn boot(sh: &Shell, kernel: &Path, folder: &Path) -> Result<()> {
    let _inside = sh.push_dir(folder);
    let stopped = cmd!(sh, "timeout --foreground {PATIENCE} qemu-system-x86_64")
        .args(HARDWARE.split_whitespace())
        .args(["-serial", "file:console", "-serial", "file:report"])
        .arg("-kernel")
        .arg(kernel)
        .args(["-initrd", "initramfs", "-append", KERNEL_ARGUMENTS])
        .run();
    let read = |name| {
        let bytes = fs::read(folder.join(name))
            .context("the machine did not start; it needs qemu-system-x86")?;
        anyhow::Ok(String::from_utf8_lossy(&bytes).replace('\r', ""))
    };
    let (console, report) = (read("console")?, read("report")?);
    print!("{report}");
    stopped.with_context(|| format!("the machine did not stop. Its console:\n{console}"))?;
    // The guest powers off if its tests pass, and restarts after any failure.
    ensure!(
        console.contains("reboot: Power down"),
        "the guest failed. Its console:\n{console}"
    );
    ensure!(report.contains("... ok"), "no test matches the filter");
    Ok(())
}
