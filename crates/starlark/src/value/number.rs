//! Arithmetic on ints of any size, and on floats.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{FromPrimitive, Signed, ToPrimitive, Zero};

use crate::syntax::ast::Binary;
use crate::{Result, Value, bail};

const MAX_SHIFT: u32 = 511;

/// Multiplying larger ints would take too long to interrupt.
const MAX_BITS: u64 = 1 << 20;

pub(crate) fn big(value: &Value) -> Option<BigInt> {
    match value {
        Value::Int(number) => Some((*number).into()),
        Value::Big(number) => Some((**number).clone()),
        _ => None,
    }
}

/// The nearest float, if `value` is a number.
pub(crate) fn float(value: &Value) -> Option<Result<f64>> {
    match value {
        Value::Float(number) => Some(Ok(*number)),
        Value::Int(number) => Some(Ok(*number as f64)),
        Value::Big(number) => Some(
            number.to_f64().filter(|near| near.is_finite()).ok_or_else(|| "int too large to convert to float".into()),
        ),
        _ => None,
    }
}

/// The int that is left without the fraction.
pub(crate) fn truncate(number: f64) -> Result<Value> {
    match BigInt::from_f64(number) {
        Some(whole) => Ok(whole.into()),
        None => bail!("cannot convert float {} to integer", if number.is_nan() { "NaN" } else { "infinity" }),
    }
}

/// The exact order of two numbers. NaN equals itself, and is above all others.
pub(crate) fn order(left: &Value, right: &Value) -> Option<Ordering> {
    let floats = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()));
    Some(match (left, right) {
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => floats(*a, *b),
        (Value::Float(_), _) => order(right, left)?.reverse(),
        (_, Value::Float(b)) => {
            let a = big(left)?;
            BigInt::from_f64(*b).map_or_else(|| floats(0.0, *b), |whole| a.cmp(&whole).then(floats(0.0, b.fract())))
        }
        _ => big(left)?.cmp(&big(right)?),
    })
}

/// The result, when two small ints give a small int.
#[inline]
pub(crate) fn small(op: Binary, a: i64, b: i64) -> Option<i64> {
    match op {
        Binary::Add => a.checked_add(b),
        Binary::Sub => a.checked_sub(b),
        Binary::Mul => a.checked_mul(b),
        Binary::FloorDiv if b > 0 => Some(a.div_euclid(b)),
        Binary::Mod if b > 0 => Some(a.rem_euclid(b)),
        Binary::BitAnd => Some(a & b),
        Binary::BitOr => Some(a | b),
        Binary::BitXor => Some(a ^ b),
        _ => None,
    }
}

/// `None` if the operands are not numbers that `op` applies to.
pub(crate) fn arithmetic(op: Binary, left: &Value, right: &Value) -> Result<Option<Value>> {
    if let (Some(a), Some(b), false) = (big(left), big(right), op == Binary::Div) {
        return integers(op, a, &b);
    }
    let (Some(a), Some(b)) = (float(left), float(right)) else { return Ok(None) };
    let (a, b) = (a?, b?);
    Ok(Some(Value::Float(match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div if b == 0.0 => bail!("floating-point division by zero"),
        Binary::Div => a / b,
        Binary::FloorDiv if b == 0.0 => bail!("floored division by zero"),
        Binary::FloorDiv => (a / b).floor(),
        Binary::Mod if b == 0.0 => bail!("floating-point modulo by zero"),
        Binary::Mod if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        Binary::Mod => a % b,
        _ => return Ok(None),
    })))
}

fn integers(op: Binary, a: BigInt, b: &BigInt) -> Result<Option<Value>> {
    Ok(Some(Value::from(match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul if a.bits() + b.bits() > MAX_BITS => bail!("int too large: the limit is {MAX_BITS} bits"),
        Binary::Mul => a * b,
        Binary::FloorDiv if b.is_zero() => bail!("floored division by zero"),
        Binary::FloorDiv => a.div_floor(b),
        Binary::Mod if b.is_zero() => bail!("integer modulo by zero"),
        Binary::Mod => a.mod_floor(b),
        Binary::BitAnd => a & b,
        Binary::BitOr => a | b,
        Binary::BitXor => a ^ b,
        Binary::Shl | Binary::Shr if b.is_negative() => bail!("negative shift count: {b}"),
        Binary::Shl | Binary::Shr => match b.to_u32() {
            Some(count) if op == Binary::Shr => a >> count,
            Some(count @ ..=MAX_SHIFT) => a << count,
            _ => bail!("shift count too large: {b}"),
        },
        _ => return Ok(None),
    })))
}

/// Writes a float as `%e`, `%f` or `%g` does. `str` uses `g`.
pub(crate) fn format_float(number: f64, conversion: u8) -> String {
    if !number.is_finite() {
        return if number.is_nan() { "nan".to_owned() } else { format!("{number:+}") };
    }
    let style = conversion.to_ascii_lowercase();
    let scientific = if style == b'e' { format!("{number:.6e}") } else { format!("{number:e}") };
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    match style {
        b'f' => format!("{number:.6}"),
        b'g' if (-4..6).contains(&exponent) => format!("{number:?}"),
        _ => format!("{mantissa}{}{exponent:+03}", if conversion == style { 'e' } else { 'E' }),
    }
}
