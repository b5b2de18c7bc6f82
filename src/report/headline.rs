//! A finding in one line that says what happened, to the money if any moved. It claims only what was measured.

use rust_decimal::Decimal;

use super::closing::is_closing;
use super::currency::currency;
use super::search;
use crate::model::{CaseReport, Excess, Finding, Kind, Role, Source, Topic};

pub fn headline(case: &CaseReport, finding: &Finding) -> String {
    let line = match &finding.excess {
        Some(excess) => of_excess(excess, currency(&case.history, excess).as_deref()),
        None => of_kind(case, finding),
    };
    if is_closing(&case.name) { format!("{line}, in one or more cases") } else { line }
}

fn of_excess(excess: &Excess, currency: Option<&str>) -> String {
    let amount = |number: Decimal| match currency {
        Some(currency) if number.scale() < 2 => format!("{number:.2} {currency}"),
        Some(currency) => format!("{number} {currency}"),
        None if excess.source == Source::Total => number.to_string(),
        None => number.normalize().to_string(),
    };
    let Some(due) = excess.due.filter(|due| due.sum > Decimal::ZERO) else {
        let extra = amount(excess.extra);
        let plural = if excess.extra == Decimal::ONE { "" } else { "s" };
        return match excess.source {
            Source::Total => format!("Paid too much: {extra} more than expected"),
            Source::Provider => format!("Paid more than once: {extra} extra payout{plural} in this run"),
            Source::Command => format!("Done more than once: --count is {extra} too high in this run"),
            Source::List => format!("Duplicate record: {extra} extra row{plural} in the list in this run"),
        };
    };
    let found = due.sum.saturating_add(excess.extra);
    // Of several payments, a sum does not show which was repeated, or how often.
    let times = if due.records == 1 { times(found, due.sum) } else { None };
    let how_often = times.as_deref().unwrap_or("more than once");
    let (found, expected) = (amount(found), amount(due.sum));
    match (excess.source, &times) {
        (Source::Total, Some(times)) => format!("Paid {times}: {found} instead of {expected}"),
        (Source::Total, None) if due.records > 1 => {
            format!("Paid too much: {found} instead of {expected}, for {} payments", due.records)
        }
        (Source::Total, None) => format!("Paid too much: {found} instead of {expected}"),
        (Source::Provider, _) => format!("Paid {how_often}: {found} payouts instead of {expected}"),
        (Source::Command, _) => format!("Done {how_often}: --count rose by {found} instead of {expected}"),
        (Source::List, _) => format!("Duplicate record: {found} rows in the list instead of {expected}"),
    }
}

/// "twice" or "3 times", if `found` is an exact multiple.
fn times(found: Decimal, due: Decimal) -> Option<String> {
    let times = found.checked_div(due).filter(Decimal::is_integer)?.normalize();
    Some(if times == Decimal::TWO { "twice".to_owned() } else { format!("{times} times") })
}

pub fn is_about_payment(case: &CaseReport, finding: &Finding) -> bool {
    if case.history.conduct.is_none() {
        return case.terms.clauses.contains_key(&Topic::Effect);
    }
    let mut creates =
        finding.exchanges.iter().filter_map(|number| search::client_create(&case.history, *number));
    creates.any(|create| create.role == Role::Payment)
}

fn of_kind(case: &CaseReport, finding: &Finding) -> String {
    let history = &case.history;
    let is_payment = is_about_payment(case, finding);
    let risk = if is_payment { "Can pay twice" } else { "Can create a duplicate" };
    let counts_payouts = history.backend.is_some()
        || (case.terms.sources.contains(&Source::Total) && !case.terms.is_any_api());
    let line = match finding.kind {
        Kind::SecondPayout => "Paid more than expected",
        Kind::SecondRecord => match search::most_ids_for_one_record(history, finding) {
            ids @ 2.. => return format!("Duplicate record: {ids} different ids instead of 1"),
            _ => "Duplicate record: one key has more than one record",
        },
        Kind::ChangedKey => return format!("{risk}: the client sent the request again with a new key"),
        Kind::MissingKey => return format!("{risk}: the client sent no key"),
        Kind::SuccessAsFailure => return format!("{risk}: the client treated a success as a failure"),
        Kind::Unstated => return format!("The clause {} failed", finding.clause),
        Kind::EffectOfRefusal => "Paid, but reported as an error: the caller may pay again",
        Kind::MissingEffect if counts_payouts => {
            "Not paid: the API accepted a payment, and no payout was seen"
        }
        Kind::MissingEffect => "False success: the API accepted a request that it did not carry out",
        Kind::MergedRecords => "Wrong record: a request was answered with the record of another request",
        Kind::ReusedKey if is_payment => "Can lose a payment: the client reused a key",
        Kind::ReusedKey => "Can lose a record: the client reused a key",
        Kind::TenantLeak => "Data leak: an answer has another tenant's data",
        Kind::StateChanged => "Record changed: it should have stayed the same",
        Kind::MissingRecord => "Record missing: it was created, and cannot be read",
        Kind::StillActive => "Still active: the record is shown as active after its deactivation",
        Kind::StuckKey => "Key blocked: the retries got no final answer",
        Kind::ServerError => "Server error: the caller cannot tell whether its request worked",
        Kind::Refused => "Request refused: it should have succeeded",
        Kind::EmptyAnswer => "Incomplete answer: a success without the record",
        Kind::NotPolled => "Payment not checked: the client never read its status",
        Kind::ReusedInput => "Used twice: a quote, or another input that is valid for one use",
        Kind::WrongExpiry => "Wrong expiry time",
        Kind::WrongStatus => "Wrong status code",
        Kind::NoTimeout => "No timeout: the client kept waiting for an answer",
        Kind::IgnoredWait => "Retried too soon: the client ignored Retry-After",
        Kind::DeprecatedRoute => "Deprecated route: the client still uses it",
    };
    line.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Due;

    #[test]
    fn a_count_is_worded_by_what_it_shows_and_no_more() {
        use Source::{Command, List, Provider, Total};
        let usd = Some("USD");
        for (source, extra, due, currency, line) in [
            (Total, "1.32", Some(("1.32", 1)), usd, "Paid twice: 2.64 USD instead of 1.32 USD"),
            (Total, "3", Some(("1.5", 1)), usd, "Paid 3 times: 4.50 USD instead of 1.50 USD"),
            (Total, "1.30", Some(("1.30", 1)), None, "Paid twice: 2.60 instead of 1.30"),
            (Total, "2.00", Some(("1.32", 1)), usd, "Paid too much: 3.32 USD instead of 1.32 USD"),
            (Total, "2", Some(("2", 2)), None, "Paid too much: 4 instead of 2, for 2 payments"),
            (Total, "1.32", None, usd, "Paid too much: 1.32 USD more than expected"),
            (Total, "1.32", Some(("0", 1)), None, "Paid too much: 1.32 more than expected"),
            (Provider, "1", Some(("1", 1)), None, "Paid twice: 2 payouts instead of 1"),
            (Provider, "1", Some(("2", 1)), None, "Paid more than once: 3 payouts instead of 2"),
            (Provider, "1", None, None, "Paid more than once: 1 extra payout in this run"),
            (Command, "2.0", Some(("2", 1)), None, "Done twice: --count rose by 4 instead of 2"),
            (Command, "7", None, None, "Done more than once: --count is 7 too high in this run"),
            (List, "1", Some(("1", 1)), None, "Duplicate record: 2 rows in the list instead of 1"),
            (List, "3", None, None, "Duplicate record: 3 extra rows in the list in this run"),
        ] {
            let due = due.map(|(sum, records)| Due { sum: sum.parse().unwrap(), records });
            let excess = Excess { source, extra: extra.parse().unwrap(), due, path: None };
            assert_eq!(of_excess(&excess, currency), line);
        }
    }
}
