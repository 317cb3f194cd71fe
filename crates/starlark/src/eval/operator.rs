//! Unary and binary operators.

use std::rc::Rc;

use crate::library::{format, set};
use crate::syntax::ast::{Binary, Unary};
use crate::value::{check_bytes, check_elements, number};
use crate::{Error, MAX_BYTES, MAX_ELEMENTS, Result, Value, bail};

pub(crate) fn unary(op: Unary, operand: &Value) -> Result<Value> {
    match (op, operand) {
        (Unary::Not, _) => Ok((!operand.truth()).into()),
        (Unary::Plus, Value::Int(_) | Value::Big(_) | Value::Float(_)) => Ok(operand.clone()),
        (Unary::Minus, Value::Float(number)) => Ok(Value::Float(-number)),
        (Unary::Minus, Value::Int(_) | Value::Big(_)) => binary(Binary::Sub, &Value::Int(0), operand),
        (Unary::Invert, Value::Int(_) | Value::Big(_)) => binary(Binary::Sub, &Value::Int(-1), operand),
        (Unary::Plus, _) => bail!("unknown unary op: + {}", operand.type_name()),
        (Unary::Minus, _) => bail!("unknown unary op: - {}", operand.type_name()),
        (Unary::Invert, _) => bail!("unknown unary op: ~ {}", operand.type_name()),
    }
}

fn unknown(op: Binary, left: &Value, right: &Value) -> Error {
    format!("unknown binary op: {} {} {}", left.type_name(), op.symbol(), right.type_name()).into()
}

/// Every operator but `and` and `or`.
#[inline]
pub(crate) fn binary(op: Binary, left: &Value, right: &Value) -> Result<Value> {
    if let (Value::Int(a), Value::Int(b)) = (left, right)
        && let Some(number) = number::small(op, *a, *b)
    {
        return Ok(Value::Int(number));
    }
    Ok(Value::Bool(match (op, left, right) {
        (Binary::Eq, ..) => left.equals(right)?,
        (Binary::Ne, ..) => !left.equals(right)?,
        (Binary::In, ..) => contains(right, left)?,
        (Binary::NotIn, ..) => !contains(right, left)?,
        (Binary::Le, Value::Set(a), Value::Set(b)) | (Binary::Ge, Value::Set(b), Value::Set(a)) => a.is_subset(b),
        (Binary::Lt, Value::Set(a), Value::Set(b)) | (Binary::Gt, Value::Set(b), Value::Set(a)) => {
            a.len() < b.len() && a.is_subset(b)
        }
        (Binary::Lt, ..) => left.order(right, op)?.is_lt(),
        (Binary::Le, ..) => left.order(right, op)?.is_le(),
        (Binary::Gt, ..) => left.order(right, op)?.is_gt(),
        (Binary::Ge, ..) => left.order(right, op)?.is_ge(),
        _ => return combine(op, left, right),
    }))
}

fn combine(op: Binary, left: &Value, right: &Value) -> Result<Value> {
    let bytes = |a: &[u8], b: &[u8]| check_bytes(a.len() + b.len()).map(|()| [a, b].concat().into());
    let elements = |a: &[Value], b: &[Value]| check_elements(a.len() + b.len()).map(|()| [a, b].concat());
    match (op, left, right) {
        (Binary::Add, Value::Str(a), Value::Str(b)) => bytes(a, b).map(Value::Str),
        (Binary::Add, Value::Bytes(a), Value::Bytes(b)) => bytes(a, b).map(Value::Bytes),
        (Binary::Add, Value::List(a), Value::List(b)) => elements(&a.items(), &b.items()).map(Value::list),
        (Binary::Add, Value::Tuple(a), Value::Tuple(b)) => elements(a, b).map(Value::tuple),
        (Binary::Add, Value::Object(_), Value::Object(_)) => match (left.record(), right.record()) {
            (Some(a), Some(b)) if a.constructor == b.constructor => {
                let mut sum = a.clone();
                sum.fields.extend(b.fields.clone());
                Ok(Value::object(sum))
            }
            _ => Err(unknown(op, left, right)),
        },
        (
            Binary::Mul,
            Value::Str(_) | Value::Bytes(_) | Value::List(_) | Value::Tuple(_),
            Value::Int(_) | Value::Big(_),
        ) => repeat(left, right),
        (
            Binary::Mul,
            Value::Int(_) | Value::Big(_),
            Value::Str(_) | Value::Bytes(_) | Value::List(_) | Value::Tuple(_),
        ) => repeat(right, left),
        (Binary::Mod, Value::Str(template), _) => format::interpolate(template, right),
        (Binary::BitOr, Value::Dict(a), Value::Dict(b)) => {
            let union = a.filtered(|_| true);
            union.extend(b.entries())?;
            Ok(union.into())
        }
        (Binary::BitOr | Binary::BitAnd | Binary::BitXor | Binary::Sub, Value::Set(a), Value::Set(b)) => {
            Ok(Value::Set(Rc::new(set::combine(op, a, b)?)))
        }
        _ => number::arithmetic(op, left, right)?.ok_or_else(|| unknown(op, left, right)),
    }
}

fn repeat(sequence: &Value, count: &Value) -> Result<Value> {
    let length = sequence.length().unwrap_or(0);
    let count = match count {
        _ if length == 0 => 0,
        Value::Int(count) if i32::try_from(*count).is_ok() => usize::try_from(*count).unwrap_or(0),
        _ => bail!("repeat count {count} too large"),
    };
    let most = if matches!(sequence, Value::Str(_) | Value::Bytes(_)) { MAX_BYTES } else { MAX_ELEMENTS };
    if length.saturating_mul(count) > most {
        bail!("excessive repeat ({length} * {count} elements)");
    }
    let elements = || sequence.as_sequence().unwrap_or_default().into_iter().cycle().take(length * count);
    Ok(match sequence {
        Value::Str(text) => text.repeat(count).into(),
        Value::Bytes(bytes) => Value::Bytes(bytes.repeat(count).into()),
        Value::List(_) => Value::list(elements()),
        _ => Value::tuple(elements()),
    })
}

/// Where `needle` first is among `items`.
pub(crate) fn find(items: &[Value], needle: &Value) -> Result<Option<usize>> {
    for (index, item) in items.iter().enumerate() {
        if item.equals(needle)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn contains(container: &Value, needle: &Value) -> Result<bool> {
    let kind = needle.type_name();
    Ok(match (container, needle) {
        (Value::List(list), _) => find(&list.items(), needle)?.is_some(),
        (Value::Tuple(tuple), _) => find(tuple, needle)?.is_some(),
        (Value::Dict(dict), _) => dict.contains(needle),
        (Value::Set(set), _) => set.get(needle)?.is_some(),
        (Value::Str(text), Value::Str(part)) | (Value::Bytes(text), Value::Bytes(part)) => {
            memchr::memmem::find(text, part).is_some()
        }
        (Value::Str(_), _) => bail!("'in <string>' requires string as left operand, not {kind}"),
        (Value::Bytes(bytes), Value::Int(byte)) => {
            bytes.contains(&u8::try_from(*byte).map_err(|_| format!("int in bytes: {byte} out of range"))?)
        }
        (Value::Bytes(_), _) => bail!("'in bytes' requires bytes or int as left operand, not {kind}"),
        (Value::Range(range), Value::Int(number)) => range.contains(*number),
        (Value::Range(_), Value::Big(_)) => false,
        (Value::Range(_), Value::Float(number)) => contains(container, &number::truncate(*number)?)?,
        (Value::Range(_), _) => bail!("'in <range>' requires integer as left operand, not {kind}"),
        (Value::Object(object), _) if object.entries().is_some() => object.item(needle)?.is_some(),
        _ => return Err(unknown(Binary::In, needle, container)),
    })
}

/// `left op= right`, which changes a list or dict rather than making a new one.
pub(super) fn in_place(op: Binary, left: Value, right: &Value) -> Result<Value> {
    match (op, &left, right) {
        (Binary::Add, Value::List(list), _) => {
            let more = right.iterate().ok_or_else(|| unknown(op, &left, right))?.into_vec()?;
            list.extend("apply += to", more)?;
        }
        (Binary::BitOr, Value::Dict(dict), Value::Dict(more)) => {
            dict.check("apply |= to")?;
            dict.extend(more.entries())?;
        }
        _ => return binary(op, &left, right),
    }
    Ok(left)
}
