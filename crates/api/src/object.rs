use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Key, Kind, Time, names};

/// An object of the API: who it is, what is asked of it, and what has come of that.
///
/// `S` is the spec, which also names the kind: `Cmd` is `Object<CmdSpec>`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, bound = "S: Kind")]
pub struct Object<S: Kind> {
    /// Name, labels and bookkeeping.
    pub metadata: Metadata,
    /// What is asked.
    pub spec: S,
    /// What has come of it. Written by the object's actor.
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

    /// Makes the object go when `owner` goes.
    #[must_use]
    pub fn owned_by<O: Kind>(mut self, owner: &Object<O>) -> Self {
        self.metadata.owner_references.push(OwnerReference::new(&owner.key(), &owner.metadata.uid));
        self
    }
}

/// What every object has, whatever its kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// Unique within the kind.
    pub name: String,
    /// Tells this object from an earlier one of the same name. Set by the store.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// The store's revision when the object last changed. Set by the store.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    /// Counts changes of the spec, from 1. Set by the store.
    pub generation: u64,
    /// When the object was stored.
    pub creation_timestamp: Option<Time>,
    /// For selecting objects.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Notes for tools; see [`names::annotation`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// The objects that this one goes with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owner_references: Vec<OwnerReference>,
}

impl Metadata {
    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// The resource that the object belongs to, and in whose log it writes.
    pub fn resource(&self) -> Option<&str> {
        self.annotation(names::annotation::RESOURCE)
    }
}

/// Names an object's owner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    /// The owner's group and version.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name.
    pub name: String,
    /// The owner's `metadata.uid`.
    pub uid: String,
    /// Whether the owner manages the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    /// Whether the owner's deletion waits for the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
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
        let kind = crate::KindName::ALL.iter().find(|kind| kind.as_str() == self.kind)?;
        Some(Key { kind: *kind, name: self.name.as_str().into() })
    }
}
