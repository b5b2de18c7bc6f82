//! A case's evidence in words: its exchanges, bursts, witnesses and baseline entry.

use serde::Serialize;

use super::text::{count, micros};
use crate::model::{Burst, CaseReport, Exchange, Known, Reading, Request, Witness};

/// One witness, before and after the case.
#[derive(Serialize)]
pub struct Count {
    pub what: &'static str,
    /// Before and after, unless it could not be read.
    pub readings: Option<[String; 2]>,
    /// The change, or why it is not known.
    pub change: String,
}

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
    let shape = if burst.staggered { "staggered over" } else { "released within" };
    let weight = if burst.counts { "" } else { "; too loose to count as a race" };
    format!("{} {shape} {} on {}{weight}", count(width, "request"), micros(burst.spread_us), burst.protocol)
}

pub fn counts(witness: &Witness) -> Vec<Count> {
    let blind = |what, why: &str| Count { what, readings: None, change: format!("could not be read: {why}") };
    let shared = if witness.shared { "; others may add to it" } else { "" };
    let total = witness.total.as_ref().map(|reading| match reading {
        Reading::Blind(why) => blind("money paid", why),
        Reading::Seen(total) => Count {
            what: "money paid",
            readings: Some([total.before, total.after].map(|amount| amount.to_string())),
            change: format!("{:+}{shared}", total.after.saturating_sub(total.before)),
        },
    });
    let list = witness.list.as_ref().map(|reading| match reading {
        Reading::Blind(why) => blind("records listed", why),
        Reading::Seen(list) => {
            let ours = list.added.iter().filter(|row| row.ours).count();
            Count {
                what: "records listed",
                readings: Some(
                    [0, list.added.len()].map(|added| list.before.saturating_add(added).to_string()),
                ),
                change: format!("+{}, of which {ours} from this case", list.added.len()),
            }
        }
    });
    total.into_iter().chain(list).collect()
}

pub fn baseline_entry(known: &Known) -> String {
    match known.expires {
        Some(day) if known.expired => format!("the entry expired after {day}: {}", known.reason),
        Some(day) => format!("{} (until {day})", known.reason),
        None => known.reason.clone(),
    }
}

/// How a repeated case went.
pub fn runs(case: &CaseReport) -> Option<String> {
    (case.runs > 1).then(|| format!("{} of {} runs failed", case.failed_runs, case.runs))
}
