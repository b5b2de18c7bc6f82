//! The lines that look for one finding in the new answers.

use serde_json::Value;
use serde_json_path::JsonPath;

use super::shell::{jq_path, quote};
use super::{Numbered, answers, numbers};
use crate::model::{Body, Exchange, Fact, Finding, Key, Kind, Purpose, Terms};

#[derive(Default)]
pub struct Check<'a> {
    /// The script cannot tell unless these requests succeed again.
    pub must_succeed: Vec<usize>,
    /// Totals or lists to read before the requests, and again after the watch.
    pub readings: Vec<&'a Exchange>,
    /// They call `fault` or `unsure`, or else fall through.
    pub lines: Vec<String>,
}

/// The first request of each kind that succeeded for each record.
pub fn first_successes<'a>(requests: &[Numbered<'a>]) -> Vec<Numbered<'a>> {
    let subject =
        |exchange: &Exchange| (std::mem::discriminant(&exchange.purpose), exchange.purpose.record());
    let mut firsts: Vec<Numbered> = Vec::new();
    for request in requests.iter().filter(|(_, it)| it.succeeded() && it.purpose.record().is_some()) {
        if firsts.iter().all(|(_, earlier)| subject(earlier) != subject(request.1)) {
            firsts.push(*request);
        }
    }
    firsts
}

/// For a finding that answers show. Nothing, if the history does not say where to look.
pub fn of_answers<'a>(
    finding: &Finding,
    terms: &Terms,
    evidence: &[Numbered],
    requests: &[Numbered],
) -> Option<Check<'a>> {
    let (first, last) = (*evidence.first()?, *evidence.last()?);
    let path = |fact| {
        requests.iter().rev().find_map(|(_, it)| same_record(it, last.1).then(|| it.place_of(fact))?)
    };
    let path = |fact| last.1.place_of(fact).or(path(fact)).map(jq_path);
    let creates_of = |one: Numbered| {
        let is_its = |(_, it): &&Numbered| {
            same_record(it, one.1)
                && matches!(&it.purpose, Purpose::Create(it) if it.call.body != Body::SiblingRoute)
        };
        numbers(&Vec::from_iter(requests.iter().filter(|it| is_its(it) || it.0 == one.0).copied()))
    };
    let burst = |one: Numbered| {
        let is_beside = |it: &&Numbered| it.0 == one.0 || (it.1.burst.is_some() && it.1.burst == one.1.burst);
        Vec::from_iter(requests.iter().filter(is_beside).copied())
    };
    let is_one_record = same_record(first.1, last.1);

    let lines = match finding.kind {
        Kind::MergedRecords if is_one_record => {
            let made = requests.iter().find(|(_, it)| same_record(it, last.1) && it.succeeded())?;
            differs([(made.0, made.1.place_of(Fact::Id)?), (last.0, last.1.place_of(Fact::Id)?)])
        }
        Kind::SecondRecord => {
            let ids =
                answers(&format!("map({} // error) | unique | length", path(Fact::Id)?), &creates_of(last));
            vec![
                format!("records={ids}"),
                r#"[ "$records" = 1 ] || fault "one key made $records records""#.to_owned(),
            ]
        }
        Kind::MergedRecords | Kind::MissingEffect if !is_one_record => {
            let filter = format!("first | {}", path(Fact::Id)?);
            let or_refused = if may_be_refused(terms, last.1) { " || second=refused" } else { "" };
            vec![
                format!("first={}", answers(&filter, &creates_of(first))),
                format!("second={}{or_refused}", answers(&filter, &creates_of(last))),
                r#"[ "$first" != "$second" ] || fault "two different requests got one record, $first""#
                    .to_owned(),
            ]
        }
        Kind::MissingEffect => vec![format!(
            "case $(status {1}) in 2*) status {0} | grep -q ^2 || fault 'a refused request succeeded when repeated' ;; esac",
            first.0, last.0
        )],
        Kind::WrongStatus => same_status(terms, last.1, &burst(last)),
        Kind::Refused | Kind::StuckKey | Kind::ServerError | Kind::MissingRecord => {
            let failed = *evidence.iter().rfind(|(_, it)| !it.succeeded())?;
            same_status(terms, failed.1, &burst(failed))
        }
        Kind::EmptyAnswer => {
            holds(&burst(last), &format!("any({} == null)", path(Fact::Id)?), "the answer holds no record")
        }
        Kind::StillActive => {
            holds(&[last], &format!("first | {}", path(Fact::Active)?), "the record is still active")
        }
        Kind::StateChanged if last.1.seen.readiness.is_some() => {
            let value = Value::from(last.1.seen.readiness.as_ref()?.value.as_str());
            let filter = format!("first | {} | values | tostring == {value}", path(Fact::Readiness)?);
            holds(&[last], &filter, "the record is no longer ready")
        }
        Kind::StateChanged if first.0 == last.0 => holds(
            &[last],
            &format!("first | {} | values | not", path(Fact::Active)?),
            "the record has become inactive",
        ),
        Kind::StateChanged => {
            let [was, is] = named_field(finding, [first.1, last.1])?;
            differs([(first.0, &was), (last.0, &is)])
        }
        Kind::TenantLeak => {
            let [theirs, ours] = named_field(finding, [first.1, last.1])?;
            compare(
                [(first.0, &theirs), (last.0, &ours)],
                r#"[ "$first" != "$second" ] || fault "the other tenant got $second""#,
            )
        }
        Kind::WrongExpiry => expiry(first, last)?,
        _ => return None,
    };
    let needed = first_successes(requests).into_iter().filter(|(_, it)| !may_be_refused(terms, it));
    Some(Check { must_succeed: needed.map(|it| it.0).collect(), readings: Vec::new(), lines })
}

fn same_record(one: &Exchange, other: &Exchange) -> bool {
    one.purpose.record() == other.purpose.record()
}

/// Whether a correct server may refuse a request that the faulty one accepted.
fn may_be_refused(terms: &Terms, exchange: &Exchange) -> bool {
    let Purpose::Create(attempt) = &exchange.purpose else { return false };
    attempt.call.key.is_open()
        || attempt.call.body.is_invalid()
        || matches!(attempt.call.body, Body::SpentBy(_) | Body::OtherOperation)
        || (attempt.call.key == Key::Absent && !terms.status.missing_key.is_empty())
        || (attempt.payload != 0 && terms.status.compares_payloads())
}

/// The wrong status comes back. In a burst, any copy may be the one that gets it.
fn same_status(terms: &Terms, wrong: &Exchange, copies: &[Numbered]) -> Vec<String> {
    let (status, names) = (wrong.outcome.answer().map_or(0, |answer| answer.status), numbers(copies));
    let allowed = match copies.len() {
        2.. if terms.status.is_created(status) => 1,
        all if terms.status.is_replayed(status) => all - 1,
        _ => 0,
    };
    let test = match copies {
        [_] => format!("\"$(status {names})\" != {status:03}"),
        _ => format!("\"$(status {names} | grep -c {status:03})\" -le {allowed}"),
    };
    let got = if status == 0 { "no answer".to_owned() } else { status.to_string() };
    // A server that is down gives no answer to anything.
    let is_up = (status == 0)
        .then(|| r#"grep -q '^HTTP[^ ]* 2' "$dir"/*.head || unsure 'nothing succeeded'"#.to_owned());
    let fault = format!("[ {test} ] || fault 'request {} got {got}'", names.replace(' ', " or "));
    let is_right = (!may_be_refused(terms, wrong)).then(|| format!("must_succeed {names}"));
    is_up.into_iter().chain([fault]).chain(is_right).collect()
}

fn holds(requests: &[Numbered], filter: &str, fault: &str) -> Vec<String> {
    vec![
        format!("is_wrong={}", answers(filter, &numbers(requests))),
        format!("[ \"$is_wrong\" = false ] || fault {}", quote(fault)),
    ]
}

/// Reads one value from each of two answers, each given by its number and a JSON pointer.
fn compare([(first, its_place), (second, place)]: [(usize, &str); 2], test: &str) -> Vec<String> {
    vec![
        format!(
            "first={}",
            answers(&format!("first | {} | values | tojson", jq_path(its_place)), &first.to_string())
        ),
        format!("second={}", answers(&format!("first | {} | tojson", jq_path(place)), &second.to_string())),
        test.to_owned(),
    ]
}

fn differs(values: [(usize, &str); 2]) -> Vec<String> {
    compare(values, r#"[ "$first" = "$second" ] || fault "$first changed to $second""#)
}

/// Where each of the two answers holds the state field that the finding names.
fn named_field(finding: &Finding, pair: [&Exchange; 2]) -> Option<[String; 2]> {
    let fields = pair[0].seen.state.keys().chain(pair[0].seen.echo.keys());
    let field = fields
        .filter(|field| field.len() > 1 && finding.actual.contains(&***field))
        .max_by_key(|it| it.len())?;
    let roots = pair.map(|it| it.place_of(Fact::Record).unwrap_or_default());
    let answer = pair[0].outcome.answer()?.json();
    let found = JsonPath::parse(field).ok()?.query_located(answer.pointer(roots[0])?);
    let within = found.exactly_one().ok()?.location().to_json_pointer();
    Some(roots.map(|root| format!("{root}{within}")))
}

/// Timestamps that one server writes have one form, so they sort as text.
fn expiry(first: Numbered, last: Numbered) -> Option<Vec<String>> {
    let expires = (last.0, last.1.place_of(Fact::Expires)?);
    let start = (first.0, first.1.place_of(if first.0 == last.0 { Fact::Issued } else { Fact::Expires })?);
    if matches!(last.1.purpose, Purpose::Read { .. }) {
        return Some(differs([start, expires]));
    }
    let (seen, test) = (
        &last.1.seen,
        r#"[ "$(jq -n "$second > $first")" = true ] || fault "it expires at $second, not after $first""#,
    );
    // Otherwise it was the answer's Date that showed the fault.
    (first.0 != last.0 || seen.expires <= seen.issued).then(|| compare([start, expires], test))
}
