//! Values as text.

use std::fmt;

use super::{check_bytes, number, runes};
use crate::{MAX_NESTING, Result, Str, Value, bail};

/// Appends what `str` gives.
pub(crate) fn write_str(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    match value {
        Value::Str(text) => out.extend_from_slice(text),
        _ => write_repr(out, value)?,
    }
    check_bytes(out.len())
}

/// Appends what `repr` gives.
pub(crate) fn write_repr(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    Printer { out, path: Vec::new() }.value(value)
}

/// `bytes` with U+FFFD for each byte that is not UTF-8.
pub(crate) fn transcode(bytes: &[u8]) -> Str {
    runes(bytes).map(|(c, _)| c).collect::<String>().into()
}

struct Printer<'a> {
    out: &'a mut Vec<u8>,
    /// The containers that are being printed.
    path: Vec<Option<usize>>,
}

impl Printer<'_> {
    fn text(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        self.out.extend_from_slice(text.as_ref());
        check_bytes(self.out.len())
    }

    fn container<T>(
        &mut self,
        container: &Value,
        [open, close]: [&str; 2],
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.text(open)?;
        if self.path.len() == MAX_NESTING {
            bail!("value nested too deeply: the limit is {MAX_NESTING} levels");
        } else if matches!(container, Value::List(_) | Value::Dict(_)) && self.path.contains(&container.address()) {
            self.text("...")?;
        } else {
            self.path.push(container.address());
            for (index, item) in items.into_iter().enumerate() {
                self.text(if index > 0 { ", " } else { "" })?;
                write(self, item)?;
            }
            self.path.pop();
        }
        self.text(close)
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::None => self.text("None"),
            Value::Bool(truth) => self.text(if *truth { "True" } else { "False" }),
            Value::Int(number) => self.text(number.to_string()),
            Value::Big(number) => self.text(number.to_string()),
            Value::Float(number) => self.text(number::format_float(*number, b'g')),
            Value::Str(text) => self.text(format!("{text:?}")),
            Value::Bytes(bytes) => self.text(format!("b{bytes:?}")),
            Value::List(list) => self.container(value, ["[", "]"], list.items().iter(), Self::value),
            Value::Tuple(tuple) => {
                self.container(value, ["(", if tuple.len() == 1 { ",)" } else { ")" }], tuple.iter(), Self::value)
            }
            Value::Set(set) => self.container(value, ["set([", "])"], &set.keys(), Self::value),
            Value::Dict(dict) => self.container(value, ["{", "}"], dict.entries(), |printer, (key, value)| {
                printer.value(&key)?;
                printer.text(": ")?;
                printer.value(&value)
            }),
            Value::Range(range) => self.text(match (range.start, range.stop, range.step) {
                (0, stop, 1) => format!("range({stop})"),
                (start, stop, 1) => format!("range({start}, {stop})"),
                (start, stop, step) => format!("range({start}, {stop}, {step})"),
            }),
            Value::Function(function) => self.text(format!("<function {}>", function.name())),
            Value::Builtin(builtin) => self.text(match &builtin.receiver {
                Value::None => format!("<built-in function {}>", builtin.name),
                receiver => format!("<built-in method {} of {} value>", builtin.name, receiver.type_name()),
            }),
            Value::Object(object) => {
                let Some(record) = object.record() else { return self.text(object.text()) };
                self.text(record.constructor)?;
                self.container(value, ["(", ")"], &record.fields, |printer, (name, value)| {
                    printer.text(format!("{name} = "))?;
                    printer.value(value)
                })
            }
        }
    }
}

/// A value that is past the limits is cut short: these are for messages.
fn show(f: &mut fmt::Formatter<'_>, value: &Value, write: fn(&mut Vec<u8>, &Value) -> Result<()>) -> fmt::Result {
    let mut out = Vec::new();
    if write(&mut out, value).is_err() {
        out.extend(b"...");
    }
    f.write_str(&String::from_utf8_lossy(&out))
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, self, write_str)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, self, write_repr)
    }
}
