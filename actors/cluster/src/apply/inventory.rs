//! What an apply has put in the cluster, and so has to take out again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use careen_api::{DisableState, Kind, KindName, KubernetesApply, KubernetesApplySpec, names};
use careen_effects::clusters::Kubernetes;
use careen_effects::kubernetes::{Client, ObjectRef};
use careen_effects::process::Command;
use careen_formats::kubernetes::{self, Object};
use careen_runtime::{Console, Context};

use super::{ApplyController, remove};

/// The other applies on a cluster. An object that one of them names has moved, and is not to be deleted.
pub(super) type Claims = Vec<Arc<KubernetesApply>>;

pub(super) fn claims(cx: &mut Context<ApplyController>, own: &KubernetesApply) -> Claims {
    cx.read(own.key(), |state| {
        let all = state.list(KindName::KubernetesApply);
        let others = all.iter().filter_map(KubernetesApplySpec::cast).filter(|other| {
            other.metadata.uid != own.metadata.uid
                && names::cluster(&other.spec.cluster) == names::cluster(&own.spec.cluster)
                && state.disable_state(other.spec.disable_source.as_ref()).0 != DisableState::Disabled
        });
        others.cloned().collect()
    })
}

/// The group, kind, namespace and name, which stay the same when the API version changes.
type Identity = [String; 4];

fn identity(object: &Object, namespace: &str) -> Identity {
    [object.group(), object.kind(), namespace, object.name()].map(Into::into)
}

/// Clones share their contents, so that an apply that is cancelled halfway still leaves its record.
#[derive(Clone, Default)]
pub(super) struct Inventory(Rc<RefCell<Contents>>);

#[derive(Default)]
struct Contents {
    /// Each with its rank in the order of applying.
    objects: BTreeMap<Identity, (usize, ObjectRef)>,
    /// The command that deletes what a command applied.
    undo: Option<Command>,
}

impl Inventory {
    pub fn is_empty(&self) -> bool {
        let contents = self.0.borrow();
        contents.objects.is_empty() && contents.undo.is_none()
    }

    pub fn add(&self, live: &Object) {
        let (objects, identity) = (&mut self.0.borrow_mut().objects, identity(live, live.namespace()));
        // A namespace takes with it all that is in it, which other resources and other people may have put there.
        if remove::is_kept(live) || remove::is_namespace(live) {
            objects.remove(&identity);
        } else {
            objects.insert(identity, (live.apply_rank(), live.into()));
        }
    }

    pub fn set_undo(&self, undo: Option<Command>) {
        self.0.borrow_mut().undo = undo;
    }

    /// Deletes all but `keep`, and what others claim.
    pub async fn prune(
        &self,
        keep: &[Object],
        client: &dyn Client,
        console: &Console,
        claims: &Claims,
    ) -> Result<(), String> {
        let mut dropped = self.0.borrow().objects.clone();
        keep.iter().for_each(|object| drop(dropped.remove(&identity(object, object.namespace()))));
        if dropped.is_empty() {
            return Ok(());
        }
        let forgotten: Vec<_> = dropped.keys().cloned().collect();
        for object in claims.iter().flat_map(|other| kubernetes::parse(&other.spec.yaml).unwrap_or_default()) {
            // YAML does not tell whether its kind has namespaces.
            let namespace =
                if object.namespace().is_empty() { &client.context().namespace } else { object.namespace() };
            dropped.remove(&identity(&object, namespace));
            dropped.remove(&identity(&object, ""));
        }
        remove::delete(client, console, dropped.into_values().collect()).await?;
        forgotten.iter().for_each(|identity| drop(self.0.borrow_mut().objects.remove(identity)));
        Ok(())
    }

    /// Leaves this empty at once, so that a failure is told once and not retried for ever.
    pub fn remove_all(
        &self,
        connection: Kubernetes,
        console: Console,
        claims: Claims,
        limit: Duration,
    ) -> impl Future<Output = Result<(), String>> + use<> {
        let taken = Self(Rc::new(self.0.take().into()));
        remove::within(limit, "deleting", async move {
            let undo = taken.0.borrow_mut().undo.take();
            if let Some(undo) = undo {
                remove::run(&console, undo).await?;
            }
            taken.prune(&[], &*connection.client, &console, &claims).await
        })
    }
}
