//! A build's files, streamed as a tar archive and hashed on the way.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bytes::Bytes;
use careen_effects::docker::{BuildContext, Error};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};
use tokio::sync::mpsc;

const CHUNK: usize = 256 << 10;

/// The Dockerfile, which has to travel in the archive.
pub(crate) struct Dockerfile {
    pub name: &'static str,
    text: String,
}

impl Dockerfile {
    /// It takes the usual name, unless that would hide another file of the context.
    pub fn new(context: &BuildContext, text: String) -> Self {
        let usual = context.dir.join("Dockerfile");
        let hides =
            usual.exists() && !is_ignored(context, &usual) && fs::read(&usual).ok().as_deref() != Some(text.as_bytes());
        Self { name: if hides { ".careen.Dockerfile" } else { "Dockerfile" }, text }
    }
}

/// The archive's bytes, and then its fingerprint. Packing stops when nobody reads them any more.
pub(crate) fn pack(
    context: BuildContext,
    dockerfile: Option<Dockerfile>,
) -> (mpsc::Receiver<Bytes>, impl Future<Output = Result<String, Error>>) {
    let (sender, receiver) = mpsc::channel(4);
    let task = tokio::task::spawn_blocking(move || {
        let tar = Builder::new(BufWriter::with_capacity(CHUNK, Chunks(sender)));
        Packer { context: &context, tar, hash: Sha256::new() }.all(dockerfile)
    });
    let fingerprint = async { task.await.unwrap_or_else(|panic| Err(io::Error::other(panic))) };
    (receiver, async { fingerprint.await.map_err(|error| Error(format!("cannot read the build context: {error}"))) })
}

pub(crate) async fn fingerprint(context: BuildContext) -> Result<String, Error> {
    let (mut chunks, fingerprint) = pack(context, None);
    while chunks.recv().await.is_some() {}
    fingerprint.await
}

fn is_ignored(context: &BuildContext, path: &Path) -> bool {
    context.ignores.iter().any(|rules| rules.matches(path))
}

struct Chunks(mpsc::Sender<Bytes>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Bytes::copy_from_slice(bytes)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Packer<'a> {
    context: &'a BuildContext,
    tar: Builder<BufWriter<Chunks>>,
    hash: Sha256,
}

impl Packer<'_> {
    fn all(mut self, dockerfile: Option<Dockerfile>) -> io::Result<String> {
        self.folder(&self.context.dir)?;
        if let Some(Dockerfile { name, text }) = dockerfile {
            let own = self.context.dir.join(name);
            if !own.is_file() || own.is_symlink() || is_ignored(self.context, &own) {
                self.tar.append_data(
                    &mut header(EntryType::Regular, 0o644, text.len() as u64),
                    name,
                    text.as_bytes(),
                )?;
            }
        }
        self.tar.into_inner()?.flush()?;
        Ok(format!("{:x}", self.hash.finalize()))
    }

    fn folder(&mut self, folder: &Path) -> io::Result<()> {
        let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<_> = entries.map_err(|error| at(folder, error))?;
        paths.sort();
        for path in paths.iter().filter(|path| !self.context.ignores.iter().any(|rules| rules.matches_entire_dir(path)))
        {
            let packed =
                fs::symlink_metadata(path).and_then(|metadata| self.entry(path, &metadata).map(|()| metadata.is_dir()));
            match packed
                .map_err(|error| at(path, error))
                .and_then(|is_dir| if is_dir { self.folder(path) } else { Ok(()) })
            {
                // Editors' temporary files come and go.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                other => other?,
            }
        }
        Ok(())
    }

    fn entry(&mut self, path: &Path, metadata: &Metadata) -> io::Result<()> {
        let kind = match metadata.file_type() {
            _ if is_ignored(self.context, path) => return Ok(()),
            kind if kind.is_dir() => EntryType::Directory,
            kind if kind.is_symlink() => EntryType::Symlink,
            kind if kind.is_file() => EntryType::Regular,
            _ => return Ok(()),
        };
        let name = path.strip_prefix(&self.context.dir).unwrap_or(path);
        let (mode, size) =
            (metadata.permissions().mode() & 0o7777, if metadata.is_file() { metadata.len() } else { 0 });
        let mut header = header(kind, mode, size);
        header.set_mtime(metadata.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_secs());
        let target = metadata.is_symlink().then(|| fs::read_link(path)).transpose()?;
        let file = metadata.is_file().then(|| File::open(path)).transpose()?;
        self.hash.update(format!("{name:?} {kind:?} {mode} {size} {target:?}\n"));
        match (target, file) {
            (Some(target), _) => self.tar.append_link(&mut header, name, target),
            // A file that changes size under us must still fill its entry. Its change brings another build.
            (_, Some(file)) => {
                self.tar.append_data(&mut header, name, Hashing(file.chain(io::repeat(0)).take(size), &mut self.hash))
            }
            _ => self.tar.append_data(&mut header, name, io::empty()),
        }
    }
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}

fn at(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

struct Hashing<'a, R>(R, &'a mut Sha256);

impl<R: Read> Read for Hashing<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.update(&buffer[..length]);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use careen_formats::ignore::Rules;

    use super::*;

    #[tokio::test]
    async fn the_fingerprint_follows_names_modes_and_contents_but_not_times_or_ignored_files() {
        let dir = tempfile::tempdir().unwrap();
        let context =
            BuildContext { dir: dir.path().into(), ignores: vec![Rules::new(dir.path(), &["*.log".into()]).unwrap()] };
        let file = dir.path().join("a");
        let mut seen = Vec::new();
        let mut is_new = async || {
            let fingerprint = fingerprint(context.clone()).await.unwrap();
            let new = !seen.contains(&fingerprint);
            seen.push(fingerprint);
            new
        };
        fs::write(&file, "1").unwrap();
        assert!(is_new().await);
        File::open(&file).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        fs::write(dir.path().join("x.log"), "").unwrap();
        assert!(!is_new().await);
        fs::write(&file, "2").unwrap();
        assert!(is_new().await);
        fs::set_permissions(&file, fs::Permissions::from_mode(0o700)).unwrap();
        assert!(is_new().await);
        fs::rename(&file, dir.path().join("b")).unwrap();
        assert!(is_new().await);
    }
}
