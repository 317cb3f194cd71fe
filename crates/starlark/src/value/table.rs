//! What a dict or set keeps its entries in.

use std::hash::{Hash, Hasher};
use std::mem::{replace, take};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::{Result, Value};

/// Up to this many entries, a search through all of them is faster than keeping an index.
const FEW: usize = 12;

/// A value that is known to be hashable.
#[derive(Clone)]
pub(super) struct Key {
    hash: u64,
    pub value: Value,
}

impl Key {
    pub fn new(value: Value) -> Result<Self> {
        Ok(Self { hash: value.hash_code()?, value })
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && matches!(self.value.equals(&other.value), Ok(true))
    }
}

impl Eq for Key {}

/// Entries in order of insertion.
#[derive(Clone)]
pub(super) enum Table {
    Few(Vec<(Key, Value)>),
    Many(Box<IndexMap<Key, Value, FxBuildHasher>>),
}

impl Default for Table {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Table {
    pub fn len(&self) -> usize {
        match self {
            Self::Few(entries) => entries.len(),
            Self::Many(map) => map.len(),
        }
    }

    pub fn at(&self, index: usize) -> Option<(&Key, &Value)> {
        match self {
            Self::Few(entries) => entries.get(index).map(|(key, value)| (key, value)),
            Self::Many(map) => map.get_index(index),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Value)> {
        (0..self.len()).map(|index| self.at(index).expect("it is within the length"))
    }

    pub fn get(&self, key: &Key) -> Option<&Value> {
        match self {
            Self::Few(entries) => entries.iter().find(|(own, _)| own == key).map(|(_, value)| value),
            Self::Many(map) => map.get(key),
        }
    }

    pub fn insert(&mut self, key: Key, value: Value) -> Option<Value> {
        let entries = match self {
            Self::Few(entries) => entries,
            Self::Many(map) => return map.insert(key, value),
        };
        if let Some((_, old)) = entries.iter_mut().find(|(own, _)| *own == key) {
            return Some(replace(old, value));
        }
        entries.push((key, value));
        if entries.len() > FEW {
            *self = Self::Many(Box::new(take(entries).into_iter().collect()));
        }
        None
    }

    pub fn remove(&mut self, key: &Key) -> Option<Value> {
        match self {
            Self::Few(entries) => Some(entries.remove(entries.iter().position(|(own, _)| own == key)?).1),
            Self::Many(map) => map.shift_remove(key),
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Value) -> bool) {
        match self {
            Self::Few(entries) => entries.retain(|(key, _)| keep(&key.value)),
            Self::Many(map) => map.retain(|key, _| keep(&key.value)),
        }
    }
}
