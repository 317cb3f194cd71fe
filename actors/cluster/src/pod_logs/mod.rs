//! PodLogStream: copies the output of a pod's containers to the log, every line once.

mod follow;
mod read;

use std::collections::BTreeMap;

use careen_api::{Container, ContainerLogStreamStatus, PodLogStream, PodLogStreamSpec, PodLogStreamStatus};
use careen_effects::kubernetes::{ContainerRef, Watched};
use careen_logs::Level;
use careen_runtime::{Context, Controller, Latest, Notice};

use self::follow::{Follow, Place, Progress, Run};
use crate::watch::{Bell, Topic, Watches};
use crate::{cluster, discovery};

/// A stream that fails this often in a row is worth a line. A single break is mended without a trace.
const FAILURES_TO_MENTION: u32 = 4;

#[derive(Default)]
pub(crate) struct PodLogController {
    bell: Bell,
    /// The cluster, namespace and pod that `streams` are of.
    source: [String; 3],
    streams: BTreeMap<String, Stream>,
}

/// What outlives a container's workers, restarts and connections.
#[derive(Default)]
struct Stream {
    run: Latest<Option<Run>>,
    place: Latest<Place>,
    progress: Option<Progress>,
    error: String,
    failures: u32,
}

pub(crate) enum Event {
    News,
    Stream(String, Notice<Progress>),
}

impl Controller for PodLogController {
    type Spec = PodLogStreamSpec;
    type Event = Event;

    fn reconcile(&mut self, stream: &PodLogStream, cx: &mut Context<Self>) {
        self.bell.keep(cx, || Event::News);
        let status = match self.follow(&stream.spec, cx) {
            Ok(container_statuses) => PodLogStreamStatus { container_statuses, error: String::new() },
            Err(error) => PodLogStreamStatus { container_statuses: Vec::new(), error },
        };
        cx.set_status(&status);
    }

    fn handle(&mut self, event: Event, cx: &mut Context<Self>) {
        let Event::Stream(name, notice) = event else { return };
        let Some(stream) = self.streams.get_mut(&name) else { return };
        match notice {
            Notice::Report(progress) => {
                (stream.progress, stream.error, stream.failures) = (Some(progress), String::new(), 0)
            }
            Notice::Failed(error) => {
                stream.failures += 1;
                if stream.failures == FAILURES_TO_MENTION {
                    cx.log(
                        Level::Warn,
                        &format!("Error streaming the logs of {}: {error}. Trying again", self.source[2]),
                    );
                }
                (stream.progress, stream.error) = (None, error);
            }
        }
    }

    fn successor(self) -> Self {
        let places =
            self.streams.into_iter().map(|(name, Stream { place, .. })| (name, Stream { place, ..Stream::default() }));
        Self { source: self.source, streams: places.collect(), bell: self.bell }
    }
}

impl PodLogController {
    fn follow(
        &mut self,
        spec: &PodLogStreamSpec,
        cx: &mut Context<Self>,
    ) -> Result<Vec<ContainerLogStreamStatus>, String> {
        let connection = cluster::kubernetes(cx, &spec.cluster).ok_or("the cluster is not connected")?;
        let namespace =
            if spec.namespace.is_empty() { &connection.client.context().namespace } else { &spec.namespace };
        let source = [&spec.cluster, namespace, &spec.pod].map(String::clone);
        if self.source != source {
            (self.source, self.streams) = (source, BTreeMap::new());
        }
        let watched = cx.env().service::<Watches>().namespace(&spec.cluster, namespace, &[Watched::Pods], &self.bell);
        watched.listen(Topic::Pod(spec.pod.clone()), &self.bell);
        let Some(pod) = watched.pod(&spec.pod) else {
            let Some(listing) = watched.listing(Watched::Pods, &self.bell) else { return Ok(Vec::new()) };
            return listing.and(Err(format!("pod not found: {namespace}/{}", spec.pod)));
        };

        let (mut init, mut main) = discovery::containers(&pod.object);
        let is_wanted = |container: &Container| match &spec.only_containers[..] {
            [] => !spec.ignore_containers.contains(&container.name),
            only => only.contains(&container.name),
        };
        init.retain(is_wanted);
        main.retain(is_wanted);
        let mut statuses = Vec::new();
        for (index, container) in init.iter().chain(&main).enumerate() {
            let name = container.name.clone();
            let stream = self.streams.entry(name.clone()).or_default();
            let run = Run::of(container);
            stream.run.set(run.clone());
            let ended = run.is_some() && stream.progress == run.map(Progress::Read);
            statuses.push(ContainerLogStreamStatus {
                name: name.clone(),
                active: matches!(stream.progress, Some(Progress::Streaming)),
                ended,
                terminated: ended && container.state.running.is_none(),
                error: stream.error.clone(),
            });
            let follow = Follow {
                connection: connection.clone(),
                container: ContainerRef { namespace: namespace.clone(), pod: spec.pod.clone(), name: name.clone() },
                since: spec.since_time.map(|time| time.0),
                prefix: if index < init.len() || main.len() > 1 { format!("[{name}] ") } else { String::new() },
                span: cx.span(),
                run: stream.run.clone(),
                place: stream.place.clone(),
            };
            cx.keep(&format!("container:{name}"), follow, move |notice| Event::Stream(name.clone(), notice));
        }
        Ok(statuses)
    }
}
