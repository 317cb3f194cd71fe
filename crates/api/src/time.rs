//! Times and durations as Kubernetes writes them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A time that is written with `DIGITS` digits after the second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
pub struct Stamp<const DIGITS: usize>(#[schemars(with = "String")] pub Timestamp);

/// A time that is written to the second.
pub type Time = Stamp<0>;

/// A time that is written to the microsecond.
pub type MicroTime = Stamp<6>;

impl<const DIGITS: usize> From<Timestamp> for Stamp<DIGITS> {
    fn from(time: Timestamp) -> Self {
        Self(time)
    }
}

impl<const DIGITS: usize> Serialize for Stamp<DIGITS> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.DIGITS$}", self.0))
    }
}

/// A duration that is written as `1h2m0.5s` or `30ms`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
pub struct GoDuration(#[schemars(with = "String")] pub Duration);

impl FromStr for GoDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let signed = if text == "0" { Ok(SignedDuration::ZERO) } else { text.parse() };
        let duration = signed.ok().and_then(|signed| signed.try_into().ok());
        duration.map(Self).ok_or_else(|| format!("invalid duration {text:?}: write it as in \"30s\" or \"1h30m\""))
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = self.0.as_secs();
        let (hours, minutes) = (whole / 3600, whole / 60 % 60);
        let rest = Duration::new(whole % 60, self.0.subsec_nanos());
        match whole {
            0 if !rest.is_zero() => return write!(f, "{rest:?}"),
            0..60 => {}
            60..3600 => write!(f, "{minutes}m")?,
            _ => write!(f, "{hours}h{minutes}m")?,
        }
        write!(f, "{}s", rest.as_nanos() as f64 / 1e9)
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
