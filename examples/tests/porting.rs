//! `docs/porting.md`: its daemon in both languages, its excerpts and its table.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rustix::process::Signal;
use sdevent_examples::{Running, example};
use sdevent_tests::{CProgram, Library, in_checkout};
use tempfile::TempDir;

const PAGE: &str = include_str!("../../docs/porting.md");
const FUNCTIONS: &str = include_str!("../../tests/c/recorded/functions.txt");

fn check_pulse(mut command: Command) -> Result<()> {
    let folder = TempDir::new()?;
    let path = folder.path().join("pulse");
    let pulse = Running::start(command.arg(&path).arg("20"))?;
    pulse.expect("ready")?;
    pulse.expect("silent after 0 beats")?;

    let heart = UnixDatagram::unbound()?;
    for beat in [&b"one"[..], b"", b"three"] {
        heart.send_to(beat, &path)?;
    }
    pulse.expect("silent after 3 beats")?;
    pulse.signal(Signal::USR1)?;
    assert_eq!(pulse.expect("")?, "3 beats");

    pulse.signal(Signal::TERM)?;
    pulse.succeed()?;
    assert!(!path.exists());
    Ok(())
}

#[test]
fn the_daemon_works_in_c() -> Result<()> {
    let program = CProgram::new(["examples/porting/pulse.c"]).flags(["-Wno-unused-parameter"]);
    let executable = program.link(&Library::under_test()?)?;
    check_pulse(executable.command())
}

#[test]
fn the_daemon_works_alike_in_rust() -> Result<()> {
    check_pulse(example("pulse")?)
}

#[test]
fn every_excerpt_is_from_a_tested_program() {
    let c = include_str!("../porting/pulse.c");
    let rust = [
        include_str!("../porting/pulse.rs"),
        include_str!("../mixed/main.rs"),
    ]
    .concat();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let blocks: Vec<_> = PAGE.split("```").skip(1).step_by(2).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let (program, code) = match block.split_once('\n') {
            Some(("c", code)) => (words(c), code),
            Some(("rust", code)) => (words(&rust), code),
            _ => panic!("neither C nor Rust: {block}"),
        };
        for excerpt in code.split("\n\n") {
            assert!(program.contains(&words(excerpt)), "{excerpt}");
        }
    }
}

/// The C function and the Rust form of each row.
fn table() -> impl Iterator<Item = (&'static str, &'static str)> {
    let rows = PAGE.lines().filter(|line| line.starts_with("| `sd_event_"));
    rows.filter_map(|row| row[3..].split_once("` | "))
}

fn rust_sources(folder: &Path) -> Result<String> {
    let files = fs::read_dir(folder)?.map(|entry| match entry?.path() {
        path if path.is_dir() => rust_sources(&path),
        path => Ok(fs::read_to_string(path)?),
    });
    files.collect()
}

#[test]
fn the_table_has_each_c_function_once() {
    let mut listed: Vec<_> = table().map(|(function, _)| function).collect();
    listed.sort_unstable();
    assert_eq!(listed, FUNCTIONS.lines().collect::<Vec<_>>());
    assert_eq!(listed.len(), 90);
}

#[test]
fn every_method_in_the_table_exists() -> Result<()> {
    let sources = rust_sources(&in_checkout("crates/event/src"))?;
    for (_, form) in table() {
        for call in form
            .split('.')
            .skip(1)
            .filter_map(|rest| rest.split_once('('))
        {
            let name = call.0.split("::").next().unwrap_or_default();
            let declared = ["(", "<"].map(|next| sources.contains(&format!("pub fn {name}{next}")));
            assert!(declared.contains(&true), "{name} in {form}");
        }
    }
    Ok(())
}

#[test]
fn each_c_function_is_a_search_alias() -> Result<()> {
    let sources = rust_sources(&in_checkout("crates/event/src"))?;
    let is_missing = |name: &&str| !sources.contains(&format!("alias = \"{name}\""));
    assert_eq!(
        FUNCTIONS.lines().filter(is_missing).collect::<Vec<_>>(),
        [""; 0]
    );
    Ok(())
}
