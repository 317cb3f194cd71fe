//! Number and string literals. Each reader gets the text from the literal on, and returns the literal's length too.

use num_bigint::BigInt;

use super::{Parsed, Pos, refuse};
use crate::Value;

pub(super) fn number(text: &str, pos: Pos) -> Parsed<(Value, usize)> {
    let bytes = text.as_bytes();
    let digits =
        |from: usize, radix| from + bytes[from..].iter().take_while(|c| char::from(**c).is_digit(radix)).count();
    let (radix, start) = match bytes {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'o' | b'O', ..] => (8, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        _ => (10, 0),
    };
    let mut end = digits(start, radix);
    if radix == 10 && matches!(bytes[end..], [b'.' | b'E', ..] | [b'e', b'0'..=b'9' | b'+' | b'-', ..]) {
        if bytes[end] == b'.' {
            end = digits(end + 1, 10);
        }
        match bytes[end..] {
            [b'e' | b'E', b'+' | b'-', ..] => end = digits(end + 2, 10),
            [b'e' | b'E', b'0'..=b'9', ..] => end = digits(end + 1, 10),
            _ => {}
        }
        return match text[..end].parse::<f64>() {
            Ok(number) if number.is_finite() => Ok((Value::Float(number), end)),
            _ => refuse(pos, "invalid float literal"),
        };
    }
    let significant = text[start..end].trim_start_matches('0');
    if radix == 10 && bytes[0] == b'0' && !significant.is_empty() {
        return refuse(pos, format!("obsolete form of octal literal; use 0o{significant}"));
    }
    match BigInt::parse_bytes(&bytes[start..end], radix) {
        Some(number) => Ok((number.into(), end)),
        None => refuse(pos, "invalid int literal"),
    }
}

pub(super) fn string(text: &str, pos: Pos) -> Parsed<(Value, usize)> {
    let bytes = text.as_bytes();
    let open = text.find(['"', '\'']).unwrap_or(0);
    let (is_raw, is_bytes) = (text[..open].contains('r'), text[..open].contains('b'));
    let quote = &bytes[open..open + if bytes[open..].starts_with(&[bytes[open]; 3]) { 3 } else { 1 }];
    let mut at = open + quote.len();
    let mut content = Vec::new();
    while !bytes[at..].starts_with(quote) {
        at += match bytes[at..] {
            [] | [b'\\'] => return refuse(pos, "unexpected end of file in string"),
            [b'\n', ..] if quote.len() == 1 => return refuse(pos, "unexpected newline in string"),
            [b'\\', next, ..] if is_raw => {
                content.extend([b'\\', next]);
                2
            }
            [b'\\', ..] => 1 + escape(&text[at + 1..], is_bytes, &mut content).or_else(|why| refuse(pos + at, why))?,
            [byte, ..] => {
                content.push(byte);
                1
            }
        };
    }
    let value = if is_bytes { Value::Bytes(content.into()) } else { Value::Str(content.into()) };
    Ok((value, at + quote.len()))
}

/// Decodes what follows a backslash, and returns its length.
fn escape(text: &str, is_bytes: bool, content: &mut Vec<u8>) -> Result<usize, String> {
    let kind = text.chars().next().unwrap_or_default();
    if let Some(index) = "abfnrtv\\'\"".find(kind) {
        content.push(b"\x07\x08\x0c\n\r\t\x0b\\'\""[index]);
        return Ok(1);
    }
    let (start, end, radix) = match kind {
        '\n' => return Ok(1),
        '0'..='7' => (0, text.bytes().take(3).take_while(|c| matches!(c, b'0'..=b'7')).count(), 8),
        'x' => (1, 3, 16),
        'u' => (1, 5, 16),
        'U' => (1, 9, 16),
        _ => return Err(format!("invalid escape sequence \\{kind}; write \\\\{kind}, or use a raw string: r'...'")),
    };
    let code = (text.get(start..end).filter(|digits| !digits.starts_with('+')))
        .and_then(|digits| u32::from_str_radix(digits, radix).ok())
        .ok_or_else(|| format!("invalid escape sequence: \\{kind} takes {} hexadecimal digits", end - start))?;
    let written = &text[..end];
    match (kind, char::from_u32(code), u8::try_from(code)) {
        ('u' | 'U', Some(c), _) => content.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        ('u' | 'U', None, _) => return Err(format!("invalid Unicode code point \\{written}")),
        (_, _, Ok(byte)) if is_bytes || byte.is_ascii() => content.push(byte),
        _ => {
            return Err(format!(
                "non-ASCII escape \\{written} (use \\u{code:04X} for the UTF-8 encoding of U+{code:04X})"
            ));
        }
    }
    Ok(end)
}
