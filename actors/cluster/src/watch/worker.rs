//! The worker that keeps one kind of one namespace current.

use careen_api::PodOwner;
use careen_effects::clusters::Kubernetes;
use careen_effects::kubernetes::{ApiError, WatchEvent, Watched};
use careen_formats::kubernetes::Object;
use careen_runtime::{Backoff, Failure, Worker, WorkerContext};
use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::owners::Link;
use super::{Namespace, SeenPod};

/// How many pods of a listing have their owners looked up at once.
const LOOKUPS: usize = 8;

/// It reports why the cluster refuses it, if the user should know.
#[derive(PartialEq)]
pub(crate) struct Watch {
    pub connection: Kubernetes,
    pub namespace: Namespace,
    pub kind: Watched,
    /// Earlier events are not news.
    pub since: Timestamp,
}

impl Worker for Watch {
    type Report = String;
    type Memory = ();

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::from_millis(100, 5000))
    }

    async fn run(&self, (): &mut (), cx: &WorkerContext<String>) -> Result<(), Failure> {
        let Err(error) = self.follow().await else { return Err("the cluster ended the watch".into()) };
        if error.is_refusal() {
            let refusal = format!("cannot watch {:?} in the namespace {:?}: {error}", self.kind, self.namespace.name());
            self.namespace.set_listing(self.kind, Err(refusal.clone()));
            if self.kind == Watched::Pods {
                cx.report(refusal);
            }
        }
        Err(error.into())
    }
}

impl Watch {
    async fn follow(&self) -> Result<(), ApiError> {
        let mut events = self.connection.client.watch(self.kind, self.namespace.name());
        while let Some(event) = events.try_next().await? {
            match (self.kind, event) {
                (_, WatchEvent::Listed(objects)) => self.listed(objects).await?,
                (Watched::Pods, WatchEvent::Deleted(pod)) => self.namespace.set_pod(pod.name(), None),
                (Watched::Events, WatchEvent::Deleted(event)) => self.namespace.note_event(event.uid(), None),
                (Watched::Jobs, WatchEvent::Deleted(job)) => {
                    self.namespace.set_job(&job);
                    self.namespace.bury_job(job.uid());
                }
                (_, WatchEvent::Changed(object)) => self.changed(object).await?,
            }
        }
        Ok(())
    }

    async fn listed(&self, objects: Vec<Object>) -> Result<(), ApiError> {
        self.namespace.keep_only(self.kind, &objects);
        // Events have an order to keep.
        let at_once = if self.kind == Watched::Pods { LOOKUPS } else { 1 };
        futures::stream::iter(objects).map(Ok).try_for_each_concurrent(at_once, |object| self.changed(object)).await?;
        self.namespace.set_listing(self.kind, Ok(()));
        Ok(())
    }

    async fn changed(&self, object: Object) -> Result<(), ApiError> {
        match self.kind {
            Watched::Pods => self.pod(object).await?,
            Watched::Events => self.event(&object).await?,
            Watched::Jobs => self.namespace.set_job(&object),
        }
        Ok(())
    }

    async fn pod(&self, object: Object) -> Result<(), ApiError> {
        let (client, owners) = (&*self.connection.client, self.namespace.owners());
        let links = Link::owners_of(&object, self.namespace.name());
        let (mut owner, mut revision) = (None, None);
        if let Some(link @ Link { target, .. }) = links.first() {
            let (name, api_version, kind) = (target.name.clone(), target.api_version.clone(), target.kind.clone());
            let node = owners.node(client, link).await?;
            (owner, revision) =
                (Some(PodOwner { name, api_version, kind, creation_timestamp: node.created }), node.revision);
        }
        let lineage = [vec![object.uid().to_owned()], owners.lineage(client, links).await?].concat();
        let (name, revision) = (object.name().to_owned(), crate::revision::of_pod(&object, revision));
        self.namespace.set_pod(&name, Some(SeenPod { object, lineage, owner, revision }));
        Ok(())
    }

    /// Keeps warnings, and the pulling of images, which explains a wait.
    async fn event(&self, event: &Object) -> Result<(), ApiError> {
        let times = ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"];
        let time = times.iter().find_map(|pointer| event.text(pointer).parse::<Timestamp>().ok());
        let is_recent =
            time.is_some_and(|time| time.as_second() >= self.since.as_second() + self.connection.skew.as_secs());
        let matters = event.text("/type") == "Warning" || matches!(event.text("/reason"), "Pulling" | "Pulled");
        let version = event.text("/metadata/resourceVersion");
        if !is_recent || !matters || self.namespace.has_noted(event.uid(), version) {
            return Ok(());
        }
        let link = Link::new(&event.value()["involvedObject"], self.namespace.name());
        let subject = format!("{} {}/{}", link.target.kind.to_lowercase(), link.target.namespace, link.target.name);
        let lineage = match self.namespace.pod(&link.target.name).filter(|pod| pod.object.uid() == link.uid) {
            Some(pod) => pod.lineage.clone(),
            None => self.namespace.owners().lineage(&*self.connection.client, vec![link]).await?,
        };
        self.namespace.note_event(event.uid(), Some(version));
        self.namespace.add_event(lineage, format!("[event: {subject}] {}", event.text("/message")));
        Ok(())
    }
}
