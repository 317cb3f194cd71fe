//! Container logs as Kubernetes and Docker serve them, with a timestamp before each line.
//!
//! Both can resume only at a whole second, and neither keeps timestamps unique or in order. So a resumed stream
//! overlaps the last, and the lines of the overlap are recognised by what they are.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use jiff::Timestamp;

/// A longer line is passed on in pieces, cut at the same places in every stream.
const PIECE: usize = 64 << 10;
/// The length of `2024-01-02T03:04:05`.
pub(crate) const SECONDS: usize = 19;

/// A place in a log, from which a new stream continues with every line exactly once.
#[derive(Clone, Debug, Default)]
pub struct Cursor {
    /// Hashes of the pieces passed on, by their second, as far back as a resumed stream reaches.
    recent: BTreeMap<i64, Vec<u64>>,
    /// How often each hash has yet to come again in this stream.
    repeats: BTreeMap<u64, usize>,
    has_repeated: bool,
    /// The last second seen, as written and as a number.
    second: Option<([u8; SECONDS], i64)>,
    unfinished: Vec<u8>,
    /// The hash of the previous piece, while within a long line.
    continues: Option<u64>,
    complaint: Option<String>,
}

impl Cursor {
    /// Starts a new stream, and tells from when to ask for it if anything was read before.
    pub fn resume(&mut self) -> Option<Timestamp> {
        self.unfinished.clear();
        self.continues = None;
        self.repeats.clear();
        self.has_repeated = false;
        self.recent.values().flatten().for_each(|&hash| *self.repeats.entry(hash).or_default() += 1);
        Timestamp::from_second(self.recent.last_key_value()?.0 - 1).ok()
    }

    /// Takes the next bytes of the stream, and appends to `out` what is new in them, without timestamps.
    pub fn feed(&mut self, mut bytes: &[u8], out: &mut Vec<u8>) {
        while !bytes.is_empty() {
            let room = &bytes[..bytes.len().min(PIECE - self.unfinished.len())];
            let newline = memchr::memchr(b'\n', room);
            let (head, rest) = bytes.split_at(newline.map_or(room.len(), |at| at + 1));
            bytes = rest;
            if newline.is_some() && self.unfinished.is_empty() {
                self.piece(head, out);
                continue;
            }
            self.unfinished.extend_from_slice(head);
            if newline.is_some() || self.unfinished.len() == PIECE {
                let piece = std::mem::take(&mut self.unfinished);
                self.piece(&piece, out);
            }
        }
    }

    /// Ends the stream of a container that has stopped, whose last line may lack its newline.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        if !self.unfinished.is_empty() || self.continues.is_some() {
            self.feed(b"\n", out);
        }
    }

    /// Whether this stream has repeated some of the one before it, so that nothing can lie between them.
    pub fn overlaps(&self) -> bool {
        self.has_repeated
    }

    /// The last line that had no timestamp. Servers report trouble that way, in the midst of a stream.
    pub fn take_complaint(&mut self) -> Option<String> {
        self.complaint.take()
    }

    fn piece(&mut self, piece: &[u8], out: &mut Vec<u8>) {
        let text = if self.continues.is_some() { Some(piece) } else { self.strip_timestamp(piece) };
        let (Some(text), Some((_, second))) = (text, self.second) else {
            self.complaint = Some(String::from_utf8_lossy(piece).trim().to_owned());
            return;
        };
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.continues.unwrap_or(0));
        hasher.write(piece);
        let hash = hasher.finish();
        self.continues = (!piece.ends_with(b"\n")).then_some(hash);
        if let Some(count) = self.repeats.get_mut(&hash).filter(|count| **count > 0) {
            *count -= 1;
            self.has_repeated = true;
            return;
        }
        self.recent.entry(second).or_default().push(hash);
        while let Some(oldest) = self.recent.first_entry().filter(|oldest| *oldest.key() < second - 1) {
            oldest.remove();
        }
        out.extend_from_slice(text);
    }

    fn strip_timestamp<'a>(&mut self, line: &'a [u8]) -> Option<&'a [u8]> {
        let (stamp, rest) = line.split_at(memchr::memchr(b' ', line)?);
        let written = *stamp.first_chunk()?;
        if self.second.is_none_or(|(last, _)| last != written) {
            self.second = Some((written, str::from_utf8(stamp).ok()?.parse::<Timestamp>().ok()?.as_second()));
        }
        Some(&rest[1..])
    }
}
