//! Races and cuts laid out in time, as bars whose ends are percentages of a drawing's width.

use serde::Serialize;

use crate::model::{Exchange, History, Outcome, Purpose};
use crate::report::evidence;
use crate::report::text::micros;

/// Bursts and cuts drawn for one case, those that a finding names first. The rest look much the same.
const DRAWINGS: usize = 4;

/// Retries drawn after a cut.
const RETRIES: usize = 5;

/// In percent: a quick exchange beside a long wait must still show.
const THINNEST_BAR: f64 = 0.8;

#[derive(Serialize)]
pub struct Timeline {
    title: String,
    length: String,
    bars: Vec<Bar>,
}

#[derive(Serialize)]
struct Bar {
    number: usize,
    start: String,
    width: String,
    kind: &'static str,
    result: String,
    named: bool,
}

pub fn timelines(history: &History, named: &[usize]) -> Vec<Timeline> {
    let all: Vec<_> = history.numbered().collect();
    let is_cut = |exchange: &Exchange| matches!(exchange.outcome, Outcome::Cut { .. });
    let bursts = all.chunk_by(|(_, one), (_, other)| one.burst == other.burst).filter_map(|members| {
        let burst = history.bursts.get(members[0].1.burst?)?;
        Some((evidence::burst(burst, members.len()), members.to_vec()))
    });
    let cuts = all.iter().filter(|(_, exchange)| is_cut(exchange)).map(|&(number, cut)| {
        let is_retry = |later: &Exchange| match (&cut.purpose, &later.purpose) {
            (Purpose::Create(first), Purpose::Create(retry)) => first.call.record == retry.call.record,
            _ => (&cut.request.method, &cut.request.url) == (&later.request.method, &later.request.url),
        };
        let retries = all[number..].iter().filter(|(_, later)| is_retry(later)).take(RETRIES);
        let members = [(number, cut)].into_iter().chain(retries.copied()).collect();
        (format!("Retries after: {}", cut.outcome.summary()), members)
    });
    let mut groups: Vec<(String, Vec<_>)> = bursts.chain(cuts).collect();
    groups.sort_by_key(|(_, members)| {
        (!members.iter().any(|(number, _)| named.contains(number)), members[0].0)
    });
    groups.into_iter().take(DRAWINGS).map(|(title, members)| draw(title, &members, named)).collect()
}

fn draw(title: String, members: &[(usize, &Exchange)], named: &[usize]) -> Timeline {
    let origin = members.iter().map(|(_, exchange)| exchange.sent_us).min().unwrap_or(0);
    let length =
        members.iter().map(|(_, exchange)| exchange.ended_us.saturating_sub(origin)).max().unwrap_or(0);
    let percent = |us: u64| us.saturating_sub(origin) as f64 * 100.0 / length.max(1) as f64;
    let bars = members.iter().map(|&(number, exchange)| {
        let start = percent(exchange.sent_us).min(100.0 - THINNEST_BAR);
        Bar {
            number,
            start: format!("{start:.2}"),
            width: format!("{:.2}", (percent(exchange.ended_us) - start).max(THINNEST_BAR)),
            kind: super::case::kind(exchange),
            result: evidence::result(exchange),
            named: named.contains(&number),
        }
    });
    Timeline { title, length: micros(length), bars: bars.collect() }
}
