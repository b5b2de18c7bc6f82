//! The lines that look for a second payout in a total, or a second record in a list.

use indexmap::{IndexMap, IndexSet};
use rust_decimal::Decimal;

use super::checks::{Check, first_successes};
use super::shell::jq_path;
use super::{Numbered, answers};
use crate::model::{Exchange, Fact, History, Purpose};

/// A race can end in any copy's amount, so the right totals multiply. More than these would not fit on a line.
const MOST_TOTALS: usize = 64;

pub fn of_total<'a>(history: &'a History, requests: &[Numbered]) -> Option<Check<'a>> {
    let (mut check, [before, after], place) = readings(history, requests, Fact::Total)?;
    let (mut right, mut least, mut smallest) = (IndexSet::new(), Decimal::ZERO, Decimal::MAX);
    // A total may count fees or not, and may drop a cancelled payment or not.
    for counts_fees in [false, true] {
        let mut sums = IndexSet::from([Decimal::ZERO]);
        for (_, made) in made(requests) {
            let its =
                || requests.iter().map(|it| it.1).filter(|it| it.purpose.record() == made.purpose.record());
            let fee = made.seen.worth.gross.zip(made.seen.worth.net).filter(|_| counts_fees);
            let fee = fee.map_or(Some(Decimal::ZERO), |(gross, net)| gross.checked_sub(net))?;
            let rivals = its().filter(|it| made.burst.is_some() && it.burst == made.burst);
            let mut amounts: Vec<_> =
                rivals.chain([made]).map(|it| amount(it)?.checked_add(fee)).collect::<Option<_>>()?;
            smallest = smallest.min(*amounts.iter().min()?);
            amounts.extend(
                its().any(|it| matches!(it.purpose, Purpose::Withdraw { .. })).then_some(Decimal::ZERO),
            );
            if !counts_fees {
                least = least.checked_add(*amounts.iter().min()?)?;
            }
            sums = sums
                .iter()
                .flat_map(|sum| amounts.iter().map(|it| sum.checked_add(*it)))
                .collect::<Option<_>>()?;
            if sums.len() > MOST_TOTALS {
                return None;
            }
        }
        right.extend(sums.into_iter().filter(|sum| !sum.is_zero()).map(|sum| sum.normalize().to_string()));
    }
    let (total, too_much) = (format!("map({place} | tonumber) | add"), least.checked_add(smallest)?);
    check.lines.extend([
        format!("before={}", answers(&total, &before)),
        format!("after={}", answers(&total, &after)),
        r#"paid=$(jq -n "($after - $before) * 1e8 | round / 1e8"); say "the total rose by $paid""#.to_owned(),
        format!("case $paid in {}) ;; *)", Vec::from_iter(right).join(" | ")),
        format!(r#"  [ "$(jq -n "$paid < {too_much}")" = true ] || fault "paid $paid, expected {least}""#),
        format!("  unsure 'the payments add up to {least}' ;;"),
        "esac".to_owned(),
    ]);
    Some(check)
}

pub fn of_list<'a>(history: &'a History, requests: &[Numbered]) -> Option<Check<'a>> {
    let (mut check, [before, after], rows) = readings(history, requests, Fact::Rows)?;
    let id = jq_path(history.exchanges.iter().find_map(|it| it.place_of(Fact::RowId))?);
    let (lists, due) = (check.readings.len(), made(requests).count());
    let ids = format!("map({rows} | map({id}))");
    check.lines.extend([
        format!(
            "rows={}",
            answers(
                &format!("{ids} | (.[{lists}:] | add) - (.[:{lists}] | add) | unique | length"),
                &format!("{before} {after}")
            )
        ),
        format!(r#"[ "$rows" -le {due} ] || fault "the list has $rows new records, expected {due}""#),
        format!(r#"[ "$rows" = {due} ] || unsure "the list's first page shows $rows of {due} new records""#),
        // A page of a round size that ends in a new row may have no room for one more.
        format!(
            "is_full={}",
            answers(
                &format!(
                    "{ids} | (last | length > 9 and length % 5 == 0) and (last[-1:] - (.[:{lists}] | add) != [])"
                ),
                &format!("{before} {after}")
            )
        ),
        r#"[ "$is_full" = false ] || unsure 'a second record may be on the next page of the list'"#
            .to_owned(),
    ]);
    Some(check)
}

/// The create that made each record.
fn made<'a>(requests: &[Numbered<'a>]) -> impl Iterator<Item = Numbered<'a>> {
    first_successes(requests).into_iter().filter(|(_, it)| matches!(it.purpose, Purpose::Create(_)))
}

fn amount(exchange: &Exchange) -> Option<Decimal> {
    if let Purpose::Create(attempt) = &exchange.purpose { attempt.amount } else { None }
}

/// A check that reads each total or list; the names of those readings, before and after; and the jq path to read.
fn readings<'a>(
    history: &'a History,
    requests: &[Numbered],
    fact: Fact,
) -> Option<(Check<'a>, [String; 2], String)> {
    let read = history.exchanges.iter().filter(|it| it.place_of(fact).is_some());
    let readings: Vec<_> =
        IndexMap::<_, _>::from_iter(read.map(|it| (&it.request.url, it))).into_values().collect();
    made(requests).next()?;
    let place = jq_path(readings.last()?.place_of(fact)?);
    let names = ["before", "after"]
        .map(|when| Vec::from_iter((1..=readings.len()).map(|index| format!("{when}{index}"))).join(" "));
    let must_succeed = first_successes(requests).into_iter().map(|it| it.0).collect();
    // One that is missing from a sum would look like a payment.
    let each = names.iter().flat_map(|names| names.split(' ')).map(|name| format!("must_succeed {name}"));
    let lines = vec![Vec::from_iter(each).join("; ")];
    Some((Check { must_succeed, readings, lines }, names, place))
}
