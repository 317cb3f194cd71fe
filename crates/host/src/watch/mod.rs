//! Watching files: one kernel instance and one thread for all watches, and one kernel watch for each folder.

mod folders;
mod root;
mod tree;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use careen_effects::watch::{self, Fence, Filter, WatchEvent};
use crossbeam_channel::Sender;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use tokio::sync::{mpsc, oneshot};

use self::tree::Tree;

type WatchId = u64;

enum Message {
    Add {
        id: WatchId,
        roots: Vec<PathBuf>,
        filter: Arc<dyn Filter>,
        events: mpsc::UnboundedSender<WatchEvent>,
        done: oneshot::Sender<io::Result<()>>,
    },
    Remove(WatchId),
    Fence(Fence),
    Event(notify::Result<notify::Event>),
    Quit,
}

/// Watches this machine's files.
#[derive(Default)]
pub struct Watcher {
    thread: Mutex<Option<(Sender<Message>, std::thread::JoinHandle<()>)>>,
    watches: AtomicU64,
    /// A fence passes only the watches that had news since the last, so it has to wait until that one is through.
    fencing: tokio::sync::Mutex<()>,
}

impl Watcher {
    fn mailbox(&self) -> io::Result<Sender<Message>> {
        let mut thread = self.thread.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((mailbox, _)) = &*thread {
            return Ok(mailbox.clone());
        }
        let (mailbox, messages) = crossbeam_channel::unbounded();
        let tree = Tree::new(mailbox.clone())?;
        let handle =
            std::thread::Builder::new().name("careen-watch".to_owned()).spawn(move || tree.serve(&messages))?;
        *thread = Some((mailbox.clone(), handle));
        Ok(mailbox)
    }
}

#[async_trait]
impl watch::Watcher for Watcher {
    async fn watch(&self, roots: Vec<PathBuf>, filter: Arc<dyn Filter>) -> io::Result<BoxStream<'static, WatchEvent>> {
        let lease = Lease { id: self.watches.fetch_add(1, Ordering::Relaxed), mailbox: self.mailbox()? };
        let ((events, mut received), (done, added)) = (mpsc::unbounded_channel(), oneshot::channel());
        let _ = lease.mailbox.send(Message::Add { id: lease.id, roots, filter, events, done });
        added.await.map_err(|_| io::Error::other("the file watcher has stopped"))??;
        Ok(stream::poll_fn(move |cx| {
            let _held = &lease;
            received.poll_recv(cx)
        })
        .boxed())
    }

    async fn fence(&self) {
        if self.watches.load(Ordering::Relaxed) == 0 {
            return;
        }
        let _turn = self.fencing.lock().await;
        let (fence, passed) = Fence::raise();
        drop(self.mailbox().map(|mailbox| mailbox.send(Message::Fence(fence))));
        passed.await;
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if let Some((mailbox, handle)) = self.thread.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            let _ = mailbox.send(Message::Quit);
            let _ = handle.join();
        }
    }
}

/// Ends a watch when it is dropped.
struct Lease {
    id: WatchId,
    mailbox: Sender<Message>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = self.mailbox.send(Message::Remove(self.id));
    }
}
