//! What the user has said of the backend: its commands, and the dependencies to stand in front of.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use url::Url;

use super::payouts::Counting;
use crate::model::Aim;
use crate::transport::may_write;

const DEFAULT_PORTS: [(&str, u16); 13] = [
    ("amqp", 5672),
    ("amqps", 5671),
    ("http", 80),
    ("https", 443),
    ("mariadb", 3306),
    ("memcached", 11211),
    ("mongodb", 27017),
    ("mysql", 3306),
    ("nats", 4222),
    ("postgres", 5432),
    ("postgresql", 5432),
    ("redis", 6379),
    ("rediss", 6379),
];

#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Shell commands, each of which runs one process of the backend in the foreground.
    pub commands: Vec<String>,
    /// A shell command that ends what killing those processes does not, such as a container.
    pub kill: Option<String>,
    pub start_limit: Duration,
    pub dependencies: Vec<Dependency>,
    /// How long the backend may take to release a key or finish a payment after a fault.
    pub recovery: Duration,
    /// The longest that the provider's answer is kept back for the backend to give up on it.
    pub stall: Duration,
    /// The one trial to make, if not all.
    pub only: Option<Aim>,
    pub completion_is_advisory: bool,
}

/// Its `Debug` leaves out the URL, which may hold a password.
#[derive(Clone)]
pub struct Dependency {
    /// The variable that gives the backend the relay's address.
    pub name: String,
    /// Where the relay listens. Without it, a free port on loopback.
    pub listen: Option<SocketAddr>,
    /// Present for the provider.
    pub counting: Option<Counting>,
    /// The scheme, the host and the port to connect to. The scheme is `http` unless the provider's is `https`.
    pub upstream: Url,
    url: String,
    /// The part of `url` that holds the host and the port.
    address: Range<usize>,
}

impl std::fmt::Debug for Dependency {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} at {}", self.name, self.upstream)
    }
}

impl Dependency {
    /// `url` is `HOST:PORT`, or any URL with a host. No error quotes it.
    pub fn tap(name: &str, url: &str) -> anyhow::Result<Self> {
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        ensure!(is_name, "the name must be that of an environment variable, such as DATABASE_URL");

        let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
        let authority = rest.split(['/', '?', ';']).next().unwrap_or_default();
        let host_and_port = authority.rsplit('@').next().unwrap_or_default();
        let end = url.len() - rest.len() + authority.len();
        ensure!(!host_and_port.contains(','), "a relay leads to one host, and this URL names several");

        let has_port = host_and_port.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        let with_port = match default_port(scheme) {
            _ if has_port => host_and_port.to_owned(),
            Some(port) => format!("{host_and_port}:{port}"),
            None => bail!("give a host and a port, as in postgres://localhost:5432/app or localhost:6379"),
        };
        let upstream = Url::parse(&format!("http://{with_port}"))
            .ok()
            .context("give a TCP host and a port, as in postgres://localhost:5432/app or localhost:6379")?;
        let address = end - host_and_port.len()..end;
        Ok(Self {
            name: name.to_owned(),
            listen: None,
            counting: None,
            upstream,
            url: url.to_owned(),
            address,
        })
    }

    pub fn provider(name: &str, url: &str, counting: Counting) -> anyhow::Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", ""));
        ensure!(matches!(scheme, "http" | "https"), "a provider's URL starts with http:// or https://");
        let mut provider = Self { counting: Some(counting), ..Self::tap(name, url)? };
        if scheme == "https" {
            provider.upstream = Url::parse(&format!("https://{}", provider.host_and_port()))?;
            // The backend speaks plain HTTP to the relay, which alone speaks TLS.
            provider.url = format!("http://{rest}");
            provider.address = provider.address.start - 1..provider.address.end - 1;
        }
        Ok(provider)
    }

    pub fn host_and_port(&self) -> String {
        let port = self.upstream.port_or_known_default().unwrap_or_default();
        format!("{}:{port}", self.upstream.host_str().unwrap_or_default())
    }

    /// The URL as the user gave it, but for pointing at the relay.
    pub fn url_through(&self, relay: SocketAddr) -> String {
        let relay = if relay.ip().is_unspecified() {
            SocketAddr::from(([127, 0, 0, 1], relay.port()))
        } else {
            relay
        };
        let mut url = self.url.clone();
        url.replace_range(self.address.clone(), &relay.to_string());
        url
    }

    /// The URL's password and the values of its secret parameters, as typed and decoded.
    pub fn passwords(&self) -> Vec<String> {
        let before = self.url[..self.address.start].rsplit("://").next().unwrap_or_default();
        // A name without a password is often a token, but only where the dependency speaks HTTP.
        let token = Some(before).filter(|_| self.url.starts_with("http"));
        let password = before.split_once(':').map(|(_, password)| password).or(token);
        let parameters =
            self.url[self.address.end..].split(['?', '&', ';']).filter_map(|pair| pair.split_once('='));
        let is_secret = |name: &str| {
            ["pass", "pwd", "secret", "token", "key"].iter().any(|word| name.to_lowercase().contains(word))
        };
        let found = password
            .and_then(|password| password.strip_suffix('@'))
            .into_iter()
            .chain(parameters.filter(|(name, _)| is_secret(name)).map(|(_, value)| value));
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        found.filter(|text| !text.is_empty()).flat_map(|text| [text.to_owned(), decoded(text)]).collect()
    }
}

/// For schemes such as `postgresql+psycopg` and `jdbc:mysql` too.
fn default_port(scheme: &str) -> Option<u16> {
    let scheme = scheme.rsplit(':').next()?.split('+').next()?;
    DEFAULT_PORTS.iter().find(|(known, _)| scheme.eq_ignore_ascii_case(known)).map(|(_, port)| *port)
}

impl Setup {
    pub fn is_started(&self) -> bool {
        !self.commands.is_empty()
    }

    pub fn has_provider(&self) -> bool {
        self.dependencies.iter().any(|dependency| dependency.counting.is_some())
    }

    /// Trials write to every dependency, and break its connections.
    pub fn guard(&self, allowed_hosts: &[String]) -> anyhow::Result<()> {
        for dependency in &self.dependencies {
            let host = dependency.upstream.host_str().unwrap_or_default();
            ensure!(
                may_write(&dependency.upstream, allowed_hosts),
                "{} leads to {host}, which is not on this machine; if it is a test system, add --allow-host {host}",
                dependency.name
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELAY: ([u8; 4], u16) = ([127, 0, 0, 1], 7000);

    #[test]
    fn only_the_host_and_the_port_of_a_url_change() {
        for (url, upstream, relayed) in [
            ("localhost:6379", "localhost:6379", "127.0.0.1:7000"),
            ("redis://:p@ss@[::1]/0", "[::1]:6379", "redis://:p@ss@127.0.0.1:7000/0"),
            (
                "postgresql+psycopg://app@db/app?a=b@c",
                "db:5432",
                "postgresql+psycopg://app@127.0.0.1:7000/app?a=b@c",
            ),
            ("jdbc:sqlserver://db:1433;user=app", "db:1433", "jdbc:sqlserver://127.0.0.1:7000;user=app"),
            ("queue://localhost:80", "localhost:80", "queue://127.0.0.1:7000"),
        ] {
            let tap = Dependency::tap("URL", url).unwrap();
            assert_eq!(
                (tap.host_and_port(), tap.url_through(RELAY.into())),
                (upstream.into(), relayed.into())
            );
        }
    }

    #[test]
    fn a_provider_behind_tls_is_given_to_the_backend_as_plain_http() {
        let provider = Dependency::provider("URL", "https://pay.test/v1", Counting::default()).unwrap();
        assert_eq!(provider.upstream.as_str(), "https://pay.test/");
        assert_eq!(provider.url_through(RELAY.into()), "http://127.0.0.1:7000/v1");
    }

    #[test]
    fn a_url_that_no_relay_can_serve_is_refused_without_being_quoted() {
        for url in
            ["localhost", "postgres:///app", "mongodb://u:hunter2@a:1,b:2/app", "x://u:hunter2@db", "db:port"]
        {
            let error = Dependency::tap("URL", url).unwrap_err();
            assert!(!format!("{error:#}").contains("hunter2"), "{error}");
        }
        assert!(Dependency::tap("NOT A NAME", "localhost:1").is_err());
    }

    #[test]
    fn passwords_are_found_in_both_places() {
        let tap =
            Dependency::tap("URL", "postgres://app:a%40b@db/app?sslmode=disable&sslpassword=c").unwrap();
        assert_eq!(tap.passwords(), ["a%40b", "a@b", "c", "c"]);
        assert!(Dependency::tap("URL", "postgres://app@db/app").unwrap().passwords().is_empty());
    }

    #[test]
    fn a_dependency_on_another_machine_must_be_allowed() {
        let with =
            |url| Setup { dependencies: vec![Dependency::tap("URL", url).unwrap()], ..Setup::default() };
        assert!(with("postgres://127.0.0.1/app").guard(&[]).is_ok());
        assert!(with("postgres://db.test/app").guard(&[]).is_err());
        assert!(with("postgres://db.test/app").guard(&["db.test:5432".to_owned()]).is_ok());
    }
}
