//! Finds and reads the files that make up a unit.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::diagnostic::Place;
use super::reader::{LARGEST_FILE, Reader};
use super::{LoadError, TimerUnit};

pub(super) fn load(path: &Path) -> Result<TimerUnit, LoadError> {
    let mut reader = Reader::new(path)?;
    let template = reader
        .name()
        .template()
        .map(|name| path.with_file_name(name));
    let template = template.filter(|template| !path.exists() && template.exists());
    read_file(&mut reader, template.as_deref().unwrap_or(path));

    // Drop-ins apply in order of name, whatever their folder. Of two namesakes only the more
    // specific counts.
    let mut drop_ins = BTreeMap::new();
    let folders: Vec<_> = reader.name().drop_in_folders().collect();
    for folder in folders.iter().map(|name| path.with_file_name(name)) {
        match drop_ins_in(&folder) {
            Ok(files) => {
                let by_name = |file: PathBuf| (file.file_name().map(ToOwned::to_owned), file);
                drop_ins.extend(files.into_iter().map(by_name));
            }
            Err(error) if is_absent(&error) => {}
            Err(error) => reader.error(&Place::file(&folder), format!("cannot list it: {error}")),
        }
    }
    drop_ins
        .values()
        .for_each(|file| read_file(&mut reader, file));
    reader.finish()
}

fn is_absent(error: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | InvalidFilename)
}

fn drop_ins_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        // Editors keep locks and swap files under hidden names.
        let bytes = name.as_encoded_bytes();
        if bytes.ends_with(b".conf") && !bytes.starts_with(b".") {
            files.push(folder.join(name));
        }
    }
    Ok(files)
}

fn read_file(reader: &mut Reader<'_>, path: &Path) {
    // One byte past the limit tells that a file is too large, however large it is.
    let mut bytes = Vec::with_capacity(4096);
    let limit = LARGEST_FILE as u64 + 1;
    match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Ok(_) => reader.read(path, &bytes),
        Err(error) => reader.error(&Place::file(path), format!("cannot read it: {error}")),
    }
}
