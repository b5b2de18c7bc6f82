//! Opens sockets of our own, and holds the TLS and proxy choices that the pooled client shares.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tower::ServiceExt;
use url::Url;

use super::{Connection, is_loopback, tls};

/// A host that has not accepted a connection by now is down, or drops our packets.
pub const CONNECT_LIMIT: Duration = Duration::from_secs(5);

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {
    fn tcp(&self) -> &TcpStream;
}

impl Socket for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}

impl Socket for tokio_rustls::client::TlsStream<TcpStream> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0
    }
}

/// An open connection, with its handshakes done.
pub struct Link {
    pub socket: Box<dyn Socket>,
    pub http2: bool,
    /// Set when the socket leads to a proxy that forwards plain HTTP.
    pub forwarded: Option<Forwarded>,
}

pub struct Forwarded {
    pub authorization: Option<String>,
}

#[derive(Clone)]
pub struct Dialer {
    tls: Arc<rustls::ClientConfig>,
    proxy: Option<Url>,
    proxy_variables: Arc<Matcher>,
}

impl Dialer {
    pub fn new(connection: &Connection) -> anyhow::Result<Self> {
        let tls = Arc::new(tls::config(connection)?);
        let dialer =
            Self { tls, proxy: connection.proxy.clone(), proxy_variables: Arc::new(Matcher::from_env()) };
        connection.base_urls.iter().try_for_each(|url| dialer.check_proxy(url))?;
        Ok(dialer)
    }

    /// Bursts and cuts can speak only plain HTTP to a proxy.
    fn check_proxy(&self, url: &Url) -> anyhow::Result<()> {
        let Some(proxy) = self.proxy_for(url) else { return Ok(()) };
        ensure!(
            proxy.scheme() == "http",
            "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY names a {}:// proxy, and only http:// ones work. \
             Give one as --proxy, or add {} to NO_PROXY.",
            proxy.scheme(),
            url.host_str().unwrap_or_default()
        );
        Ok(())
    }

    pub fn tls_config(&self) -> rustls::ClientConfig {
        (*self.tls).clone()
    }

    pub fn proxy_for(&self, url: &Url) -> Option<Url> {
        if self.proxy.is_some() || is_loopback(url) {
            return self.proxy.clone();
        }
        let found = self.proxy_variables.intercept(&url.as_str().parse().ok()?)?;
        let mut proxy = Url::parse(&found.uri().to_string()).ok()?;
        // The matcher hands the credentials over only as a ready header.
        if let Some(header) = found.basic_auth() {
            let pair = BASE64_STANDARD.decode(header.as_bytes().strip_prefix(b"Basic ")?).ok()?;
            let (user, password) = str::from_utf8(&pair).ok()?.split_once(':')?;
            proxy.set_username(user).and(proxy.set_password(Some(password))).ok()?;
        }
        Some(proxy)
    }

    pub async fn open(&self, url: &str) -> anyhow::Result<Link> {
        let url = Url::parse(url)?;
        let target: http::Uri = url.origin().ascii_serialization().parse()?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_LIMIT));
        let secure = url.scheme() == "https";
        let mut forwarded = None;
        let stream = match self.proxy_for(&url) {
            None => tcp.oneshot(target).await?,
            Some(proxy) => {
                let address = proxy.origin().ascii_serialization().parse()?;
                let authorization = proxy_authorization(&proxy);
                if secure {
                    let mut tunnel = Tunnel::new(address, tcp);
                    if let Some(value) = authorization {
                        tunnel = tunnel.with_auth(value.parse()?);
                    }
                    tunnel.oneshot(target).await?
                } else {
                    forwarded = Some(Forwarded { authorization });
                    tcp.oneshot(address).await?
                }
            }
        }
        .into_inner();
        if !secure {
            return Ok(Link { socket: Box::new(stream), http2: false, forwarded });
        }
        let name =
            ServerName::try_from(url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned())?;
        let stream = tokio_rustls::TlsConnector::from(self.tls.clone()).connect(name, stream).await?;
        let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Link { socket: Box::new(stream), http2, forwarded })
    }
}

fn proxy_authorization(proxy: &Url) -> Option<String> {
    let pair = format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default());
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    (pair != b":").then(|| format!("Basic {}", BASE64_STANDARD.encode(pair)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dialer(flag: Option<&str>) -> Dialer {
        let mut connection = Connection::to("http://127.0.0.1:1".parse().unwrap());
        connection.proxy = flag.map(|proxy| proxy.parse().unwrap());
        let proxy_variables =
            Arc::new(Matcher::builder().all("http://ana:p%40ss@proxy.test:3128").build_lossy());
        Dialer { proxy_variables, ..Dialer::new(&connection).unwrap() }
    }

    #[test]
    fn proxy_variables_apply_outside_loopback_only() {
        let proxy = dialer(None).proxy_for(&"https://staging.test/x".parse().unwrap()).unwrap();
        assert_eq!(proxy.host_str(), Some("proxy.test"));
        assert_eq!(proxy_authorization(&proxy).unwrap(), "Basic YW5hOnBAc3M=");
        assert_eq!(dialer(None).proxy_for(&"http://localhost:9".parse().unwrap()), None);
    }

    #[test]
    fn only_an_http_proxy_is_taken_from_the_variables() {
        let check = |proxy: &str, url: &str| {
            let proxy_variables = Arc::new(Matcher::builder().all(proxy).build_lossy());
            Dialer { proxy_variables, ..dialer(None) }.check_proxy(&url.parse().unwrap())
        };
        for scheme in ["https", "socks5", "socks5h"] {
            let proxy = format!("{scheme}://ana:sesame@proxy.test:1080");
            let error = check(&proxy, "https://staging.test").unwrap_err().to_string();
            assert!(error.contains(&format!("a {scheme}:// proxy")) && !error.contains("sesame"), "{error}");
            assert!(check(&proxy, "https://localhost").is_ok());
        }
        assert!(check("proxy.test:3128", "https://staging.test").is_ok());
    }

    #[test]
    fn the_flag_applies_to_loopback_too() {
        let proxy = dialer(Some("http://127.0.0.1:8")).proxy_for(&"http://localhost:9".parse().unwrap());
        assert_eq!(proxy.unwrap().port(), Some(8));
    }
}
