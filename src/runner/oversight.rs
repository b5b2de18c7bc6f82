//! What checking a server and certifying a client share: progress, interruption, and the head of the report.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::FutureExt;

use super::Event;
use crate::client::Client;
use crate::model::Run;

/// Often enough for a progress line to look alive.
const TICK: Duration = Duration::from_millis(200);

/// Awaits `work`, and halts the client if `interrupt` comes first. Returns what the client knows of the run too.
pub async fn oversee<T>(
    client: &Client,
    work: impl Future<Output = T>,
    interrupt: impl Future<Output = ()>,
    watch: &impl Fn(Event),
) -> (T, Run) {
    let (started, clock) = (jiff::Timestamp::now(), Instant::now());
    let (mut work, mut interrupt, mut ticks) =
        (pin!(work), pin!(interrupt.fuse()), tokio::time::interval(TICK));
    let done = loop {
        tokio::select! {
            done = &mut work => break done,
            _ = ticks.tick() => watch(Event::Requests(client.requests())),
            () = &mut interrupt => drop(client.halt("the run was interrupted")),
        }
    };
    let bases = (0..client.connection.base_urls.len()).map(|turn| client.connection.base(turn));
    let run = Run {
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        suite: client.suite.name.clone(),
        suite_digest: client.suite.digest.clone(),
        targets: bases.map(|base| client.secrets.masked(base)).collect(),
        started,
        duration_ms: clock.elapsed().as_millis() as u64,
        requests: client.requests(),
        ..Run::default()
    };
    (done, run)
}
