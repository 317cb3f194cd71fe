//! `template % values` and `template.format(...)`.

use memchr::{memchr, memchr2};

use super::convert;
use crate::value::print::{write_repr, write_str};
use crate::value::{number, runes};
use crate::{Args, Result, Value, bail};

pub(crate) fn interpolate(mut template: &[u8], values: &Value) -> Result<Value> {
    let is_mapping = matches!(values, Value::Dict(_)) || matches!(values, Value::Object(it) if it.entries().is_some());
    let mut unused = if let Value::Tuple(tuple) = values { tuple.iter() } else { std::slice::from_ref(values).iter() };
    let mut out = Vec::with_capacity(template.len());
    while let Some(at) = memchr(b'%', template) {
        out.extend_from_slice(&template[..at]);
        template = &template[at + 1..];
        let value = match template {
            [b'%', rest @ ..] => {
                out.push(b'%');
                template = rest;
                continue;
            }
            [b'(', rest @ ..] => {
                let close = memchr(b')', rest).ok_or("incomplete format key")?;
                let key = Value::from(&rest[..close]);
                template = &rest[close + 1..];
                let found = match values {
                    Value::Dict(dict) => dict.get(&key)?,
                    Value::Object(object) if is_mapping => object.item(&key)?,
                    _ => bail!("format requires a mapping"),
                };
                found.ok_or_else(|| format!("key not found: {key}"))?
            }
            _ => unused.next().ok_or("not enough arguments for format string")?.clone(),
        };
        let (conversion, rest) = template.split_first().ok_or("incomplete format")?;
        convert_one(&mut out, *conversion, &value)?;
        template = rest;
    }
    if unused.next().is_some() && !is_mapping {
        bail!("too many arguments for format string");
    }
    out.extend_from_slice(template);
    Ok(out.into())
}

fn convert_one(out: &mut Vec<u8>, conversion: u8, value: &Value) -> Result<()> {
    let (letter, kind) = (char::from(conversion), value.type_name());
    let text = match (conversion, value) {
        (b's', _) => return write_str(out, value),
        (b'r', _) | (b'd' | b'i', Value::Int(_)) => return write_repr(out, value),
        (b'd' | b'i' | b'o' | b'x' | b'X', _) => {
            let whole = convert::whole(value).map_err(|error| format!("%{letter} format requires integer: {error}"))?;
            let whole = number::big(&whole).unwrap_or_default();
            match conversion {
                b'o' => format!("{whole:o}"),
                b'x' => format!("{whole:x}"),
                b'X' => format!("{whole:X}"),
                _ => whole.to_string(),
            }
        }
        (b'e' | b'f' | b'g' | b'E' | b'F' | b'G', _) => {
            let Some(float) = number::float(value) else { bail!("%{letter} format requires float, not {kind}") };
            number::format_float(float?, conversion)
        }
        (b'c', Value::Int(code)) => match convert::chr(*code) {
            Ok(c) => c.to_string(),
            Err(_) => bail!("%c format requires a valid Unicode code point, got {code}"),
        },
        (b'c', Value::Str(text)) if runes(text).count() == 1 => return write_str(out, value),
        (b'c', Value::Str(_)) => bail!("%c format requires a single-character string"),
        (b'c', _) => bail!("%c format requires int or single-character string, not {kind}"),
        _ => bail!("unknown conversion %{letter}"),
    };
    out.extend_from_slice(text.as_bytes());
    Ok(())
}

/// How the fields of one template are numbered. The two ways do not mix.
enum Numbering {
    Undecided,
    Automatic { next: usize },
    Manual,
}

pub(super) fn format(mut template: &[u8], args: &Args) -> Result<Value> {
    let mut out = Vec::with_capacity(template.len());
    let mut numbering = Numbering::Undecided;
    while let Some(at) = memchr2(b'{', b'}', template) {
        out.extend_from_slice(&template[..at]);
        template = match &template[at..] {
            [brace, again, rest @ ..] if brace == again => {
                out.push(*brace);
                rest
            }
            [b'{', rest @ ..] => {
                let close = memchr(b'}', rest).ok_or("unmatched '{' in format")?;
                field(&mut out, &String::from_utf8_lossy(&rest[..close]), args, &mut numbering)?;
                &rest[close + 1..]
            }
            _ => bail!("single '}}' in format"),
        };
    }
    out.extend_from_slice(template);
    Ok(out.into())
}

fn field(out: &mut Vec<u8>, field: &str, args: &Args, numbering: &mut Numbering) -> Result<()> {
    let (field, spec) = field.split_once(':').unwrap_or((field, ""));
    let (name, conversion) = field.split_once('!').unwrap_or((field, "s"));
    let value = if name.bytes().all(|byte| byte.is_ascii_digit()) {
        let index = match (name, &*numbering) {
            ("", Numbering::Manual) => {
                bail!("cannot switch from manual field specification to automatic field numbering")
            }
            ("", Numbering::Automatic { next }) => *next,
            ("", Numbering::Undecided) => 0,
            (_, Numbering::Automatic { .. }) => {
                bail!("cannot switch from automatic field numbering to manual field specification")
            }
            _ => name.parse().unwrap_or(usize::MAX),
        };
        *numbering = if name.is_empty() { Numbering::Automatic { next: index + 1 } } else { Numbering::Manual };
        args.positional.get(index).ok_or("tuple index out of range")?
    } else {
        match args.named.iter().find(|(key, _)| **key == *name.as_bytes()) {
            Some((_, value)) => value,
            None if name.contains('.') => bail!("attribute syntax x.y is not supported in replacement fields: {name}"),
            None if name.contains('[') => bail!("element syntax a[i] is not supported in replacement fields: {name}"),
            None if name.contains('{') => bail!("nested replacement fields not supported"),
            None => bail!("keyword {name} not found"),
        }
    };
    match conversion {
        _ if !spec.is_empty() => bail!("format spec features not supported in replacement fields: {spec}"),
        "s" => write_str(out, value),
        "r" => write_repr(out, value),
        _ => bail!("unknown conversion {conversion:?}"),
    }
}
