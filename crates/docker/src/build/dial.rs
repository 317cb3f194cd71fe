//! A request to the engine on a connection of its own.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use careen_effects::sockets::Duplex;
use http::{Response, header, request};
use http_body_util::Empty;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, UnixStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::Failure;
use crate::config::Endpoint;

/// The response, and the task that runs its connection until it is dropped.
pub(super) async fn send(
    endpoint: &Endpoint,
    request: request::Builder,
) -> Result<(Response<Incoming>, JoinSet<()>), Failure> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(connect(endpoint).await?)).await?;
    let mut task = JoinSet::new();
    task.spawn(async { drop(connection.with_upgrades().await) });
    Ok((sender.send_request(request.header(header::HOST, "docker").body(Empty::<Bytes>::new())?).await?, task))
}

async fn connect(Endpoint { host, certificates }: &Endpoint) -> Result<Box<dyn Duplex>, Failure> {
    if let Some(path) = host.strip_prefix("unix://") {
        return Ok(Box::new(UnixStream::connect(path).await?));
    }
    let uri: http::Uri = host.parse()?;
    let name = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let tcp =
        TcpStream::connect((name, uri.port_u16().unwrap_or(if certificates.is_some() { 2376 } else { 2375 }))).await?;
    tcp.set_nodelay(true)?;
    let Some(folder) = certificates else { return Ok(Box::new(tcp)) };
    Ok(Box::new(TlsConnector::from(Arc::new(tls(folder)?)).connect(name.to_owned().try_into()?, tcp).await?))
}

fn tls(folder: &Path) -> Result<ClientConfig, Failure> {
    let read = |name| CertificateDer::pem_file_iter(folder.join(name))?.collect::<Result<Vec<_>, _>>();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(read("ca.pem")?);
    #[allow(
        deprecated,
        reason = "ring has no post-quantum algorithms, but it is the provider that kube and bollard use"
    )]
    let provider = Arc::new(crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder
        .with_root_certificates(roots)
        .with_client_auth_cert(read("cert.pem")?, PrivateKeyDer::from_pem_file(folder.join("key.pem"))?)?)
}
