//! Keeps the log's bytes: the newest in memory, older ones in a ring on disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use bytes::Bytes;

use crate::{Batch, Record};

const CHUNK: usize = 128 << 10;

/// How much of the log is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// Bytes kept in memory, beyond those that a lossless reader still needs.
    pub memory: u64,
    /// Bytes kept in a nameless temporary file. Past this, the oldest are dropped.
    pub disk: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { memory: 2 << 20, disk: 2 << 30 }
    }
}

/// A place in the log is a count of the bytes before it.
pub(crate) struct Storage {
    retention: Retention,
    file: Option<File>,
    /// Where each chunk on disk starts, and how long it is.
    spilled: VecDeque<(u64, usize)>,
    /// Where each full chunk in memory starts, and its bytes.
    sealed: VecDeque<(u64, Bytes)>,
    open: Vec<u8>,
    open_at: u64,
}

impl Storage {
    pub fn new(retention: Retention) -> Self {
        Self { retention, file: None, spilled: VecDeque::new(), sealed: VecDeque::new(), open: Vec::new(), open_at: 0 }
    }

    pub fn end(&self) -> u64 {
        self.open_at + self.open.len() as u64
    }

    /// The oldest place that is still kept.
    pub fn oldest(&self) -> u64 {
        self.spilled.front().map(|(at, _)| *at).or(self.sealed.front().map(|(at, _)| *at)).unwrap_or(self.open_at)
    }

    /// The start of the chunk in which the last `bytes` begin.
    pub fn start_of_last(&self, bytes: u64) -> u64 {
        let starts = self.spilled.iter().map(|(at, _)| *at).chain(self.sealed.iter().map(|(at, _)| *at));
        starts.chain([self.open_at, self.end()]).rfind(|at| self.end() - at >= bytes).unwrap_or(0)
    }

    /// Adds a record. What lies after `needed` stays in memory, where neither a full disk nor the cap can take it.
    pub fn append(&mut self, record: &Record, needed: u64) {
        record.encode(&mut self.open);
        if self.open.len() < CHUNK {
            return;
        }
        let end = self.end();
        self.sealed.push_back((self.open_at, Bytes::copy_from_slice(&self.open)));
        self.open.clear();
        self.open_at = end;
        let keep_from = needed.min(end.saturating_sub(self.retention.memory));
        while let Some((at, chunk)) = self.sealed.pop_front_if(|(at, chunk)| *at + chunk.len() as u64 <= keep_from) {
            if let Err(error) = self.spill(at, &chunk) {
                tracing::warn!(%error, "dropped old log lines that could not be moved to disk");
            }
        }
    }

    fn spill(&mut self, at: u64, chunk: &[u8]) -> io::Result<()> {
        let ring = self.retention.disk;
        let overwritten = (at + chunk.len() as u64).saturating_sub(ring);
        while self.spilled.pop_front_if(|(start, _)| *start < overwritten).is_some() {}
        if at < overwritten {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        // A chunk is never split at the ring's end, so the file can outgrow the ring by one chunk.
        file.seek(SeekFrom::Start(at % ring))?;
        file.write_all(chunk)?;
        self.spilled.push_back((at, chunk.len()));
        Ok(())
    }

    /// The records from `at` to the end of a chunk, and the place after them.
    pub fn read(&mut self, at: u64) -> (Batch, u64) {
        let (start, chunk) = self.spilled_after(at).or_else(|| self.sealed_after(at)).unwrap_or_else(|| {
            let start = at.max(self.open_at);
            (start, Bytes::copy_from_slice(&self.open[(start - self.open_at) as usize..]))
        });
        let end = start + chunk.len() as u64;
        (Batch { dropped: start.saturating_sub(at), bytes: chunk.slice(at.saturating_sub(start) as usize..) }, end)
    }

    fn sealed_after(&self, at: u64) -> Option<(u64, Bytes)> {
        self.sealed.get(self.sealed.partition_point(|(start, chunk)| start + chunk.len() as u64 <= at)).cloned()
    }

    fn spilled_after(&mut self, at: u64) -> Option<(u64, Bytes)> {
        let index = self.spilled.partition_point(|&(start, length)| start + length as u64 <= at);
        let file = self.file.as_mut()?;
        self.spilled.range(index..).find_map(|&(start, length)| {
            let mut chunk = vec![0; length];
            file.seek(SeekFrom::Start(start % self.retention.disk)).and_then(|_| file.read_exact(&mut chunk)).ok()?;
            Some((start, chunk.into()))
        })
    }
}
