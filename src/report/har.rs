//! `report.har`: the requests and answers in HTTP Archive 1.2, with one page for each case.

use std::io::{self, Write};

use jiff::SignedDuration;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Overview;
use crate::model::{CaseReport, Exchange, Run};

pub fn write(overview: &Overview, out: &mut dyn Write) -> io::Result<()> {
    let (run, cases) = (&overview.report.run, &overview.report.cases);
    let pages = cases.iter().map(|case| {
        let title = format!("{} ({})", case.name, case.judgement.verdict.name());
        let started = moment(run, case.history.exchanges.first().map_or(0, |first| first.sent_us));
        json!({ "id": case.name, "title": title, "startedDateTime": started, "pageTimings": {} })
    });
    let entries =
        cases.iter().flat_map(|case| case.history.numbered().map(|numbered| entry(run, case, numbered)));
    let creator = json!({ "name": "retrysafe", "version": run.tool_version });
    write!(out, r#"{{"log":{{"version":"1.2","creator":{creator},"pages":"#)?;
    stream(pages, out)?;
    write!(out, r#","entries":"#)?;
    stream(entries, out)?;
    writeln!(out, "}}}}")
}

fn stream(items: impl Iterator<Item = impl Serialize>, out: &mut dyn Write) -> io::Result<()> {
    Ok(serde_json::Serializer::new(out).collect_seq(items)?)
}

fn entry(run: &Run, case: &CaseReport, (number, exchange): (usize, &Exchange)) -> Value {
    let request = &exchange.request;
    let query = request.url.split_once('?').map_or("", |(_, query)| query);
    let query: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    let mut sent = json!({
        "method": request.method, "url": request.url, "httpVersion": "", "cookies": [],
        "headers": pairs(&request.headers), "queryString": pairs(&query),
        "headersSize": -1, "bodySize": request.body.len(),
    });
    if !request.body.is_empty() {
        sent["postData"] = json!({ "mimeType": media_type(&request.headers), "text": request.body });
    }
    // Status 0 is how browsers record a request that got no answer.
    let answer = exchange.outcome.answer().cloned().unwrap_or_default();
    let milliseconds = exchange.ended_us.saturating_sub(exchange.sent_us) as f64 / 1e3;
    json!({
        "pageref": case.name,
        "comment": case.history.label(number),
        "startedDateTime": moment(run, exchange.sent_us),
        "time": milliseconds,
        "request": sent,
        "response": {
            "status": answer.status,
            "statusText": if answer.status == 0 { exchange.outcome.summary() } else { String::new() },
            "httpVersion": "", "cookies": [], "headers": pairs(&answer.headers),
            "content": { "size": answer.body.len(), "mimeType": media_type(&answer.headers), "text": answer.body },
            "redirectURL": "", "headersSize": -1, "bodySize": -1,
        },
        "cache": {},
        "timings": { "send": 0, "wait": milliseconds, "receive": 0 },
    })
}

fn pairs(pairs: &[(String, String)]) -> Value {
    pairs.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect()
}

fn media_type(headers: &[(String, String)]) -> &str {
    headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type")).map_or("", |(_, value)| value)
}

fn moment(run: &Run, us: u64) -> String {
    let since = SignedDuration::from_micros(us.try_into().unwrap_or(i64::MAX));
    run.started.checked_add(since).unwrap_or(run.started).to_string()
}
