//! TCP and HTTP.

use std::io;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

/// The network, as this machine sees it.
#[async_trait]
pub trait Sockets: Send + Sync {
    /// Listens on every address of `host`, all on one port. Port 0 picks a free one. `localhost` means both loopback
    /// addresses, or the one that the machine has.
    async fn listen(&self, host: &str, port: u16) -> io::Result<Box<dyn Listener>>;

    /// Opens a connection.
    async fn connect(&self, host: &str, port: u16) -> io::Result<Box<dyn Duplex>>;

    /// Sends a GET request as a readiness probe does: through no proxy, trusting any certificate, and following
    /// redirects only within the host.
    async fn get(&self, url: &str, headers: &[(String, String)]) -> io::Result<Response>;
}

/// A bound port, which is free again as soon as this is dropped.
#[async_trait]
pub trait Listener: Send {
    /// The port.
    fn port(&self) -> u16;

    /// The addresses listened on, without the port.
    fn addresses(&self) -> Vec<String>;

    /// The next client. Cancelling this loses none.
    async fn accept(&mut self) -> io::Result<Box<dyn Client>>;
}

/// An accepted connection that is not yet tied to a thread.
pub trait Client: Send {
    /// Ties it to the calling tokio runtime, so that its bytes never wake another.
    fn attach(self: Box<Self>) -> io::Result<Box<dyn Duplex>>;
}

/// A connection. Shutting down its writing half leaves the reading half open.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// The answer to [`Sockets::get`].
#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    /// The HTTP status code.
    pub status: u16,
    /// The start of the body.
    pub body: String,
}
