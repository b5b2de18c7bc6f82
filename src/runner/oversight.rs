//! What checking a server and certifying a client share: progress, interruption, and the head of the report.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::FutureExt;

use super::Event;
use crate::client::Client;
use crate::model::Run;

/// Often enough for a progress line to look alive.
const TICK: Duration = Duration::from_millis(200);

/// After an interrupt, requests that have left get this long to tell us what they made.
const GRACE: Duration = Duration::from_secs(2);

/// Awaits `work`, and halts the client if `interrupt` comes first. Returns what the client knows of the run too.
pub async fn oversee<T>(
    client: &Client,
    work: impl Future<Output = T>,
    interrupt: impl Future<Output = ()>,
    watcher: &impl Fn(Event),
) -> (T, Run) {
    let (started, clock) = (jiff::Timestamp::now(), Instant::now());
    let stop = async {
        interrupt.await;
        client.halt("the run was interrupted");
        let mut again = pin!(interrupted().fuse());
        let is_insisting = tokio::time::timeout(GRACE, &mut again).await.is_ok();
        client.abandon_requests();
        if !is_insisting {
            again.await;
        }
        client.abandon_clean_up();
    };
    let (mut work, mut stop, mut ticks) = (pin!(work), pin!(stop.fuse()), tokio::time::interval(TICK));
    let done = loop {
        tokio::select! {
            done = &mut work => break done,
            _ = ticks.tick() => watcher(Event::Requests(client.requests())),
            () = &mut stop => {}
        }
    };
    let run = Run {
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        suite: client.suite.name.clone(),
        suite_digest: client.suite.digest.clone(),
        targets: client.targets(),
        started,
        duration_ms: clock.elapsed().as_millis() as u64,
        requests: client.requests(),
        ..Run::default()
    };
    (done, run)
}

/// Resolves on Ctrl-C, SIGTERM or SIGHUP. It listens from the call on, which must be inside a runtime.
#[cfg(unix)]
pub fn interrupted() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut signals: Vec<_> = kinds.into_iter().flat_map(signal).collect();
    std::future::poll_fn(move |context| {
        let has_come = signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
        if has_come { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
    })
}

#[cfg(not(unix))]
pub async fn interrupted() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
