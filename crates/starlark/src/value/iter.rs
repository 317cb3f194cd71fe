//! Loops over values.

use super::check_elements;
use super::collections::Lock;
use crate::{Result, Value};

/// The elements of an iterable value, which cannot change while this exists.
pub struct Iter {
    source: Value,
    next: usize,
    length: usize,
}

impl Value {
    /// The elements, if this is iterable.
    pub fn iterate(&self) -> Option<Iter> {
        let source = match self {
            Self::List(_) | Self::Tuple(_) | Self::Dict(_) | Self::Set(_) | Self::Range(_) => self.clone(),
            Self::Object(object) => Self::tuple(object.elements()?),
            _ => return None,
        };
        let iter = Iter { length: source.length()?, source, next: 0 };
        iter.lock().inspect(|lock| lock.loops.update(|loops| loops + 1));
        Some(iter)
    }
}

impl Iter {
    fn lock(&self) -> Option<&Lock> {
        match &self.source {
            Value::List(list) => Some(&list.lock),
            Value::Dict(dict) | Value::Set(dict) => Some(&dict.lock),
            _ => None,
        }
    }

    /// All the elements, unless they are more than a list may hold.
    pub fn into_vec(self) -> Result<Vec<Value>> {
        check_elements(self.len())?;
        Ok(self.collect())
    }
}

impl Iterator for Iter {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        if self.next == self.length {
            return None;
        }
        let index = self.next;
        self.next += 1;
        match &self.source {
            Value::List(list) => list.items().get(index).cloned(),
            Value::Tuple(tuple) => tuple.get(index).cloned(),
            Value::Dict(dict) | Value::Set(dict) => dict.key_at(index),
            Value::Range(range) => Some(Value::Int(range.at(index))),
            _ => None,
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.length - self.next, Some(self.length - self.next))
    }
}

impl ExactSizeIterator for Iter {}

impl Drop for Iter {
    fn drop(&mut self) {
        self.lock().inspect(|lock| lock.loops.update(|loops| loops - 1));
    }
}
