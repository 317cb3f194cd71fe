//! Reading files. These calls block: make them through [`Threads`](crate::threads::Threads), or on a thread of your own.

use std::io;
use std::path::{Path, PathBuf};

/// A file system to read.
pub trait Files: Send + Sync {
    /// A file's content.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// What is at `path`, following symbolic links.
    fn stat(&self, path: &Path) -> io::Result<FileInfo>;

    /// The full paths in a folder, sorted, each with whether it is itself a folder.
    fn list(&self, dir: &Path) -> io::Result<Vec<(PathBuf, bool)>>;

    /// `path` with every symbolic link resolved.
    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf>;
}

/// What is known of a file without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileInfo {
    /// Whether it is a folder.
    pub is_dir: bool,
    /// Changes when the file does.
    pub stamp: u64,
}
