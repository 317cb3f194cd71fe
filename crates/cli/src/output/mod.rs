//! Printing objects as kubectl does.

pub mod describe;
pub mod table;
pub mod template;

use std::io::{self, Write};
use std::str::FromStr;

use anyhow::{Context, bail};
use careen_engine::api::{Key, KindName};
use careen_formats::yaml;
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::PrettyFormatter;

use self::template::Template;

/// What `-o` asks for.
#[derive(Clone)]
pub enum Format {
    Json,
    Yaml,
    Name,
    Wide,
    Template(Template),
    /// Each column's heading, and where its cells are.
    Columns(Vec<(String, Template)>),
}

impl FromStr for Format {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let column = |column: &str| {
            let (heading, path) = column.split_once(':').context("write each column as HEADING:.path")?;
            anyhow::Ok((heading.to_owned(), Template::of_path(path)?))
        };
        Ok(match text.split_once('=').unwrap_or((text, "")) {
            ("json", "") => Self::Json,
            ("yaml", "") => Self::Yaml,
            ("name", "") => Self::Name,
            ("wide", "") => Self::Wide,
            ("jsonpath", template) if !template.is_empty() => Self::Template(template.parse()?),
            ("jsonpath-file", path) => Self::Template(std::fs::read_to_string(path).context(path.to_owned())?.parse()?),
            ("custom-columns", columns) => Self::Columns(columns.split(',').map(column).collect::<Result<_, _>>()?),
            _ => {
                bail!("the formats are json, yaml, name, wide, jsonpath=..., jsonpath-file=... and custom-columns=...")
            }
        })
    }
}

impl Format {
    /// The text for one value, unless this is a format for tables.
    pub fn render(&self, value: &Value) -> Option<String> {
        match self {
            Self::Json => Some(json(value)),
            Self::Yaml => Some(yaml::to_string(value)),
            Self::Template(template) => Some(template.render(value)),
            Self::Name | Self::Wide | Self::Columns(_) => None,
        }
    }
}

pub fn json(value: &impl Serialize) -> String {
    let mut text = Vec::new();
    let _ =
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b"    ")));
    String::from_utf8_lossy(&text).into_owned() + "\n"
}

pub fn print(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref()).and_then(|()| out.flush())
}

pub fn key(object: &Value) -> anyhow::Result<Key> {
    let kind: KindName =
        object["kind"].as_str().context("an object has no kind")?.parse().map_err(anyhow::Error::msg)?;
    Ok(Key { kind, name: object["metadata"]["name"].as_str().unwrap_or_default().into() })
}

/// Such as `cmd.tilt.dev/a`.
pub fn full_name(key: &Key) -> String {
    format!("{}.tilt.dev/{}", key.kind.singular(), key.name)
}

/// Says what was done to an object or, with `-o`, prints the object.
pub fn report(object: &Value, done: &str, format: Option<&Format>) -> anyhow::Result<()> {
    let name = full_name(&key(object)?);
    Ok(print(match format {
        None => format!("{name} {done}\n"),
        Some(Format::Name) => format!("{name}\n"),
        Some(format) => format.render(object).context("only `get` prints tables")?,
    })?)
}
