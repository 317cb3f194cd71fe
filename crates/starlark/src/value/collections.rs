//! Lists, tuples, dicts and ranges.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::mem::take;
use std::ops::Deref;
use std::rc::Rc;

use super::release;
use super::table::{Key, Table};
use crate::{MAX_ELEMENTS, Result, Value, bail};

pub(crate) fn check_elements(length: usize) -> Result<()> {
    if length > MAX_ELEMENTS {
        bail!("sequence too long: the limit is {MAX_ELEMENTS} elements");
    }
    Ok(())
}

/// Says whether a collection may change: not once it is frozen, nor while a loop runs over it.
#[derive(Clone, Default)]
pub(crate) struct Lock {
    frozen: Cell<bool>,
    pub loops: Cell<usize>,
}

impl Lock {
    /// Returns whether this is news.
    pub fn freeze(&self) -> bool {
        !self.frozen.replace(true)
    }

    fn check(&self, verb: &str, noun: &str) -> Result<()> {
        if self.frozen.get() {
            bail!("cannot {verb} frozen {noun}");
        } else if self.loops.get() > 0 {
            bail!("cannot {verb} {noun} during iteration");
        }
        Ok(())
    }
}

/// The contents of a `list`.
pub struct List {
    items: RefCell<Vec<Value>>,
    pub(crate) lock: Lock,
}

impl List {
    pub(crate) fn new(items: Vec<Value>) -> Self {
        Self { items: RefCell::new(items), lock: Lock::default() }
    }

    /// The elements. Let go of them before running more Starlark.
    pub fn items(&self) -> Ref<'_, Vec<Value>> {
        self.items.borrow()
    }

    pub(crate) fn edit(&self, verb: &str) -> Result<RefMut<'_, Vec<Value>>> {
        self.lock.check(verb, "list")?;
        Ok(self.items.borrow_mut())
    }

    pub(crate) fn extend(&self, verb: &str, more: Vec<Value>) -> Result<()> {
        let mut items = self.edit(verb)?;
        check_elements(items.len() + more.len())?;
        items.extend(more);
        Ok(())
    }
}

impl Drop for List {
    fn drop(&mut self) {
        release(self.items.take());
    }
}

/// The contents of a `tuple`.
#[derive(Clone)]
pub struct Tuple(pub(crate) Rc<[Value]>);

impl Deref for Tuple {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl Drop for Tuple {
    /// Containers of other kinds release their own contents.
    fn drop(&mut self) {
        for item in Rc::get_mut(&mut self.0).unwrap_or_default() {
            if let Value::Tuple(_) = item {
                release(take(item));
            }
        }
    }
}

/// The contents of a `dict` or `set`, in order of insertion.
#[derive(Default)]
pub struct Dict {
    map: RefCell<Table>,
    pub(crate) lock: Lock,
}

impl Dict {
    /// The number of keys.
    pub fn len(&self) -> usize {
        self.map.borrow().len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value of `key`. Fails if the key cannot be hashed.
    pub fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(self.map.borrow().get(&Key::new(key.clone())?).cloned())
    }

    /// Sets the value of `key`, and returns the one that it had.
    pub fn insert(&self, key: Value, value: Value) -> Result<Option<Value>> {
        self.check("insert into")?;
        let key = Key::new(key)?;
        Ok(self.map.borrow_mut().insert(key, value))
    }

    /// The keys and values.
    pub fn entries(&self) -> Vec<(Value, Value)> {
        self.each(|key, value| (key.clone(), value.clone()))
    }

    /// What `make` makes of each key and its value.
    pub(crate) fn each<T>(&self, mut make: impl FnMut(&Value, &Value) -> T) -> Vec<T> {
        self.map.borrow().iter().map(|(key, value)| make(&key.value, value)).collect()
    }

    pub(crate) fn keys(&self) -> Vec<Value> {
        self.each(|key, _| key.clone())
    }

    pub(crate) fn key_at(&self, index: usize) -> Option<Value> {
        self.map.borrow().at(index).map(|(key, _)| key.value.clone())
    }

    /// An unhashable value is in no dict.
    pub(crate) fn contains(&self, key: &Value) -> bool {
        matches!(self.get(key), Ok(Some(_)))
    }

    pub(crate) fn is_subset(&self, other: &Self) -> bool {
        self.map.borrow().iter().all(|(key, _)| other.map.borrow().get(key).is_some())
    }

    /// A mutable copy of the entries whose keys pass `keep`.
    pub(crate) fn filtered(&self, keep: impl Fn(&Value) -> bool) -> Self {
        let mut map = self.map.borrow().clone();
        map.retain(keep);
        Self { map: RefCell::new(map), lock: Lock::default() }
    }

    pub(crate) fn check(&self, verb: &str) -> Result<()> {
        self.lock.check(verb, "hash table")
    }

    pub(crate) fn extend(&self, entries: impl IntoIterator<Item = (Value, Value)>) -> Result<()> {
        entries.into_iter().try_for_each(|(key, value)| self.insert(key, value).map(drop))
    }

    pub(crate) fn remove(&self, key: &Value) -> Result<Option<Value>> {
        self.check("delete from")?;
        let key = Key::new(key.clone())?;
        Ok(self.map.borrow_mut().remove(&key))
    }

    pub(crate) fn clear(&self) -> Result<()> {
        self.check("clear")?;
        release(self.map.take());
        Ok(())
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        release(self.map.take());
    }
}

/// The contents of a `range`. The bounds are wide enough that slicing and indexing cannot overflow.
pub struct Range {
    pub(crate) start: i128,
    pub(crate) stop: i128,
    pub(crate) step: i128,
}

impl Range {
    pub(crate) fn len(&self) -> usize {
        let distance = (self.stop - self.start) * self.step.signum();
        usize::try_from(distance.max(0).unsigned_abs().div_ceil(self.step.unsigned_abs())).unwrap_or(usize::MAX)
    }

    /// `index` is less than the length.
    pub(crate) fn at(&self, index: usize) -> i64 {
        (self.start + index as i128 * self.step) as i64
    }

    pub(crate) fn contains(&self, number: i64) -> bool {
        let offset = i128::from(number) - self.start;
        offset % self.step == 0 && (0..self.len() as i128).contains(&(offset / self.step))
    }
}
