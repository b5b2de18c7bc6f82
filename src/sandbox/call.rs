//! An authenticated request to the Remittances API, and the answer to it.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, StatusCode, Uri};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::api::Api;
use super::clock::Micros;
use super::faults::Route;
use super::store::{Key, Record, Store};
use super::tenants::{TENANTS, Tenant};

pub const KEY_HEADER: &str = "idempotency-key";
/// Never sent: the server closes the connection in place of an answer with this status, as nginx does.
pub const NO_ANSWER: u16 = 444;

/// A status and a JSON body; `null` stands for no body.
#[derive(Clone)]
pub struct Answer {
    pub status: u16,
    pub body: Value,
}

/// Both sides are sent to the client; the split lets a refusal leave by `?`.
pub type Reply<T = Answer> = Result<T, Answer>;

pub fn answer(status: u16, body: Value) -> Reply {
    Ok(Answer { status, body })
}

pub fn refusal(status: u16, message: impl Into<String>) -> Answer {
    Answer { status, body: json!({ "message": message.into() }) }
}

pub fn crash() -> Answer {
    refusal(500, "Internal Server Error")
}

pub fn in_progress() -> Answer {
    refusal(409, "A request with this key is still being processed")
}

impl From<rusqlite::Error> for Answer {
    fn from(error: rusqlite::Error) -> Self {
        refusal(500, format!("Database error: {error}"))
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if self.body.is_null() { status.into_response() } else { (status, Json(self.body)).into_response() }
    }
}

/// What the gateway learnt of a request, passed on as an extension.
#[derive(Clone)]
pub struct Arrival {
    pub body: Bytes,
    pub connection: u64,
    /// Cancelled when the client leaves before its answer is ready.
    pub hung_up: CancellationToken,
}

impl Arrival {
    pub fn object(&self) -> Reply<Value> {
        match serde_json::from_slice(&self.body) {
            Ok(object @ Value::Object(_)) => Ok(object),
            Ok(_) => Err(refusal(400, "The body must be a JSON object")),
            Err(error) => Err(refusal(400, format!("The body is not valid JSON: {error}"))),
        }
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub struct Call {
    pub api: Arc<Api>,
    pub tenant: &'static Tenant,
    pub arrival: Arrival,
    headers: HeaderMap,
    uri: Uri,
    params: HashMap<String, String>,
}

impl FromRequest<Arc<Api>> for Call {
    type Rejection = Answer;

    async fn from_request(request: Request, api: &Arc<Api>) -> Reply<Self> {
        let (mut parts, _) = request.into_parts();
        let Path(params) = Path::<HashMap<String, String>>::from_request_parts(&mut parts, api)
            .await
            .map_err(|rejection| refusal(400, rejection.body_text()))?;
        let tenant = TENANTS
            .iter()
            .find(|tenant| header(&parts.headers, "x-api-key") == Some(tenant.api_key))
            .ok_or_else(|| refusal(401, "The x-api-key header is missing or wrong"))?;
        if params.get("tenant").is_none_or(|name| name != tenant.name) {
            return Err(refusal(403, "This API key belongs to another tenant"));
        }
        let arrival = parts.extensions.remove().ok_or_else(crash)?;
        Ok(Self { api: api.clone(), tenant, arrival, headers: parts.headers, uri: parts.uri, params })
    }
}

impl Call {
    pub fn require_agent(&self) -> Reply<()> {
        let known = self.header("x-agent-id") == Some(self.tenant.agent_id)
            && self.header("x-agent-api-key") == Some(self.tenant.agent_api_key);
        known
            .then_some(())
            .ok_or_else(|| refusal(403, "The x-agent-id or x-agent-api-key header is missing or wrong"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    /// A path parameter; empty if the route has none of that name.
    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    pub fn query<T: DeserializeOwned>(&self) -> Reply<T> {
        Ok(Query::try_from_uri(&self.uri).map_err(|rejection| refusal(400, rejection.body_text()))?.0)
    }

    pub fn json(&self) -> Reply<Value> {
        if !self
            .header("content-type")
            .is_some_and(|media| media.to_lowercase().starts_with("application/json"))
        {
            return Err(refusal(415, "Content-Type must be application/json"));
        }
        self.arrival.object()
    }

    pub fn key(&self, space: &'static str, value: impl Into<String>) -> Key {
        Key { tenant: self.tenant.name, space, value: value.into() }
    }

    /// This tenant's record, if one of `routes` made it, as it was at `moment`.
    pub fn find_at(&self, store: &Store, routes: &[Route], id: &str, moment: Micros) -> Reply<Record> {
        let record = store.record_at(id, moment)?;
        record
            .filter(|record| record.tenant == self.tenant.name && routes.contains(&record.route))
            .ok_or_else(|| refusal(404, format!("No {} has the id {id}", routes[0].name().replace('-', " "))))
    }

    pub fn find(&self, store: &Store, routes: &[Route], id: &str) -> Reply<Record> {
        self.find_at(store, routes, id, Micros::MAX)
    }
}
