//! Objects as clients see them. The UIResources of resources and the Session's status are derived when they are read.

use careen_api::*;
use indexmap::IndexSet;

use crate::resource::{Since, Tracked};
use crate::runtime::Runtime;
use crate::runtime::kubernetes::current_pod;
use crate::{Name, State};

impl State {
    /// An object as clients see it.
    pub fn view(&self, key: &Key) -> Option<AnyObject> {
        match self.resources.get(&key.name).filter(|_| key.kind == KindName::UIResource) {
            Some(tracked) => Some(self.ui_resource(tracked).into()),
            None => self.objects.get(key).map(|object| self.completed(object)),
        }
    }

    /// Whether this is the UIResource of a resource, and not one that a client has made.
    pub fn is_derived(&self, key: &Key) -> bool {
        key.kind == KindName::UIResource && self.resources.contains_key(&key.name)
    }

    /// All objects of a kind as clients see them, by name.
    pub fn list(&self, kind: KindName) -> Vec<AnyObject> {
        let mut objects: Vec<_> = self.objects.of_kind(kind).map(|object| self.completed(object)).collect();
        if kind == KindName::UIResource {
            objects.extend(self.resources.values().map(|tracked| self.ui_resource(tracked).into()));
            objects.sort_by(|a, b| a.metadata().name.cmp(&b.metadata().name));
        }
        objects
    }

    /// The objects of a kind that can change along with another of that kind, without being named in a turn. They are
    /// the resources whose reason to wait is another's update.
    pub fn changed_in_passing(&self, kind: KindName) -> impl Iterator<Item = Key> {
        self.queued().filter(move |_| kind == KindName::UIResource).map(|name| Key::of::<UIResourceSpec>(name))
    }

    pub(crate) fn revise_resource(&mut self, name: &Name) {
        self.revision += 1;
        self.resources.get_mut(name).into_iter().for_each(|tracked| tracked.revision = self.revision);
        self.turn.changed.insert(Key { kind: KindName::UIResource, name: name.clone() });
    }

    fn completed(&self, object: &AnyObject) -> AnyObject {
        let Some(stored) = SessionSpec::cast(object) else { return object.clone() };
        let mut session = Session::clone(stored);
        session.metadata.resource_version = self.revision.to_string();
        session.spec.ci = Some(self.ci_limits());
        session.status.targets = self.targets();
        session.status.done = self.outcome().is_some();
        session.status.error = self.outcome().and_then(|outcome| outcome.clone().err()).unwrap_or_default();
        session.into()
    }

    pub(crate) fn ui_resource(&self, tracked: &Tracked) -> UIResource {
        let Tracked { spec, progress, .. } = tracked;
        let changes = progress.pending.as_ref().filter(|pending| pending.reason.has_changes());
        let run = self.runs.of(&spec.name);
        let update_status = match self.update_status(tracked) {
            UpdateStatus::Ok if !tracked.has_update() => UpdateStatus::NotApplicable,
            status => status,
        };
        let mut status = UIResourceStatus {
            last_deploy_time: progress.last_deploy.map(|moment| moment.wall.into()),
            trigger_mode: spec.trigger_mode.code(),
            build_history: progress.history.iter().cloned().collect(),
            current_build: run
                .map(|run| UIBuildRunning { start_time: run.started.wall.into(), span_id: run.span.id.to_string() }),
            pending_build_since: changes.map(|pending| pending.since.wall.into()),
            has_pending_changes: changes.is_some(),
            endpoint_links: spec.links.clone(),
            runtime_status: self.runtime_status(tracked),
            update_status,
            specs: parts(tracked),
            queued: tracked.pending().is_some_and(|reason| reason.trigger.is_some()),
            order: i32::try_from(tracked.order + 1).unwrap_or(i32::MAX),
            disable_status: disable_status(tracked),
            waiting: self.hold(tracked).map(|hold| UIResourceStateWaiting {
                reason: hold.reason.to_owned(),
                on: hold.on.iter().map(reference).collect(),
            }),
            ..UIResourceStatus::default()
        };
        status.conditions = conditions(tracked, &status);
        self.describe_runtime(spec, &mut status);
        let metadata = Metadata {
            name: spec.name.clone(),
            uid: tracked.uid.clone(),
            resource_version: tracked.revision.to_string(),
            creation_timestamp: Some(tracked.created.wall.into()),
            labels: spec.labels.clone(),
            annotations: tracked.annotations.clone(),
            ..Metadata::default()
        };
        UIResource { metadata, spec: UIResourceSpec {}, status }.annotated(names::annotation::RESOURCE, &spec.name)
    }

    /// The forwarded ports or, if there are none, the load balancers.
    fn kubernetes_links(&self, resource: &str) -> Option<Vec<UIResourceLink>> {
        let apply = self.get::<KubernetesApplySpec>(&names::sanitize(resource))?;
        let forwarded = |Forward { host, local_port, path, name, .. }: &Forward| UIResourceLink {
            url: names::url(host, (*local_port).into(), path),
            name: name.clone(),
        };
        let balanced = |url: &String| UIResourceLink { url: url.clone(), name: String::new() };
        Some(match &apply.spec.port_forward_template_spec {
            Some(template) => template.forwards.iter().map(forwarded).collect(),
            None => apply.status.load_balancers.iter().map(balanced).collect(),
        })
    }

    fn describe_runtime(&self, resource: &Resource, status: &mut UIResourceStatus) {
        match &resource.deploy {
            Deploy::Local(_) if self.is_tiltfile(&resource.name) => {}
            Deploy::Local(_) => {
                let pid = match self.server(&resource.name).and_then(|cmd| cmd.status.state.as_ref()) {
                    Some(CmdState::Running(process)) => process.pid.into(),
                    _ => 0,
                };
                status.local_resource_info = Some(UIResourceLocal { pid });
            }
            Deploy::Kubernetes(deploy) => {
                let info = current_pod(self, &resource.name).map(|pod| UIResourceKubernetes {
                    pod_name: pod.name.clone(),
                    pod_creation_time: Some(pod.created_at),
                    pod_status: pod.status.clone(),
                    pod_status_message: pod.errors.join("\n"),
                    all_containers_ready: pod.containers.iter().all(|container| container.ready),
                    pod_restarts: pod.containers.iter().map(|container| container.restarts).sum(),
                    ..UIResourceKubernetes::default()
                });
                status.endpoint_links.extend(self.kubernetes_links(&resource.name).unwrap_or_default());
                let display_names = deploy.display_names.clone();
                status.k8s_resource_info = Some(UIResourceKubernetes { display_names, ..info.unwrap_or_default() });
            }
            Deploy::Compose { linked_ports, .. } => {
                let service = self.get::<DockerComposeServiceSpec>(&names::sanitize(&resource.name));
                let container = service.and_then(|service| service.status.container_state.as_ref());
                let health_status = container.map_or_default(|it| it.health_status.clone());
                status.compose_resource_info = Some(UIResourceCompose { health_status });
                let Some(fixed) = linked_ports else { return };
                let bound = service.iter().flat_map(|it| &it.status.port_bindings).map(|binding| &binding.host_port);
                let ports: IndexSet<_> = fixed.iter().chain(bound).collect();
                let link = |port: &i32| UIResourceLink { url: names::url("", (*port).into(), ""), name: String::new() };
                status.endpoint_links.splice(..0, ports.into_iter().map(link));
            }
        }
    }
}

fn reference(key: &Key) -> UIResourceStateWaitingOnRef {
    let (group, api_version) = API_VERSION.split_once('/').unwrap_or_default();
    let (kind, name) = (key.kind.as_str().to_owned(), key.name.to_string());
    UIResourceStateWaitingOnRef { group: group.to_owned(), api_version: api_version.to_owned(), kind, name }
}

fn parts(tracked: &Tracked) -> Vec<UIResourceTargetSpec> {
    let part = |r#type: &str, name: &str, has_live_update| UIResourceTargetSpec {
        id: format!("{type}:{name}"),
        r#type: r#type.to_owned(),
        has_live_update,
    };
    let deploy = match tracked.spec.deploy {
        _ if tracked.is_tiltfile() => return Vec::new(),
        Deploy::Local(_) => "local",
        Deploy::Kubernetes(_) => "k8s",
        Deploy::Compose { .. } => "docker-compose",
    };
    let images = tracked.spec.images.iter().map(|image| part("image", &image.image_map, image.live_update.is_some()));
    images.chain([part(deploy, &tracked.spec.name, false)]).collect()
}

fn disable_status(tracked: &Tracked) -> DisableResourceStatus {
    DisableResourceStatus {
        enabled_count: (!tracked.disabled).into(),
        disabled_count: tracked.disabled.into(),
        state: if tracked.disabled { DisableState::Disabled } else { DisableState::Enabled },
        sources: if tracked.is_tiltfile() { Vec::new() } else { vec![DisableSource::of_resource(&tracked.spec.name)] },
    }
}

fn conditions(tracked: &Tracked, status: &UIResourceStatus) -> Vec<UIResourceCondition> {
    let condition = |name: &str, holds: &Since<bool>, runtime| {
        let reason = match (status.update_status, runtime) {
            _ if holds.value => "",
            _ if tracked.disabled => "Disabled",
            (_, Some(RuntimeStatus::Error)) => "RuntimeError",
            (UpdateStatus::Error, _) => "UpdateError",
            (UpdateStatus::Ok | UpdateStatus::NotApplicable, _) => "RuntimePending",
            (UpdateStatus::Pending | UpdateStatus::InProgress, _) => "UpdatePending",
            (UpdateStatus::None, _) => "Unknown",
        };
        let message = match (reason, &tracked.runtime.value) {
            ("UpdateError", _) => tracked.last_error(),
            ("RuntimeError", Runtime::Failed { error, .. }) => error,
            ("RuntimePending", Runtime::Waiting(reason)) => reason,
            ("RuntimePending", Runtime::Running { .. }) => "running, but not ready; its log has what the probe says",
            _ => "",
        };
        UIResourceCondition {
            r#type: name.to_owned(),
            status: if holds.value { ConditionStatus::True } else { ConditionStatus::False },
            last_transition_time: holds.since.wall.into(),
            reason: reason.to_owned(),
            message: message.to_owned(),
        }
    };
    vec![
        condition("UpToDate", &tracked.up_to_date, None),
        condition("Ready", &tracked.ready, Some(status.runtime_status)),
    ]
}
