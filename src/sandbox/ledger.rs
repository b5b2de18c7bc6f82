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
    cents(transaction, if api.varies(Variation::TotalsWithFee) { "totalAmount" } else { "conversionAmount" })
}

fn total_at(store: &Store, sender: &str, moment: Micros) -> Result<i64> {
    let sql =
        "SELECT running_total FROM ledger WHERE sender = ? AND at <= ? ORDER BY at DESC, rowid DESC LIMIT 1";
    Ok(store.row(sql, params![sender, moment], |row| row.get(0))?.unwrap_or(0))
}

fn used(store: &Store, sender: &str, days: i64, until: Micros) -> Result<i64> {
    // A refund can fall inside a period whose payout does not.
    Ok((total_at(store, sender, until)? - total_at(store, sender, until - days * DAY)?).max(0))
}

fn post(api: &Api, store: &Store, transaction: &Record, sign: i64) -> Result<()> {
    let (sender, now) = (transaction.text("senderId"), clock::now());
    let total = total_at(store, sender, now)? + sign * counted(api, transaction);
    let row = params![sender, now, sign * cents(transaction, "conversionAmount"), total];
    store.execute("INSERT INTO ledger VALUES (?, ?, ?, ?)", row).map(drop)
}

pub fn pay(api: &Api, store: &Store, transaction: &Record) -> Result<()> {
    post(api, store, transaction, 1)
}

pub fn refund(api: &Api, store: &Store, transaction: &Record) -> Result<()> {
    post(api, store, transaction, -1)
}

pub fn payouts(store: &Store) -> Result<Vec<Decimal>> {
    store.rows("SELECT cents FROM ledger WHERE cents > 0 ORDER BY rowid", [], |row| {
        Ok(Decimal::new(row.get(0)?, 2))
    })
}

pub fn check_limits(api: &Api, store: &Store, transaction: &Record) -> Reply<()> {
    for (name, days, limit) in LIMITS {
        if used(store, transaction.text("senderId"), days, clock::now())? + counted(api, transaction)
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
    let until = api.horizon(Variation::TrailingTotals);
    let usd = |cents| api.money(Decimal::new(cents, 2), "USD");
    let mut body = json!({});
    for (name, days, limit) in LIMITS {
        let (limit, used) = (limit * 100, used(&store, &sender.id, days, until)?);
        body[name] =
            json!({ "limit": usd(limit), "used": usd(used), "available": usd((limit - used).max(0)) });
    }
    answer(200, body)
}
