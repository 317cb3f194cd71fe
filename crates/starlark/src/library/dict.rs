//! The methods of dicts.

use std::mem::take;

use rustc_hash::FxHashSet;

use super::Methods;
use super::functions::none;
use crate::{Args, Dict, Iter, Result, Value, bail};

/// The contents of a dict or set.
pub(super) fn table(this: &Value) -> &Dict {
    let (Value::Dict(dict) | Value::Set(dict)) = this else {
        unreachable!("methods are chosen by the receiver's type")
    };
    dict
}

pub(super) const METHODS: Methods = &[
    ("clear", |_, this, args| none(args).and_then(|()| table(this).clear()).map(|()| Value::None)),
    ("get", |_, this, args| {
        let [key, default] = args.bind_positional(1, ["key", "default"])?;
        table(this).get(key.value())?.map_or_else(|| default.get(), Ok)
    }),
    ("items", |_, this, args| {
        none(args).map(|()| Value::list(table(this).each(|key, value| Value::tuple([key.clone(), value.clone()]))))
    }),
    ("keys", |_, this, args| none(args).map(|()| Value::list(table(this).keys()))),
    ("pop", |_, this, args| {
        let [key, default] = args.bind_positional(1, ["key", "default"])?;
        let found = table(this).remove(key.value())?.or_else(|| default.given().cloned());
        found.ok_or_else(|| format!("missing key {:?}", key.value()).into())
    }),
    ("popitem", |_, this, args| {
        none(args)?;
        let key = table(this).key_at(0).ok_or("empty dict")?;
        let value = table(this).remove(&key)?;
        Ok(Value::tuple([key, value.into()]))
    }),
    ("setdefault", |_, this, args| {
        let [key, default] = args.bind_positional(1, ["key", "default"])?;
        match table(this).get(key.value())? {
            Some(value) => Ok(value),
            None => table(this).insert(key.get()?, default.get()?).and_then(|_| default.get()),
        }
    }),
    ("update", |_, this, args| update(table(this), args).map(|()| Value::None)),
    ("values", |_, this, args| none(args).map(|()| Value::list(table(this).each(|_, value| value.clone())))),
];

/// Adds a mapping or pairs, then the keyword arguments.
pub(super) fn update(dict: &Dict, mut args: Args) -> Result<()> {
    let named = take(&mut args.named);
    let [pairs] = args.bind(0, ["pairs"])?;
    if let Some(entries) = pairs.value().entries() {
        dict.extend(entries)?;
    } else if pairs.given().is_some() {
        for (index, pair) in pairs.get::<Iter>()?.enumerate() {
            let what = || format!("dictionary update sequence element #{index}");
            let Some(mut parts) = pair.iterate() else { bail!("{} is not iterable ({})", what(), pair.type_name()) };
            if parts.len() != 2 {
                bail!("{} has length {}, want 2", what(), parts.len());
            }
            dict.insert(parts.next().into(), parts.next().into())?;
        }
    }
    let mut seen = FxHashSet::default();
    for (name, value) in named {
        if !seen.insert(name.clone()) {
            bail!("duplicate keyword arg: {name:?}");
        }
        dict.insert(name.into(), value)?;
    }
    Ok(())
}
