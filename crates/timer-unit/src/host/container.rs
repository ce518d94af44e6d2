//! Whether this is a container or a virtual machine, and since when.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;
use std::{env, fs, process};

use super::facts::{has_cpu_feature, kernel_release, text_of};

/// When the world that this process lives in began.
pub(crate) enum Boot {
    /// With the kernel.
    Machine,
    /// With the container's first process, this long after the kernel's start.
    Container(Duration),
    /// With this process, for all that can be told.
    ThisProcess,
}

pub(crate) fn boot() -> Boot {
    if shares_the_machines_processes() == Some(true) {
        return Boot::Machine;
    }
    // A `/proc` that was mounted outside the container tells of another process 1.
    let pid = process::id();
    let is_ours = fs::read_link("/proc/self").is_ok_and(|link| link == Path::new(&pid.to_string()));
    let start = (pid != 1 && is_ours).then(start_of_process_one).flatten();
    start.map_or(Boot::ThisProcess, Boot::Container)
}

/// Unknown without `/proc`.
fn shares_the_machines_processes() -> Option<bool> {
    /// The kernel gives its first PID namespace this inode.
    const FIRST_NAMESPACE: u64 = 0xEFFF_FFFC;
    match fs::metadata("/proc/self/ns/pid") {
        Ok(namespace) => Some(namespace.ino() == FIRST_NAMESPACE),
        // The kernel has no namespaces.
        Err(_) => Path::new("/proc/self").exists().then_some(true),
    }
}

fn start_of_process_one() -> Option<Duration> {
    // The start is the twentieth field after the program's name, which may hold anything.
    let status = text_of("/proc/1/stat");
    let ticks: u64 = status
        .rsplit_once(") ")?
        .1
        .split(' ')
        .nth(19)?
        .parse()
        .ok()?;
    let micros = ticks.checked_mul(1_000_000)? / rustix::param::clock_ticks_per_second();
    Some(Duration::from_micros(micros))
}

/// The kind of container, by systemd's name for it.
pub(crate) fn container() -> Option<String> {
    let exists = |path| Path::new(path).exists();
    let declared = [
        env::var("container").unwrap_or_default(),
        text_of("/run/systemd/container"),
    ];
    let found = [
        (exists("/run/.containerenv"), "podman"),
        (exists("/.dockerenv"), "docker"),
        (kernel_release().to_lowercase().contains("microsoft"), "wsl"),
        (
            shares_the_machines_processes() == Some(false),
            "container-other",
        ),
    ];
    let found = found
        .into_iter()
        .find_map(|(is, name)| is.then(|| name.to_owned()));
    declared
        .into_iter()
        .find(|name| !matches!(&**name, "" | "oci"))
        .or(found)
}

/// The kind of virtual machine, by systemd's name for it.
pub(crate) fn virtual_machine() -> Option<&'static str> {
    const VENDORS: [(&str, &str); 10] = [
        ("KVM", "kvm"),
        ("Amazon EC2", "amazon"),
        ("QEMU", "qemu"),
        ("VMware", "vmware"),
        ("VirtualBox", "oracle"),
        ("Xen", "xen"),
        ("Parallels", "parallels"),
        ("BHYVE", "bhyve"),
        ("Virtual Machine", "microsoft"),
        ("Google Compute Engine", "google"),
    ];
    let firmware =
        ["product_name", "sys_vendor"].map(|file| text_of(format!("/sys/class/dmi/id/{file}")));
    let is_named = |vendor| firmware.iter().any(|text| text.starts_with(vendor));
    let named = VENDORS
        .into_iter()
        .find_map(|(vendor, name)| is_named(vendor).then_some(name));
    let clocks = text_of("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    match named {
        None | Some("qemu") if clocks.contains("kvm-clock") => Some("kvm"),
        None if has_cpu_feature("hypervisor") => Some("vm-other"),
        _ => named,
    }
}

pub(crate) fn has_private_users() -> bool {
    let map = text_of("/proc/self/uid_map");
    !map.is_empty() && !map.split_whitespace().eq(["0", "0", "4294967295"])
}
