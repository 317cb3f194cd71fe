//! The functions that every file can call.

use std::cmp::Ordering;
use std::mem::take;
use std::rc::Rc;

use super::{Methods, convert, dict, set};
use crate::eval::operator;
use crate::syntax::ast::{Binary, Unary};
use crate::value::print::{write_repr, write_str};
use crate::value::{Range, check_elements, number, runes};
use crate::{Arg, Args, Iter, Result, Str, Thread, Value, bail, interrupt};

pub(super) const ALL: Methods = &[
    ("abs", |_, _, args| abs(only(args)?.value())),
    ("all", |_, _, args| Ok((!any(args, false)?).into())),
    ("any", |_, _, args| Ok(any(args, true)?.into())),
    ("bool", |_, _, args| Ok(args.bind_positional(0, ["x"])?[0].value().truth().into())),
    ("bytes", |_, _, args| convert::bytes(only(args)?.value())),
    ("chr", |_, _, args| convert::chr(only(args)?.get()?)),
    ("dict", |_, _, mut args| {
        let copy =
            if let [Value::Dict(source)] = &args.positional[..] { Some(source.filtered(|_| true)) } else { None };
        let made = copy.inspect(|_| args.positional.clear()).unwrap_or_default();
        dict::update(&made, args).map(|()| made.into())
    }),
    ("dir", |_, _, args| Ok(Value::list(only(args)?.value().attribute_names()))),
    ("enumerate", |_, _, args| enumerate(args)),
    ("fail", |_, _, args| Err(joined(args)?.into())),
    ("float", |_, _, args| {
        args.bind_positional(0, ["x"])?[0].given().map_or(Ok(0.0), convert::float).map(Value::Float)
    }),
    ("getattr", |_, _, args| getattr(args)),
    ("hasattr", |_, _, args| {
        let [object, name] = args.bind_positional(2, ["x", "name"])?;
        Ok(object.value().find_attribute(&name.get::<String>()?).is_some().into())
    }),
    ("hash", |_, _, args| hash(only(args)?.value())),
    ("int", |_, _, args| convert::int(args)),
    ("len", |_, _, args| {
        let x = only(args)?;
        Ok(x.value().length().ok_or_else(|| format!("value of type {} has no len", x.value().type_name()))?.into())
    }),
    ("list", |_, _, args| elements(args).map(Value::list)),
    ("max", |thread, _, args| extreme(thread, args, "max", Ordering::Greater)),
    ("min", |thread, _, args| extreme(thread, args, "min", Ordering::Less)),
    ("ord", |_, _, args| convert::ord(only(args)?.value())),
    ("print", |thread, _, args| {
        thread.embedder.print(&joined(args)?);
        Ok(Value::None)
    }),
    ("range", |_, _, args| range(args)),
    ("repr", |_, _, args| {
        let mut text = Vec::new();
        write_repr(&mut text, only(args)?.value()).map(|()| text.into())
    }),
    ("reversed", |_, _, args| Ok(Value::list(only(args)?.get::<Iter>()?.into_vec()?.into_iter().rev()))),
    ("set", |_, _, args| Ok(Value::Set(Rc::new(set::of(elements(args)?)?)))),
    ("sorted", |thread, _, args| sorted(thread, args)),
    ("str", |_, _, args| convert::string(only(args)?.value())),
    ("tuple", |_, _, args| elements(args).map(Value::tuple)),
    ("type", |_, _, args| Ok(only(args)?.value().type_name().into())),
    ("zip", |_, _, args| zip(args)),
];

/// The argument of a function that takes exactly one.
pub(super) fn only(args: Args) -> Result<Arg> {
    let [x] = args.bind_positional(1, ["x"])?;
    Ok(x)
}

/// Checks that there are no arguments.
pub(super) fn none(args: Args) -> Result<()> {
    args.bind_positional(0, []).map(drop)
}

fn elements(args: Args) -> Result<Vec<Value>> {
    let [x] = args.bind_positional(0, ["x"])?;
    if x.given().is_some() { x.get::<Iter>()?.into_vec() } else { Ok(Vec::new()) }
}

fn abs(x: &Value) -> Result<Value> {
    match (x, number::order(x, &Value::Int(0))) {
        (Value::Float(number), _) => Ok(number.abs().into()),
        (_, Some(Ordering::Less)) => operator::unary(Unary::Minus, x),
        (_, Some(_)) => Ok(x.clone()),
        (_, None) => Err(x.mismatch("int or float")),
    }
}

/// Whether any element has the truth `wanted`.
fn any(args: Args, wanted: bool) -> Result<bool> {
    for item in only(args)?.get::<Iter>()? {
        interrupt::check()?;
        if item.truth() == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}

fn enumerate(args: Args) -> Result<Value> {
    let [x, start] = args.bind_positional(1, ["x", "start"])?;
    let start = i64::from(start.or(0_i32)?);
    Ok(Value::list((start..).zip(x.get::<Iter>()?.into_vec()?).map(|(index, item)| Value::tuple([index.into(), item]))))
}

/// The text that `print` and `fail` make of their arguments.
fn joined(mut args: Args) -> Result<String> {
    let values = take(&mut args.positional);
    let separator = args.bind(0, ["sep"])?[0].or(Str::from(" "))?;
    let mut text = Vec::new();
    for (index, value) in values.iter().enumerate() {
        text.extend_from_slice(if index > 0 { &separator } else { &[] });
        match value {
            Value::Bytes(bytes) => text.extend_from_slice(bytes),
            _ => write_str(&mut text, value)?,
        }
    }
    Ok(String::from_utf8_lossy_owned(text))
}

fn getattr(args: Args) -> Result<Value> {
    let [object, name, default] = args.bind_positional(2, ["x", "name", "default"])?;
    let name: String = name.get()?;
    match default.given() {
        Some(default) => Ok(object.value().find_attribute(&name).unwrap_or_else(|| default.clone())),
        None => object.value().attribute(&name),
    }
}

/// The specification fixes both: Java's hash for strings, and FNV-1a for bytes.
fn hash(x: &Value) -> Result<Value> {
    match x {
        Value::Str(text) => {
            let text: String = runes(text).map(|(c, _)| c).collect();
            Ok(text.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into())).into())
        }
        Value::Bytes(bytes) => Ok(bytes
            .iter()
            .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
            .into()),
        _ => Err(x.mismatch("string or bytes")),
    }
}

/// What `item` is ordered by.
fn key_of(thread: &mut Thread<'_>, key: &Arg, item: &Value) -> Result<Value> {
    match key.given() {
        Some(function) if function.is_callable() => thread.call(function, [item.clone()].into()),
        Some(other) => Err(key.error(other.mismatch("callable"))),
        None => interrupt::check().map(|()| item.clone()),
    }
}

fn extreme(thread: &mut Thread<'_>, mut args: Args, name: &str, wanted: Ordering) -> Result<Value> {
    let candidates = match take(&mut args.positional) {
        none if none.is_empty() => bail!("{name} requires at least one positional argument"),
        mut one if one.len() == 1 => one.remove(0),
        several => Value::tuple(several),
    };
    let [key] = args.bind(0, ["key"])?;
    let op = if wanted.is_lt() { Binary::Lt } else { Binary::Gt };
    let mut best: Option<(Value, Value)> = None;
    for item in candidates.iterate().ok_or_else(|| format!("{} value is not iterable", candidates.type_name()))? {
        let rank = key_of(thread, &key, &item)?;
        if best.as_ref().map_or(Ok(wanted), |(best, _)| rank.order(best, op))? == wanted {
            best = Some((rank, item));
        }
    }
    Ok(best.ok_or("argument is an empty sequence")?.1)
}

fn range(args: Args) -> Result<Value> {
    let [first, stop, step] = args.bind_positional(1, ["start", "stop", "step"])?;
    let (start, stop): (i64, i64) =
        if stop.given().is_some() { (first.get()?, stop.get()?) } else { (0, first.get()?) };
    match step.or(1_i64)? {
        0 => bail!("step argument must not be zero"),
        step => Ok(Value::Range(Rc::new(Range { start: start.into(), stop: stop.into(), step: step.into() }))),
    }
}

fn sorted(thread: &mut Thread<'_>, args: Args) -> Result<Value> {
    let [iterable, key, reverse] = args.bind(1, ["iterable", "key", "reverse"])?;
    let (items, reverse) = (iterable.get::<Iter>()?.into_vec()?, reverse.or(false)?);
    let ranks = items.iter().map(|item| key_of(thread, &key, item)).collect::<Result<Vec<_>>>()?;
    let mut order: Vec<_> = (0..items.len()).collect();
    merge_sort(&mut order, &mut Vec::new(), &|later, earlier| {
        interrupt::check()?;
        let order = ranks[later].order(&ranks[earlier], Binary::Lt)?;
        Ok(if reverse { order.is_gt() } else { order.is_lt() })
    })?;
    Ok(Value::list(order.into_iter().map(|index| items[index].clone())))
}

/// A stable sort that stops at the first pair without an order. The standard one cannot, and may panic on such a pair.
fn merge_sort(
    part: &mut [usize],
    left: &mut Vec<usize>,
    overtakes: &impl Fn(usize, usize) -> Result<bool>,
) -> Result<()> {
    let middle = part.len() / 2;
    if middle == 0 {
        return Ok(());
    }
    merge_sort(&mut part[..middle], left, overtakes)?;
    merge_sort(&mut part[middle..], left, overtakes)?;
    part[..middle].clone_into(left);
    let (mut free, mut right) = (0, middle);
    for &earlier in &*left {
        while right < part.len() && overtakes(part[right], earlier)? {
            part[free] = part[right];
            (free, right) = (free + 1, right + 1);
        }
        part[free] = earlier;
        free += 1;
    }
    Ok(())
}

fn zip(mut args: Args) -> Result<Value> {
    let columns = take(&mut args.positional);
    none(args)?;
    let mut columns = (columns.iter().zip(1..))
        .map(|(column, nth)| {
            column.iterate().ok_or_else(|| format!("argument #{nth} is not iterable: {}", column.type_name()))
        })
        .collect::<Result<Vec<_>, _>>()?;
    let rows = columns.iter().map(ExactSizeIterator::len).min().unwrap_or(0);
    check_elements(rows)?;
    Ok(Value::list((0..rows).map(|_| Value::tuple(columns.iter_mut().filter_map(Iterator::next)))))
}
