//! An object as an outline for people.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::template::plain;

const ACRONYMS: [&str; 8] = ["api", "ci", "id", "pid", "ui", "uid", "url", "yaml"];

pub fn describe(object: &Value) -> String {
    let mut rest = object.as_object().cloned().unwrap_or_default();
    let mut take = |key| rest.get_mut("metadata").and_then(Value::as_object_mut).and_then(|it| it.remove(key));
    let (name, labels, annotations) = (take("name").unwrap_or_default(), take("labels"), take("annotations"));
    let list = |map: Option<Value>, separator| {
        let pairs =
            map.iter().filter_map(Value::as_object).flatten().map(|(key, it)| format!("{key}{separator}{}", plain(it)));
        Some(pairs.collect::<Vec<_>>().join("\n              "))
            .filter(|text| !text.is_empty())
            .unwrap_or("<none>".to_owned())
    };
    let mut text = format!("Name:         {}\nLabels:       {}\n", plain(&name), list(labels, "="));
    let _ = writeln!(text, "Annotations:  {}", list(annotations, ": "));
    fields(&rest, "", &mut text);
    text
}

fn fields(map: &Map<String, Value>, indent: &str, text: &mut String) {
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
    let width = map.iter().filter(|(_, value)| is_scalar(value)).map(|(key, _)| label(key).len()).max().unwrap_or(0);
    let deeper = format!("{indent}  ");
    for (key, value) in map.iter().filter(|(_, value)| !value.is_null()) {
        let items = match value {
            Value::Array(items) => items,
            Value::Object(_) => std::slice::from_ref(value),
            _ => {
                let _ = writeln!(text, "{indent}{:width$}  {}", label(key), plain(value));
                continue;
            }
        };
        let _ = writeln!(text, "{indent}{}", label(key));
        for item in items {
            match item {
                Value::Object(map) => fields(map, &deeper, text),
                _ => _ = writeln!(text, "{deeper}{}", plain(item)),
            }
        }
    }
}

/// `lastEventTime` becomes `Last Event Time:`. A key that is not in camel case is the user's, and stays.
fn label(key: &str) -> String {
    if !key.chars().all(|c| c.is_ascii_alphanumeric()) {
        return format!("{key}:");
    }
    let words = key.as_bytes().chunk_by(|a, b| a.is_ascii_uppercase() || !b.is_ascii_uppercase()).map(|word| {
        let word = String::from_utf8_lossy(word);
        if ACRONYMS.contains(&&*word) { word.to_uppercase() } else { word[..1].to_uppercase() + &word[1..] }
    });
    words.collect::<Vec<_>>().join(" ") + ":"
}
