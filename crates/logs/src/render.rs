//! The plain stream: each line after the name of its resource.

use jiff::Timestamp;

use crate::{Batch, Level, Record, Source};

const NAME_WIDTH: usize = 13;

/// The resource whose lines, like those of no resource, have no prefix.
const UNPREFIXED: &str = "(Tiltfile)";

/// Which records to show.
#[derive(Clone, Debug)]
pub struct Filter {
    /// Only this level and above.
    pub least: Level,
    /// Only these resources; all if empty.
    pub resources: Vec<String>,
    /// Only this source.
    pub source: Option<Source>,
    /// Only what was written at this time or later.
    pub since: Option<Timestamp>,
}

impl Default for Filter {
    fn default() -> Self {
        Self { least: Level::Debug, resources: Vec::new(), source: None, since: None }
    }
}

impl Filter {
    /// Whether the record is shown.
    pub fn admits(&self, record: &Record) -> bool {
        record.level >= self.least
            && self.since.is_none_or(|since| record.time >= since)
            && self.source.is_none_or(|source| source == record.source)
            && (self.resources.is_empty() || self.resources.iter().any(|name| name == record.resource))
    }
}

/// Renders records as the plain stream. With a filter for just one resource, lines have no prefix.
#[derive(Default)]
pub struct Renderer {
    filter: Filter,
    /// The resource and the span whose line is unfinished.
    open_line: Option<(String, String)>,
}

impl Renderer {
    /// A renderer of the records that `filter` admits.
    pub fn new(filter: Filter) -> Self {
        Self { filter, open_line: None }
    }

    /// Appends the batch's text to `out`.
    pub fn render(&mut self, batch: &Batch, out: &mut Vec<u8>) {
        self.mark_gap(batch, out);
        for record in batch.records() {
            if self.filter.admits(&record) {
                self.record(&record, out);
            }
        }
    }

    pub(crate) fn mark_gap(&mut self, batch: &Batch, out: &mut Vec<u8>) {
        if batch.dropped > 0 {
            out.extend(self.open_line.take().map(|_| b'\n'));
            out.extend_from_slice(format!("[{} bytes of older log are no longer kept]\n", batch.dropped).as_bytes());
        }
    }

    /// Appends one record's text to `out`, whatever the filter says.
    pub fn record(&mut self, record: &Record, out: &mut Vec<u8>) {
        let prefix = self.prefix(record.resource);
        let label = match record.level {
            Level::Warn => "WARNING: ",
            Level::Error => "ERROR: ",
            _ => "",
        };
        let open_line = self.open_line.take();
        let continues = open_line.as_ref().is_some_and(|(name, span)| name == record.resource && span == record.span);
        if !continues || !label.is_empty() {
            out.extend(open_line.map(|_| b'\n'));
            out.extend_from_slice(prefix.as_bytes());
            out.extend_from_slice(label.as_bytes());
        }
        let mut start = 0;
        for newline in memchr::memchr_iter(b'\n', record.text).filter(|&at| at + 1 < record.text.len()) {
            out.extend_from_slice(&record.text[start..=newline]);
            out.extend_from_slice(prefix.as_bytes());
            start = newline + 1;
        }
        out.extend_from_slice(&record.text[start..]);
        if !record.text.ends_with(b"\n") {
            self.open_line = Some((record.resource.to_owned(), record.span.to_owned()));
        }
    }

    fn prefix(&self, resource: &str) -> String {
        if resource.is_empty() || resource == UNPREFIXED || self.filter.resources.len() == 1 {
            String::new()
        } else if resource.chars().count() > NAME_WIDTH {
            format!("{resource:.kept$}… │ ", kept = NAME_WIDTH - 1)
        } else {
            format!("{resource:>NAME_WIDTH$} │ ")
        }
    }
}
