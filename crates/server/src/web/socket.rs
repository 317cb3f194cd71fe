//! The websocket: a whole view, and then each change.

use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use careen_engine::{Change, Engine};
use futures::{StreamExt, stream};
use serde_json::json;

use crate::snapshot::{LISTS, log_list, scrubbed, view};

/// Clients have nothing to say.
const LONGEST_MESSAGE: usize = 4 << 10;

pub async fn upgrade(State(engine): State<Engine>, upgrade: WebSocketUpgrade) -> Response {
    upgrade.max_message_size(LONGEST_MESSAGE).on_upgrade(async |mut socket| {
        serve(&mut socket, engine).await;
        let _ = socket.send(Message::Close(None)).await;
    })
}

async fn serve(socket: &mut WebSocket, engine: Engine) -> Option<()> {
    let mut changes = stream::SelectAll::new();
    for (key, kind) in LISTS {
        let watch = engine.watch_any(kind, Some(engine.list_any(kind).await.ok()?.1)).await.ok()?;
        changes.push(
            stream::unfold(watch, move |mut watch| async move { Some(((key, watch.next().await?), watch)) }).boxed(),
        );
    }
    let (mut message, mut reader) = view(&engine).await.ok()?;
    loop {
        socket.send(message.to_string().into()).await.ok()?;
        let from = reader.position();
        message = loop {
            tokio::select! {
                received = socket.recv() => drop(received?.ok()?),
                batch = reader.next() => break json!({"logList": log_list(&[batch?], from, reader.position())}),
                Some((key, change)) = changes.next() => {
                    let (Change::Added(object) | Change::Modified(object) | Change::Deleted(object)) = &change;
                    let mut object = scrubbed(object, engine.logs());
                    if matches!(change, Change::Deleted(_)) {
                        object["metadata"]["deletionTimestamp"] = format!("{:.0}", jiff::Timestamp::now()).into();
                    }
                    break json!({key: [object]});
                }
            }
        };
    }
}
