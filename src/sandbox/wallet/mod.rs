//! An API keyed by the `Idempotency-Key` header, after the IETF draft, with the other designs of real APIs as
//! variations. It is our own invention: the vendor's Wallet API has no public reference.

mod actions;
mod answers;
mod lists;
pub mod signature;
mod transfers;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use http::HeaderMap;

use super::api::Api;
use super::call::{KEY_HEADER, header};
use super::clock::{self, Micros};
use super::store::Store;

pub use transfers::add_foreign_row;

pub const EFFECTS_PATH: &str = "/wallet/effects";
const TRANSFERS_PATH: &str = "/wallet/transfers";
/// Stands for the tenant and the owner, since the wallet has no accounts.
const EVERYONE: &str = "wallet";

pub fn router() -> Router<Arc<Api>> {
    Router::new()
        .route(TRANSFERS_PATH, post(transfers::post).get(lists::get))
        .route("/wallet/transfers/search", post(lists::search))
        .route("/wallet/transfers/{key}", get(transfers::read).put(transfers::put))
        .route("/wallet/payments", post(actions::create_payment))
        .route("/wallet/payments/{id}", get(actions::read_payment))
        .route("/wallet/payments/{id}/capture", post(actions::capture))
        .route("/wallet/payments/{id}/refunds", post(actions::refund))
}

/// The draft quotes the value; most clients send it bare.
pub fn key(headers: &HeaderMap) -> Option<&str> {
    header(headers, KEY_HEADER).map(|key| key.trim_matches('"')).filter(|key| !key.is_empty())
}

/// Notes that money moved: a transfer, a capture or a refund.
fn add_effect(store: &Store) -> rusqlite::Result<()> {
    store.execute("INSERT INTO wallet_effects VALUES (?)", [clock::now()]).map(drop)
}

pub fn effects_at(store: &Store, moment: Micros) -> rusqlite::Result<i64> {
    let sql = "SELECT count(*) FROM wallet_effects WHERE at <= ?";
    Ok(store.row(sql, [moment], |row| row.get(0))?.unwrap_or(0))
}
