//! The iterable views of strings and bytes: `elems`, `elem_ords`, `codepoints` and `codepoint_ords`.

use super::functions::none;
use super::string::text;
use crate::value::runes;
use crate::{Args, FromValue, Object, Result, Value, bail};

struct View {
    of: Value,
    method: &'static str,
}

pub(super) fn make(this: &Value, args: Args, method: &'static str) -> Result<Value> {
    none(args).map(|()| Value::object(View { of: this.clone(), method }))
}

impl View {
    fn by_byte(&self) -> bool {
        self.method.starts_with("elem")
    }

    fn byte(&self, byte: u8) -> Value {
        if self.method == "elems" && self.of.as_str().is_some() { [byte][..].into() } else { byte.into() }
    }
}

impl Object for View {
    fn type_name(&self) -> &'static str {
        match (&self.of, self.by_byte()) {
            (Value::Bytes(_), _) => "bytes.elems",
            (_, true) => "string.elems",
            (_, false) => "string.codepoints",
        }
    }

    fn text(&self) -> Vec<u8> {
        format!("{:?}.{}()", self.of, self.method).into()
    }

    fn length(&self) -> Option<usize> {
        self.of.length().filter(|_| self.by_byte())
    }

    fn elements(&self) -> Option<Vec<Value>> {
        let bytes = text(&self.of);
        Some(match self.method {
            "codepoints" => runes(bytes).map(|(c, _)| c.to_string().into()).collect(),
            "codepoint_ords" => runes(bytes).map(|(c, _)| u32::from(c).into()).collect(),
            _ => bytes.iter().map(|byte| self.byte(*byte)).collect(),
        })
    }

    fn item(&self, key: &Value) -> Result<Option<Value>> {
        if !self.by_byte() || i64::from_value(key).is_err() {
            bail!("unhandled index operation {}[{}]", self.type_name(), key.type_name());
        }
        Ok(Some(self.byte(text(&self.of)[crate::eval::position(&self.of, key)?])))
    }
}
