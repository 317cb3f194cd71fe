use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::shape::shape;
use crate::{Key, Kind, KindName, Time, names};

/// An object of the API: who it is, what is asked of it, and what has come of that.
///
/// `S` is the spec, which also names the kind: `Cmd` is `Object<CmdSpec>`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound = "S: Kind")]
pub struct Object<S: Kind> {
    /// Name, labels and bookkeeping.
    pub metadata: Metadata,
    /// What is asked.
    #[serde(alias = "data", deserialize_with = "crate::shape::or_empty")]
    pub spec: S,
    /// What has come of it. Written by the object's actor.
    #[serde(deserialize_with = "crate::shape::or_empty")]
    pub status: S::Status,
}

impl<S: Kind> Object<S> {
    /// A new object with an empty status.
    pub fn new(name: impl Into<String>, spec: S) -> Self {
        Self { metadata: Metadata { name: name.into(), ..Metadata::default() }, spec, status: S::Status::default() }
    }

    /// The object's name, unique within its kind.
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    /// The object's kind and name.
    pub fn key(&self) -> Key {
        Key::of::<S>(self.name())
    }

    /// Adds an annotation.
    #[must_use]
    pub fn annotated(mut self, key: &str, value: impl Into<String>) -> Self {
        self.metadata.annotations.insert(key.to_owned(), value.into());
        self
    }
}

impl<S: Kind> Serialize for Object<S> {
    fn serialize<Out: Serializer>(&self, serializer: Out) -> Result<Out::Ok, Out::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("apiVersion", crate::API_VERSION)?;
        map.serialize_entry("metadata", &self.metadata)?;
        if S::NAME == KindName::ConfigMap {
            map.serialize_entry("data", &self.spec)?;
        } else {
            map.serialize_entry("spec", &self.spec)?;
            map.serialize_entry("status", &self.status)?;
        }
        map.end()
    }
}

shape! {
    /// What every object has, whatever its kind.
    Metadata {
        /// Unique within the kind.
        name: String,
        /// Tells this object from an earlier one of the same name. Set by the store.
        uid?: String,
        /// The store's revision when the object last changed. Set by the store.
        resource_version?: String,
        /// Counts changes of the spec, from 1. Set by the store.
        generation?: u64,
        creation_timestamp: Option<Time>,
        labels?: BTreeMap<String, String>,
        /// Notes for tools; see [`names::annotation`].
        annotations?: BTreeMap<String, String>,
        /// The objects that this one goes with.
        owner_references?: Vec<OwnerReference>,
    }

    /// Names an object's owner.
    OwnerReference {
        api_version: String,
        kind: String,
        name: String,
        uid: String,
        controller?: Option<bool>,
        block_owner_deletion?: Option<bool>,
    }
}

impl Metadata {
    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// The store's revision when the object last changed; 0 if it is not stored.
    pub fn revision(&self) -> u64 {
        self.resource_version.parse().unwrap_or(0)
    }

    /// Whether both have the same labels, annotations and owners: all that a client may change.
    pub fn same_marks(&self, other: &Self) -> bool {
        (&self.labels, &self.annotations, &self.owner_references)
            == (&other.labels, &other.annotations, &other.owner_references)
    }

    /// The resource that the object belongs to, and in whose log it writes.
    pub fn resource(&self) -> Option<&str> {
        self.annotation(names::annotation::RESOURCE)
    }
}

impl OwnerReference {
    /// A reference to the managing owner `key`.
    pub fn new(key: &Key, uid: &str) -> Self {
        Self {
            api_version: crate::API_VERSION.to_owned(),
            kind: key.kind.as_str().to_owned(),
            name: key.name.to_string(),
            uid: uid.to_owned(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }

    /// The owner's key, if it is of one of our kinds.
    pub fn key(&self) -> Option<Key> {
        Some(Key { kind: self.kind.parse().ok()?, name: self.name.as_str().into() })
    }
}
