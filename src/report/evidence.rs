//! A case's evidence in words: its requests, bursts and repeated runs.

use super::text::{count, micros};
use crate::model::{Burst, CaseReport, Exchange, Request};

/// The method and the path, without the scheme and host that every request of a run shares.
pub fn target(request: &Request) -> String {
    let rest = request.url.split_once("://").map_or(request.url.as_str(), |(_, rest)| rest);
    format!("{} {}", request.method, rest.find('/').map_or("/", |start| &rest[start..]))
}

/// The status and the id that came back, or what happened instead.
pub fn result(exchange: &Exchange) -> String {
    let mut result = exchange.outcome.summary();
    result.extend(exchange.seen.id.iter().map(|id| format!(" id {id}")));
    result.extend(exchange.seen.active.map(|active| if active { " (active)" } else { " (inactive)" }));
    result
}

pub fn burst(burst: &Burst, width: usize) -> String {
    let shape = if burst.staggered { "sent one after another over" } else { "sent together, within" };
    format!("{} {shape} {} ({})", count(width, "request"), micros(burst.spread_us), burst.protocol)
}

/// How a repeated case went.
pub fn runs(case: &CaseReport) -> Option<String> {
    (case.runs > 1).then(|| format!("{} of {} runs failed", case.failed_runs, case.runs))
}
