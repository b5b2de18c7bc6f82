//! Which URLs may be targets, and which may be written to.

use anyhow::{Context, ensure};
use url::{Host, Url};

pub fn parse_base_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.context("a base URL starts with http:// or https:// and names a host")?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "a base URL cannot hold credentials; give them as suite variables"
    );
    ensure!(
        url.query().is_none() && url.fragment().is_none(),
        "a base URL cannot have a query or a fragment"
    );
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path(&path);
    Ok(url)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

/// An allowed host is a name, or a name and a port. There are no wildcards: each host is a decision.
pub fn may_write(url: &Url, allowed: &[String]) -> bool {
    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    let is_named = |entry: &str| entry.eq_ignore_ascii_case(host) || entry.eq_ignore_ascii_case(&with_port);
    is_loopback(url) || allowed.iter().any(|entry| is_named(entry.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(url: &str, hosts: &[&str]) -> bool {
        may_write(&parse_base_url(url).unwrap(), &hosts.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn loopback_needs_no_permission() {
        for url in ["http://127.0.0.1:1", "http://127.8.0.1", "https://LOCALHOST", "http://[::1]:80/api"] {
            assert!(allowed(url, &[]), "{url}");
        }
    }

    #[test]
    fn lookalikes_of_loopback_are_remote() {
        for url in ["http://localhost.test", "http://127.0.0.1.test", "http://0.0.0.0", "http://192.0.2.1"] {
            assert!(!allowed(url, &[]), "{url}");
        }
    }

    #[test]
    fn only_the_named_host_is_allowed() {
        assert!(allowed("https://stage.test/v1", &["Stage.test"]));
        assert!(allowed("https://stage.test", &["stage.test:443"]));
        assert!(!allowed("https://stage.test", &["stage.test:8443"]));
        assert!(!allowed("https://api.stage.test", &["stage.test", "*"]));
    }

    #[test]
    fn base_urls_are_tidied_or_refused() {
        assert_eq!(parse_base_url(" http://a.test/v1// ").unwrap().as_str(), "http://a.test/v1");
        for url in ["a.test", "localhost:80", "ftp://a.test", "http://u:p@a.test", "http://a.test?x=1"] {
            assert!(parse_base_url(url).is_err(), "{url}");
        }
    }
}
