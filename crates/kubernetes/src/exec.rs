//! Running a command in a container.

use std::io;

use bytes::Bytes;
use careen_effects::clusters::ExecEvent;
use careen_effects::kubernetes::ContainerRef;
use careen_effects::offload::Sender;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::api::{Api, escape, pod_path};
use crate::spdy::{Frame, Session};

impl Api {
    pub async fn exec(
        &self,
        container: &ContainerRef,
        argv: &[String],
        input: mpsc::Receiver<Bytes>,
        events: Sender<ExecEvent, String>,
    ) -> Result<(), String> {
        let command: String = argv.iter().map(|word| format!("&command={}", escape(word))).collect();
        let pod = pod_path(&container.namespace, &container.pod);
        let path =
            format!("{pod}/exec?container={}&stdin=true&stdout=true&stderr=true{command}", escape(&container.name));
        let session = self.upgrade(&path, "v4.channel.k8s.io").await.map_err(|error| error.message)?;
        let status = converse(session, input, &events).await.map_err(|error| error.to_string())?;
        events.send(ExecEvent::Exited(exit_code(&status)?)).await;
        Ok(())
    }
}

/// Copies input and output until the command has ended, and returns the server's word on how.
async fn converse(
    mut session: Session,
    mut input: mpsc::Receiver<Bytes>,
    events: &Sender<ExecEvent, String>,
) -> io::Result<Vec<u8>> {
    let [error, stdout, stderr, stdin] =
        ["error", "stdout", "stderr", "stdin"].map(|kind| session.writer.open(&[("streamtype", kind)]));
    // The server drops data for a stream that it has not accepted yet.
    session.accepted(stdin).await?;
    let Session { mut reader, mut writer } = session;
    let feed = async {
        while let Some(bytes) = input.recv().await {
            writer.data(stdin, &bytes);
            writer.flush().await?;
        }
        writer.finish(stdin);
        writer.flush().await
    };
    let drain = async {
        let (mut open, mut status) = (vec![error, stdout, stderr], Vec::new());
        while !open.is_empty() {
            match reader.next().await {
                Ok(Frame::Data { stream, bytes, last }) => {
                    if stream == error {
                        status.extend_from_slice(bytes);
                    } else if !bytes.is_empty() {
                        events.send(ExecEvent::Output(Bytes::copy_from_slice(bytes))).await;
                    }
                    open.retain(|id| !last || *id != stream);
                }
                Ok(_) => {}
                Err(error) if status.is_empty() => return Err(error),
                Err(_) => break,
            }
        }
        Ok(status)
    };
    // A command may end without reading all its input, so only the reading side decides.
    let feed = async {
        feed.await.ok();
        std::future::pending().await
    };
    tokio::select! { status = drain => status, never = feed => never }
}

fn exit_code(status: &[u8]) -> Result<i32, String> {
    let status: Value = serde_json::from_slice(status).map_err(|_| "the cluster did not say how the command ended")?;
    if status["status"] == "Success" {
        return Ok(0);
    }
    let cause =
        status["details"]["causes"].as_array().into_iter().flatten().find(|cause| cause["reason"] == "ExitCode");
    let code = cause.and_then(|cause| cause["message"].as_str()?.parse().ok());
    code.ok_or_else(|| status["message"].as_str().unwrap_or("the command could not be run").to_owned())
}
