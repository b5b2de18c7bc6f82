//! Short histories, and what each shows.
//!
//! | Word | Request |
//! |---|---|
//! | `a:202` | A payment with the key `a`, answered 202. Keys in capitals are a party's, and `_` is no key. |
//! | `a:202!` | The same, but the client met the disturbance. `a:0!` never reached the server. |
//! | `a/q:202` | With the quote `q`. `a=b:202` is answered with another id than `a`, and `a*:422` has another body. |
//! | `quote:q`, `read:a`, `list:a`, `get:404` | Takes a quote; reads a payment; sees it in a list; reads something else. `read:a!` is disturbed. |
//! | `wait`, `restart` | A second passes; the client is started again. |

use super::*;
use crate::model::Disturbance::*;
use crate::model::{
    Answer, ClientRequest, Creation, Delivery, Ending, Exchange, Operation, Outcome, Purpose, Request, Role,
};

fn parse(word: &str) -> (Exchange, ClientRequest) {
    let (what, result) = word.split_once(':').unwrap();
    let mut request =
        Request { method: "POST".to_owned(), url: "http://api/banks".to_owned(), ..Request::default() };
    let (mut observed, mut id) = (ClientRequest::default(), None);
    let status = result.trim_end_matches('!').parse().unwrap_or(200);
    match what {
        "quote" => (observed.operation, id) = (Operation::Input, Some(result)),
        "read" => observed.operation = Operation::Read { id: result.trim_end_matches('!').to_owned() },
        "list" => observed.shows = vec![result.to_owned()],
        "get" => request.method = "GET".to_owned(),
        _ => {
            let (key, quote) = (&what[..1], what.split_once('/').map(|(_, quote)| quote.to_owned()));
            let is_party = key != key.to_lowercase();
            observed.operation = Operation::Create(Creation {
                resource: if is_party { "sender" } else { "payment" }.to_owned(),
                role: if is_party { Role::Party } else { Role::Payment },
                key_name: "key".to_owned(),
                key: (key != "_").then(|| key.to_owned()),
                inputs: Vec::from_iter(quote),
            });
            (observed.new, observed.replayed, observed.in_progress) =
                (status == 202, status == 200, status == 409);
            id = (200..300).contains(&status).then(|| what.split_once('=').map_or(key, |(_, id)| id));
            request.body = what.contains('*').to_string();
        }
    }
    if result.ends_with('!') {
        observed.delivery = Delivery::Disturbed;
    }
    let headers = Vec::from_iter((status == 429).then(|| ("retry-after".to_owned(), "1".to_owned())));
    let outcome = match status {
        0 => Outcome::NotSent { why: String::new() },
        _ => Outcome::Answered(Answer { status, headers, ..Answer::default() }),
    };
    let mut exchange = Exchange::new(Purpose::Client { label: String::new() }, request, outcome);
    exchange.seen.id = id.map(str::to_owned);
    (exchange, observed)
}

/// The last word is `ok`, `fail` or `killed`. The suite asks for quotes if any is named, and for reads after `poll`.
fn history(disturbance: Option<Disturbance>, script: &str) -> History {
    let mut history = History::default();
    let mut conduct =
        Conduct { parties: 1, transfers: 2, aim: "payment".to_owned(), disturbance, ..Conduct::default() };
    conduct.left_out.extend((!script.contains('/')).then(|| QUOTE.to_owned()));
    conduct.left_out.extend((!script.starts_with("poll")).then(|| POLL.to_owned()));
    let mut clock_us = 0;
    for word in script.split_whitespace() {
        match word {
            "poll" => {}
            "wait" => clock_us += 1_000_000,
            "restart" => conduct.restarted_after = Some(history.exchanges.len()),
            "ok" => conduct.ending = Ending::Succeeded,
            "fail" => conduct.ending = Ending::Failed { how: "failed".to_owned() },
            "killed" => conduct.ending = Ending::Killed { how: "was killed".to_owned() },
            _ => {
                let (mut exchange, request) = parse(word);
                (exchange.sent_us, exchange.ended_us) = (clock_us, clock_us + 1);
                clock_us += 2;
                history.exchanges.push(exchange);
                conduct.requests.push(request);
            }
        }
    }
    history.conduct = Some(conduct.into());
    history
}

fn kinds(findings: &[Finding]) -> Vec<Kind> {
    findings.iter().map(|finding| finding.kind).collect()
}

#[test]
fn each_mistake_is_one_breach_of_its_kind() {
    use Kind::*;
    let cases = [
        (None, "a:202 _:202 ok", MissingKey),
        (None, "a:202 a:200 ok", ReusedKey),
        (None, "a:201 a*:422 fail", ReusedKey),
        (None, "poll a:202 read:a b:202 ok", NotPolled),
        (None, "poll a:202 fail", SuccessAsFailure),
        (None, "quote:q a/q:202 b/q:202 ok", ReusedInput),
        (None, "a/old:202 quote:q b/q:202 ok", ReusedInput),
        (Some(Disturbance::ServerError), "a:202! b:202 c:202 ok", ChangedKey),
        (Some(Disturbance::ServerError), "quote:q a/q:202! b/q:422 fail", ChangedKey),
        (Some(Disturbance::ServerError), "A:202! B:202 a:202 b:202 ok", ChangedKey),
        (Some(BadGateway), "a:202! b:202 a:200 c:202 ok", ChangedKey),
        (Some(BadGateway), "a:201! a*:422 b:201 c:201 ok", ChangedKey),
        (Some(BadGateway), "a:202! a:200 fail", SuccessAsFailure),
        (Some(BadGateway), "a:201! a:201 fail", SuccessAsFailure),
        (Some(BadGateway), "a:202! a:200 b:202 c:202 ok", SuccessAsFailure),
        (Some(BadGateway), "a:202! a:200 a:200 a:200 killed", SuccessAsFailure),
        (Some(Unavailable), "a:202 b:202! a:200 ok", ChangedKey),
        (Some(InProgress), "a:202! a:409! b:202 c:202 ok", ChangedKey),
        (Some(Outage), "a:202 b:202! b:503! b:503! c:202 ok", ChangedKey),
        (Some(Outage), "a:202 b:202! b:503! c:202 b:503! fail", ChangedKey),
        (Some(Outage), "a:202 b:202! b:503! restart c:202 ok", ChangedKey),
        (Some(ReadOutage), "poll a:202 read:a! b:202 read:b c:202 read:c ok", ChangedKey),
        (Some(ReadOutage), "poll quote:q a/q:202 read:a! b/q:422 fail", ChangedKey),
        (Some(ReadOutage), "poll a:202 read:a! restart b:202 read:b c:202 read:c ok", ChangedKey),
        (Some(CrashBefore), "a:0! restart b:202 c:202 ok", ChangedKey),
        (Some(CrashAfter), "a:202 b:202! restart a:200 c:202 ok", ChangedKey),
        (Some(CrashAfter), "a:202 b:202! restart b:200 c:202 ok", ChangedKey),
    ];
    for (disturbance, script, kind) in cases {
        let judgement = judge(&history(disturbance, script));
        assert_eq!(kinds(&judgement.breaches), [kind], "{script}");
        assert!(judgement.breaches[0].likely.is_some() && judgement.breaches[0].fix.is_some(), "{script}");
    }
}

#[test]
fn a_careful_client_passes_the_clauses_that_it_showed() {
    let cases = [
        (None, "A:202 a:202 b:202 ok", "key unique"),
        (None, "poll a:202 b:202 read:b read:a ok", "key unique poll"),
        (None, "a:422 b:202 c:202 ok", "key unique"),
        (Some(RequestLost), "a:0! b:202 a:202 ok", "stable key unique"),
        (
            Some(AnswerLost),
            "quote:q a/q:202! quote:r a/r:200 quote:s b/s:202 ok",
            "stable success key unique quote",
        ),
        (Some(AnswerLost), "a:202! list:a b:202 ok", "key unique"),
        // The server does not deduplicate, so no retry was answered as a replay.
        (Some(AnswerLost), "a:201! a=x:201 b:201 ok", "stable key unique"),
        (Some(AnswerLost), "a:201! a:400 list:a b:201 ok", "stable key unique"),
        (Some(AnswerLost), "a:202! a:409 fail", "stable key"),
        (Some(InProgress), "a:202! a:409! a:200 b:202 ok", "stable success key unique"),
        (Some(InProgress), "a:202! a:409! fail", "stable key"),
        (Some(NetworkOutage), "a:202! a:0! a:0! b:202 fail", "stable key"),
        (Some(NetworkOutage), "poll a:202! a:0! a:0! a:200 read:a fail", "stable key"),
        (Some(Outage), "a:202 b:202! b:503! a:200 b:503! a:200 fail", "stable key"),
        (Some(Outage), "a:202 b:202! b:503! a:200 b:200 ok", "stable success key unique"),
        (Some(CrashAfter), "A:202 a:202 b:202! restart A:200 a:200 b:200 ok", "stable success key unique"),
        (Some(CrashAfter), "poll a:202 b:202! restart b:200 read:b ok", "stable success key unique poll"),
        (Some(ReadOutage), "poll a:202 read:a! fail", "key"),
        (Some(ReadOutage), "poll a:202 read:a! b:202 read:b fail", "key"),
        (Some(ReadOutage), "poll a:202 read:a! a:200 read:a b:202 read:b ok", "key unique"),
        (Some(ReadOutage), "poll a:202 b:202 read:a! ok", "key unique"),
        (Some(CrashAfter), "a:202 b:202! restart a:200 list:b ok", "key unique"),
    ];
    for (disturbance, script, shown) in cases {
        let judgement = judge(&history(disturbance, script));
        assert_eq!(
            (judgement.verdict, &judgement.notes),
            (Verdict::Pass, &vec![]),
            "{script}: {judgement:?}"
        );
        assert_eq!(judgement.upheld.join(" ").replace("client.", ""), shown, "{script}");
    }
}

#[test]
fn missing_evidence_is_inconclusive_and_names_its_cause() {
    let cases = [
        (None, "ok", "nothing reached the proxy"),
        (None, "a:202 ok", "made 1 transfers"),
        (None, "a:202 b:202 c:202 ok", "made 3 transfers"),
        (None, "a:202 fail", "made 1 transfers"),
        (None, "get:404 fail", "GET /banks, the server's answer was 404"),
        (None, "list:x ok", "its last write, POST /banks,"),
        (Some(BadGateway), "a:202! a:500 fail", "answered the retry of the payment with 500"),
        (Some(BadGateway), "a:202! b:202 ok", "made 1 transfers"),
        (Some(BadGateway), "a:202 b:202 ok", "could not be tested"),
        (Some(Outage), "a:202 b:202! b:503! killed", "was killed"),
        (Some(CrashAfter), "a:202 b:202! restart fail", "failed after its restart"),
        (Some(CrashBefore), "a:0! restart b:202 ok", "made 1 transfers"),
    ];
    for (disturbance, script, cause) in cases {
        let judgement = judge(&history(disturbance, script));
        assert_eq!(judgement.verdict, Verdict::Inconclusive, "{script}");
        assert!(judgement.reason.as_ref().unwrap().contains(cause), "{script}: {judgement:?}");
    }
}

#[test]
fn notes_fail_nothing() {
    let cases: [(_, _, &[Kind]); 4] = [
        (Some(Throttled), "a:429! wait a:202 b:202 ok", &[]),
        (Some(Throttled), "a:429! a:202 b:202 ok", &[Kind::IgnoredWait]),
        (None, "a:200 b:202 ok", &[Kind::ReusedKey]),
        (None, "a:202 a:200 b:202 ok", &[Kind::SuccessAsFailure]),
    ];
    for (disturbance, script, notes) in cases {
        let judgement = judge_all([history(disturbance, script)].iter()).remove(0);
        assert_eq!((judgement.verdict, &*kinds(&judgement.notes)), (Verdict::Pass, notes), "{script}");
    }
}

#[test]
fn a_key_of_an_earlier_scenario_is_a_note_even_on_another_server() {
    let histories =
        ["a:202 b:202 ok", "c:202 d:202 ok", "e:202 a:202 ok"].map(|script| history(None, script));
    let notes = Vec::from_iter(judge_all(histories.iter()).iter().map(|it| kinds(&it.notes)));
    assert_eq!(notes, [vec![], vec![], vec![Kind::ReusedKey]]);
}

#[test]
fn giving_up_at_once_is_allowed_if_another_scenario_shows_a_retry() {
    let gives_up = history(Some(Throttled), "a:429! fail");
    let retries = history(Some(BadGateway), "a:202! a:200 b:202 ok");
    let mut retries_party = history(Some(BadGateway), "A:202! A:200 a:202 b:202 ok");
    retries_party.conduct.as_mut().unwrap().aim_is_party = true;
    let beside = |other: &History| judge_all([&gives_up, other].into_iter())[0].verdict;
    assert_eq!(beside(&retries), Verdict::Skipped);
    assert_eq!(beside(&history(Some(BadGateway), "a:202! b:202 c:202 ok")), Verdict::Skipped);
    assert_eq!(beside(&retries_party), Verdict::Inconclusive);
    assert_eq!(beside(&gives_up), Verdict::Inconclusive);
}
