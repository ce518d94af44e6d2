//! The names and numbers of the machine and its system.

use std::fs;
use std::path::Path;

use crate::syntax::environment_file::EnvironmentFile;

/// The trimmed text of a small file. It is empty if the file cannot be read.
pub(crate) fn text_of(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(fs::read(path).unwrap_or_default().trim_ascii()).into_owned()
}

pub(crate) fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

pub(crate) fn short_host_name() -> String {
    host_name().split('.').next().unwrap_or_default().to_owned()
}

pub(crate) fn pretty_host_name() -> String {
    field(&text_of("/etc/machine-info"), "PRETTY_HOSTNAME").unwrap_or_else(short_host_name)
}

pub(crate) fn kernel_release() -> String {
    rustix::system::uname()
        .release()
        .to_string_lossy()
        .into_owned()
}

/// Most images have none.
pub(crate) fn machine_id() -> Option<String> {
    Some(text_of("/etc/machine-id")).filter(|id| !matches!(&**id, "" | "uninitialized"))
}

pub(crate) fn boot_id() -> Option<String> {
    Some(text_of("/proc/sys/kernel/random/boot_id").replace('-', "")).filter(|id| !id.is_empty())
}

/// A field of `os-release(5)`. It is empty if there is none.
pub(crate) fn os_release(name: &str) -> String {
    let mut texts = ["/etc/os-release", "/usr/lib/os-release"]
        .into_iter()
        .map(text_of);
    let text = texts.find(|text| !text.is_empty());
    text.and_then(|text| field(&text, name)).unwrap_or_default()
}

fn field(text: &str, name: &str) -> Option<String> {
    let mut variables = EnvironmentFile::parse(text).ok()?.variables.into_iter();
    variables
        .rfind(|(key, _)| key == name)
        .map(|(_, value)| value)
}

/// The processor's family, by systemd's name for it.
pub(crate) fn architecture() -> String {
    let system = rustix::system::uname();
    let machine = system.machine().to_string_lossy();
    match &*machine {
        "x86_64" => "x86-64",
        "i386" | "i486" | "i586" | "i686" => "x86",
        "aarch64" => "arm64",
        "aarch64_be" => "arm64-be",
        "ppc64le" => "ppc64-le",
        "mips" if cfg!(target_endian = "little") => "mips-le",
        "mips64" if cfg!(target_endian = "little") => "mips64-le",
        arm if arm.starts_with("arm") && arm.ends_with('b') => "arm-be",
        arm if arm.starts_with("arm") => "arm",
        other => other,
    }
    .to_owned()
}

/// Whether the first processor has this flag.
pub(crate) fn has_cpu_feature(feature: &str) -> bool {
    let info = text_of("/proc/cpuinfo");
    let mut lines = info.lines().filter_map(|line| line.split_once(':'));
    let flags = lines.find(|(name, _)| matches!(name.trim(), "flags" | "Features"));
    flags.is_some_and(|(_, flags)| {
        flags
            .split(' ')
            .any(|flag| flag.eq_ignore_ascii_case(feature))
    })
}
