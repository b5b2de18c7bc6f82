//! What stands in front of the application: body limit, latency, throttling, gateway errors and encodings.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use axum::Router;
use axum::body::Body;
use axum::response::{Html, IntoResponse, Response};
use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode, Version};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::api::{Api, lock, new_id};
use super::call::{Answer, Arrival, NO_ANSWER, Reply, crash, header, refusal};
use super::clock::{self, Micros};
use super::passing_errors::{Failure, PassingErrors};
use super::{Variation, keyed, other_callers, routes, wallet};

/// Hundreds of times the largest lawful body.
const BODY_LIMIT: usize = 1 << 20;
const MINUTE: Duration = Duration::from_secs(60);
/// One request in so many is disturbed. Primes, so that the three seldom meet and no client's rhythm locks onto
/// them; large enough that most bursts get through whole.
const THROTTLE_EVERY: u64 = 37;
const FAIL_BEFORE_EVERY: u64 = 41;
const FAIL_AFTER_EVERY: u64 = 43;
const OTHER_CALLERS_EVERY: u64 = 13;
/// About what a proxy needs to connect to its upstream; a client that leaves sooner is not forwarded.
const CONNECT_TIME: Duration = Duration::from_millis(5);

pub struct Gateway {
    api: Arc<Api>,
    router: TowerToHyperService<Router>,
    /// When each request of the last minute was let in.
    admitted: Mutex<VecDeque<Instant>>,
    passing_errors: PassingErrors,
}

impl Gateway {
    pub fn new(api: Arc<Api>) -> Self {
        Self {
            router: TowerToHyperService::new(routes::router(api.clone())),
            api,
            admitted: Mutex::default(),
            passing_errors: PassingErrors::default(),
        }
    }

    pub async fn handle(self: Arc<Self>, request: Request<Incoming>, arrival: Arrival) -> Response {
        // This stands for a look at the database, so nothing disturbs it and it is no request to the API.
        if request.uri().path() == wallet::EFFECTS_PATH {
            let moment = clock::now() - self.api.lag_under(Variation::LatePayouts);
            let effects = wallet::effects_at(&self.api.store(), moment).map_err(Answer::from);
            return effects.map(|count| format!("{count}\n")).into_response();
        }
        let number = self.api.requests.fetch_add(1, Ordering::Relaxed) + 1;
        let (head, body) = request.into_parts();
        let body = match self.receive(&head, body).await {
            Ok(body) => body,
            Err(refusal) => return refusal.into_response(),
        };
        if self.api.varies(Variation::GatewayDropsHangUps)
            && !head.method.is_safe()
            && tokio::time::timeout(CONNECT_TIME, arrival.hung_up.cancelled()).await.is_ok()
        {
            return refusal(NO_ANSWER, "").into_response();
        }
        let close = self.api.varies(Variation::ClosedConnections) && head.version < Version::HTTP_2;
        let each_way = (self.api.options.latency / 2).as_micros() as Micros;
        clock::pause(each_way).await;
        let mut response = self.forward(number, head, Arrival { body, ..arrival }).await;
        clock::pause(each_way).await;
        if close {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    /// The application sees only whole requests.
    async fn receive(&self, head: &Parts, mut body: Incoming) -> Reply<Bytes> {
        let mut received = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(frame) = frame else {
                if !self.api.varies(Variation::GatewayDropsHangUps) {
                    keyed::hang_up::note_cut_body(&self.api, &head.headers, &received);
                }
                return Err(refusal(400, "The body ended early"));
            };
            received.extend_from_slice(&frame.into_data().unwrap_or_default());
            if received.len() > BODY_LIMIT {
                return Err(refusal(413, format!("The body is over {BODY_LIMIT} bytes")));
            }
        }
        Ok(received.into())
    }

    async fn forward(&self, number: u64, mut head: Parts, arrival: Arrival) -> Response {
        let due = |variation, every| self.api.varies(variation) && number.is_multiple_of(every);
        if let Some(wait) = self.wait_for_quota() {
            return throttled((wait.as_secs() + 1).to_string());
        }
        if due(Variation::Throttling, THROTTLE_EVERY) {
            let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(1));
            return throttled(if number.is_multiple_of(2) { date } else { "1".into() });
        }
        if due(Variation::GatewayErrorsBefore, FAIL_BEFORE_EVERY) {
            return gateway_error(number);
        }
        if due(Variation::OtherCallers, OTHER_CALLERS_EVERY)
            && let Err(error) = other_callers::pay(&self.api)
        {
            return Answer::from(error).into_response();
        }
        let is_wallet = head.uri.path().starts_with("/wallet/");
        if is_wallet && let Err(refusal) = wallet::signature::check(&self.api, &head, &arrival.body) {
            return refusal.into_response();
        }
        let failure = self.passing_errors.due(&self.api, &head, &arrival);
        if failure == Some(Failure::BeforeWork) {
            return crash().into_response();
        }
        // The wallet promises the stored answer itself, so nothing may be added to it.
        let stamp = self.api.varies(Variation::ResponseFields) && !is_wallet;
        let gzip = self.api.varies(Variation::Compression)
            && header(&head.headers, "accept-encoding").is_some_and(|accepted| accepted.contains("gzip"));
        head.extensions.insert(arrival);
        let Ok(response) = self.router.call(Request::from_parts(head, Body::empty())).await;
        if due(Variation::GatewayErrorsAfter, FAIL_AFTER_EVERY) {
            return gateway_error(number);
        }
        if failure == Some(Failure::AfterWork) {
            return crash().into_response();
        }
        if stamp || gzip || self.api.varies(Variation::ShuffledMembers) {
            return self.rewrite(response, stamp, gzip).await.unwrap_or_else(|_| crash().into_response());
        }
        response
    }

    /// How long until the rate limit has room, or `None` after taking a place in it.
    fn wait_for_quota(&self) -> Option<Duration> {
        let limit = self.api.options.rate_limit? as usize;
        let mut admitted = lock(&self.admitted);
        while admitted.pop_front_if(|moment| moment.elapsed() >= MINUTE).is_some() {}
        if admitted.len() >= limit {
            return Some(MINUTE.saturating_sub(admitted.front().map_or(Duration::ZERO, Instant::elapsed)));
        }
        admitted.push_back(Instant::now());
        None
    }

    async fn rewrite(&self, response: Response, stamp: bool, gzip: bool) -> anyhow::Result<Response> {
        let (mut head, body) = response.into_parts();
        let body = body.collect().await?.to_bytes();
        let Ok(mut json) = serde_json::from_slice::<Value>(&body) else {
            return Ok(Response::from_parts(head, body.into()));
        };
        if stamp && json.is_object() {
            json["requestId"] = new_id().into();
            json["servedAt"] = self.api.stamp(clock::now()).into();
        }
        if self.api.varies(Variation::ShuffledMembers) {
            shuffle(&mut json);
        }
        let mut bytes = serde_json::to_vec(&json)?;
        if gzip {
            let plain = std::mem::take(&mut bytes);
            flate2::read::GzEncoder::new(plain.as_slice(), flate2::Compression::fast())
                .read_to_end(&mut bytes)?;
            head.headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        head.headers.remove(CONTENT_LENGTH);
        Ok(Response::from_parts(head, bytes.into()))
    }
}

fn throttled(retry_after: String) -> Response {
    ([(RETRY_AFTER, retry_after)], refusal(429, "Too many requests")).into_response()
}

fn gateway_error(number: u64) -> Response {
    let statuses = [StatusCode::BAD_GATEWAY, StatusCode::SERVICE_UNAVAILABLE, StatusCode::GATEWAY_TIMEOUT];
    let status = statuses[number as usize % statuses.len()];
    (status, Html(format!("<html><body><h1>{status}</h1></body></html>"))).into_response()
}

fn shuffle(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(shuffle),
        Value::Object(object) => {
            object.values_mut().for_each(shuffle);
            let mut members: Vec<_> = std::mem::take(object).into_iter().collect();
            members.shuffle(&mut rand::rng());
            object.extend(members);
        }
        _ => {}
    }
}
