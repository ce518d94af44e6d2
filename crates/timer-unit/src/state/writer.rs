//! Replaces small files, so that a reader finds the old text or the new and never a part.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sdevent::BackgroundThread;
use tempfile::NamedTempFile;

/// How long anything waits for a slow disk.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

/// What a written file must outlast.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    ProgramCrash,
    PowerCut,
}

pub(crate) fn replace(path: &Path, text: &str, durability: Durability) -> io::Result<()> {
    put_in_place(write_aside(path, text, durability)?, path, durability)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn write_aside(path: &Path, text: &str, durability: Durability) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder_of(path))?;
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    file.write_all(text.as_bytes())?;
    if durability == Durability::PowerCut {
        file.as_file().sync_all()?;
    }
    Ok(file)
}

fn put_in_place(file: NamedTempFile, path: &Path, durability: Durability) -> io::Result<()> {
    file.persist(path)?;
    match durability {
        Durability::PowerCut => File::open(folder_of(path))?.sync_all(),
        Durability::ProgramCrash => Ok(()),
    }
}

/// Does so on a thread. Of several texts that wait for one file, only the last is written.
pub(crate) struct BackgroundWriter(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    order: VecDeque<PathBuf>,
    /// A text stays here until it is in its file.
    texts: HashMap<PathBuf, String>,
    is_closed: bool,
}

impl BackgroundWriter {
    /// `report` runs on the thread, whenever a file has its latest text or has failed to get it.
    pub(crate) fn start(
        durability: Durability,
        report: impl Fn(PathBuf, io::Result<()>) + Send + 'static,
    ) -> sdevent::Result<Self> {
        let shared = Arc::<Shared>::default();
        let writer = Self(shared.clone());
        BackgroundThread::spawn(c"sdevent-state", move || shared.work(durability, report))?;
        Ok(writer)
    }

    pub(crate) fn write(&self, path: PathBuf, text: String) {
        let mut queue = self.0.lock();
        if queue.texts.insert(path.clone(), text).is_none() {
            queue.order.push_back(path);
            self.0.changed.notify_all();
        }
    }

    /// What is on its way to `path`.
    pub(crate) fn unwritten(&self, path: &Path) -> Option<String> {
        self.0.lock().texts.get(path).cloned()
    }
}

impl Drop for BackgroundWriter {
    fn drop(&mut self) {
        let is_busy = |queue: &mut Queue| !queue.texts.is_empty();
        let waited = self
            .0
            .changed
            .wait_timeout_while(self.0.lock(), PATIENCE, is_busy);
        let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
        queue.is_closed = true;
        self.0.changed.notify_all();
        // The disk is slow, so leave the rest to the kernel. Nobody is left to hear of a failure.
        for (path, text) in queue.texts.drain() {
            let _ = replace(&path, &text, Durability::ProgramCrash);
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, durability: Durability, report: impl Fn(PathBuf, io::Result<()>)) {
        while let Some((path, text)) = self.next() {
            let file = write_aside(&path, &text, durability);
            if self.lock().is_closed {
                return;
            }
            let outcome = file.and_then(|file| put_in_place(file, &path, durability));
            let mut queue = self.lock();
            if queue.texts.get(&path) == Some(&text) {
                queue.texts.remove(&path);
                report(path, outcome);
                self.changed.notify_all();
            } else {
                queue.order.push_back(path);
            }
        }
    }

    fn next(&self) -> Option<(PathBuf, String)> {
        let is_idle = |queue: &mut Queue| queue.order.is_empty() && !queue.is_closed;
        let mut queue = self.changed.wait_while(self.lock(), is_idle).ok()?;
        let path = queue.order.pop_front()?;
        let text = queue.texts.get(&path)?.clone();
        Some((path, text))
    }
}
