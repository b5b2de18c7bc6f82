//! The listening socket, TLS, and the threads that serve HTTP/1.1 and HTTP/2.

use std::net::Ipv4Addr;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::Tls;
use super::api::Api;
use super::call::{Arrival, NO_ANSWER};
use super::gateway::Gateway;

/// A connection that overflows the backlog waits a second for its next try, which would spoil a burst.
const BACKLOG: u32 = 4096;
/// Two, so that requests truly overlap; more would only queue at the one database.
const WORKERS: usize = 2;
/// `accept` fails at once while the process has no descriptors left; without a pause the loop would spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);

pub struct Server {
    pub url: String,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub fn start(api: Arc<Api>) -> Result<Self> {
        let tls = api.options.tls.as_ref().map(acceptor).transpose()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let stop = CancellationToken::new();
        let stopped = stop.clone().cancelled_owned();
        let (report, listening) = mpsc::channel();
        // A runtime cannot be dropped inside another, so it lives and dies on a thread of its own.
        let thread =
            std::thread::Builder::new().name("sandbox".into()).spawn(move || match listen(api, tls) {
                Ok((runtime, port)) => {
                    let _ = report.send(Ok(port));
                    runtime.block_on(stopped);
                }
                Err(error) => drop(report.send(Err(error))),
            })?;
        let port = listening.recv()??;
        Ok(Self { url: format!("{scheme}://127.0.0.1:{port}"), stop, thread: Some(thread) })
    }
}

impl Drop for Server {
    /// Returns once the port is closed.
    fn drop(&mut self) {
        self.stop.cancel();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn listen(api: Arc<Api>, tls: Option<TlsAcceptor>) -> Result<(Runtime, u16)> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(WORKERS).enable_all().build()?;
    let _context = runtime.enter();
    let socket = TcpSocket::new_v4()?;
    // On Windows this option would let two servers share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    let address = (Ipv4Addr::LOCALHOST, api.options.port).into();
    let listener = socket
        .bind(address)
        .and_then(|()| socket.listen(BACKLOG))
        .with_context(|| format!("the sandbox cannot listen on {address}"))?;
    let port = listener.local_addr()?.port();
    runtime.spawn(accept(listener, tls, Arc::new(Gateway::new(api))));
    Ok((runtime, port))
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, gateway: Arc<Gateway>) {
    for connection in 0..u64::MAX {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let (tls, gateway) = (tls.clone(), gateway.clone());
        tokio::spawn(async move {
            let Some(tls) = tls else { return serve(stream, connection, gateway).await };
            if let Ok(stream) = tls.accept(stream).await {
                serve(stream, connection, gateway).await;
            }
        });
    }
}

async fn serve(
    io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    connection: u64,
    gateway: Arc<Gateway>,
) {
    let service = service_fn(move |request| {
        let arrival = Arrival { body: Default::default(), connection, hung_up: CancellationToken::new() };
        let waiting = arrival.hung_up.clone().drop_guard();
        // Hyper drops the future below when the client leaves; a real server would finish the work.
        let work = tokio::spawn(gateway.clone().handle(request, arrival));
        async move {
            let response = work.await;
            waiting.disarm();
            let response = response?;
            // On an error hyper closes an HTTP/1.1 connection, and resets an HTTP/2 stream.
            ensure!(response.status() != NO_ANSWER, "no answer");
            Ok(response)
        }
    });
    // Clients hang up on purpose here, so a broken connection is no news.
    let _ = auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(io), service).await;
}

fn acceptor(tls: &Tls) -> Result<TlsAcceptor> {
    let certificates = |pem| CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let clients = match &tls.client_ca_pem {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(pem).context("the client CA is not valid PEM")?);
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .context("the client CA holds no usable certificate")?
        }
    };
    let chain = certificates(&tls.cert_pem).context("the sandbox's certificate is not valid PEM")?;
    let key = PrivateKeyDer::from_pem_slice(&tls.key_pem).context("the sandbox's key is not valid PEM")?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, key)
        .context("the sandbox's certificate and key cannot be used together")?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
