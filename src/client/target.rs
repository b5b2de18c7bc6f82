//! A server as the user named it: whether it may be written to, and how fast.

use std::num::NonZeroU32;

use super::auth;
use crate::suite::Suite;
use crate::transport::Connection;

/// Where to send, and how fast.
#[derive(Clone, Debug)]
pub struct Target {
    pub connection: Connection,
    /// Sent with every request, and masked like any credential.
    pub headers: Vec<(String, String)>,
    /// Hosts outside loopback that may be written to.
    pub allowed_hosts: Vec<String>,
    /// Requests a minute. By default a tenth under the suite's rate for a remote host, and no limit on loopback.
    pub rate: Option<NonZeroU32>,
    /// A shell command that signs each request.
    pub signer: Option<String>,
}

impl Target {
    pub fn new(connection: Connection) -> Self {
        Self { connection, headers: Vec::new(), allowed_hosts: Vec::new(), rate: None, signer: None }
    }

    pub fn pace(&self, suite: &Suite) -> Option<NonZeroU32> {
        let stated = suite.rate.filter(|_| !self.connection.is_loopback());
        self.rate.or(stated.map(|rate| NonZeroU32::new(rate.get() - rate.get() / 10).unwrap_or(rate)))
    }

    /// Refuses a target that the user has not allowed writes to.
    pub fn guard(&self, suite: &Suite) -> anyhow::Result<()> {
        let token_urls = suite
            .tenants()
            .filter_map(|tenant| auth::token_url(suite, &self.connection, tenant)?.parse().ok());
        for url in self.connection.base_urls.iter().cloned().chain(token_urls) {
            let host = url.host_str().unwrap_or_default();
            anyhow::ensure!(
                crate::transport::may_write(&url, &self.allowed_hosts),
                "this would write to {host}, creating records and moving money there. \
                 If that is a test environment, add --allow-host {host}"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suite::{Missing, Source};

    fn suite() -> Suite {
        Source::load("remittances").unwrap().bind(&Default::default(), Missing::Pretend).unwrap()
    }

    fn target(urls: &[&str]) -> Target {
        let base_urls: Vec<url::Url> = urls.iter().map(|url| url.parse().unwrap()).collect();
        Target::new(Connection { base_urls: base_urls.clone(), ..Connection::to(base_urls[0].clone()) })
    }

    #[test]
    fn only_a_remote_host_is_paced_by_default() {
        let pace = |target: Target| target.pace(&suite()).map(u32::from);
        assert_eq!(pace(target(&["https://stage.test"])), Some(180));
        assert_eq!(pace(target(&["http://localhost:1"])), None);
        assert_eq!(pace(Target { rate: NonZeroU32::new(7), ..target(&["http://localhost:1"]) }), Some(7));
    }

    #[test]
    fn every_replica_must_be_allowed() {
        let mut replicas = target(&["http://localhost:1", "https://a.test", "https://b.test"]);
        replicas.allowed_hosts.push("a.test".to_owned());
        assert!(replicas.guard(&suite()).unwrap_err().to_string().contains("--allow-host b.test"));
        replicas.allowed_hosts.push("b.test".to_owned());
        assert!(replicas.guard(&suite()).is_ok());
    }
}
