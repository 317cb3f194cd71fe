//! Declares the structs and enums that go over the wire.

use serde::{Deserialize, Deserializer};

/// Declares structs whose JSON is that of Tilt's: names in camel case, and a missing or `null` field read as empty.
/// A field written `name?: Type` is left out while it is empty.
macro_rules! shape {
    ($(
        $(#[$meta:meta])*
        $name:ident { $($(#[$field_meta:meta])* $field:ident $(?: $optional:ty)? $(: $required:ty)?),* $(,)? }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        #[allow(missing_docs, reason = "a field has docs where its name does not say it all")]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(deserialize_with = "crate::shape::or_empty")]
            $(#[serde(skip_serializing_if = "crate::shape::is_empty")] pub $field: $optional,)?
            $(pub $field: $required,)?
        )*}
    )*};
}

/// Declares enums that are words on the wire. The first variant is the default.
macro_rules! words {
    ($($(#[$meta:meta])* $name:ident { $first:ident = $first_word:literal $(, $variant:ident = $word:literal)* $(,)? })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            #[doc = concat!("`\"", $first_word, "\"`")]
            #[default]
            #[serde(rename = $first_word)]
            $first,
            $(#[doc = concat!("`\"", $word, "\"`")] #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// The word on the wire.
            pub fn as_str(self) -> &'static str {
                match self { Self::$first => $first_word, $(Self::$variant => $word,)* }
            }
        }
    )*};
}

pub(crate) use {shape, words};

pub(crate) fn is_empty<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}
