//! The language's own functions and methods.

mod convert;
mod dict;
pub(crate) mod format;
mod functions;
mod list;
pub(crate) mod set;
mod string;
mod view;

use crate::eval::Builtin;
use crate::{Method, Value};

type Methods = &'static [(&'static str, Method)];

thread_local! {
    /// Made once, because a function is only equal to itself.
    static UNIVERSE: Vec<(&'static str, Value)> = (functions::ALL.iter())
        .map(|&(name, function)| (name, Builtin::bound(name, function, Value::None)))
        .chain([("None", Value::None), ("True", true.into()), ("False", false.into())])
        .collect();
}

pub(crate) fn universal(name: &str) -> Option<Value> {
    UNIVERSE.with(|all| all.iter().find(|(candidate, _)| *candidate == name).map(|(_, value)| value.clone()))
}

pub(crate) fn universal_names() -> impl Iterator<Item = String> {
    UNIVERSE.with(|all| all.iter().map(|(name, _)| (*name).to_owned()).collect::<Vec<_>>()).into_iter()
}

pub(crate) fn methods(receiver: &Value) -> Methods {
    match receiver {
        Value::Str(_) => string::METHODS,
        Value::Bytes(_) => &[("elems", |_, this, args| view::make(this, args, "elems"))],
        Value::List(_) => list::METHODS,
        Value::Dict(_) => dict::METHODS,
        Value::Set(_) => set::METHODS,
        Value::Object(object) => object.methods(),
        _ => &[],
    }
}
