//! Races at the wire: opens connections, sends all but the last byte of each request, and releases those.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::TryFutureExt;
use futures::future::{join_all, maybe_done, try_join_all};
use indexmap::IndexMap;
use tokio::sync::Semaphore;
use tokio::task::unconstrained;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::dial::Dialer;
use super::wire::{Held, Http2, Pending, hold_http1};
use super::{Sent, Transport, not_sent, timed_out, unknown};
use crate::model::{Burst, Request};

/// Time for the server to accept the connections and parse what it has, so that only the last byte is left to do.
pub const HOLD: Duration = Duration::from_millis(15);

/// The longest hold. Servers drop a request that stalls for much longer.
const LONGEST_HOLD: Duration = Duration::from_millis(250);

/// A server that has not said "continue" by now is not going to.
const CONTINUE_LIMIT: Duration = Duration::from_millis(500);

pub struct Released {
    pub burst: Burst,
    /// In the order of the requests.
    pub sent: Vec<Sent>,
    /// The server was asked for `100 Continue` and gave none, so asking again would only cost time.
    pub was_ignored: bool,
}

/// How a burst is held back and let go.
#[derive(Clone, Copy, Debug, Default)]
pub struct Release {
    /// The time between one request and the next. All go together if absent.
    pub stagger: Option<Duration>,
    /// Hold back the end of the head too, for a server that acts on the headers without waiting for the body.
    pub holds_head: bool,
    /// Without TLS, nothing shows that the server has accepted a connection. `Expect: 100-continue` makes it say so.
    pub expects_continue: bool,
}

impl Transport {
    /// Sends all but the end of each request, then releases the ends.
    pub async fn burst(&self, requests: &[Request], how: Release) -> Released {
        let (Release { stagger, holds_head, expects_continue }, limit) = (how, self.timeout);
        let can_ask =
            requests.iter().all(|request| request.url.starts_with("http:") && !request.body.is_empty());
        // Each `100 Continue` adds a permit.
        let continues = (expects_continue && can_ask && !holds_head).then(|| Arc::new(Semaphore::new(0)));
        let began = Instant::now();
        let mut burst = Burst { staggered: stagger.is_some(), ..Burst::default() };
        let prepared = timeout(limit, prepare(&self.dialer, requests, holds_head, &continues)).await;
        let (mut held, pending): (Vec<_>, Vec<_>) =
            match prepared.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(prepared) => prepared.into_iter().unzip(),
                Err(error) => {
                    let sent = Sent { at: began, ended: Instant::now(), outcome: not_sent(error) };
                    return Released { burst, sent: vec![sent; requests.len()], was_ignored: false };
                }
            };
        burst.protocol = if matches!(held[0], Held::Http1 { .. }) { "HTTP/1.1" } else { "HTTP/2" }.to_owned();

        // A slow path needs longer for the first part to arrive; how long it took to connect is the measure.
        let hold = began.elapsed().clamp(HOLD, LONGEST_HOLD);
        let overdue = &CancellationToken::new();
        let answer = |pending: Pending| async move {
            let outcome = tokio::select! {
                outcome = pending => outcome.unwrap_or_else(unknown),
                () = overdue.cancelled() => timed_out(limit),
            };
            (Instant::now(), outcome)
        };
        let mut answers = Box::pin(maybe_done(join_all(pending.into_iter().map(answer))));
        let ready = async {
            tokio::time::sleep(hold).await;
            if let Some(continues) = &continues {
                let _ = timeout(CONTINUE_LIMIT, continues.acquire_many(requests.len() as u32)).await;
            }
            self.traffic.wait_until_idle().await;
        };
        // Polling the answers drives the connections.
        tokio::select! {
            () = ready => {}
            () = &mut answers => {}
        }
        let _in_flight = self.traffic.start_request();

        let mut released = match stagger {
            Some(gap) => finish_apart(&mut held, gap, &mut answers, limit).await,
            None => finish_together(&mut held, limit).await,
        };
        released.resize(held.len(), Instant::now());
        let last = released[released.len() - 1];
        burst.spread_us = (last - released[0]).as_micros() as u64;

        if timeout(limit, &mut answers).await.is_err() {
            overdue.cancel();
            (&mut answers).await;
        }
        let answers = answers.as_mut().take_output().unwrap_or_default();
        let sent = released.into_iter().zip(answers).map(|(at, (ended, outcome))| Sent {
            at: at.min(ended),
            ended,
            outcome,
        });
        Released {
            burst,
            sent: sent.collect(),
            was_ignored: continues.is_some_and(|continues| continues.available_permits() == 0),
        }
    }
}

/// Returns when each was released. Here and below, a write that fails shows as that request's missing answer.
async fn finish_together(held: &mut [Held], limit: Duration) -> Vec<Instant> {
    let mut released = Vec::with_capacity(held.len());
    let writes = async {
        for request in held.iter_mut() {
            released.push(Instant::now());
            let _ = request.finish().await;
        }
        held.iter().for_each(Held::flush);
    };
    // Unconstrained, so that the scheduler cannot put another task between two writes.
    let _ = timeout(limit, unconstrained(writes)).await;
    released
}

/// `answers` is polled in the gaps, so that an early answer gets its true time.
async fn finish_apart(
    held: &mut [Held],
    gap: Duration,
    answers: &mut (impl Future + Unpin),
    limit: Duration,
) -> Vec<Instant> {
    let mut released = Vec::with_capacity(held.len());
    for request in held {
        if !released.is_empty() {
            let pause = tokio::time::sleep(gap);
            let _ = timeout(gap, &mut *answers).await;
            pause.await;
        }
        released.push(Instant::now());
        let _ = timeout(limit, request.finish()).await;
        request.flush();
    }
    released
}

/// As few connections as HTTP/2 allows, and otherwise one for each request.
async fn prepare(
    dialer: &Dialer,
    requests: &[Request],
    holds_head: bool,
    continues: &Option<Arc<Semaphore>>,
) -> anyhow::Result<Vec<(Held, Pending)>> {
    let keep = |request: &Request| 1 + if holds_head { request.body.len() } else { 0 };
    let mut by_origin: IndexMap<_, Vec<_>> = IndexMap::new();
    for (position, request) in requests.iter().enumerate() {
        by_origin.entry(url::Url::parse(&request.url)?.origin()).or_default().push((position, request));
    }
    let origins = by_origin.into_values().map(|group| async move {
        let first = dialer.open(&group[0].1.url).await?;
        if first.http2 {
            let connections =
                enough_for(group.len(), Http2::handshake(first).await?, dialer, &group[0].1.url).await?;
            let holds =
                group.iter().zip(connections.iter().cycle()).map(|((position, request), connection)| {
                    Ok((*position, connection.hold(request, keep(request))?))
                });
            return holds.collect();
        }
        let others = try_join_all(group[1..].iter().map(|(_, request)| dialer.open(&request.url))).await?;
        let links = [first].into_iter().chain(others);
        let holds = group.iter().zip(links).map(|((position, request), link)| {
            hold_http1(link, request, keep(request), continues.clone())
                .map_ok(|prepared| (*position, prepared))
        });
        try_join_all(holds).await
    });
    let mut prepared: Vec<_> = try_join_all(origins).await?.into_iter().flatten().collect();
    prepared.sort_by_key(|(position, _)| *position);
    Ok(prepared.into_iter().map(|(_, prepared)| prepared).collect())
}

/// `first`, and more connections if the server allows it fewer streams than there are requests.
async fn enough_for(requests: usize, first: Http2, dialer: &Dialer, url: &str) -> anyhow::Result<Vec<Http2>> {
    let needed = requests.div_ceil(first.most_streams().max(1));
    let others = try_join_all((1..needed).map(|_| dialer.open(url).and_then(Http2::handshake))).await?;
    Ok([first].into_iter().chain(others).collect())
}
