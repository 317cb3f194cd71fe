//! Following owner references upwards.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use careen_api::Time;
use careen_effects::kubernetes::{ApiError, Client, ObjectRef};
use careen_formats::kubernetes::Object;
use serde_json::Value;
use tokio::sync::OnceCell;

/// Owner references may form a cycle, or a web far bigger than any real workload's.
const MOST_OWNERS: usize = 32;

/// An owner reference, or the object of an event.
#[derive(Clone)]
pub(crate) struct Link {
    pub uid: String,
    pub target: ObjectRef,
}

impl Link {
    pub fn new(reference: &Value, namespace: &str) -> Self {
        let text = |field| reference[field].as_str().unwrap_or_default();
        Self {
            uid: text("uid").to_owned(),
            target: ObjectRef::new(text("apiVersion"), text("kind"), namespace, text("name")),
        }
    }

    pub fn owners_of(object: &Object, namespace: &str) -> Vec<Self> {
        let references = object.value()["metadata"]["ownerReferences"].as_array();
        references.into_iter().flatten().map(|reference| Self::new(reference, namespace)).collect()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Node {
    pub created: Option<Time>,
    /// Of a ReplicaSet, whose template never changes.
    pub revision: Option<String>,
    owners: Vec<Link>,
}

/// Fetches each owner once, however many pods ask for it at the same time.
#[derive(Default)]
pub(crate) struct Owners(RefCell<BTreeMap<String, Rc<OnceCell<Node>>>>);

impl Owners {
    /// The uids of `links`, and of all their owners.
    pub async fn lineage(&self, client: &dyn Client, mut links: Vec<Link>) -> Result<Vec<String>, ApiError> {
        let mut lineage = Vec::new();
        while let Some(link) = links.pop().filter(|_| lineage.len() < MOST_OWNERS) {
            if !lineage.contains(&link.uid) {
                links.extend(self.node(client, &link).await?.owners);
                lineage.push(link.uid);
            }
        }
        Ok(lineage)
    }

    /// Forgets the objects whose uid `keep` turns down, unless they are being fetched.
    pub fn retain(&self, keep: impl Fn(&str) -> bool) {
        self.0.borrow_mut().retain(|uid, cell| Rc::strong_count(cell) > 1 || keep(uid));
    }

    /// An object that is gone, or that this user may not read, has no owners.
    pub async fn node(&self, client: &dyn Client, link: &Link) -> Result<Node, ApiError> {
        let cell = Rc::clone(self.0.borrow_mut().entry(link.uid.clone()).or_default());
        let fetch = async || match client.get(&link.target).await {
            Ok(Some(object)) if object.uid() == link.uid => Ok(Node {
                created: object.text("/metadata/creationTimestamp").parse::<jiff::Timestamp>().ok().map(Time::from),
                revision: (object.kind() == "ReplicaSet").then(|| crate::revision::of_template(&object)),
                owners: Link::owners_of(&object, &link.target.namespace),
            }),
            Err(error) if !error.is_refusal() => Err(error),
            _ => Ok(Node::default()),
        };
        cell.get_or_try_init(fetch).await.cloned()
    }
}
