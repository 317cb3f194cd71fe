//! Values, and what every kind of value can do.

mod collections;
mod compare;
mod iter;
pub(crate) mod number;
mod object;
pub(crate) mod print;
mod release;
mod string;
mod table;

use std::any::Any;
use std::rc::Rc;

pub(crate) use collections::check_elements;
pub use collections::{Dict, List, Range, Tuple};
pub use iter::Iter;
use num_bigint::BigInt;
pub use object::{Method, Module, Object, Struct};
pub(crate) use release::release;
use rustc_hash::FxHashSet;
pub use string::Str;
pub(crate) use string::{check_bytes, runes};

use crate::eval::{Builtin, Function};
use crate::{Error, Result, did_you_mean, library};

/// A Starlark value. Cloning shares it. `Display` gives what `str` gives, and `Debug` what `repr` gives.
#[derive(Clone, Default)]
// With a tag of one byte, values are moved in odd pieces, which stalls the processor.
#[repr(u64)]
pub enum Value {
    /// `None`.
    #[default]
    None,
    /// `True` or `False`.
    Bool(bool),
    /// An `int` that fits 64 bits.
    Int(i64),
    /// Any other `int`.
    Big(Rc<BigInt>),
    /// A `float`.
    Float(f64),
    /// A `string`.
    Str(Str),
    /// A `bytes`.
    Bytes(Str),
    /// A `list`.
    List(Rc<List>),
    /// A `tuple`.
    Tuple(Tuple),
    /// A `dict`.
    Dict(Rc<Dict>),
    /// A `set`: a dict whose values are all `None`.
    Set(Rc<Dict>),
    /// A `range`.
    Range(Rc<Range>),
    /// A function written in Starlark.
    Function(Rc<Function>),
    /// A function or bound method written in Rust.
    Builtin(Rc<Builtin>),
    /// A value of any other type.
    Object(Rc<dyn Object>),
}

impl Value {
    /// A new list.
    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(Rc::new(List::new(items.into_iter().map(Into::into).collect())))
    }

    /// A new tuple.
    pub fn tuple<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Tuple(Tuple(items.into_iter().map(Into::into).collect()))
    }

    /// A new dict with strings for keys.
    pub fn dict<K: Into<Str>, V: Into<Self>>(entries: impl IntoIterator<Item = (K, V)>) -> Self {
        let dict = Dict::default();
        for (key, value) in entries {
            dict.insert(Self::Str(key.into()), value.into()).expect("strings hash, and a new dict is mutable");
        }
        Self::Dict(Rc::new(dict))
    }

    /// Wraps a value of the application's own type.
    pub fn object(object: impl Object) -> Self {
        Self::Object(Rc::new(object))
    }

    /// The application's own value, if this is one of type `T`.
    pub fn downcast<T: Object>(&self) -> Option<&T> {
        let Self::Object(object) = self else { return None };
        (&**object as &dyn Any).downcast_ref()
    }

    /// Whether this is `None`.
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// Whether this is a function of either kind.
    pub(crate) fn is_callable(&self) -> bool {
        matches!(self, Self::Function(_) | Self::Builtin(_))
    }

    /// The string, if this is one.
    pub fn as_str(&self) -> Option<&Str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// The elements, if this is a list or tuple.
    pub fn as_sequence(&self) -> Option<Vec<Self>> {
        match self {
            Self::List(list) => Some(list.items().clone()),
            Self::Tuple(tuple) => Some(tuple.to_vec()),
            _ => None,
        }
    }

    /// The keys and values, if this is a mapping.
    pub fn entries(&self) -> Option<Vec<(Self, Self)>> {
        match self {
            Self::Dict(dict) => Some(dict.entries()),
            Self::Object(object) => object.entries(),
            _ => None,
        }
    }

    /// What `type` gives.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::Big(_) => "int",
            Self::Float(_) => "float",
            Self::Str(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Tuple(_) => "tuple",
            Self::Dict(_) => "dict",
            Self::Set(_) => "set",
            Self::Range(_) => "range",
            Self::Function(_) => "function",
            Self::Builtin(_) => "builtin_function_or_method",
            Self::Object(object) => object.type_name(),
        }
    }

    /// The error for a value that is not of the `wanted` type.
    pub fn mismatch(&self, wanted: &str) -> Error {
        Error::new(format!("got {}, want {wanted}", self.type_name()))
    }

    /// What `bool` gives.
    pub fn truth(&self) -> bool {
        match self {
            Self::None => false,
            Self::Bool(truth) => *truth,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Object(object) => object.truth(),
            _ => self.length() != Some(0),
        }
    }

    /// What `len` gives, for a value that has a length.
    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Str(bytes) | Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.items().len()),
            Self::Tuple(tuple) => Some(tuple.len()),
            Self::Dict(dict) | Self::Set(dict) => Some(dict.len()),
            Self::Range(range) => Some(range.len()),
            Self::Object(object) => object.length(),
            _ => None,
        }
    }

    pub(crate) fn method(&self, name: &str) -> Option<(&'static str, Method)> {
        library::methods(self).iter().find(|(candidate, _)| *candidate == name).copied()
    }

    /// The field or bound method `name`, if there is one.
    pub fn find_attribute(&self, name: &str) -> Option<Self> {
        match (self.method(name), self) {
            (Some((name, method)), _) => Some(Builtin::bound(name, method, self.clone())),
            (None, Self::Object(object)) => object.field(name),
            _ => None,
        }
    }

    pub(crate) fn attribute(&self, name: &str) -> Result<Self> {
        self.find_attribute(name).ok_or_else(|| {
            let hint = did_you_mean(name, ".", self.attribute_names());
            Error::new(format!("{} has no .{name} field or method{hint}", self.type_name()))
        })
    }

    /// What `dir` gives.
    pub(crate) fn attribute_names(&self) -> Vec<String> {
        let mut names = if let Self::Object(object) = self { object.field_names() } else { Vec::new() };
        names.extend(library::methods(self).iter().map(|(name, _)| (*name).to_owned()));
        names.sort();
        names
    }

    /// The address of a value that has an identity.
    pub(crate) fn address(&self) -> Option<usize> {
        Some(match self {
            Self::List(list) => Rc::as_ptr(list).addr(),
            Self::Tuple(tuple) => tuple.as_ptr().addr(),
            Self::Dict(dict) | Self::Set(dict) => Rc::as_ptr(dict).addr(),
            Self::Function(function) => Rc::as_ptr(function).addr(),
            Self::Builtin(builtin) => Rc::as_ptr(builtin).addr(),
            Self::Object(object) => Rc::as_ptr(object).addr(),
            _ => return None,
        })
    }

    /// Makes `values`, and all that they refer to, immutable.
    pub fn freeze(values: impl IntoIterator<Item = Self>) {
        let mut pending: Vec<Self> = values.into_iter().collect();
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            let mut reach = |part: &Self| pending.extend(part.address().map(|_| part.clone()));
            match &value {
                Self::List(list) if list.lock.freeze() => list.items().iter().for_each(reach),
                Self::Dict(dict) | Self::Set(dict) if dict.lock.freeze() => {
                    dict.each(|key, value| (reach(key), reach(value)));
                }
                Self::List(_) | Self::Dict(_) | Self::Set(_) => {}
                _ if !value.address().is_some_and(|address| seen.insert(address)) => {}
                Self::Tuple(tuple) => tuple.iter().for_each(reach),
                Self::Function(function) => pending.extend(function.referents()),
                Self::Builtin(builtin) => pending.push(builtin.receiver.clone()),
                Self::Object(object) => pending.extend(object.freeze()),
                _ => {}
            }
        }
    }
}

macro_rules! conversions {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(bool => Bool, i64 => Int, i32 => Int, u32 => Int, u16 => Int, u8 => Int, f64 => Float, Dict => Dict);
conversions!(Str => Str, String => Str, &str => Str, &[u8] => Str, Vec<u8> => Str);

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        i64::try_from(number).map_or_else(|_| BigInt::from(number).into(), Self::Int)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        BigInt::from(number).into()
    }
}

impl From<BigInt> for Value {
    fn from(number: BigInt) -> Self {
        i64::try_from(&number).map_or_else(|_| Self::Big(Rc::new(number)), Self::Int)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}
