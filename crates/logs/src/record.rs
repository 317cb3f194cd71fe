//! Records, and how they are laid out in memory and on disk.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};
use jiff::Timestamp;
use strum::{EnumString, IntoStaticStr};

/// How much a record matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// For finding faults in a set-up.
    Debug,
    /// True but repetitive.
    Verbose,
    /// Ordinary output.
    #[default]
    Info,
    /// Something may be wrong.
    Warn,
    /// Something failed.
    Error,
}

/// Which part of a resource's life a record is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    /// An update, or a load of the Tiltfile.
    Build,
    /// What runs afterwards.
    Runtime,
}

/// One thread of output, such as a build or a server's run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The resource that it belongs to; empty for none.
    pub resource: Arc<str>,
    /// Its name, such as `build:3`.
    pub id: Arc<str>,
    /// What it is.
    pub source: Source,
}

impl Span {
    /// A span of `resource`.
    pub fn new(resource: &str, id: &str, source: Source) -> Self {
        Self { resource: resource.into(), id: id.into(), source }
    }
}

/// Text that one span wrote at one time: any number of lines, of which the last may be unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// When it was written.
    pub time: Timestamp,
    /// How much it matters.
    pub level: Level,
    /// See [`Span::source`].
    pub source: Source,
    /// See [`Span::resource`].
    pub resource: &'a str,
    /// See [`Span::id`].
    pub span: &'a str,
    /// The bytes as written, but for secrets. No character is split between records.
    pub text: &'a [u8],
}

const LEVELS: [Level; 5] = [Level::Debug, Level::Verbose, Level::Info, Level::Warn, Level::Error];

impl<'a> Record<'a> {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_i64_le(self.time.as_microsecond());
        out.put_u8(self.level as u8);
        out.put_u8(u8::from(self.source == Source::Build));
        for field in [self.resource.as_bytes(), self.span.as_bytes(), self.text] {
            out.put_u32_le(field.len() as u32);
            out.put_slice(field);
        }
    }

    fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
        let time = Timestamp::from_microsecond(bytes.try_get_i64_le().ok()?).ok()?;
        let level = *LEVELS.get(usize::from(bytes.try_get_u8().ok()?))?;
        let source = if bytes.try_get_u8().ok()? == 1 { Source::Build } else { Source::Runtime };
        let mut field = || {
            let length = bytes.try_get_u32_le().ok()? as usize;
            bytes.split_off(..length)
        };
        let (resource, span) = (str::from_utf8(field()?).ok()?, str::from_utf8(field()?).ok()?);
        Some(Self { time, level, source, resource, span, text: field()? })
    }
}

/// Records that follow one another in the log.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// How many bytes of log before these records are gone, because they were past the retention limit.
    pub dropped: u64,
    pub(crate) bytes: Bytes,
}

impl Batch {
    /// The records, oldest first.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || Record::decode(&mut rest))
    }
}
