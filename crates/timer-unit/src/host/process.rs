//! What this process is allowed.

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::{Pid, Uid};

use super::facts::text_of;

/// Without `CAP_`, in the order of their numbers.
const CAPABILITIES: &str = "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID \
    SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER \
    SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE \
    SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN \
    SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE";

/// Whether it has the capability now. `None` if there is none of that name.
pub(crate) fn has_capability(name: &str) -> Option<bool> {
    is_in_set("CapEff:", name)
}

/// Whether it, or a program that it runs, could gain the capability.
pub(crate) fn could_have_capability(name: &str) -> Option<bool> {
    is_in_set("CapBnd:", name)
}

fn is_in_set(label: &str, name: &str) -> Option<bool> {
    let name = name.strip_prefix("CAP_")?;
    let number = CAPABILITIES.split(' ').position(|known| known == name)?;
    let status = text_of("/proc/self/status");
    let set = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix(label)?.trim(), 16).ok());
    // Without `/proc`, root is taken to have all.
    Some(set.map_or_else(|| Uid::effective().is_root(), |set| set >> number & 1 == 1))
}

/// How many processors it may run on.
pub(crate) fn cpu_count() -> usize {
    let count = |cpus: CpuSet| {
        (0..CpuSet::count())
            .filter(|&cpu| cpus.is_set(cpu) == Ok(true))
            .count()
    };
    sched_getaffinity(Pid::from_raw(0)).map_or(1, count)
}
