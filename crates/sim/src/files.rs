//! Files in memory, and watches of them. A folder exists while a file is in it.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use careen_effects::files::{self, FileInfo};
use careen_effects::watch::{Fence, Filter, WatchEvent, Watcher};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::stream::BoxStream;

use crate::World;

#[derive(Default)]
pub struct Files {
    /// Each file's content and stamp.
    contents: BTreeMap<PathBuf, (Vec<u8>, u64)>,
    writes: u64,
    watches: Vec<Watch>,
}

struct Watch {
    roots: Vec<PathBuf>,
    filter: Arc<dyn Filter>,
    events: UnboundedSender<WatchEvent>,
}

impl Files {
    fn changed(&mut self, path: &Path) {
        self.watches.retain(|watch| !watch.events.is_closed());
        let sees =
            |watch: &&Watch| watch.roots.iter().any(|root| path.starts_with(root)) && !watch.filter.ignores(path);
        self.watches
            .iter()
            .filter(sees)
            .for_each(|watch| drop(watch.events.unbounded_send(WatchEvent::Changed(path.into()))));
    }

    fn below<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.contents.range(dir.to_owned()..).map_while(move |(path, _)| path.strip_prefix(dir).ok())
    }
}

impl World {
    /// Writes a file.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.note(format_args!("write {}", path.as_ref().display()));
        let files = &mut self.lock().files;
        files.writes += 1;
        files.contents.insert(path.as_ref().to_owned(), (content.as_ref().to_owned(), files.writes));
        files.changed(path.as_ref());
    }

    /// Deletes a file.
    pub fn remove(&self, path: impl AsRef<Path>) {
        self.note(format_args!("remove {}", path.as_ref().display()));
        let files = &mut self.lock().files;
        if files.contents.remove(path.as_ref()).is_some() {
            files.changed(path.as_ref());
        }
    }

    /// Breaks every watch, as running out of the kernel's watches does.
    pub fn break_watches(&self, cause: &str) {
        self.note("watches break");
        for watch in self.lock().files.watches.drain(..) {
            drop(watch.events.unbounded_send(WatchEvent::Broken(cause.to_owned())));
        }
    }

    /// How many watches there are.
    pub fn watches(&self) -> usize {
        self.lock().files.watches.iter().filter(|watch| !watch.events.is_closed()).count()
    }
}

impl files::Files for World {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.lock().files.contents.get(path).ok_or(ErrorKind::NotFound)?.0.clone())
    }

    fn stat(&self, path: &Path) -> io::Result<FileInfo> {
        let files = &self.lock().files;
        let file = files.contents.get(path).map(|&(_, stamp)| FileInfo { is_dir: false, stamp });
        let folder = || files.below(path).next().map(|_| FileInfo { is_dir: true, stamp: 0 });
        Ok(file.or_else(folder).ok_or(ErrorKind::NotFound)?)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
        let entry = |below: &Path| Some((dir.join(below.iter().next()?), below.iter().count() > 1));
        let mut entries: Vec<_> = self.lock().files.below(dir).filter_map(entry).collect();
        entries.dedup();
        if entries.is_empty() { Err(ErrorKind::NotFound.into()) } else { Ok(entries) }
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        self.stat(path).map(|_| path.to_owned())
    }
}

#[async_trait]
impl Watcher for World {
    async fn watch(&self, roots: Vec<PathBuf>, filter: Arc<dyn Filter>) -> io::Result<BoxStream<'static, WatchEvent>> {
        self.delay().await;
        let (events, received) = unbounded();
        self.lock().files.watches.push(Watch { roots, filter, events });
        Ok(received.boxed())
    }

    async fn fence(&self) {
        self.delay().await;
        let (fence, passed) = Fence::raise();
        for watch in &self.lock().files.watches {
            drop(watch.events.unbounded_send(WatchEvent::Fence(fence.clone())));
        }
        drop(fence);
        passed.await;
    }
}
