//! The objects that go with every kind of resource.

use std::collections::BTreeSet;
use std::sync::Arc;

use careen_api::names::{self, annotation};
use careen_api::{
    AnyObject, ClusterConnection, ClusterSpec, ConfigMapSpec, ConfigMapStateSource, Deploy, DisableSource,
    FileWatchSpec, IgnoreDef, Key, Kind, KindName, Object, Resource, StateSource, ToggleButtonSpec,
    ToggleButtonStateSpec, UIButton, UIComponentLocation,
};

use super::Assembly;
use crate::path;

/// An object that belongs to `resource`, and logs to a span of its own.
pub fn owned<S: Kind>(resource: &str, name: &str, span: &str, spec: S) -> Object<S> {
    Object::new(name, spec)
        .annotated(annotation::RESOURCE, resource)
        .annotated(annotation::SPAN_ID, format!("{span}:{name}"))
}

impl Assembly<'_> {
    pub fn add(&mut self, object: impl Into<AnyObject>) {
        let object = object.into();
        self.objects.insert(object.key(), object);
    }

    /// Makes `resource` stale when `paths` change. A watch that resources share stops only when all are disabled.
    pub fn watch(
        &mut self,
        resource: &mut Resource,
        target: &str,
        paths: &[String],
        mut ignores: Vec<IgnoreDef>,
    ) -> Option<String> {
        let watched: BTreeSet<_> = paths.iter().map(|it| path::clean(it)).collect();
        if watched.is_empty() {
            return None;
        }
        let (name, source) = (names::sanitize(target), DisableSource::of_resource(&resource.name));
        if let Some(AnyObject::FileWatch(shared)) = self.objects.get_mut(&Key::of::<FileWatchSpec>(&name)) {
            let sources = Arc::make_mut(shared).spec.disable_source.get_or_insert_default();
            sources.every_config_map.extend(sources.config_map.take().into_iter().chain(source.config_map));
        } else {
            ignores.extend(self.loader.files.borrow().ignores.iter().cloned());
            let spec =
                FileWatchSpec { watched_paths: watched.into_iter().collect(), ignores, disable_source: Some(source) };
            self.add(
                Object::new(&name, spec)
                    .annotated(annotation::RESOURCE, &resource.name)
                    .annotated(annotation::TARGET_ID, target),
            );
        }
        resource.watches.push(name.clone());
        Some(name)
    }

    /// Gives each resource the means to be disabled, and to have its update stopped.
    pub fn add_controls(&mut self, enabled: &BTreeSet<String>) {
        for name in self.resources.iter().map(|resource| resource.name.clone()).collect::<Vec<_>>() {
            let config_map = names::disable_config_map(&name);
            let data = [(names::IS_DISABLED.into(), (!enabled.contains(&name)).to_string())].into();
            self.add(Object::new(&config_map, ConfigMapSpec { data }));

            let location = UIComponentLocation::of_resource(&name);
            let state = |text: &str, requires_confirmation| ToggleButtonStateSpec {
                text: text.into(),
                requires_confirmation,
                ..ToggleButtonStateSpec::default()
            };
            let (key, on_value, off_value) = (names::IS_DISABLED.into(), "true".into(), "false".into());
            let toggle = ToggleButtonSpec {
                location,
                on: state("Enable Resource", false),
                off: state("Disable Resource", true),
                default_on: false,
                state_source: StateSource {
                    config_map: Some(ConfigMapStateSource { name: config_map, key, on_value, off_value }),
                },
            };
            self.add(
                Object::new(names::disable_toggle(&name), toggle).annotated(annotation::BUTTON_TYPE, "DisableToggle"),
            );

            self.add(UIButton::stop_build(&name));
        }
    }

    pub fn add_clusters(&mut self) {
        if self.objects.keys().any(|key| matches!(key.kind, KindName::KubernetesApply | KindName::KubernetesDiscovery))
        {
            let connection = Some(ClusterConnection { kubernetes: Some(Default::default()), docker: None });
            self.add(Object::new(
                names::DEFAULT_CLUSTER,
                ClusterSpec { connection, default_registry: self.settings.registry.clone() },
            ));
        }
        if self.resources.iter().any(|resource| matches!(resource.deploy, Deploy::Compose { .. })) {
            let connection = Some(ClusterConnection { kubernetes: None, docker: Some(Default::default()) });
            self.add(Object::new(names::DOCKER_CLUSTER, ClusterSpec { connection, default_registry: None }));
        }
    }
}
