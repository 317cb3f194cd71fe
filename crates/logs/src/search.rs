//! Picking lines out of the log.

use std::collections::{BTreeMap, VecDeque};

use serde_json::json;

use crate::pattern::Pattern;
use crate::{Batch, Filter, Line, Record, Renderer};

/// Renders the lines that a filter admits and a pattern matches, as text or as one JSON object each.
pub struct Search {
    filter: Filter,
    renderer: Renderer,
    pattern: Pattern,
    as_json: bool,
    shows_times: bool,
    /// While it is set, only this many of the last lines are kept, and none is written.
    tail: Option<usize>,
    /// Runs of lines, which are rendered only if they stay among the last. `place` counts the lines up to its end.
    kept: VecDeque<Line>,
    /// The start of the line that each span has not finished. Its `place` is not used.
    unfinished: BTreeMap<(String, String), Line>,
}

impl Search {
    /// A search for lines with `pattern`, a regular expression, in them. It does not see colour codes.
    pub fn new(
        filter: Filter,
        pattern: Option<&str>,
        tail: Option<usize>,
        as_json: bool,
    ) -> Result<Self, regex::Error> {
        let pattern = Pattern::new(pattern)?;
        let renderer = Renderer::new(filter.clone());
        Ok(Self {
            filter,
            renderer,
            pattern,
            as_json,
            shows_times: false,
            tail,
            kept: VecDeque::new(),
            unfinished: BTreeMap::new(),
        })
    }

    /// Whether each line of text starts with its time.
    #[must_use]
    pub fn with_times(self, shows_times: bool) -> Self {
        Self { shows_times, ..self }
    }

    /// Appends what it finds in the batch to `out`.
    pub fn render(&mut self, batch: &Batch, out: &mut Vec<u8>) {
        if !self.as_json && self.tail.is_none() {
            self.renderer.mark_gap(batch, out);
        }
        for record in batch.records() {
            if !self.filter.admits(&record) {
                continue;
            }
            let is_plain = !self.as_json && !self.shows_times;
            if is_plain && self.pattern.matches_anything() && self.tail.is_none() && self.unfinished.is_empty() {
                self.renderer.record(&record, out);
            } else {
                self.split(record, out);
            }
        }
    }

    /// Ends the lines that are still unfinished, such as prompts, for a search that will read no further.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        let mut lines: Vec<_> = self.unfinished.values().cloned().collect();
        lines.sort_by_key(|line| line.time);
        lines.iter().for_each(|line| self.split(Record { text: b"\n", ..line.record() }, out));
    }

    /// Appends the lines that were kept for the tail. Those that come later are written as they come.
    pub fn catch_up(&mut self, out: &mut Vec<u8>) {
        let (Some(tail), kept) = (self.tail.take(), std::mem::take(&mut self.kept)) else { return };
        let lines = kept.iter().flat_map(|run| lines(&run.text).map(|text| Record { text, ..run.record() }));
        let last: Vec<_> = lines.rev().take(tail).collect();
        last.iter().rev().for_each(|line| self.line(line, out));
    }

    fn split(&mut self, record: Record, out: &mut Vec<u8>) {
        let span = (record.resource.to_owned(), record.span.to_owned());
        let (whole, rest) = record.text.split_at(memchr::memrchr(b'\n', record.text).map_or(0, |newline| newline + 1));
        if !whole.is_empty() {
            let joined = self.unfinished.remove(&span).map(|start| [&start.text, whole].concat());
            let text = joined.as_deref().unwrap_or(whole);
            // Most records have no match, which one look at the whole shows.
            let lines = lines(if self.pattern.matches(text) { text } else { &[] });
            let found = lines.rev().filter(|line| self.pattern.matches(&line[..line.len() - 1]));
            let mut found: Vec<_> = found.take(self.tail.unwrap_or(usize::MAX)).collect();
            found.reverse();
            match self.tail {
                Some(tail) => self.keep(&found, record, tail),
                None => found.into_iter().for_each(|text| self.line(&Record { text, ..record }, out)),
            }
        }
        if !rest.is_empty() {
            let line = self.unfinished.entry(span).or_insert_with(|| Line::of(0, Record { text: &[], ..record }));
            line.text.extend_from_slice(rest);
        }
    }

    fn line(&mut self, line: &Record, out: &mut Vec<u8>) {
        if self.as_json {
            let json = json!({
                "time": format!("{:.6}", line.time),
                "resource": line.resource,
                "level": <&str>::from(line.level),
                "message": String::from_utf8_lossy(&line.text[..line.text.len() - 1]),
                "spanID": line.span,
                "source": <&str>::from(line.source),
            });
            out.extend_from_slice(format!("{json}\n").as_bytes());
        } else {
            if self.shows_times {
                out.extend_from_slice(format!("{:.6} ", line.time).as_bytes());
            }
            self.renderer.record(line, out);
        }
    }

    fn keep(&mut self, lines: &[&[u8]], record: Record, tail: usize) {
        let count = self.kept.back().map_or(0, |run| run.place) + lines.len() as u64;
        self.kept.extend((!lines.is_empty()).then(|| Line::of(count, Record { text: &lines.concat(), ..record })));
        while self.kept.pop_front_if(|run| count - run.place >= tail as u64).is_some() {}
    }
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}
