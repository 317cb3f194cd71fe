//! Runs an engine as this process's main job: its log is printed, and signals stop it.

use std::io::{self, Write};
use std::os::fd::AsFd;

use careen_engine::logs::{Filter, Renderer};
use careen_engine::{Builder, Engine, block_on};
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

/// Runs `body`, stops the engine, and returns once all of the log is in `output`.
///
/// A first signal stops the engine, and so does an output that can no longer be written. A second kills the children.
pub fn run<T>(
    builder: Builder,
    filter: Filter,
    output: impl Write + Send + 'static,
    body: impl AsyncFnOnce(&Engine) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    builder.run_on(crate::runtime()?, async |engine| {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        let mut next_signal = async || {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = hangup.recv() => {}
            }
        };
        let printed = print(&engine, filter, output)?;
        let mut result = None;
        let work = async {
            result = Some(body(&engine).await);
            engine.shutdown().await;
            printed.await
        };
        let signals = async {
            tokio::select! {
             () = next_signal() => {}
             () = output_closed() => {}
            }
            engine.stop();
            next_signal().await;
            engine.kill();
            engine.stopped().await;
            // What is left of the log gets a moment, unless nobody reads it.
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        };
        tokio::select! {
            _ = work => {}
            () = signals => {}
        }
        result.unwrap_or_else(|| Err(careen_engine::Error::Stopped.into()))
    })?
}

/// Ends when standard output is a pipe that has lost its reader.
async fn output_closed() {
    match io::stdout().as_fd().try_clone_to_owned().and_then(pipe::Sender::from_owned_fd_unchecked) {
        Ok(pipe) if pipe.ready(Interest::ERROR).await.is_ok() => {}
        _ => std::future::pending().await,
    }
}

/// Writes the log on a thread of its own, so that a slow reader holds up only those who log.
fn print(
    engine: &Engine,
    filter: Filter,
    mut output: impl Write + Send + 'static,
) -> io::Result<oneshot::Receiver<()>> {
    let (engine, mut reader) = (engine.clone(), engine.logs().lossless_reader());
    let (done, printed) = oneshot::channel();
    std::thread::Builder::new().name("careen-output".to_owned()).spawn(move || {
        let (mut renderer, mut text) = (Renderer::new(filter), Vec::new());
        while let Some(batch) = block_on(reader.next()) {
            text.clear();
            renderer.render(&batch, &mut text);
            if output.write_all(&text).and_then(|()| output.flush()).is_err() {
                engine.stop();
                break;
            }
        }
        drop((engine, reader));
        let _ = done.send(());
    })?;
    Ok(printed)
}
