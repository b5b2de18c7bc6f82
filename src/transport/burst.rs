//! Races at the wire: opens connections, sends all but the last byte of each request, and releases those.

use std::time::{Duration, Instant};

use futures::future::{join_all, maybe_done, try_join_all};
use futures::{FutureExt, TryFutureExt};
use indexmap::IndexMap;
use tokio::task::unconstrained;
use tokio::time::timeout;

use super::dial::Dialer;
use super::wire::{Held, Http2, Pending, hold_http1};
use super::{Sent, not_sent, timed_out, unknown};
use crate::model::{Answer, Burst, Outcome, Request};

/// Time for the server to accept the connections and parse what it has, so that only the last byte is left to do.
pub const HOLD: Duration = Duration::from_millis(15);

/// The longest hold. Servers drop a request that stalls for much longer.
const LONGEST_HOLD: Duration = Duration::from_millis(250);

pub struct Released {
    /// `counts` is set if everything was sent and, for a simultaneous burst, nothing was answered before that.
    pub burst: Burst,
    /// In the order of the requests.
    pub sent: Vec<Sent>,
}

/// How a burst is held back and let go.
#[derive(Clone, Copy, Debug, Default)]
pub struct Release {
    /// The time between one request and the next. All go together if absent.
    pub stagger: Option<Duration>,
    /// Hold back the end of the head too, for a server that acts on the headers without waiting for the body.
    pub holds_head: bool,
}

pub async fn release(dialer: &Dialer, requests: &[Request], how: Release, limit: Duration) -> Released {
    let Release { stagger, holds_head } = how;
    let began = Instant::now();
    let mut burst = Burst { staggered: stagger.is_some(), ..Burst::default() };
    let prepared =
        timeout(limit, prepare(dialer, requests, holds_head)).err_into().map(Result::flatten).await;
    let (mut held, pending): (Vec<_>, Vec<_>) = match prepared {
        Ok(prepared) => prepared.into_iter().unzip(),
        Err(error) => {
            let sent = Sent { at: began, ended: Instant::now(), outcome: not_sent(error) };
            return Released { burst, sent: vec![sent; requests.len()] };
        }
    };
    burst.protocol = if matches!(held[0], Held::Http1 { .. }) { "HTTP/1.1" } else { "HTTP/2" }.to_owned();

    // A slow path needs longer for the first part to arrive; how long it took to connect is the measure.
    let hold = began.elapsed().clamp(HOLD, LONGEST_HOLD);
    let answer = |pending: Pending| async move {
        let outcome = match timeout(limit + hold, pending).await {
            Ok(outcome) => outcome.unwrap_or_else(unknown),
            Err(_) => timed_out(limit),
        };
        (Instant::now(), outcome)
    };
    let mut answers = Box::pin(maybe_done(join_all(pending.into_iter().map(answer))));
    let _ = timeout(hold, &mut answers).await;

    // A write that fails shows as that request's missing answer.
    let mut released = Vec::with_capacity(held.len());
    if let Some(gap) = stagger {
        for request in &mut held {
            if !released.is_empty() {
                let pause = tokio::time::sleep(gap);
                let _ = timeout(gap, &mut answers).await;
                pause.await;
            }
            released.push(Instant::now());
            let _ = timeout(limit, request.finish()).await;
            request.flush();
        }
    } else {
        let together = async {
            for request in &mut held {
                released.push(Instant::now());
                let _ = request.finish().await;
            }
            held.iter().for_each(Held::flush);
        };
        // Unconstrained, so that the scheduler cannot put another task between two writes.
        let _ = timeout(limit, unconstrained(together)).await;
    }
    released.resize(held.len(), Instant::now());
    let last = released[released.len() - 1];
    burst.spread_us = (last - released[0]).as_micros() as u64;

    (&mut answers).await;
    let answers = answers.as_mut().take_output().unwrap_or_default();
    let is_early = |(ended, outcome): &(Instant, Outcome)| {
        *ended < last && outcome.answer().is_some_and(Answer::is_from_application)
    };
    burst.counts = burst.staggered || !answers.iter().any(is_early);
    let sent = released.into_iter().zip(answers).map(|(at, (ended, outcome))| Sent {
        at: at.min(ended),
        ended,
        outcome,
    });
    Released { burst, sent: sent.collect() }
}

/// One connection for each origin that speaks HTTP/2, and otherwise one for each request.
async fn prepare(
    dialer: &Dialer,
    requests: &[Request],
    holds_head: bool,
) -> anyhow::Result<Vec<(Held, Pending)>> {
    let keep = |request: &Request| 1 + if holds_head { request.body.len() } else { 0 };
    let mut by_origin: IndexMap<_, Vec<_>> = IndexMap::new();
    for (position, request) in requests.iter().enumerate() {
        by_origin.entry(url::Url::parse(&request.url)?.origin()).or_default().push((position, request));
    }
    let origins = by_origin.into_values().map(|group| async move {
        let first = dialer.open(&group[0].1.url).await?;
        if first.http2 {
            let connection = Http2::handshake(first).await?;
            return group
                .iter()
                .map(|(position, request)| Ok((*position, connection.hold(request, keep(request))?)))
                .collect();
        }
        let others = try_join_all(group[1..].iter().map(|(_, request)| dialer.open(&request.url))).await?;
        let links = [first].into_iter().chain(others);
        let holds = group.iter().zip(links).map(|((position, request), link)| {
            hold_http1(link, request, keep(request)).map_ok(|prepared| (*position, prepared))
        });
        try_join_all(holds).await
    });
    let mut prepared: Vec<_> = try_join_all(origins).await?.into_iter().flatten().collect();
    prepared.sort_by_key(|(position, _)| *position);
    Ok(prepared.into_iter().map(|(_, prepared)| prepared).collect())
}
