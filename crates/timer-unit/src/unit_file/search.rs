//! Finds the files that make up a unit.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::diagnostic::{Absence, LoadError};
use super::name::Name;

/// The folders to look in, the most important first.
#[derive(Debug, Clone, Default)]
pub(crate) struct SearchPath(Vec<PathBuf>);

/// A unit's main file and its drop-ins, in the order that they apply.
pub(crate) struct UnitFiles {
    pub(crate) main: PathBuf,
    pub(crate) drop_ins: Vec<PathBuf>,
}

impl SearchPath {
    pub(crate) fn new(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut path = Self::default();
        folders.into_iter().for_each(|folder| path.push(&folder));
        path
    }

    fn push(&mut self, folder: &Path) {
        if !self.0.iter().any(|known| known == folder) {
            self.0.push(folder.to_owned());
        }
    }

    /// The path for the unit in `file`: its own folder, unless this one gives that a later place,
    /// then these folders, and last the folder that `file` links into.
    pub(crate) fn around(&self, file: &Path) -> Self {
        let mut path = Self::default();
        let home = home_of(file.parent().unwrap_or(file));
        if !self.0.iter().any(|folder| is_same_folder(folder, &home)) {
            path.push(&home);
        }
        self.0.iter().for_each(|folder| path.push(folder));
        let target = file
            .is_symlink()
            .then(|| file.canonicalize().ok())
            .flatten();
        if let Some(folder) = target
            .as_deref()
            .filter(|target| target.is_file())
            .and_then(Path::parent)
        {
            path.push(folder);
        }
        path.push(file.parent().unwrap_or(file));
        path
    }

    pub(crate) fn folders(&self) -> &[PathBuf] {
        &self.0
    }

    /// The files of the unit `name`. `given` is the path that the user named it by, if any.
    pub(crate) fn find(
        &self,
        name: Name<'_>,
        given: Option<&Path>,
    ) -> Result<UnitFiles, LoadError> {
        // A link in `NAME.wants/` only asks for a unit, which another folder may override or mask.
        let folders = || self.0.iter().filter(|folder| !holds_wishes(folder));
        let named = |name: &str| {
            let mut candidates = folders().map(|folder| folder.join(name));
            candidates.find(|file| file.symlink_metadata().is_ok())
        };
        let main = (named(name.whole).or_else(|| named(&name.template()?)))
            .or(given.map(Path::to_owned))
            .ok_or_else(|| self.not_found(name))?;
        if is_mask(&main) {
            let cause = "the unit is masked: its file is empty, or a link to /dev/null";
            return Err(LoadError::of(&main, cause).because(Absence::Masked));
        }
        if let Err(error) = main.metadata()
            && is_absent(&error)
        {
            let cause = format!("cannot read it: {error}");
            return Err(LoadError::of(&main, cause).because(Absence::Missing));
        }
        if given != Some(&main) {
            expect_plain_file(&main)?;
        }
        let drop_ins = self.drop_ins(name)?;
        Ok(UnitFiles { main, drop_ins })
    }

    fn not_found(&self, name: Name<'_>) -> LoadError {
        let shown = |folder: &PathBuf| or_current(folder).display().to_string();
        let folders: Vec<_> = self.0.iter().map(shown).collect();
        let cause = format!("there is no such unit in {}", folders.join(", "));
        LoadError::of(Path::new(name.whole), cause).because(Absence::Missing)
    }

    /// Drop-ins apply in order of name, whatever their folder. Of namesakes the first found counts.
    fn drop_ins(&self, name: Name<'_>) -> Result<Vec<PathBuf>, LoadError> {
        let names = name.drop_in_folders();
        let by_name = self
            .0
            .iter()
            .flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let by_kind = self
            .0
            .iter()
            .map(|folder| folder.join(name.folder_of_kind()));
        let mut found = BTreeMap::new();
        for folder in by_name.chain(by_kind) {
            let files = match files_in(&folder, ".conf") {
                Err(error) if is_absent(&error) => continue,
                files => files
                    .map_err(|error| LoadError::of(&folder, format!("cannot list it: {error}")))?,
            };
            for file in files {
                found
                    .entry(file.file_name().map(ToOwned::to_owned))
                    .or_insert(file);
            }
        }
        let files: Vec<_> = found.into_values().filter(|file| !is_mask(file)).collect();
        files.iter().try_for_each(|file| expect_plain_file(file))?;
        Ok(files)
    }
}

/// The name of the unit that `path` stands for.
pub(crate) fn unit_name(path: &Path) -> Result<&str, LoadError> {
    let name = path.file_name().and_then(|name| name.to_str());
    name.ok_or_else(|| LoadError::of(path, "a unit needs a file name, in UTF-8"))
}

/// The entries of `folder` whose names end in `suffix`.
pub(crate) fn files_in(folder: &Path, suffix: &str) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(or_current(folder))? {
        let name = entry?.file_name();
        // Editors keep locks and swap files under hidden names.
        let bytes = name.as_encoded_bytes();
        if bytes.ends_with(suffix.as_bytes()) && !bytes.starts_with(b".") {
            files.push(folder.join(name));
        }
    }
    Ok(files)
}

/// Reading a FIFO that merely lies in a folder would wait for ever.
pub(crate) fn expect_plain_file(file: &Path) -> Result<(), LoadError> {
    match file.metadata() {
        Ok(found) if !found.is_file() && !is_mask(file) => {
            Err(LoadError::of(file, "it is no plain file"))
        }
        _ => Ok(()),
    }
}

/// The folder that the units of `folder` belong to.
pub(crate) fn home_of(folder: &Path) -> PathBuf {
    folder
        .parent()
        .filter(|_| holds_wishes(folder))
        .unwrap_or(folder)
        .to_owned()
}

/// The parent of `a.timer` is the empty path, which can be joined to but not opened.
pub(crate) fn or_current(folder: &Path) -> &Path {
    match folder.as_os_str().is_empty() {
        true => Path::new("."),
        false => folder,
    }
}

pub(crate) fn is_same_folder(one: &Path, other: &Path) -> bool {
    let real = |folder| or_current(folder).canonicalize().ok();
    one == other || real(one).is_some_and(|one| Some(one) == real(other))
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename)
}

fn holds_wishes(folder: &Path) -> bool {
    folder
        .extension()
        .is_some_and(|ending| ending == "wants" || ending == "requires")
}

fn is_mask(file: &Path) -> bool {
    let is_null =
        |target: io::Result<PathBuf>| target.is_ok_and(|target| target == Path::new("/dev/null"));
    match file.metadata() {
        Ok(found) if found.is_file() => found.len() == 0,
        // An empty root has no /dev/null to lead to.
        _ => is_null(file.canonicalize()) || is_null(file.read_link()),
    }
}
