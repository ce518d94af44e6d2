//! What a new user does first: depend on sdevent, and run the README's programs.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use xshell::{Cmd, Shell, cmd};

use crate::project;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let outside = TempDir::new()?;
    let outside = outside.path();
    let names = published_crates(sh)?;
    let selection: Vec<_> = names
        .iter()
        .map(|name| format!("--package={name}"))
        .collect();

    // Cargo's own check would reuse what an earlier run packaged under the same version number,
    // so the new project builds every package instead.
    cmd!(sh, "cargo package --allow-dirty --no-verify")
        .args(&selection)
        .run()?;
    let from_packages = outside.join("from-packages");
    run_readme_examples(sh, &from_packages, &unpack(sh, &names, outside)?)?;
    cargo_in(sh, &from_packages, "build")
        .args(&selection)
        .run()?;

    let url = commit_working_tree(sh)?;
    let from_git = ["sdevent", "sdevent-async"].map(|name| format!("{name}.git = {url:?}\n"));
    run_readme_examples(sh, &outside.join("from-git"), &from_git.concat())
}

fn published_crates(sh: &Shell) -> Result<Vec<String>> {
    let metadata = cmd!(sh, "cargo metadata --no-deps --format-version 1").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().context("no packages")?;
    let published = packages
        .iter()
        .filter(|package| package["publish"].is_null());
    let names = published.filter_map(|package| package["name"].as_str());
    Ok(names.map(str::to_owned).collect())
}

/// Unpacks the packages into `folder`. Returns manifest lines that depend on them as on crates.io.
fn unpack(sh: &Shell, names: &[String], folder: &Path) -> Result<String> {
    let (mut dependencies, mut patches) = (String::new(), String::new());
    for name in names {
        let archive = project::target_dir().join(format!("package/{name}-{VERSION}.crate"));
        cmd!(
            sh,
            "tar --extract --touch --file {archive} --directory {folder}"
        )
        .run()?;
        let path = folder.join(format!("{name}-{VERSION}"));
        ensure!(path.join("LICENSE").is_file(), "{name} lacks its LICENSE");
        dependencies += &format!("{name} = \"{VERSION}\"\n");
        patches += &format!("{name} = {{ path = {path:?} }}\n");
    }
    Ok(format!("{dependencies}[patch.crates-io]\n{patches}"))
}

/// Makes a repository of the files as they are now, committed or not, and returns its URL.
fn commit_working_tree(sh: &Shell) -> Result<String> {
    // Cargo keeps a clone for each URL, so it is always the same one.
    let repository = project::target_dir().join("snapshot.git");
    sh.remove_path(&repository)?;
    cmd!(sh, "git init --quiet --bare {repository}").run()?;
    let git = || cmd!(sh, "git --git-dir {repository} --work-tree .");
    git().args(["add", "--all"]).run()?;
    git()
        .args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"])
        .args(["commit", "--quiet", "--no-gpg-sign", "--message=Snapshot"])
        .run()?;
    Ok(format!("file://{}", repository.display()))
}

fn run_readme_examples(sh: &Shell, project: &Path, dependencies: &str) -> Result<()> {
    let readme = sh.read_file("README.md")?;
    for (opening, file) in [("```rust,no_run\n", "bin/daemon"), ("```rust\n", "main")] {
        let example = readme.split_once(opening);
        let example = example.and_then(|(_, rest)| rest.split_once("```"));
        let (example, _) = example.context("the README lacks a Rust example")?;
        sh.write_file(project.join(format!("src/{file}.rs")), example)?;
    }
    sh.write_file(
        project.join("Cargo.toml"),
        format!("[package]\nname = \"first\"\nedition = \"2024\"\n[dependencies]\n{dependencies}"),
    )?;

    cargo_in(sh, project, "build").run()?;
    let printed = cargo_in(sh, project, "run").arg("--bin=first").read()?;
    ensure!(
        printed == "tick 1\ntick 2\ntick 3",
        "the README's example printed {printed:?}"
    );
    Ok(())
}

/// Both projects build in one folder, so that other people's crates are compiled once.
fn cargo_in<'a>(sh: &'a Shell, project: &Path, command: &str) -> Cmd<'a> {
    let target = project::target_dir().join("new-project");
    cmd!(
        sh,
        "cargo {command} --manifest-path {project}/Cargo.toml --target-dir {target}"
    )
}
