//! A project, and the files that define it.
//!
//! Each script starts with `: NAME ROLE EDITION`, by which the rules know whose a process or a container is.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use careen_engine::effects::files::Files;
use careen_sim::World;
use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Project {
    pub slots: usize,
    pub resources: Vec<Resource>,
    pub images: Vec<Image>,
    /// What ends the Tiltfile.
    pub extra: String,
    /// How long a command of the Tiltfile takes.
    load_time: Option<f32>,
    /// How far the clocks of the cluster and of Docker are ahead.
    skew: SignedDuration,
    /// How long its files may take to be watched.
    walk: Duration,
}

#[derive(Clone)]
pub struct Resource {
    pub name: String,
    pub is_defined: bool,
    /// Changes its definition, and nothing else.
    pub edition: u32,
    pub dependencies: Vec<String>,
    pub shape: Shape,
    pub image: Option<usize>,
    /// Where its server listens, or its pod is forwarded to.
    pub port: Option<u16>,
    is_manual: bool,
    auto_init: bool,
    /// The command with which it prints.
    chatter: String,
}

#[derive(Clone, PartialEq)]
pub enum Shape {
    /// `task` and `server` are the parts of their scripts that differ between resources.
    Local {
        task: Option<String>,
        is_parallel: bool,
        server: Option<String>,
        probe: &'static str,
    },
    Deployment {
        replicas: usize,
    },
    Job,
    Pod,
    CustomDeploy,
    Compose {
        has_health_check: bool,
    },
}

#[derive(Clone)]
pub struct Image {
    pub name: String,
    pub is_on_base: bool,
    is_for_compose: bool,
    builder: Builder,
    is_live: bool,
    restarts: bool,
    build_time: f32,
}

#[derive(Clone, Copy, PartialEq)]
enum Builder {
    Dockerfile,
    Command,
    Compose,
}

pub fn one_of<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    *random.choice(choices).unwrap()
}

/// The resource, role and edition that a script is marked with.
pub fn marks(script: &str) -> Option<[&str; 3]> {
    let mut words = script.strip_prefix(": ")?.split([' ', ';']);
    Some([words.next()?, words.next()?, words.next()?])
}

impl Shape {
    fn new(random: &mut Rng, places: &[u8]) -> Self {
        match one_of(random, places) {
            0 => {
                let ending = one_of(random, &["", "", "", "; sleep 9999 &"]);
                let task = format!("linger {}; sleep {:.2}{ending}", one_of(random, &[0, 0, 2]), random.f32() * 2.0);
                let server = format!("linger {}; sleep {:.2}", one_of(random, &[0, 0, 1, 9999]), random.f32().powi(4));
                let (has_task, has_server) = one_of(random, &[(true, false), (true, true), (false, true)]);
                let probe =
                    one_of(random, &["", "", "tcp_socket=tcp_socket_action", "http_get=http_get_action", "exec"]);
                let (task, server) = (has_task.then_some(task), has_server.then_some(server));
                Self::Local { task, is_parallel: random.bool(), server, probe }
            }
            1 => match random.u8(..8) {
                0 => Self::Job,
                1 => Self::Pod,
                2 => Self::CustomDeploy,
                roll => Self::Deployment { replicas: if roll == 3 { 2 } else { 1 } },
            },
            _ => Self::Compose { has_health_check: random.bool() },
        }
    }

    pub fn is_in_cluster(&self) -> bool {
        !matches!(self, Self::Local { .. } | Self::Compose { .. })
    }

    /// How many processes or containers it keeps running.
    pub fn instances(&self) -> usize {
        match self {
            Self::Local { server: None, .. } | Self::Job => 0,
            Self::Deployment { replicas } => *replicas,
            _ => 1,
        }
    }
}

impl Project {
    pub fn new(random: &mut Rng) -> Self {
        let places = one_of::<&[u8]>(random, &[&[0], &[0], &[1], &[2], &[0, 1], &[0, 2], &[0, 1, 2]]);
        let shapes = (0..one_of(random, &[1, 1, 2, 2, 2, 3, 3, 5])).map(|_| Shape::new(random, places)).collect();
        Self::with_shapes(shapes, random)
    }

    pub fn with_shapes(shapes: Vec<Shape>, random: &mut Rng) -> Self {
        let mut project = Self {
            slots: random.usize(1..=3),
            resources: Vec::new(),
            images: Vec::new(),
            extra: String::new(),
            load_time: (random.u8(..4) == 0).then(|| random.f32()),
            walk: Duration::from_millis(one_of(random, &[0, 0, 0, 1500])),
            skew: SignedDuration::from_secs(one_of(random, &[0, 0, 0, 2, -2, 3600, -3600])),
        };
        for (n, shape) in (0..).zip(shapes) {
            let has_image = !matches!(shape, Shape::Local { .. } | Shape::CustomDeploy) && random.u8(..4) > 0;
            let has_port = shape.instances() > 0
                && (matches!(shape, Shape::Local { .. }) || shape.is_in_cluster() && random.bool());
            let resource = Resource {
                name: format!("res{n}"),
                is_defined: n == 0 || random.u8(..10) > 0,
                edition: 0,
                dependencies: (0..n).filter(|_| random.u8(..3) == 0).map(|other| format!("res{other}")).collect(),
                image: has_image.then(|| project.image_for(&shape, random)),
                port: has_port.then_some(8000 + n),
                is_manual: random.u8(..8) == 0,
                auto_init: random.u8(..12) > 0,
                chatter: format!("count {} {}", random.u8(2..8), one_of(random, &[0.0, 0.05, 0.4, 2.0, 4.0])),
                shape,
            };
            project.resources.push(resource);
        }
        project
    }

    fn image_for(&mut self, shape: &Shape, random: &mut Rng) -> usize {
        let is_for_compose = !shape.is_in_cluster();
        let shared =
            self.images.iter().position(|it| it.is_for_compose == is_for_compose && it.builder != Builder::Compose);
        shared.filter(|_| random.u8(..3) == 0).unwrap_or_else(|| {
            let builders = [Builder::Dockerfile, Builder::Dockerfile, Builder::Command, Builder::Compose];
            let builder = one_of(random, &builders[..3 + usize::from(is_for_compose)]);
            self.images.push(Image {
                name: format!("img{}", self.images.len()),
                is_on_base: builder == Builder::Dockerfile && random.u8(..3) == 0,
                is_live: builder != Builder::Compose && random.u8(..3) > 0,
                restarts: is_for_compose && random.bool(),
                build_time: random.f32().powi(2) * 2.0,
                is_for_compose,
                builder,
            });
            self.images.len() - 1
        })
    }

    /// Whether a run leaves something behind, all of which the next takes up without being asked to. The log of an older
    /// Compose container is read by this machine's clock, so Docker's must not be behind.
    pub fn may_outlast_a_run(&self) -> bool {
        let is_taken_up =
            |it: &Resource| it.auto_init && !(self.skew.is_negative() && matches!(it.shape, Shape::Compose { .. }));
        self.defined().all(is_taken_up) && self.defined().any(|it| !matches!(it.shape, Shape::Local { .. }))
    }

    pub fn defined(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(|resource| resource.is_defined)
    }

    /// The files that a user edits to change what a resource runs, each with its place in a container.
    pub fn sources(&self, resource: &Resource) -> Vec<(String, &'static str)> {
        let Some(Image { name, is_on_base, .. }) = resource.image.map(|index| &self.images[index]) else {
            let own = (format!("/app/{}/a", resource.name), "");
            return matches!(resource.shape, Shape::Local { .. }).then_some(own).into_iter().collect();
        };
        let own = [("src/a", "/srv/a"), ("src/a", "/built"), ("src/b", "/srv/b"), ("lock", "/lock")];
        let own = own.map(|(file, place)| (format!("/app/{name}/{file}"), place));
        own.into_iter().chain(is_on_base.then(|| ("/app/base/lib".to_owned(), "/lib"))).collect()
    }

    pub fn set_up(&self, world: &World) {
        world.start_cluster();
        world.start_docker();
        world.skew_cluster_clock(self.skew);
        world.skew_docker_clock(self.skew);
        world.slow_watches(self.walk);
        let sources: BTreeMap<_, _> = self.resources.iter().flat_map(|resource| self.sources(resource)).collect();
        sources.keys().for_each(|file| world.write(file, "edit 0\n"));
        world.write("/app/base/Dockerfile", "FROM busybox\nCOPY lib /lib");
        for Image { name, is_on_base, build_time, .. } in &self.images {
            let base = if *is_on_base { "base" } else { "busybox" };
            let steps = format!("COPY src /srv\nCOPY lock /lock\nRUN sleep {build_time:.2}; cat /srv/a > /built");
            world.write(format!("/app/{name}/Dockerfile"), format!("FROM {base}\n{steps}"));
        }
        self.save(world);
    }

    /// Writes the files that define the project, where they differ.
    pub fn save(&self, world: &World) {
        let save = |path: &str, text: String| {
            if !world.read(path.as_ref()).is_ok_and(|old| old == text.as_bytes()) {
                world.write(path, &text);
                text.lines()
                    .filter(|_| path == "/app/Tiltfile")
                    .for_each(|line| world.note(format_args!("    {line}")));
            }
        };
        let mut tiltfile = format!("update_settings(max_parallel_updates={})\n", self.slots);
        tiltfile.extend(self.load_time.map(|time| format!("local('sleep {time:.2}')\n")));
        let services: BTreeMap<_, _> = self.defined().filter_map(|it| Some((&it.name, self.service(it)?))).collect();
        if !services.is_empty() {
            save("/app/compose.yml", json!({"services": services}).to_string());
            tiltfile += "docker_compose('compose.yml')\n";
        }
        let is_used = |index: &usize| self.defined().any(|resource| resource.image == Some(*index));
        let images: Vec<_> = (0..self.images.len()).filter(is_used).map(|index| &self.images[index]).collect();
        tiltfile.extend(images.iter().any(|image| image.is_on_base).then_some("docker_build('base', 'base')\n"));
        tiltfile.extend(images.iter().map(|image| image.declaration()));
        for resource in self.defined() {
            if resource.shape == Shape::CustomDeploy {
                save(&format!("/app/{}.yaml", resource.name), self.workload(resource).to_string());
            }
            tiltfile += &self.declaration(resource);
        }
        save("/app/Tiltfile", tiltfile + &self.extra);
    }

    fn declaration(&self, resource: &Resource) -> String {
        let Resource { name, edition, chatter, .. } = resource;
        let python = |value: bool| if value { "True" } else { "False" };
        let is_defined = |other: &&String| self.defined().any(|it| it.name == **other);
        let mut options = format!(
            "resource_deps={:?}, auto_init={}, trigger_mode=TRIGGER_MODE_{}",
            resource.dependencies.iter().filter(is_defined).collect::<Vec<_>>(),
            python(resource.auto_init),
            if resource.is_manual { "MANUAL" } else { "AUTO" }
        );
        let forwards: Vec<_> = resource.port.iter().map(|port| format!("{port}:80")).collect();
        match &resource.shape {
            Shape::Local { task, is_parallel, server, probe } => {
                if let Some(rest) = task {
                    write!(options, ", cmd=': {name} task {edition}; cat {name}/a; count 3 0; {rest}'").unwrap();
                }
                if let (Some(start), Some(port)) = (server, resource.port) {
                    let serve = format!("{start}; listen {port}; {chatter}; sleep 99999");
                    write!(options, ", serve_cmd=': {name} server {edition}; cat {name}/a; {serve}'").unwrap();
                    let action =
                        if *probe == "exec" { "exec=exec_action(['true'])".into() } else { format!("{probe}({port})") };
                    options.extend((!probe.is_empty()).then(|| format!(", readiness_probe=probe({action})")));
                }
                format!(
                    "local_resource('{name}', deps=['{name}'], allow_parallel={}, {options})\n",
                    python(*is_parallel)
                )
            }
            Shape::Compose { .. } => format!("dc_resource('{name}', {options})\n"),
            Shape::CustomDeploy => format!(
                "k8s_custom_deploy('{name}', ': {name} task 0; linger 1; sleep 0.3; kubectl apply -f {name}.yaml -o yaml', \
                 'kubectl delete -f {name}.yaml', ['{name}.yaml'])\n\
                 k8s_resource('{name}', port_forwards={forwards:?}, {options})\n"
            ),
            // Each edition has an object of its own, which the next has to delete.
            _ => format!(
                "k8s_yaml([blob('{}'), blob('{}')])\n\
                 k8s_resource('{name}', objects=['{name}-{edition}'], port_forwards={forwards:?}, {options})\n",
                self.workload(resource),
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("{name}-{edition}")}}),
            ),
        }
    }

    /// The image and the command of a resource's container.
    fn container(&self, resource: &Resource) -> Value {
        let Resource { name, edition, chatter, .. } = resource;
        let ending = if resource.shape == Shape::Job { "" } else { "; sleep 99999" };
        let image = resource.image.map_or("busybox", |index| &self.images[index].name);
        json!({"image": image, "command": ["sh", "-c", format!(": {name} container {edition}; {chatter}{ending}")]})
    }

    fn workload(&self, resource: &Resource) -> Value {
        let mut container = self.container(resource);
        container["name"] = "main".into();
        let policy = if resource.shape == Shape::Job { "Never" } else { "Always" };
        let pod = json!({"restartPolicy": policy, "containers": [container]});
        let (api, kind, spec) = match &resource.shape {
            Shape::Pod => ("v1", "Pod", pod),
            Shape::Job => ("batch/v1", "Job", json!({"template": {"spec": pod}})),
            shape => ("apps/v1", "Deployment", json!({"replicas": shape.instances(), "template": {"spec": pod}})),
        };
        json!({"apiVersion": api, "kind": kind, "metadata": {"name": resource.name}, "spec": spec})
    }

    fn service(&self, resource: &Resource) -> Option<Value> {
        let Shape::Compose { has_health_check } = resource.shape else { return None };
        let mut service = self.container(resource);
        if has_health_check {
            service["healthcheck"] = json!({"test": ["CMD", "true"]});
        }
        if let Some(image) = resource.image.map(|index| &self.images[index]).filter(|it| it.builder == Builder::Compose)
        {
            service["build"] = json!({"context": format!("/app/{}", image.name)});
        }
        Some(service)
    }
}

impl Image {
    fn declaration(&self) -> String {
        let (name, restart) = (&self.name, if self.restarts { ", restart_container()" } else { "" });
        let copy = format!("fall_back_on('{name}/lock'), sync('{name}/src', '/srv')");
        let steps = format!("{copy}, run('sleep 0.1; cat /srv/a > /built', trigger='{name}/src/a'){restart}");
        let steps = if self.is_live { &steps } else { "" };
        match self.builder {
            Builder::Dockerfile => format!("docker_build('{name}', '{name}', live_update=[{steps}])\n"),
            Builder::Command => format!(
                "custom_build('{name}', ': {name} task 0; linger 1; docker build -t $EXPECTED_REF {name}', ['{name}'], \
                 live_update=[{steps}])\n"
            ),
            Builder::Compose => String::new(),
        }
    }
}
