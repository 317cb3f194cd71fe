//! The scenarios that need a cluster and Docker.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::local::SETTLE;
use crate::measure::{Figure, Tool, cpu, timed};
use crate::support::{Project, Running, free_port};

pub fn deployment(name: &str, image: &str, script: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - {{name: main, image: {image}, imagePullPolicy: IfNotPresent, command: [sh, -c, '{script}']}}
"
    )
}

/// A project whose objects are in a namespace of its own, which goes when this does.
struct Deployed {
    project: Project,
    namespace: String,
}

impl Deployed {
    fn new(tiltfile: &str, yaml: &str) -> Self {
        let project = Project::new(&format!("k8s_yaml('all.yaml')\n{tiltfile}"));
        let namespace = format!("bench-{}", project.port);
        project
            .write("all.yaml", yaml.replace("metadata: {name:", &format!("metadata: {{namespace: {namespace}, name:")));
        project.sh(&format!(
            "kubectl create namespace {namespace}; kubectl wait -n {namespace} --for=create serviceaccount/default"
        ));
        Self { project, namespace }
    }

    fn pods(&self) -> String {
        self.project.sh(&format!("kubectl get pods -n {} -o name", self.namespace))
    }

    /// Times `ci` on a project that is deployed already.
    fn again(&self, tool: Tool) -> Figure {
        let before = self.pods();
        let figure = Figure::typical("again, nothing changed", 3, |_| tool.run(&self.project, &["ci"]).0);
        assert!(self.pods() == before || tool == Tool::Tilt, "pods were replaced");
        figure
    }
}

impl Drop for Deployed {
    fn drop(&mut self) {
        self.project.sh(&format!("kubectl delete namespace {}", self.namespace));
    }
}

/// The body's length, and the connection at its start.
fn request(port: u16, path: &str) -> io::Result<(u64, impl Read + use<>)> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(5)))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut reader = BufReader::with_capacity(1 << 18, stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    length.map(|length| (length, reader.take(length))).ok_or(io::ErrorKind::InvalidData.into())
}

/// A web server in a pod, which serves the project's `www` folder on a forwarded port.
struct Site {
    up: Running,
    deployed: Deployed,
    port: u16,
}

impl Site {
    fn start(tool: Tool, live_update: &str, prepare: &str) -> Self {
        let port = free_port();
        let tiltfile = format!(
            "docker_build('site', '.', only=['www'], live_update=[{live_update}])\nk8s_resource('site', port_forwards='{port}:80')"
        );
        let deployed =
            Deployed::new(&tiltfile, &deployment("site", "site", &format!("{prepare} exec httpd -f -h /www")));
        deployed.project.write("Dockerfile", "FROM busybox\nCOPY www /www\n");
        deployed.project.write("www/page", "first");
        let site = Self { up: tool.up(&deployed.project), deployed, port };
        site.await_page("first");
        site
    }

    fn await_page(&self, text: &str) {
        let started = Instant::now();
        while request(self.port, "/page").and_then(|(_, body)| io::read_to_string(body)).ok().as_deref() != Some(text) {
            assert!(started.elapsed() < Duration::from_secs(90), "{}", self.up.stdout());
            sleep((started.elapsed() / 50).max(Duration::from_millis(2)));
        }
    }

    fn edits(&self, count: usize, pause: Duration) -> Figure {
        Figure::typical("save to served", count, |round| {
            sleep(pause);
            let text = format!("{} {round}", self.deployed.namespace);
            timed(|| {
                self.deployed.project.write("www/page", &text);
                self.await_page(&text);
            })
        })
    }
}

pub fn sync(tool: Tool) -> Vec<Figure> {
    let site = Site::start(tool, "sync('www', '/www')", "");
    let before = site.deployed.pods();
    let figure = site.edits(15, SETTLE);
    assert_eq!(site.deployed.pods(), before);
    vec![figure]
}

pub fn rebuild(tool: Tool) -> Vec<Figure> {
    vec![Site::start(tool, "", "").edits(7, SETTLE * 5)]
}

pub fn forward(tool: Tool) -> Vec<Figure> {
    const SIZE: u64 = 200 << 20;
    let site = Site::start(tool, "", &format!("truncate -s {SIZE} /www/big;"));
    let small = Figure::typical("small request, new connection", 51, |_| {
        sleep(Duration::from_millis(50));
        timed(|| assert_eq!(io::read_to_string(request(site.port, "/page").unwrap().1).unwrap(), "first"))
    });
    let fetch = || assert_eq!(io::copy(&mut request(site.port, "/big").unwrap().1, &mut io::sink()).unwrap(), SIZE);
    let before = cpu(&site.up);
    let big = Figure::typical("200 MB", 5, |_| timed(fetch));
    vec![small, big, Figure::time("200 MB, own CPU", (cpu(&site.up) - before) / 5)]
}

pub fn pod_logs(tool: Tool) -> Vec<Figure> {
    let script = "echo waiting; until test -e /go; do sleep 0.1; done; seq 100000; sleep 1; echo finished; sleep 600";
    let deployed = Deployed::new("", &deployment("talker", "busybox", script));
    let mut up = tool.up(&deployed.project);
    up.expect("│ waiting");
    sleep(SETTLE * 4);
    let before = cpu(&up);
    deployed.project.sh(&format!("kubectl exec -n {} deploy/talker -- touch /go", deployed.namespace));
    up.expect("│ finished");
    let figure = Figure::time("own CPU", cpu(&up) - before);
    assert!(
        up.stdout().lines().filter_map(|line| line.split_once("│ ")?.1.parse::<u32>().ok()).eq(1..=100_000)
            || tool == Tool::Tilt
    );
    vec![figure]
}

pub fn fleet(tool: Tool) -> Vec<Figure> {
    let deployed =
        Deployed::new("", &(0..20).map(|n| deployment(&format!("d{n}"), "busybox", "sleep 600")).collect::<String>());
    let cold = Figure::time("cold", tool.run(&deployed.project, &["ci"]).0);
    assert_eq!(deployed.pods().lines().count(), 20);
    vec![cold, deployed.again(tool)]
}

pub fn warm(tool: Tool) -> Vec<Figure> {
    let yaml: String = (0..5).map(|n| deployment(&format!("app{n}"), &format!("app{n}"), "sleep 600")).collect();
    let deployed = Deployed::new("[docker_build('app%d' % n, 'app%d' % n) for n in range(5)]", &yaml);
    for app in 0..5 {
        deployed.project.write(format!("app{app}/Dockerfile"), "FROM busybox\nCOPY . /app\n");
        (0..300).for_each(|n| {
            deployed.project.write(format!("app{app}/{}/{n}", n % 10), format!("{app} {n}\n").repeat(300))
        });
    }
    tool.run(&deployed.project, &["ci"]);
    vec![deployed.again(tool)]
}
