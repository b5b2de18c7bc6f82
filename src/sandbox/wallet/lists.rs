//! The list of the wallet's transfers, oldest first: whole, or in pages by cursor, offset or `Link`.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::header::LINK;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{EVERYONE, TRANSFERS_PATH};
use crate::sandbox::Variation::{CursorPages, LinkPages, ListByPost, OffsetPages};
use crate::sandbox::api::Api;
use crate::sandbox::call::{Arrival, Reply, refusal};
use crate::sandbox::faults::Route;
use crate::sandbox::kinds::Kind;

/// Small enough that the few transfers of one run fill several pages.
const PAGE_SIZE: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Start {
    /// The id of the last row that the client has.
    cursor: Option<String>,
    offset: Option<usize>,
}

pub async fn get(State(api): State<Arc<Api>>, Query(start): Query<Start>) -> Reply<Response> {
    if api.varies(ListByPost) {
        return Err(refusal(405, "Transfers are listed by POST /wallet/transfers/search"));
    }
    page(&api, start)
}

/// Takes the start of the page from the body or from the query.
pub async fn search(
    State(api): State<Arc<Api>>,
    Query(query): Query<Start>,
    Extension(arrival): Extension<Arrival>,
) -> Reply<Response> {
    let body = if arrival.body.is_empty() { json!({}) } else { arrival.object()? };
    let body = Start::deserialize(body).map_err(|error| refusal(400, error.to_string()))?;
    page(&api, Start { cursor: body.cursor.or(query.cursor), offset: body.offset.or(query.offset) })
}

fn rows(api: &Api) -> Reply<Vec<Value>> {
    let records = api.store().owned_at(EVERYONE, Route::Wallet, api.wallet_horizon())?;
    let mut rows: Vec<_> = records.into_iter().map(|mut record| record.body["transfer"].take()).collect();
    // Part of a fault: a second row is harder to find if it is not spelt as the request was.
    if api.has(Route::Wallet, Kind::GhostRowDecimal) {
        for row in &mut rows {
            if let Some(amount) = row["amount"].as_f64() {
                row["amount"] = amount.into();
            }
        }
    }
    Ok(rows)
}

fn page(api: &Api, start: Start) -> Reply<Response> {
    let rows = rows(api)?;
    let Some(paging) = api.first_of(&[CursorPages, OffsetPages, LinkPages]) else {
        return Ok(Json(json!({ "items": rows })).into_response());
    };
    let offset = match start.cursor {
        // A stale replica may not have the cursor's row yet.
        Some(cursor) => rows.iter().position(|row| row["id"] == cursor).map_or(rows.len(), |index| index + 1),
        None => start.offset.unwrap_or(0),
    };
    let items: Vec<_> = rows.iter().skip(offset).take(PAGE_SIZE).collect();
    let has_more = offset + items.len() < rows.len();
    let next_cursor = items.last().filter(|_| has_more).and_then(|row| row["id"].as_str());
    let body = match paging {
        CursorPages => json!({ "items": items, "next_cursor": next_cursor }),
        OffsetPages => json!({ "items": items, "offset": offset, "limit": PAGE_SIZE, "total": rows.len() }),
        _ => json!({ "items": items }),
    };
    let path = if api.varies(ListByPost) { "/wallet/transfers/search" } else { TRANSFERS_PATH };
    let link = next_cursor
        .filter(|_| paging == LinkPages)
        .map(|cursor| [(LINK, format!("<{path}?cursor={cursor}>; rel=\"next\""))]);
    Ok((link, Json(body)).into_response())
}
