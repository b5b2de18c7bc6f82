//! Stands on both sides of a backend: runs its processes, and relays its dependencies so that a call can be
//! held, cut or failed at a chosen step.
//!
//! `processes`, `tap` and `provider` do the I/O, and report to the `switchboard`. The rest is pure.

mod attribution;
mod follow;
mod payouts;
mod processes;
mod protocols;
mod provider;
mod setup;
mod steps;
mod switchboard;
mod tap;
mod traffic;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::http_relay::accept_all;
use crate::secrets::Secrets;
use crate::transport::Connection;
pub use attribution::{Link, PlainPayment};
pub use follow::Background;
pub use payouts::{Counting, KeyPlace, ProviderWrite, count_different, count_payouts};
pub use processes::Processes;
use provider::Provider;
pub use setup::{Dependency, Setup};
pub use steps::{LearntStep, Moment, Sample, Trap, learn};
pub use switchboard::{Caught, Order, Switchboard};
pub use traffic::{Mention, Message};

/// Dropping it closes the relays and kills the processes.
pub struct Backend {
    pub setup: Setup,
    pub processes: Processes,
    pub board: Arc<Switchboard>,
    _relays: JoinSet<std::convert::Infallible>,
}

impl Backend {
    /// Opens the relays. It starts no process yet.
    pub async fn open(
        setup: Setup,
        api: &Connection,
        secrets: &Secrets,
        origin: Instant,
    ) -> anyhow::Result<Self> {
        let board = Arc::new(Switchboard::new(origin, setup.dependencies.len()));
        let mut relays = JoinSet::new();
        let mut variables = Vec::new();
        for (place, dependency) in setup.dependencies.iter().enumerate() {
            for password in dependency.passwords() {
                secrets.add(&dependency.name.to_lowercase(), &password);
            }
            let address = dependency.listen.unwrap_or(([127, 0, 0, 1], 0).into());
            let listener = TcpListener::bind(address)
                .await
                .with_context(|| format!("the relay for {} cannot listen on {address}", dependency.name))?;
            variables.push((dependency.name.clone(), dependency.url_through(listener.local_addr()?)));

            let board = board.clone();
            if let Some(counting) = dependency.counting.clone() {
                let provider = Arc::new(Provider::new(&dependency.upstream, api, counting, place, board)?);
                relays.spawn(
                    async move { accept_all(&listener, |stream| provider.clone().relay(stream)).await },
                );
            } else {
                let upstream = dependency.host_and_port();
                relays.spawn(async move {
                    accept_all(&listener, |stream| tap::relay(stream, upstream.clone(), place, board.clone()))
                        .await
                });
            }
        }
        Ok(Self { processes: Processes::new(setup.clone(), variables, api)?, setup, board, _relays: relays })
    }

    /// The dependencies whose relay has seen no traffic.
    pub fn unused(&self) -> impl Iterator<Item = &Dependency> {
        let dependencies = self.setup.dependencies.iter().enumerate();
        dependencies.filter(|(place, _)| !self.board.has_traffic(*place)).map(|(_, dependency)| dependency)
    }
}
