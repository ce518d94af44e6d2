//! What a new user does first: depend on sdevent, and run the README's example.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use crate::project;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn run(sh: &Shell) -> Result<()> {
    let outside = TempDir::new()?;
    let outside = outside.path();
    let patches = unpack_packages(sh, outside)?;
    let from_packages = format!("sdevent = \"{VERSION}\"\n[patch.crates-io]\n{patches}");
    run_readme_example(sh, &outside.join("from-packages"), &from_packages)?;

    let url = commit_working_tree(sh)?;
    let from_git = format!("sdevent = {{ git = {url:?} }}");
    run_readme_example(sh, &outside.join("from-git"), &from_git)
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

/// Packages and builds each published crate. Returns manifest lines that stand in for crates.io.
fn unpack_packages(sh: &Shell, folder: &Path) -> Result<String> {
    let names = published_crates(sh)?;
    let selection = names.iter().map(|name| format!("--package={name}"));
    cmd!(sh, "cargo package --allow-dirty {selection...}").run()?;

    let mut patches = String::new();
    for name in names {
        let archive = project::target_dir().join(format!("package/{name}-{VERSION}.crate"));
        cmd!(
            sh,
            "tar --extract --touch --file {archive} --directory {folder}"
        )
        .run()?;
        let path = folder.join(format!("{name}-{VERSION}"));
        ensure!(path.join("LICENSE").is_file(), "{name} lacks its LICENSE");
        patches += &format!("{name} = {{ path = {path:?} }}\n");
    }
    Ok(patches)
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

fn run_readme_example(sh: &Shell, project: &Path, dependencies: &str) -> Result<()> {
    let readme = sh.read_file("README.md")?;
    let example = readme.split_once("```rust\n");
    let example = example.and_then(|(_, rest)| rest.split_once("```"));
    let (example, _) = example.context("the README has no Rust example")?;
    sh.write_file(project.join("src/main.rs"), example)?;
    sh.write_file(
        project.join("Cargo.toml"),
        format!("[package]\nname = \"first\"\nedition = \"2024\"\n[dependencies]\n{dependencies}"),
    )?;

    // Both projects build here, so that other people's crates are compiled once.
    let target = project::target_dir().join("new-project");
    let _inside = sh.push_dir(project);
    let printed = cmd!(sh, "cargo run --target-dir {target}").read()?;
    ensure!(
        printed == "tick 1\ntick 2\ntick 3",
        "the README's example printed {printed:?}"
    );
    Ok(())
}
