//! A container's output: what its node serves, and what the node has rotated away.

use std::collections::BTreeSet;
use std::io::Write;
use std::mem::take;
use std::time::Duration;

use bytes::Bytes;
use careen_effects::kubernetes::{ApiError, LogRequest};
use careen_effects::offload::Sender;
use careen_formats::node_log::NodeLog;
use flate2::write::GzDecoder;
use http::{Request, StatusCode, header};
use jiff::fmt::rfc2822::DateTimePrinter;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::api::{Api, escape, pod_path};

impl Api {
    pub async fn logs(&self, request: &LogRequest, chunks: Sender<Bytes, ApiError>) -> Result<(), ApiError> {
        let LogRequest { container, since, previous } = request;
        let since = since.map_or_default(|since| format!("&sinceTime={}", escape(&format!("{since:.0}"))));
        let query = format!(
            "container={}&timestamps=true&follow={}&previous={previous}{since}",
            escape(&container.name),
            !previous
        );
        let mut body = self.open(&format!("{}/log?{query}", pod_path(&container.namespace, &container.pod))).await?;
        chunks.send(Bytes::new()).await;
        let mut batch = Vec::new();
        // The kubelet flushes each line. Gathering them briefly spares both threads a wake-up for each.
        while let Some(first) = self.chunk(&mut body).await? {
            batch.extend_from_slice(&first);
            let gather = async {
                while batch.len() < 256 << 10 {
                    let Some(chunk) = self.chunk(&mut body).await? else { break };
                    batch.extend_from_slice(&chunk);
                }
                Ok(())
            };
            let gathered = tokio::time::timeout(Duration::from_millis(5), gather).await;
            chunks.send(take(&mut batch).into()).await;
            gathered.unwrap_or(Ok(()))?;
        }
        Ok(())
    }

    /// The log API serves only the newest file. The others are to be had from the kubelet's view of `/var/log`.
    pub async fn rotated_logs(&self, request: &LogRequest, chunks: Sender<Bytes, ApiError>) -> Result<(), ApiError> {
        let container = &request.container;
        let pod = self.read(&pod_path(&container.namespace, &container.pod)).await?;
        let text = |pointer| pod.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let folder = format!(
            "/api/v1/nodes/{}/proxy/logs/pods/{}/{}/",
            escape(text("/spec/nodeName")),
            escape(&[&container.namespace, &container.pod, text("/metadata/uid")].join("_")),
            escape(&container.name),
        );
        let listing = self.open(&folder).await?.collect_bytes().await.map_err(|error| self.transport.broken(&error))?;
        let mut log = NodeLog::new(request.since);
        for name in rotated_files(&String::from_utf8_lossy(&listing), run_number(&pod, request)) {
            self.rotated_file(&format!("{folder}{}", escape(name)), request.since, &mut log, &chunks).await?;
        }
        Ok(())
    }

    async fn rotated_file(
        &self,
        path: &str,
        since: Option<Timestamp>,
        log: &mut NodeLog,
        chunks: &Sender<Bytes, ApiError>,
    ) -> Result<(), ApiError> {
        let unreadable =
            |error: &dyn std::error::Error| ApiError { code: Some(500), message: format!("{path}: {error}") };
        let mut request = Request::get(path);
        if let Some(before) = since.and_then(|since| since.checked_sub(SignedDuration::from_secs(1)).ok()) {
            let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&before);
            request = request.header(header::IF_MODIFIED_SINCE, date.map_err(|error| unreadable(&error))?);
        }
        let response = self.transport.exchange(request.body(Vec::new())).await?;
        let mut body = match response.status() {
            StatusCode::OK => response.into_body(),
            StatusCode::NOT_MODIFIED => return Ok(()),
            // It may have been compressed since the listing, so this is no refusal.
            _ => return Err(unreadable(&self.transport.refusal(response).await)),
        };
        let mut unzipper = path.ends_with(".gz").then(|| GzDecoder::new(Vec::new()));
        while let Some(mut chunk) = self.chunk(&mut body).await? {
            if let Some(unzipper) = &mut unzipper {
                unzipper.write_all(&chunk).and_then(|()| unzipper.flush()).map_err(|error| unreadable(&error))?;
                chunk = take(unzipper.get_mut()).into();
            }
            let mut lines = Vec::new();
            log.feed(&chunk, &mut lines);
            chunks.send(lines.into()).await;
        }
        Ok(())
    }
}

/// How many restarts came before the run that `request` is for. While a restart is held back, the last run is also the
/// previous one.
fn run_number(pod: &Value, request: &LogRequest) -> i64 {
    let lists = ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].as_array());
    let status = lists.into_iter().flatten().flatten().find(|status| status["name"] == *request.container.name);
    status.map_or_default(|status| {
        let has_moved_on = request.previous && status["state"]["waiting"].is_null();
        status["restartCount"].as_i64().unwrap_or_default() - i64::from(has_moved_on)
    })
}

/// The names in a folder's HTML index, oldest first. They are `RUN.log.TIME`, and then with `.gz` once a later file has
/// been rotated; in between, the kubelet has both, or a `.tmp`.
fn rotated_files(index: &str, run: i64) -> Vec<&str> {
    let prefix = format!("{run}.log.");
    let names: BTreeSet<_> = index.split('"').filter(|name| name.starts_with(&prefix)).collect();
    let is_final = |name: &&str| !name.ends_with(".tmp") && !names.contains(&*format!("{name}.gz"));
    names.iter().copied().filter(is_final).collect()
}
