//! Containers, as both the cluster and Docker run them: files, a script, and its output.

mod exec;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use careen_effects::kubernetes::ApiError;
use futures::StreamExt;
use futures::stream::{BoxStream, try_unfold};
use jiff::Timestamp;

pub use self::exec::exec;
use crate::link::{Connection, Remote};
use crate::shell::{Place, Shell};
use crate::{Inner, World};

/// Files by their paths. Copies share them until one is changed.
pub type Tree = Arc<BTreeMap<PathBuf, Vec<u8>>>;

/// A container that runs, or once did.
#[derive(Clone, Debug, Default)]
pub struct Container {
    /// Its id.
    pub id: Arc<str>,
    /// What it runs.
    pub script: Arc<str>,
    /// Its files.
    pub files: Arc<BTreeMap<PathBuf, Vec<u8>>>,
    /// When it last ended, by [`World::elapsed`], unless it runs.
    pub ended: Option<Duration>,
    /// How it last ended.
    pub exit_code: i32,
    /// Whether it is gone, and its output with it.
    pub is_removed: bool,
}

#[derive(Default)]
pub struct Containers(BTreeMap<Arc<str>, Entry>);

#[derive(Default)]
pub struct Entry {
    pub container: Container,
    /// How long its output was at each start.
    starts: Vec<usize>,
    output: Vec<u8>,
    /// The second of each line, and where it starts.
    lines: Vec<(i64, usize)>,
    /// How much of the output has been rotated out of the newest file.
    rotated: usize,
}

impl Entry {
    pub fn is_running(&self) -> bool {
        self.container.ended.is_none()
    }

    fn print(&mut self, time: Timestamp, text: &[u8]) {
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if self.output.last().is_none_or(|&last| last == b'\n') {
                self.lines.push((time.as_second(), self.output.len()));
                self.output.extend(format!("{time:.9} ").into_bytes());
            }
            self.output.extend(line);
        }
    }

    /// Where the first line from that second on starts.
    fn place_of(&self, since: Option<Timestamp>) -> usize {
        let first = self.lines.partition_point(|(second, _)| since.is_some_and(|since| *second < since.as_second()));
        self.lines.get(first).map_or(self.output.len(), |(_, place)| *place)
    }

    /// Starts a new file, after the last whole line.
    pub fn rotate(&mut self) {
        self.rotated = self.output.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
    }
}

impl Inner {
    /// # Panics
    ///
    /// If there never was such a container.
    pub fn container(&mut self, id: &str) -> &mut Entry {
        self.containers.0.get_mut(id).expect("ids come from `create_container`")
    }

    fn end_container(&mut self, id: &str, exit_code: i32) {
        let now = self.clock.elapsed();
        if let entry @ Entry { container: Container { ended: None, .. }, .. } = self.container(id) {
            (entry.container.ended, entry.container.exit_code) = (Some(now), exit_code);
            self.ring(id);
        }
    }
}

impl World {
    /// All containers that there have been, oldest first. Builds have theirs too.
    pub fn containers(&self) -> Vec<Container> {
        self.lock().containers.0.values().map(|entry| entry.container.clone()).collect()
    }

    /// Kills a container. A pod's is started again as its policy says.
    pub fn crash_container(&self, id: &str) {
        self.note(format_args!("container {id} crashes"));
        self.lock().end_container(id, 137);
    }

    pub(crate) fn create_container(&self, script: &str, files: Tree) -> Arc<str> {
        let mut inner = self.lock();
        let (id, ended) = (Arc::from(format!("c{:04}", inner.containers.0.len())), Some(inner.clock.elapsed()));
        let container = Container { id: Arc::clone(&id), script: script.into(), files, ended, ..Container::default() };
        inner.containers.0.insert(Arc::clone(&id), Entry { container, ..Entry::default() });
        id
    }

    /// Starts a container at once. The future runs its script, and gives its exit code.
    pub(crate) fn start_container(&self, id: &Arc<str>, remote: Remote) -> impl Future<Output = i32> + use<> {
        let (script, start) = {
            let mut inner = self.lock();
            let entry = inner.container(id);
            entry.container.ended = None;
            entry.starts.push(entry.output.len());
            (Arc::clone(&entry.container.script), entry.starts.len())
        };
        self.note(format_args!("container {id} runs: {script}"));
        let (world, id) = (self.clone(), Arc::clone(id));
        async move {
            let print = |text: &[u8]| {
                let mut inner = world.lock();
                let now = inner.time_at(remote);
                inner.container(&id).print(now, text);
                inner.ring(&id);
            };
            let is_over = |inner: &mut Inner| {
                let entry = inner.container(&id);
                (!entry.is_running() || entry.starts.len() != start).then_some(())
            };
            let mut shell = Shell::inside(&world, Place::Container(Arc::clone(&id)), print);
            tokio::select! {
                biased;
                () = world.until(&id, is_over) => {}
                code = shell.run(&script) => world.lock().end_container(&id, code),
            }
            let code = world.lock().container(&id).container.exit_code;
            world.note(format_args!("container {id} exits with {code}"));
            code
        }
    }

    pub(crate) fn stop_container(&self, id: &str) {
        self.lock().end_container(id, 143);
    }

    pub(crate) fn remove_container(&self, id: &str) {
        self.stop_container(id);
        self.lock().container(id).container.is_removed = true;
    }
}

/// A container's output until it ends, from the start of its newest file.
pub fn logs(over: Connection, id: Arc<str>, since: Option<Timestamp>) -> BoxStream<'static, Result<Bytes, ApiError>> {
    let (from, start) = {
        let mut inner = over.line.world.lock();
        let entry = inner.container(&id);
        (entry.rotated, entry.starts.len())
    };
    let end =
        move |entry: &Entry| entry.starts.get(start).copied().or((!entry.is_running()).then_some(entry.output.len()));
    pieces(over, id, since, from, end)
}

/// Its output before that file.
pub fn rotated_logs(
    over: Connection,
    id: Arc<str>,
    since: Option<Timestamp>,
) -> BoxStream<'static, Result<Bytes, ApiError>> {
    let end = over.line.world.lock().container(&id).rotated;
    pieces(over, id, since, 0, move |_| Some(end))
}

/// The output between two places, in pieces that pay no heed to lines. `end` gives `None` while more may come.
fn pieces(
    over: Connection,
    id: Arc<str>,
    since: Option<Timestamp>,
    from: usize,
    end: impl Fn(&Entry) -> Option<usize> + Copy + Send + Sync + 'static,
) -> BoxStream<'static, Result<Bytes, ApiError>> {
    let next = move |(over, id, place): (Connection, Arc<str>, usize)| async move {
        let piece = |inner: &mut Inner| {
            let (share, is_cut) = (inner.random.f32(), inner.random.u8(..3) == 0);
            let entry = inner.container(&id);
            let (place, end) = (place.max(entry.place_of(since)), end(entry));
            let rest = entry.output.get(place..end.unwrap_or(entry.output.len())).unwrap_or_default();
            let length = if is_cut { (rest.len() as f32 * share) as usize + 1 } else { 2000 }.min(rest.len());
            (length > 0 || end.is_some()).then(|| (Bytes::copy_from_slice(&rest[..length]), place + length))
        };
        let (piece, place) = over.receive(&id, piece).await?;
        Ok((!piece.is_empty()).then_some((piece, (over, id, place))))
    };
    try_unfold((over, id, from), next).boxed()
}
