//! The payout ledger and the limits on it. Each row carries its sender's running total, so the sum over any
//! period takes two index look-ups however many rows there are.

use rusqlite::{Result, params};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde_json::json;

use super::api::{Api, decimal};
use super::call::{Call, Reply, answer, refusal};
use super::clock::{self, DAY, Micros};
use super::store::{Record, Store};
use super::{Variation, people};

/// The name, days and USD of each limit at compliance level 1.
const LIMITS: [(&str, i64, i64); 3] =
    [("oneDayLimit", 1, 2_999), ("thirtyDaysLimit", 30, 6_000), ("oneHundredAndEightyDaysLimit", 180, 9_999)];

fn cents(transaction: &Record, field: &str) -> i64 {
    (decimal(&transaction.body[field]["amount"]) * Decimal::ONE_HUNDRED).to_i64().unwrap_or(0)
}

/// The cents that a transaction takes of its sender's limits.
fn counted(api: &Api, transaction: &Record) -> i64 {
    let counts_fee = api.varies(Variation::TotalsWithFee) || api.varies(Variation::FeeBesideAmount);
    cents(transaction, "conversionAmount") + if counts_fee { cents(transaction, "fee") } else { 0 }
}

fn total_at(store: &Store, sender: &str, moment: Micros) -> Result<i64> {
    let sql =
        "SELECT running_total FROM ledger WHERE sender = ? AND at <= ? ORDER BY at DESC, rowid DESC LIMIT 1";
    Ok(store.row(sql, params![sender, moment], |row| row.get(0))?.unwrap_or(0))
}

/// When the day's total starts again, under that variation.
fn midnight(api: &Api, store: &Store) -> Result<Option<Micros>> {
    if !api.varies(Variation::DayRollsOver) {
        return Ok(None);
    }
    let sql = "SELECT at FROM ledger WHERE NOT by_other_caller ORDER BY rowid LIMIT 1";
    let first_payout: Option<Micros> = store.row(sql, [], |row| row.get(0))?;
    Ok(first_payout.map(|at| at + api.lag() / 2))
}

fn used(api: &Api, store: &Store, sender: &str, days: i64, until: Micros) -> Result<i64> {
    let since = match midnight(api, store)? {
        Some(midnight) if days == 1 && midnight <= until => midnight,
        _ => until - days * DAY,
    };
    // A refund can fall inside a period whose payout does not.
    Ok((total_at(store, sender, until)? - total_at(store, sender, since)?).max(0))
}

#[derive(PartialEq)]
enum Entry {
    Payout,
    OtherCallersPayout,
    Refund,
}

fn post(api: &Api, store: &Store, transaction: &Record, entry: Entry) -> Result<()> {
    let (sender, now) = (transaction.text("senderId"), clock::now());
    let sign = if entry == Entry::Refund { -1 } else { 1 };
    let total = total_at(store, sender, now)? + sign * counted(api, transaction);
    let amount = sign * cents(transaction, "conversionAmount");
    let row = params![sender, now, amount, total, entry == Entry::OtherCallersPayout];
    store.execute("INSERT INTO ledger VALUES (?, ?, ?, ?, ?)", row).map(drop)
}

pub fn pay(api: &Api, store: &Store, transaction: &Record) -> Result<()> {
    post(api, store, transaction, Entry::Payout)
}

pub fn pay_for_other_caller(api: &Api, store: &Store, transaction: &Record) -> Result<()> {
    post(api, store, transaction, Entry::OtherCallersPayout)
}

pub fn refund(api: &Api, store: &Store, transaction: &Record) -> Result<()> {
    post(api, store, transaction, Entry::Refund)
}

pub fn payouts(store: &Store) -> Result<Vec<Decimal>> {
    store.rows("SELECT cents FROM ledger WHERE cents > 0 AND NOT by_other_caller ORDER BY rowid", [], |row| {
        Ok(Decimal::new(row.get(0)?, 2))
    })
}

pub fn check_limits(api: &Api, store: &Store, transaction: &Record) -> Reply<()> {
    for (name, days, limit) in LIMITS {
        if used(api, store, transaction.text("senderId"), days, clock::now())? + counted(api, transaction)
            > limit * 100
        {
            return Err(refusal(
                422,
                format!("The transaction would exceed the sender's {name} of {limit} USD"),
            ));
        }
    }
    Ok(())
}

pub async fn limits(call: Call) -> Reply {
    call.require_agent()?;
    let (api, store) = (&call.api, call.api.store());
    let sender = call.find(&store, people::ROUTES, call.param("id"))?;
    let until = api.payment_horizon(Variation::TrailingTotals);
    let usd = |cents| api.money(Decimal::new(cents, 2), "USD");
    let mut body = json!({});
    for (name, days, limit) in LIMITS {
        let (limit, used) = (limit * 100, used(api, &store, &sender.id, days, until)?);
        body[name] =
            json!({ "limit": usd(limit), "used": usd(used), "available": usd((limit - used).max(0)) });
    }
    answer(200, body)
}
