//! Runs an engine as this process's main job: its log is printed, and signals stop it.

use std::io::{self, Write};
use std::os::fd::AsFd;

use careen_engine::logs::{Filter, Reader, Renderer};
use careen_engine::{Builder, Engine, block_on};
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

/// The signals that ask a program to end.
pub struct Signals([Signal; 3]);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) {
        futures::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

/// Runs `body`, stops the engine, and returns once all of the log is in `output`.
///
/// A first signal stops the engine, and so does an output that can no longer be written. A second kills the children.
pub fn run<T>(
    builder: Builder,
    filter: Filter,
    output: impl Write + Send + 'static,
    body: impl AsyncFnOnce(&Engine) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    run_showing(builder, |engine, reader| stream(engine, reader, filter, output), body)
}

/// The same, with the log left to `show`. That gets a lossless reader, and a thread of its own, so that a slow output
/// holds up only those who log.
pub fn run_showing<T>(
    builder: Builder,
    show: impl FnOnce(&Engine, Reader) + Send + 'static,
    body: impl AsyncFnOnce(&Engine) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    builder.run_on(crate::runtime()?, async |engine| {
        engine.leak_state();
        let mut signals = Signals::listen()?;
        let (shown, reader, (done, printed)) = (engine.clone(), engine.logs().lossless_reader(), oneshot::channel());
        std::thread::Builder::new().name("careen-output".to_owned()).spawn(move || {
            show(&shown, reader);
            drop(shown);
            let _ = done.send(());
        })?;
        let mut result = None;
        let work = async {
            result = Some(body(&engine).await);
            engine.shutdown().await;
            printed.await
        };
        let signals = async {
            tokio::select! {
                () = signals.next() => {}
                () = output_closed() => {}
            }
            engine.stop();
            signals.next().await;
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

/// Writes the plain stream until the log ends.
pub fn stream(engine: &Engine, mut reader: Reader, filter: Filter, mut output: impl Write) {
    let (mut renderer, mut text) = (Renderer::new(filter), Vec::new());
    while let Some(batch) = block_on(reader.next()) {
        text.clear();
        renderer.render(&batch, &mut text);
        if output.write_all(&text).and_then(|()| output.flush()).is_err() {
            return engine.stop();
        }
    }
}
