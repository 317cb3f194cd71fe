//! The methods of lists.

use super::Methods;
use super::functions::{none, only};
use crate::eval::operator::find;
use crate::eval::{clamp, position};
use crate::value::check_elements;
use crate::{Iter, List, Value};

fn list(this: &Value) -> &List {
    let Value::List(list) = this else { unreachable!("methods are chosen by the receiver's type") };
    list
}

pub(super) const METHODS: Methods = &[
    ("append", |_, this, args| {
        let item = only(args)?.get()?;
        let mut items = list(this).edit("append to")?;
        items.push(item);
        check_elements(items.len()).map(|()| Value::None)
    }),
    ("clear", |_, this, args| {
        none(args)?;
        list(this).edit("clear")?.clear();
        Ok(Value::None)
    }),
    ("extend", |_, this, args| {
        let more = only(args)?.get::<Iter>()?.into_vec()?;
        list(this).extend("extend", more).map(|()| Value::None)
    }),
    ("index", |_, this, args| {
        let [x, start, end] = args.bind_positional(1, ["x", "start", "end"])?;
        let items = list(this).items();
        let part = clamp(start.value(), end.value(), items.len())?;
        Ok((part.start + find(&items[part], x.value())?.ok_or("value not in list")?).into())
    }),
    ("insert", |_, this, args| {
        let [index, x] = args.bind_positional(2, ["index", "x"])?;
        let mut items = list(this).edit("insert into")?;
        let at = clamp(&index.get::<i64>()?.into(), &Value::None, items.len())?.start;
        items.insert(at, x.get()?);
        Ok(Value::None)
    }),
    ("pop", |_, this, args| {
        let at = position(this, &args.bind_positional(0, ["index"])?[0].or(Value::Int(-1))?)?;
        Ok(list(this).edit("pop from")?.remove(at))
    }),
    ("remove", |_, this, args| {
        let found = find(&list(this).items(), only(args)?.value())?;
        list(this).edit("remove from")?.remove(found.ok_or("element not found")?);
        Ok(Value::None)
    }),
];
