//! A container's log as its node stores it: `TIME STREAM TAGS TEXT` on each line, as the Container Runtime Interface
//! defines it.

use jiff::Timestamp;

/// Turns such a file into the [timestamped](crate::timestamped) lines that the cluster would serve of it.
#[derive(Debug, Default)]
pub struct NodeLog {
    since: Option<Timestamp>,
    unfinished: Vec<u8>,
    /// Whether the last entry was only part of a line.
    continues: bool,
}

impl NodeLog {
    /// Leaves out the entries before `since`.
    pub fn new(since: Option<Timestamp>) -> Self {
        Self { since, ..Self::default() }
    }

    /// Takes the next bytes of the file, and appends to `out` what they say. What is no entry is passed over.
    pub fn feed(&mut self, bytes: &[u8], out: &mut Vec<u8>) {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished.extend_from_slice(part);
            if part.ends_with(b"\n") {
                self.entry(out);
                self.unfinished.clear();
            }
        }
    }

    fn entry(&mut self, out: &mut Vec<u8>) -> Option<()> {
        let mut fields = self.unfinished.splitn(4, |&byte| byte == b' ');
        let (stamp, tags, text) = (str::from_utf8(fields.next()?).ok()?, fields.nth(1)?, fields.next()?);
        let time = stamp.parse::<Timestamp>().ok()?;
        let is_partial = tags.split(|&byte| byte == b':').next() == Some(b"P");
        let continues = std::mem::replace(&mut self.continues, false);
        if self.since.is_some_and(|since| time.as_second() < since.as_second()) {
            return None;
        }
        if !continues {
            // The file may leave out trailing zeros, and spell out an offset of zero.
            let (second, rest) = stamp.split_at_checked(crate::timestamped::SECONDS)?;
            let offset =
                rest.trim_start_matches(|char: char| char == '.' || char.is_ascii_digit()).replace("+00:00", "Z");
            out.extend(format!("{second}.{:09}{offset} ", time.subsec_nanosecond()).bytes());
        }
        out.extend_from_slice(&text[..text.len() - usize::from(is_partial)]);
        self.continues = is_partial;
        Some(())
    }
}
