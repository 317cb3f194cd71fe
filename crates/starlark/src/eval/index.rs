//! Indexing and slicing.

use std::rc::Rc;

use crate::value::Range;
use crate::{Error, FromValue, Result, Value, bail};

/// The element of `sequence` that `index` names, counting from the end if it is negative.
pub(crate) fn position(sequence: &Value, index: &Value) -> Result<usize> {
    let (kind, length) = (sequence.type_name(), sequence.length().unwrap_or(0) as i128);
    let index = i128::from(i64::from_value(index).map_err(|error| format!("{kind} index: {error}"))?);
    match if index < 0 { index + length } else { index } {
        at if (0..length).contains(&at) => Ok(at as usize),
        _ if length == 0 => bail!("index {index} out of range: empty {kind}"),
        _ => bail!("{kind} index {index} out of range [{}:{}]", -length, length - 1),
    }
}

/// A bound of a slice, counted from the start; `None` if it was left out.
fn bound(index: &Value, length: usize, what: &str) -> Result<Option<i128>> {
    if index.is_none() {
        return Ok(None);
    }
    let index = i128::from(i64::from_value(index).map_err(|error| format!("invalid {what} index: {error}"))?);
    Ok(Some(if index < 0 { index + length as i128 } else { index }))
}

/// The part of a sequence that lies between two optional bounds.
pub(crate) fn clamp(start: &Value, end: &Value, length: usize) -> Result<std::ops::Range<usize>> {
    let fit = |index: i128| index.clamp(0, length as i128) as usize;
    let start = bound(start, length, "start")?.map_or(0, fit);
    Ok(start..bound(end, length, "end")?.map_or(length, fit).max(start))
}

pub(super) fn get(container: &Value, key: &Value) -> Result<Value> {
    let missing = || Error::new(format!("key {key:?} not in {}", container.type_name()));
    let at = || position(container, key);
    match container {
        Value::List(list) => Ok(list.items()[at()?].clone()),
        Value::Tuple(tuple) => Ok(tuple[at()?].clone()),
        Value::Str(text) => Ok([text[at()?]][..].into()),
        Value::Bytes(bytes) => Ok(Value::Bytes([bytes[at()?]][..].into())),
        Value::Range(range) => Ok(range.at(at()?).into()),
        Value::Dict(dict) => dict.get(key)?.ok_or_else(missing),
        Value::Object(object) => object.item(key)?.ok_or_else(missing),
        _ => bail!("unhandled index operation {}[{}]", container.type_name(), key.type_name()),
    }
}

pub(super) fn set(container: &Value, key: Value, value: Value) -> Result<()> {
    match container {
        Value::List(list) => {
            let at = position(container, &key)?;
            list.edit("assign to element of")?[at] = value;
            Ok(())
        }
        Value::Dict(dict) => dict.insert(key, value).map(drop),
        Value::Object(object) => object.set_item(key, value),
        _ => bail!("{} value does not support item assignment", container.type_name()),
    }
}

pub(super) fn slice(sequence: &Value, start: &Value, end: &Value, step: &Value) -> Result<Value> {
    let step = match step {
        Value::None => 1,
        Value::Int(0) => bail!("zero is not a valid slice step"),
        _ => i128::from(i64::from_value(step).map_err(|error| format!("invalid slice step: {error}"))?),
    };
    let length = sequence.length().unwrap_or(0);
    let picked = if step > 0 {
        let part = clamp(start, end, length)?;
        Range { start: part.start as i128, stop: part.end as i128, step }
    } else {
        let last = length as i128 - 1;
        let start = bound(start, length, "start")?.map_or(last, |index| index.clamp(-1, last));
        Range { start, stop: bound(end, length, "end")?.map_or(-1, |index| index.clamp(-1, last)).min(start), step }
    };
    fn pick<T: Clone>(items: &[T], picked: &Range) -> Vec<T> {
        match picked.step {
            1 => items[picked.start as usize..picked.stop as usize].to_vec(),
            _ => (0..picked.len()).map(|nth| items[picked.at(nth) as usize].clone()).collect(),
        }
    }
    Ok(match sequence {
        Value::Str(text) => pick(text, &picked).into(),
        Value::Bytes(bytes) => Value::Bytes(pick(bytes, &picked).into()),
        Value::List(list) => Value::list(pick(&list.items(), &picked)),
        Value::Tuple(tuple) => Value::tuple(pick(tuple, &picked)),
        Value::Range(range) => {
            let [start, stop] = [picked.start, picked.stop].map(|index| range.start + range.step * index);
            let step = (range.step * step).clamp(i64::MIN.into(), i64::MAX.into());
            Value::Range(Rc::new(Range { start, stop, step }))
        }
        _ => bail!("invalid slice operand {}", sequence.type_name()),
    })
}
