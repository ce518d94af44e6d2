//! The tests of the machine and of this process.

use std::cmp::Ordering::{Equal, Greater};
use std::env;
use std::path::Path;

use super::comparison::{matches_pattern, take_operator, version_satisfies};
use crate::host::account::{Account, find_group, path_in};
use crate::host::container::{container, has_private_users, virtual_machine};
use crate::host::facts::{self, text_of};
use crate::host::files::matching;
use crate::host::process::{could_have_capability, cpu_count};
use crate::parse_error::ParseError;
use crate::syntax::values::{boolean, parse_boolean, parse_choice, parse_number, parse_size};
use crate::syntax::words;

type Outcome = Result<bool, ParseError>;
type Test = fn(&str) -> Outcome;

pub(super) const TESTS: [(&str, Test); 23] = [
    ("ACPower", |wanted| {
        Ok(parse_boolean(wanted)? == is_on_mains())
    }),
    ("Architecture", |name| {
        Ok(name == "native" || name == facts::architecture())
    }),
    ("Capability", capability),
    ("ControlGroupController", control_groups),
    ("CPUFeature", |feature| Ok(facts::has_cpu_feature(feature))),
    ("CPUPressure", |limit| pressure("cpu", limit)),
    ("CPUs", cpus),
    ("Credential", |name| {
        Ok(path_in("CREDENTIALS_DIRECTORY").is_some_and(|folder| folder.join(name).exists()))
    }),
    ("Environment", environment),
    ("Firmware", firmware),
    // Only systemd could have found this to be the first boot.
    ("FirstBoot", |wanted| Ok(!parse_boolean(wanted)?)),
    ("Group", group),
    ("Host", host),
    ("IOPressure", |limit| pressure("io", limit)),
    ("KernelCommandLine", kernel_command_line),
    ("KernelModuleLoaded", |name| {
        Ok(exists(&format!("/sys/module/{}", name.replace('-', "_"))))
    }),
    ("KernelVersion", kernel_version),
    ("Memory", memory),
    ("MemoryPressure", |limit| pressure("memory", limit)),
    ("OSRelease", os_release),
    ("Security", security),
    ("User", user),
    ("Virtualization", virtualization),
];

fn exists(path: &str) -> bool {
    Path::new(path).exists()
}

/// A machine that knows of no battery in use is on mains.
fn is_on_mains() -> bool {
    let supplies = matching(Path::new("/sys/class/power_supply/*"));
    let says = |supply: &Path, file, text| text_of(supply.join(file)) == text;
    supplies
        .iter()
        .any(|supply| says(supply, "online", "1") && !says(supply, "type", "Battery"))
        || !supplies
            .iter()
            .any(|supply| says(supply, "status", "Discharging") && !says(supply, "scope", "Device"))
}

fn capability(name: &str) -> Outcome {
    could_have_capability(&name.to_uppercase())
        .ok_or_else(|| ParseError::new("it is no capability such as `CAP_SYS_ADMIN`"))
}

fn control_groups(wanted: &str) -> Outcome {
    const LIST: &str = "/sys/fs/cgroup/cgroup.controllers";
    let controllers = text_of(LIST);
    Ok(wanted.split_whitespace().all(|name| match name {
        "v2" => exists(LIST),
        "v1" => !exists(LIST),
        _ if exists(LIST) => controllers.split(' ').any(|controller| controller == name),
        _ => exists(&format!("/sys/fs/cgroup/{name}")),
    }))
}

/// Whether the whole machine's pressure is within a limit such as `20%/1min`.
fn pressure(resource: &str, limit: &str) -> Outcome {
    let (percent, window) = limit.split_once('/').unwrap_or((limit, "5min"));
    let field = parse_choice(
        window,
        &[("10sec", "avg10="), ("1min", "avg60="), ("5min", "avg300=")],
    )?;
    let percent = parse_number(percent.trim_end_matches('%'), 0.0..=100.0)?;
    // The last line is `full` where the kernel has it, but that is always zero for processors.
    let report = text_of(format!("/proc/pressure/{resource}"));
    let mut figures = report
        .split_whitespace()
        .filter_map(|word| word.strip_prefix(field)?.parse::<f64>().ok());
    let figure = if resource == "cpu" {
        figures.next()
    } else {
        figures.next_back()
    };
    Ok(figure.is_none_or(|figure| figure <= percent))
}

fn cpus(expression: &str) -> Outcome {
    compare(cpu_count() as u64, expression, |text| {
        parse_number(text, 0..=u64::MAX)
    })
}

fn memory(expression: &str) -> Outcome {
    let info = rustix::system::sysinfo();
    let installed = (info.totalram as u128 * u128::from(info.mem_unit)) as u64;
    let allowed = text_of("/sys/fs/cgroup/memory.max")
        .parse()
        .unwrap_or(u64::MAX);
    compare(installed.min(allowed), expression, parse_size)
}

fn compare(actual: u64, expression: &str, parse: fn(&str) -> Result<u64, ParseError>) -> Outcome {
    let (orders, number) = take_operator(expression).unwrap_or((&[Greater, Equal], expression));
    Ok(orders.contains(&actual.cmp(&parse(number)?)))
}

/// Whether `assignment` is `wanted`, or gives any value to the name `wanted`.
fn is_or_sets(assignment: &[u8], wanted: &str) -> bool {
    let rest = assignment.strip_prefix(wanted.as_bytes());
    rest.is_some_and(|rest| rest.is_empty() || !wanted.contains('=') && rest.starts_with(b"="))
}

fn environment(wanted: &str) -> Outcome {
    Ok(env::vars_os().any(|(name, value)| {
        is_or_sets(
            &[name.as_encoded_bytes(), value.as_encoded_bytes()].join(&b'='),
            wanted,
        )
    }))
}

fn kernel_command_line(wanted: &str) -> Outcome {
    // A container's kernel was not started for it.
    let line = match container() {
        Some(_) => text_of("/proc/1/cmdline").replace('\0', " "),
        None => text_of("/proc/cmdline"),
    };
    Ok(words::split_variable(line.as_bytes())
        .iter()
        .any(|word| is_or_sets(word, wanted)))
}

fn kernel_version(expressions: &str) -> Outcome {
    // An operator may stand apart from its version.
    let joined = ["<", ">", "="]
        .iter()
        .fold(expressions.to_owned(), |text, sign| {
            text.replace(&format!("{sign} "), sign)
        });
    let release = facts::kernel_release();
    Ok(words::split(&joined)?
        .iter()
        .all(|word| version_satisfies(&release, &word.text)))
}

fn os_release(expressions: &str) -> Outcome {
    words::split(expressions)?
        .iter()
        .try_fold(true, |all, word| {
            let operator = (word.text.find(['<', '>', '=', '!', '$']))
                .ok_or_else(|| ParseError::new("it is no comparison such as `ID=debian`"))?;
            let (field, expression) = word.text.split_at(operator);
            Ok(all && version_satisfies(&facts::os_release(field), expression))
        })
}

fn firmware(name: &str) -> Outcome {
    let kinds = [
        ("uefi", "/sys/firmware/efi"),
        ("device-tree", "/sys/firmware/devicetree"),
    ];
    parse_choice(name, &kinds).map(exists)
}

fn host(wanted: &str) -> Outcome {
    let wanted = wanted.to_lowercase();
    Ok(facts::machine_id() == Some(wanted.replace('-', ""))
        || matches_pattern(&facts::host_name().to_lowercase(), &wanted))
}

fn security(name: &str) -> Outcome {
    let signs = [
        ("selinux", "/sys/fs/selinux/enforce"),
        ("apparmor", "/sys/kernel/security/apparmor"),
        ("tomoyo", "/sys/kernel/security/tomoyo"),
        ("smack", "/sys/fs/smackfs"),
        ("ima", "/sys/kernel/security/ima"),
        ("audit", "/proc/self/loginuid"),
        ("tpm2", "/sys/class/tpmrm/tpmrm0"),
    ];
    parse_choice(name, &signs).map(exists)
}

fn user(wanted: &str) -> Outcome {
    const LAST_SYSTEM_USER: u32 = 999;
    let own = Account::own().uid;
    Ok(match wanted {
        "@system" => own.as_raw() <= LAST_SYSTEM_USER,
        _ => Account::find(wanted).is_some_and(|account| account.uid == own),
    })
}

fn group(wanted: &str) -> Outcome {
    let others = nix::unistd::getgroups().unwrap_or_default();
    Ok(find_group(wanted).is_some_and(|gid| gid == Account::own().gid || others.contains(&gid)))
}

fn virtualization(wanted: &str) -> Outcome {
    // The innermost kind counts.
    let found = (container().map(|name| ("container", name)))
        .or_else(|| Some(("vm", virtual_machine()?.to_owned())));
    Ok(match boolean(wanted) {
        Some(is_wanted) => is_wanted == found.is_some(),
        None if wanted == "private-users" => has_private_users(),
        None => found.is_some_and(|(class, name)| wanted == class || wanted == name),
    })
}
