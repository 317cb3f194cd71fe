//! The methods of sets.

use std::rc::Rc;

use super::Methods;
use super::dict::table;
use super::functions::{none, only};
use crate::syntax::ast::Binary;
use crate::{Args, Dict, Iter, Result, Value, bail};

pub(super) const METHODS: Methods = &[
    ("add", |_, this, args| table(this).insert(only(args)?.get()?, Value::None).map(|_| Value::None)),
    ("clear", |_, this, args| {
        none(args)?;
        if table(this).is_empty() { Ok(Value::None) } else { table(this).clear().map(|()| Value::None) }
    }),
    ("difference", |_, this, args| derive(Binary::Sub, this, args)),
    ("discard", |_, this, args| table(this).remove(only(args)?.value()).map(|_| Value::None)),
    ("intersection", |_, this, args| derive(Binary::BitAnd, this, args)),
    ("issubset", |_, this, args| Ok(table(this).is_subset(&other(args)?).into())),
    ("issuperset", |_, this, args| Ok(other(args)?.is_subset(table(this)).into())),
    ("pop", |_, this, args| {
        none(args)?;
        let first = table(this).key_at(0).ok_or("empty set")?;
        table(this).remove(&first).map(|_| first)
    }),
    ("remove", |_, this, args| Ok(table(this).remove(only(args)?.value())?.ok_or("missing key")?)),
    ("symmetric_difference", |_, this, args| derive(Binary::BitXor, this, args)),
    ("union", |_, this, args| {
        let union = table(this).filtered(|_| true);
        update(&union, args).map(|()| Value::Set(Rc::new(union)))
    }),
    ("update", |_, this, args| update(table(this), args).map(|()| Value::None)),
];

fn add_all(set: &Dict, items: Vec<Value>) -> Result<()> {
    set.extend(items.into_iter().map(|item| (item, Value::None)))
}

pub(super) fn of(items: Vec<Value>) -> Result<Dict> {
    let set = Dict::default();
    add_all(&set, items).map(|()| set)
}

fn other(args: Args) -> Result<Dict> {
    of(only(args)?.get::<Iter>()?.into_vec()?)
}

fn derive(op: Binary, this: &Value, args: Args) -> Result<Value> {
    Ok(Value::Set(Rc::new(combine(op, table(this), &other(args)?)?)))
}

/// `a | b`, `a & b`, `a ^ b` or `a - b`. An intersection has the order of `b`.
pub(crate) fn combine(op: Binary, a: &Dict, b: &Dict) -> Result<Dict> {
    if op == Binary::BitAnd {
        return Ok(b.filtered(|item| a.contains(item)));
    }
    let result = a.filtered(|item| op == Binary::BitOr || !b.contains(item));
    if matches!(op, Binary::BitOr | Binary::BitXor) {
        add_all(&result, b.filtered(|item| !a.contains(item)).keys())?;
    }
    Ok(result)
}

fn update(set: &Dict, args: Args) -> Result<()> {
    if !args.named.is_empty() {
        bail!("does not accept keyword arguments");
    }
    for (more, nth) in args.positional.iter().zip(1..) {
        let Some(items) = more.iterate() else { bail!("argument #{nth} is not iterable: {}", more.type_name()) };
        add_all(set, items.into_vec()?)?;
    }
    Ok(())
}
