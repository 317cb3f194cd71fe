//! From text to a tree whose names are resolved to slots.

pub(crate) mod ast;
mod expression;
mod lexer;
mod literal;
mod parser;
mod resolve;

use std::rc::Rc;

pub(crate) use resolve::{Predeclared, Program};

use crate::Location;

/// A byte offset in a [`Source`].
pub(crate) type Pos = usize;

/// What is wrong with a file, found before it runs.
#[derive(Debug)]
pub(crate) struct SyntaxError {
    pub pos: Pos,
    pub message: String,
}

type Parsed<T> = Result<T, SyntaxError>;

fn refuse<T>(pos: Pos, message: impl Into<String>) -> Parsed<T> {
    Err(SyntaxError { pos, message: message.into() })
}

/// The text of a file, without a byte-order mark and with every line ended by `\n`.
#[derive(Debug)]
pub(crate) struct Source {
    path: String,
    text: String,
    line_starts: Vec<Pos>,
}

/// How many characters an excerpt shows on either side of the place.
const EXCERPT_REACH: usize = 100;

impl Source {
    pub fn new(path: &str, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1)).collect();
        Self { path: path.to_owned(), text, line_starts }
    }

    pub fn locate(&self, pos: Pos) -> Location {
        let line = self.line_starts.partition_point(|start| *start <= pos);
        let column = self.text[self.line_starts[line - 1]..pos].chars().count() + 1;
        Location { path: self.path.clone(), line, column }
    }

    /// The line of `pos`, and under it a caret.
    pub fn excerpt(&self, pos: Pos) -> String {
        let Location { line, column, .. } = self.locate(pos);
        let skipped = column.saturating_sub(EXCERPT_REACH);
        let text = self.text[self.line_starts[line - 1]..].lines().next().unwrap_or_default();
        let shown = text.chars().skip(skipped).take(2 * EXCERPT_REACH).map(|c| if c.is_control() { ' ' } else { c });
        let gutter = " ".repeat(line.to_string().len());
        format!("    {line} | {}\n    {gutter} | {}^", shown.collect::<String>(), " ".repeat(column - 1 - skipped))
    }
}

pub(crate) fn compile(source: &Rc<Source>, predeclared: &Predeclared<'_>) -> Parsed<Program> {
    if source.text.starts_with("\u{fffd}\u{fffd}") && source.text.contains('\0') {
        return refuse(0, "this file is saved as UTF-16; save it as UTF-8");
    }
    let body = parser::Parser::new(source, lexer::tokenize(&source.text)?).file()?;
    resolve::resolve(source, body, predeclared)
}
