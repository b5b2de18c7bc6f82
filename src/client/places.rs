//! Adds to an entry of a history where in the answer its facts were found.

use serde_json::Value;

use super::Client;
use crate::model::{Exchange, Fact, pointer_to};
use crate::suite::{Paths, Resource, text};

impl Client {
    /// Notes where the answer holds each of the resource's facts.
    pub fn note_places(&self, exchange: &mut Exchange, resource: &Resource, answer: &Value) {
        let record = resource.unwrap(answer);
        let find =
            |paths: &Paths| paths.all(record).find(|value| value.is_boolean() || text(value).is_some());
        let facts = [
            (Fact::Record, Some(record).filter(|record| !std::ptr::eq(*record, answer))),
            (Fact::Id, find(&resource.id)),
            (Fact::Active, resource.deactivate.as_ref().and_then(|action| find(&action.active))),
            (Fact::Expires, find(&resource.expires)),
            (Fact::Issued, find(&resource.issued)),
            (Fact::Readiness, resource.ready.as_ref().and_then(|ready| find(&ready.at))),
        ];
        for (fact, value) in facts {
            self.note_place(exchange, fact, value, answer);
        }
    }

    pub fn note_place(&self, exchange: &mut Exchange, fact: Fact, part: Option<&Value>, whole: &Value) {
        if let Some(pointer) = part.and_then(|part| pointer_to(part, whole)) {
            // A wildcard in the suite's path may have matched a member that the server named after a secret.
            exchange.places.push((fact, self.secrets.masked(pointer)));
        }
    }
}
