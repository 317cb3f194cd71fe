//! Turns the kernel's events about folders into each watch's changes.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io, iter, slice, thread};

use careen_effects::watch::{Fence, Filter, WatchEvent};
use crossbeam_channel::{Receiver, Sender};
use jiff::Timestamp;
use notify::EventKind;
use notify::event::{ModifyKind, RenameMode};
use tempfile::TempDir;
use tokio::sync::mpsc::UnboundedSender;

use super::folders::{Folders, Reach};
use super::root::Root;
use super::{Message, WatchId};

/// The user of the folder in which fences are marked.
const MARKS: WatchId = WatchId::MAX;

/// How far a file's time can lag behind the clock.
const TIME_GRAIN: Duration = Duration::from_millis(20);

/// After this many messages with no pause of a [`BREATH`] between them, the next are taken in batches.
const STORM: usize = 64;
const BREATH: Duration = Duration::from_millis(4);

pub struct Tree {
    folders: Folders,
    watches: BTreeMap<WatchId, Watch>,
    /// A fence makes a file here. The kernel's queue keeps its order, so once that is reported, so is all before it.
    marks: TempDir,
    fences: BTreeMap<u64, Fence>,
    fences_made: u64,
}

struct Watch {
    id: WatchId,
    roots: Vec<Root>,
    filter: Arc<dyn Filter>,
    events: UnboundedSender<WatchEvent>,
    /// Whether it has reported anything since the last fence.
    has_news: bool,
    /// When it last looked at its whole tree.
    scanned: Timestamp,
}

/// What a walk reports of what it finds.
#[derive(Clone, Copy)]
enum Report {
    Nothing,
    AllFiles,
    /// Folders too, since that is all that shows of a deletion.
    ChangedSince(Timestamp),
}

impl Tree {
    pub fn new(mailbox: Sender<Message>, reach: Reach) -> io::Result<Self> {
        let folders = Folders::new(mailbox, reach)?;
        let marks =
            tempfile::Builder::new().prefix("careen-fence-").tempdir_in(std::env::temp_dir().canonicalize()?)?;
        Ok(Self { folders, watches: BTreeMap::new(), marks, fences: BTreeMap::new(), fences_made: 0 })
    }

    fn watch_marks(&mut self) -> io::Result<()> {
        let marks = [self.marks.path().to_owned()];
        self.folders.anchor(MARKS, &marks)?;
        self.folders.add(MARKS, &marks)
    }

    pub fn serve(mut self, messages: &Receiver<Message>) {
        for message in paced(messages) {
            match message {
                Message::Add { id, roots, filter, events, done } => {
                    let roots = roots.into_iter().map(Root::unresolved).collect();
                    let mut watch = Watch { id, roots, filter, events, has_news: false, scanned: Timestamp::now() };
                    let _ = done
                        .send(self.watch_marks().and_then(|()| watch.attach_all(&mut self.folders, Report::Nothing)));
                    self.watches.insert(id, watch);
                }
                Message::Remove(id) => self.remove(id),
                Message::Fence(fence) => self.mark(fence),
                Message::Event(Ok(event)) if !event.need_rescan() => {
                    event.paths.iter().for_each(|path| self.handle(event.kind, path));
                }
                Message::Event(_) => self.rescan(),
                Message::Quit => return,
            }
        }
    }

    fn remove(&mut self, id: WatchId) {
        self.watches.remove(&id);
        self.folders.release(id);
        // Linux takes some 10 ms to end a watch, and closing the instance would wait for that.
        if self.watches.is_empty() {
            self.folders.release(MARKS);
            self.pass_fences(self.fences_made);
        }
    }

    fn mark(&mut self, fence: Fence) {
        self.fences_made += 1;
        self.fences.insert(self.fences_made, fence);
        let mark = self.marks.path().join(self.fences_made.to_string());
        let is_watched = !self.folders.users(self.marks.path()).is_empty();
        if !is_watched || fs::File::create(&mark).and_then(|_| fs::remove_file(&mark)).is_err() {
            // A cleaner of old temporary files may have taken the folder.
            let _ = fs::create_dir(self.marks.path()).and_then(|()| self.watch_marks());
            self.pass_fences(self.fences_made);
        }
    }

    fn pass_fences(&mut self, up_to: u64) {
        for (_, fence) in self.fences.extract_if(..=up_to, |_, _| true) {
            for watch in self.watches.values_mut().filter(|watch| watch.has_news) {
                watch.has_news = false;
                let _ = watch.events.send(WatchEvent::Fence(fence.clone()));
            }
        }
    }

    fn handle(&mut self, kind: EventKind, path: &Path) {
        let Some(parent) = path.parent() else { return };
        if parent == self.marks.path() {
            return self.pass_fences(path.file_name().and_then(|name| name.to_str()?.parse().ok()).unwrap_or(0));
        }
        let (is_replaced, was_there) = match kind {
            // Each half of a rename has an event of its own as well.
            EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => return,
            EventKind::Modify(ModifyKind::Name(RenameMode::To)) => (true, self.folders.forget(path)),
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)) => {
                self.folders.forget(path);
                (true, true)
            }
            EventKind::Create(_) => (true, false),
            _ if !self.folders.users(path).is_empty() => return,
            _ => (false, false),
        };
        let is_folder = is_replaced && path.symlink_metadata().is_ok_and(|info| info.is_dir());
        if is_replaced {
            self.folders.outdate(parent);
        }
        for id in self.folders.users(parent) {
            let Some(watch) = self.watches.get_mut(&id) else { continue };
            let outcome = (0..watch.roots.len()).try_for_each(|root| {
                if is_replaced && watch.roots[root].steps.iter().any(|step| step == path) {
                    return watch.attach(root, &mut self.folders, Report::AllFiles);
                }
                if !is_folder || was_there {
                    watch.report(root, path);
                }
                if is_folder { watch.walk(root, path, &mut self.folders, Report::AllFiles) } else { Ok(()) }
            });
            watch.check(outcome);
        }
    }

    /// Events were lost, so any folder may have been replaced, and any file changed.
    fn rescan(&mut self) {
        self.folders.clear(MARKS);
        for watch in self.watches.values_mut() {
            let since = std::mem::replace(&mut watch.scanned, Timestamp::now()) - TIME_GRAIN;
            let outcome = watch.attach_all(&mut self.folders, Report::ChangedSince(since));
            watch.check(outcome);
        }
        self.pass_fences(self.fences_made);
    }
}

/// Waking this thread, and then the actors', for each event of a storm would cost more than handling it does.
fn paced(messages: &Receiver<Message>) -> impl Iterator<Item = Message> {
    let mut streak = 0;
    iter::from_fn(move || {
        if streak >= STORM && messages.is_empty() {
            thread::sleep(BREATH);
        }
        let asked = Instant::now();
        let message = messages.recv().ok()?;
        streak = if asked.elapsed() < BREATH && matches!(message, Message::Event(_)) { streak + 1 } else { 0 };
        Some(message)
    })
}

impl Watch {
    fn attach_all(&mut self, folders: &mut Folders, report: Report) -> io::Result<()> {
        (0..self.roots.len()).try_for_each(|root| self.attach(root, folders, report))
    }

    /// Finds what a root leads to now, and watches that and the way there.
    fn attach(&mut self, root: usize, folders: &mut Folders, report: Report) -> io::Result<()> {
        let given = self.roots[root].given.clone();
        let resolve = |folders: &mut Folders| {
            Root::resolve(given.clone(), |folder| folders.add(self.id, slice::from_ref(folder)))
        };
        let mut resolved = resolve(folders)?;
        // The way may have changed before its trees were watched.
        let mut tops = Vec::new();
        while resolved.tops() != tops {
            tops = resolved.tops();
            if folders.anchor(self.id, &tops)? {
                resolved = resolve(folders)?;
            }
        }
        let old = std::mem::replace(&mut self.roots[root], resolved);
        let real = self.roots[root].real.clone();
        if old.real.is_some() && (old.real != real || matches!(report, Report::AllFiles)) {
            self.send_change(given);
        }
        match real {
            Some(real) if real.is_dir() => self.walk(root, &real, folders, report),
            real => {
                real.iter().for_each(|file| self.consider(root, file, report));
                Ok(())
            }
        }
    }

    /// Watches each folder from `top` down that is not ignored. It is read only then, so nothing slips in between.
    fn walk(&mut self, root: usize, top: &Path, folders: &mut Folders, report: Report) -> io::Result<()> {
        let mut level = vec![top.to_owned()];
        while !level.is_empty() {
            level.retain(|folder| self.roots[root].translate(folder).is_some_and(|it| !self.filter.ignores_tree(&it)));
            folders.add(self.id, &level)?;
            for folder in level.iter().filter(|_| !matches!(report, Report::Nothing)) {
                folders.outdate(folder);
                self.consider(root, folder, report);
                let entries = fs::read_dir(folder).into_iter().flatten().flatten();
                let files = entries.filter(|entry| entry.file_type().is_ok_and(|it| !it.is_dir()));
                files.for_each(|file| self.consider(root, &file.path(), report));
            }
            level = level.iter().flat_map(|folder| folders.subfolders(folder).to_vec()).collect();
        }
        Ok(())
    }

    fn consider(&mut self, root: usize, path: &Path, report: Report) {
        let is_news = |info: fs::Metadata| match report {
            Report::Nothing => false,
            Report::AllFiles => !info.is_dir(),
            Report::ChangedSince(time) => {
                (info.ctime(), info.ctime_nsec()) >= (time.as_second(), time.subsec_nanosecond().into())
            }
        };
        if path.symlink_metadata().is_ok_and(is_news) {
            self.report(root, path);
        }
    }

    fn report(&mut self, root: usize, path: &Path) {
        if let Some(path) = self.roots[root].translate(path) {
            self.send_change(path);
        }
    }

    fn send_change(&mut self, path: PathBuf) {
        if !self.filter.ignores(&path) {
            self.has_news = true;
            let _ = self.events.send(WatchEvent::Changed(path));
        }
    }

    fn check(&self, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            let _ = self.events.send(WatchEvent::Broken(error.to_string()));
        }
    }
}
