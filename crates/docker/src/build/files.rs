//! Sending BuildKit files: we list them, and it asks for those that differ from its copy.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bollard_buildkit_proto::fsutil::types::packet::PacketType;
use bollard_buildkit_proto::fsutil::types::{Packet, Stat};
use careen_effects::docker::{Build, BuildContext};
use careen_formats::ignore::Rules;
use http::HeaderMap;
use tokio::sync::mpsc;

use super::grpc::{Call, Outbox, Status, append};
use crate::context::{Found, unreadable, walk};

/// What the Dockerfile is called in the folder of its own that BuildKit reads it from.
pub(super) const DOCKERFILE: &str = "Dockerfile";
/// The most of a file in one message, and about the most that is sent at once.
const CHUNK: usize = 64 << 10;

enum Content {
    Text(String),
    File(PathBuf),
}

pub(super) async fn serve(build: &Build, Call { metadata, mut inbox, outbox, .. }: Call) -> Result<(), Status> {
    let files = if metadata.get("dir-name").is_some_and(|name| name == "dockerfile") {
        // BuildKit takes a file of the same size and time for the same file.
        let (size, mod_time) = (build.dockerfile.len() as i64, jiff::Timestamp::now().as_nanosecond() as i64);
        vec![(
            Stat { path: DOCKERFILE.into(), mode: 0o644, size, mod_time, ..Stat::default() },
            Content::Text(build.dockerfile.clone()),
        )]
    } else {
        let context = build.context.clone();
        tokio::task::spawn_blocking(move || list(&context, &metadata)).await.map_err(Status::failed)??
    };
    // Requests come while the list is still being sent, and must be read, or BuildKit would stop reading too.
    let (requests, queue) = mpsc::unbounded_channel();
    let (sender, runtime) = (outbox.clone(), tokio::runtime::Handle::current());
    let send =
        tokio::task::spawn_blocking(move || Sender { outbox: sender, runtime, framed: Vec::new() }.run(files, queue));
    let receive = async move {
        loop {
            let packet: Packet = inbox.next().await?.ok_or_else(|| Status::failed("BuildKit ended the transfer"))?;
            match packet.r#type() {
                PacketType::PacketReq => drop(requests.send(packet.id)),
                PacketType::PacketFin => return Ok(()),
                PacketType::PacketErr => return Err(Status::failed(String::from_utf8_lossy(&packet.data))),
                PacketType::PacketStat | PacketType::PacketData => {}
            }
        }
    };
    futures::future::try_join(receive, async { send.await.map_err(Status::failed)? }).await?;
    outbox.send(Packet { r#type: PacketType::PacketFin.into(), ..Packet::default() }).await
}

/// The files that BuildKit names, or all. Its own list of what to leave out is from the `.dockerignore`, which the
/// context's rules either hold or replace.
fn list(context: &BuildContext, metadata: &HeaderMap) -> io::Result<Vec<(Stat, Content)>> {
    let named = ["followpaths", "include-patterns"].into_iter().flat_map(|name| metadata.get_all(name));
    let named: Option<Vec<_>> = named.map(|path| Some(format!("!./{}", path.to_str().ok()?))).collect();
    // Sending more than it named does no harm, so a name that is encoded, or no valid pattern, means all.
    let is_plain =
        !metadata.keys().any(|name| name.as_str().ends_with("-encoded") && !name.as_str().starts_with("exclude"));
    let named = named.filter(|named| is_plain && !named.is_empty());
    let others = named.and_then(|named| Rules::new(&context.dir, &[vec!["**".to_owned()], named].concat()).ok());
    let mut found = walk(context, others.as_ref())?;
    // A link that is named, or on the way to what is, can lead anywhere in the context.
    let leads_out = |file: &Found, others: &Rules| {
        file.metadata.is_symlink()
            && file.path.parent().is_some_and(|parent| parent == context.dir || others.matches(parent))
    };
    if others.is_some_and(|others| found.iter().any(|file| leads_out(file, &others))) {
        found = walk(context, None)?;
    }
    found.into_iter().map(|file| Ok((stat(&context.dir, &file)?, Content::File(file.path)))).collect()
}

fn stat(root: &Path, Found { path, metadata, target }: &Found) -> io::Result<Stat> {
    let text = |name: &Path| {
        name.to_str().map(str::to_owned).ok_or_else(|| unreadable(path, io::Error::other("the name is not UTF-8")))
    };
    // These are the bits of Go's `FileMode`.
    let (mode, is_set) = (metadata.mode(), |bit: u32| metadata.mode() & bit != 0);
    let flags = [
        (metadata.is_dir(), 31),
        (metadata.is_symlink(), 27),
        (is_set(0o4000), 23),
        (is_set(0o2000), 22),
        (is_set(0o1000), 20),
    ];
    Ok(Stat {
        path: text(path.strip_prefix(root).unwrap_or(path))?,
        mode: flags.into_iter().fold(mode & 0o777, |mode, (holds, bit)| mode | u32::from(holds) << bit),
        size: if metadata.is_dir() { 0 } else { metadata.len() as i64 },
        mod_time: metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec()),
        linkname: target.as_deref().map(text).transpose()?.unwrap_or_default(),
        ..Stat::default()
    })
}

/// Runs on a thread that may block.
struct Sender {
    outbox: Outbox,
    runtime: tokio::runtime::Handle,
    framed: Vec<u8>,
}

impl Sender {
    /// A file's id is its place in the list. A message with nothing in it ends the list, and each file.
    fn run(mut self, files: Vec<(Stat, Content)>, mut requests: mpsc::UnboundedReceiver<u32>) -> Result<(), Status> {
        let (stats, contents): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        for stat in stats.into_iter().map(Some).chain([None]) {
            self.queue(&Packet { r#type: PacketType::PacketStat.into(), stat, ..Packet::default() })?;
        }
        loop {
            if requests.is_empty() {
                self.flush()?;
            }
            let Some(id) = requests.blocking_recv() else { return Ok(()) };
            match contents
                .get(id as usize)
                .ok_or_else(|| Status::failed("BuildKit asked for a file that was not listed"))?
            {
                Content::Text(text) => self.content(id, text.as_bytes(), Path::new(DOCKERFILE))?,
                Content::File(path) => match File::open(path) {
                    // Editors' temporary files come and go, and any other's going brings a new build.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => self.content(id, io::empty(), path)?,
                    file => self.content(id, file.map_err(|error| unreadable(path, error))?, path)?,
                },
            }
        }
    }

    fn content(&mut self, id: u32, mut content: impl Read, path: &Path) -> Result<(), Status> {
        loop {
            let mut data = Vec::new();
            let length =
                content.by_ref().take(CHUNK as u64).read_to_end(&mut data).map_err(|error| unreadable(path, error))?;
            self.queue(&Packet { r#type: PacketType::PacketData.into(), id, data, stat: None })?;
            if length == 0 {
                return Ok(());
            }
        }
    }

    fn queue(&mut self, packet: &Packet) -> Result<(), Status> {
        append(&mut self.framed, packet);
        if self.framed.len() < CHUNK { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<(), Status> {
        if self.framed.is_empty() {
            Ok(())
        } else {
            self.runtime.block_on(self.outbox.send_all(std::mem::take(&mut self.framed)))
        }
    }
}
