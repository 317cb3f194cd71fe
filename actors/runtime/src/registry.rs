use std::collections::{BTreeMap, BTreeSet};

use careen_api::{Key, Kind, KindName};

use crate::Controller;
use crate::object::{ObjectActor, Waker};
use crate::store::Link;

/// Says which controller acts on which kind. Objects of other kinds are only stored.
#[derive(Default)]
pub struct Registry(BTreeMap<KindName, fn(Key, Link) -> Waker>);

impl Registry {
    /// Gives each object of `C`'s kind a `C` of its own.
    pub fn add<C: Controller>(&mut self) {
        self.0.insert(C::Spec::NAME, ObjectActor::<C>::spawn);
    }

    pub(crate) fn kinds(&self) -> BTreeSet<KindName> {
        self.0.keys().copied().collect()
    }

    pub(crate) fn spawn(&self, key: &Key, link: &Link) -> Option<Waker> {
        self.0.get(&key.kind).map(|spawn| spawn(key.clone(), link.clone()))
    }
}
