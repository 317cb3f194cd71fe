//! Splits text into tokens, and turns indentation into tokens too.

use super::{Parsed, Pos, literal, refuse};
use crate::Value;

#[derive(Clone, Debug)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A keyword or punctuation.
    Symbol(&'a str),
    Literal(Value),
    Newline,
    Indent,
    Outdent,
    End,
}

impl std::fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Name(name) => write!(f, "identifier {name}"),
            Self::Symbol(symbol) => write!(f, "'{symbol}'"),
            Self::Literal(value) => write!(f, "{} literal", value.type_name()),
            Self::Newline => f.write_str("newline"),
            Self::Indent => f.write_str("indent"),
            Self::Outdent => f.write_str("outdent"),
            Self::End => f.write_str("end of file"),
        }
    }
}

const TAB_WIDTH: usize = 8;

pub(super) fn tokenize(text: &str) -> Parsed<Vec<(Pos, Token<'_>)>> {
    let mut lexer = Lexer { text, pos: 0, tokens: Vec::new(), indents: Vec::new(), brackets: Vec::new() };
    while lexer.pos < text.len() {
        lexer.line()?;
    }
    if let Some(&pos) = lexer.brackets.last() {
        return refuse(pos, format!("this '{}' is never closed", &text[pos..=pos]));
    }
    let end = text.trim_end().len();
    lexer.tokens.extend(lexer.indents.iter().map(|_| (end, Token::Outdent)));
    lexer.tokens.push((end, Token::End));
    Ok(lexer.tokens)
}

struct Lexer<'a> {
    text: &'a str,
    pos: Pos,
    tokens: Vec<(Pos, Token<'a>)>,
    indents: Vec<usize>,
    /// Where the open brackets are.
    brackets: Vec<Pos>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.pos..]
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.pos += length;
        &rest[..length]
    }

    /// Reads one logical line, which brackets and backslashes may spread over several.
    fn line(&mut self) -> Parsed<()> {
        let margin = self.take_while(|c| c == ' ' || c == '\t');
        if !matches!(self.rest().as_bytes(), [] | [b'#' | b'\n', ..]) {
            self.indent(margin.bytes().fold(0, |at, c| at + if c == b'\t' { TAB_WIDTH - at % TAB_WIDTH } else { 1 }))?;
        }
        let first = self.tokens.len();
        loop {
            match self.rest().as_bytes() {
                [] => break,
                [b'\n', ..] if self.brackets.is_empty() => break,
                [b' ' | b'\t' | b'\n', ..] => self.pos += 1,
                [b'\\', b'\n', ..] => self.pos += 2,
                [b'#', ..] => _ = self.take_while(|c| c != '\n'),
                _ => {
                    let token = (self.pos, self.token()?);
                    self.tokens.push(token);
                }
            }
        }
        if self.tokens.len() > first {
            self.tokens.push((self.pos, Token::Newline));
        }
        self.pos += 1;
        Ok(())
    }

    fn indent(&mut self, width: usize) -> Parsed<()> {
        let current = |lexer: &Self| lexer.indents.last().copied().unwrap_or(0);
        if width > current(self) {
            self.indents.push(width);
            self.tokens.push((self.pos, Token::Indent));
        }
        while width < current(self) {
            self.indents.pop();
            self.tokens.push((self.pos, Token::Outdent));
        }
        if width != current(self) {
            return refuse(self.pos, "unindent does not match any outer indentation level");
        }
        Ok(())
    }

    fn token(&mut self) -> Parsed<Token<'a>> {
        let (start, rest) = (self.pos, self.rest());
        let literal = match rest.as_bytes() {
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => literal::number,
            [b'"' | b'\'', ..] | [b'r' | b'b', b'"' | b'\'', ..] | [b'r', b'b', b'"' | b'\'', ..] => literal::string,
            [b'f', b'"' | b'\'', ..] => return refuse(start, "Starlark has no f-strings; use % or .format()"),
            _ if rest.starts_with(|c: char| c == '_' || c.is_alphabetic()) => return self.word(),
            _ => return self.punctuation(),
        };
        let (value, length) = literal(rest, start)?;
        self.pos += length;
        Ok(Token::Literal(value))
    }

    fn word(&mut self) -> Parsed<Token<'a>> {
        let start = self.pos;
        match self.take_while(|c| c == '_' || c.is_alphanumeric()) {
            word @ ("and" | "break" | "continue" | "def" | "elif" | "else" | "for" | "if" | "in" | "lambda"
            | "load" | "not" | "or" | "pass" | "return" | "while") => Ok(Token::Symbol(word)),
            word @ ("as" | "async" | "await" | "class" | "del" | "except" | "finally" | "from" | "global"
            | "import" | "is" | "nonlocal" | "raise" | "try" | "with" | "yield") => {
                refuse(start, format!("'{word}' is a reserved word, and not part of Starlark"))
            }
            word => Ok(Token::Name(word)),
        }
    }

    fn punctuation(&mut self) -> Parsed<Token<'a>> {
        let rest = self.rest();
        let length = match rest.as_bytes() {
            [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'/', b'/', b'=', ..] => 3,
            [b'<', b'<', ..] | [b'>', b'>', ..] | [b'/', b'/', ..] | [b'*', b'*', ..] => 2,
            [first, b'=', ..] if b"=!<>+-*/%&|^".contains(first) => 2,
            [first, ..] if b"=<>+-*/%&|^~.,:;".contains(first) => 1,
            [b'(' | b'[' | b'{', ..] => {
                self.brackets.push(self.pos);
                1
            }
            [b')' | b']' | b'}', ..] if self.brackets.pop().is_some() => 1,
            _ => {
                let found = rest.chars().next().unwrap_or_default();
                return refuse(self.pos, format!("unexpected input character {found:?}"));
            }
        };
        self.pos += length;
        Ok(Token::Symbol(&rest[..length]))
    }
}
