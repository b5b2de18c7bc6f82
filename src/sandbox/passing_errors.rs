//! The application's occasional 500, which a read or a first create may get and a duplicate never does.

use std::collections::HashSet;
use std::sync::Mutex;

use http::Method;
use http::request::Parts;

use super::api::{Api, lock};
use super::call::Arrival;
use super::{Variation, wallet};

/// About 3%, and a prime, so that no client's rhythm locks onto it.
const FAIL_EVERY: u64 = 31;

#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    BeforeWork,
    AfterWork,
}

#[derive(Default)]
pub struct PassingErrors {
    keys_seen: Mutex<HashSet<String>>,
}

impl PassingErrors {
    /// Whether this request fails, and when.
    pub fn due(&self, api: &Api, head: &Parts, arrival: &Arrival) -> Option<Failure> {
        if head.method == Method::GET {
            let fails = api.varies(Variation::PassingReadErrors)
                && api.next_number("reads").is_multiple_of(FAIL_EVERY);
            return fails.then_some(Failure::BeforeWork);
        }
        if !api.varies(Variation::PassingCreateErrors) || !self.is_first_create(head, arrival) {
            return None;
        }
        match api.next_number("first creates") % (2 * FAIL_EVERY) {
            FAIL_EVERY => Some(Failure::AfterWork),
            0 => Some(Failure::BeforeWork),
            _ => None,
        }
    }

    fn is_first_create(&self, head: &Parts, arrival: &Arrival) -> bool {
        let path = head.uri.path();
        let key = match head.method {
            Method::PUT if path.starts_with("/wallet/") => Some(path.to_owned()),
            Method::POST if path == "/wallet/transfers" => wallet::key(&head.headers).map(String::from),
            Method::POST if path.starts_with("/organizations/") => {
                let body = arrival.object().unwrap_or_default();
                // Some variations match keys loosely, and their duplicates must be spared too.
                body["externalId"].as_str().map(|key| key.trim().to_lowercase())
            }
            _ => return false,
        };
        key.is_none_or(|key| lock(&self.keys_seen).insert(key))
    }
}
