//! Starts a local server and a pod, as an integration test would, and fetches a page from the pod.
//!
//! It needs a development cluster that can run the `busybox` image.

use std::io::{Read, Write};
use std::net::TcpStream;

use careen_engine::api::{Cmd, CmdSpec, PortForwardSpec};
use careen_engine::{Engine, block_on};

const TILTFILE: &str = r#"
k8s_yaml(blob('''
apiVersion: v1
kind: Pod
metadata: {name: careen-example}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: web
    image: busybox
    imagePullPolicy: IfNotPresent
    command: [sh, -c, 'echo hello from the pod > index.html; httpd -f -p 8000']
    readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 1}
'''))
k8s_resource('careen-example', port_forwards=port_forward(0, 8000))
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = std::env::temp_dir().join(format!("careen-example-{}", std::process::id()));
    std::fs::create_dir(&dir)?;
    std::fs::write(dir.join("Tiltfile"), TILTFILE)?;

    let engine = Engine::builder().dir(&dir).tiltfile("Tiltfile").start()?;
    block_on(async {
        let server = CmdSpec { args: vec!["sleep".into(), "600".into()], ..CmdSpec::default() };
        engine.apply(Cmd::new("server", server)).await?;
        engine.wait_for::<CmdSpec>("server", |cmd| cmd.status.ready).await?;
        engine.wait_until_ready(&["careen-example"]).await?;

        let is_bound = |forward: &careen_engine::api::PortForward| {
            forward.status.forward_statuses.iter().any(|it| it.local_port > 0)
        };
        let forward = engine.wait_for::<PortForwardSpec>("careen-example", is_bound).await?;
        let mut pod = TcpStream::connect(format!("localhost:{}", forward.status.forward_statuses[0].local_port))?;
        let mut page = String::new();
        pod.write_all(b"GET / HTTP/1.0\r\n\r\n").and_then(|()| pod.read_to_string(&mut page))?;
        println!("{}", page.lines().last().unwrap_or_default());

        // Dropping the engine stops the server. The pod stays unless it is taken down.
        engine.down(engine.evaluate("Tiltfile", &[]).await?.result?, false, false).await?;
        Ok(std::fs::remove_dir_all(&dir)?)
    })
}
