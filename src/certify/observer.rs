//! Reads the facts from one scenario's traffic, so that the judge needs neither the suite nor the bodies.

use serde_json::Value;

use super::message::{Message, contains_value};
use super::routes::RecognisedRequest;
use super::upstream::Upstream;
use crate::client::Client;
use crate::model::{Answer, ClientRequest, Operation, Outcome, Role, Seen};
use crate::suite::{Record, Resource};

#[derive(Default)]
pub struct Observer {
    /// The keyed records that the server has made or returned, as it named them.
    records: Vec<KnownRecord>,
}

struct KnownRecord {
    id: String,
    key: Option<String>,
    is_payment: bool,
}

impl Observer {
    pub fn payment_ids(&self) -> Vec<String> {
        self.records.iter().filter(|record| record.is_payment).map(|record| record.id.clone()).collect()
    }

    /// The facts in a request and its outcome. A new record goes into the books.
    pub fn observe(
        &mut self,
        upstream: &Upstream,
        recognised: RecognisedRequest,
        outcome: &Outcome,
    ) -> (ClientRequest, Seen) {
        let RecognisedRequest { operation, resource, message } = recognised;
        let mut request = ClientRequest { operation, ..ClientRequest::default() };
        let Some(answer) = outcome.answer() else { return (request, Seen::default()) };
        let json: Value = serde_json::from_str(&answer.body).unwrap_or_default();
        let id = resource.and_then(|resource| resource.read_created(answer, &json, &Value::Null).0);

        match (&request.operation, resource) {
            (Operation::Create(creation), Some(resource)) => {
                // Some APIs refuse or redirect a retry, and name the first record.
                let link = answer.header("location").unwrap_or_default();
                let is_named =
                    |id: &String| !outcome.succeeded() && (answer.body.contains(id) || link.contains(id));
                let named =
                    self.records.iter().filter(|record| record.key == creation.key && is_named(&record.id));
                request.shows = named.map(|record| record.id.clone()).collect();
                read_status(&mut request, resource, answer, id.is_some())
            }
            _ if outcome.succeeded() => {
                let shown = self.records.iter().filter(|record| contains_value(&json, &record.id));
                request.shows = shown.map(|record| record.id.clone()).collect();
                if let Some(id) = self.payment_looked_up(&message, &json).filter(|_| resource.is_none()) {
                    request.operation = Operation::Read { id };
                }
            }
            _ => {}
        }
        let Some(resource) = resource.filter(|_| outcome.succeeded()) else {
            return (request, Seen::default());
        };
        // A history of statuses has the newest first.
        request.void = resource.is_void(resource.unwrap(&json)) || resource.is_void(&json[0]);
        let Some(id) = id.filter(|_| !matches!(request.operation, Operation::Read { .. })) else {
            return (request, Seen::default());
        };

        if let Operation::Create(creation) = &request.operation
            && self.records.iter().all(|record| record.id != id || record.key != creation.key)
        {
            let is_payment = creation.role == Role::Payment;
            self.records.push(KnownRecord { id: id.clone(), key: creation.key.clone(), is_payment });
        }
        if !request.replayed {
            let record = if resource.single_use {
                Record { id: id.clone(), fields: message.body, answer: json }
            } else {
                Record { id: id.clone(), ..Record::default() }
            };
            upstream.books.add(&upstream.client, resource, record);
        }
        (request, Seen { id: Some(id), ..Seen::default() })
    }

    /// The payment that a successful request outside the suite's routes asked for, by its id or by its key.
    fn payment_looked_up(&self, message: &Message, answer: &Value) -> Option<String> {
        let names = |wanted: &String| {
            let as_parameter = message.parameters().any(|(_, value)| value == wanted);
            match message.method.as_str() {
                "GET" => as_parameter || message.segments.contains(wanted),
                // A POST below a payment's own path acts on it.
                "POST" => as_parameter,
                _ => false,
            }
        };
        let mut payments = self.records.iter().filter(|record| record.is_payment);
        let found = payments.find(|it| {
            names(&it.id) || (it.key.as_ref().is_some_and(names) && contains_value(answer, &it.id))
        });
        found.map(|payment| payment.id.clone())
    }
}

/// Masks the keys and ids. Done before the exchange is, so that they are known for what they are in its bodies.
pub fn mask(client: &Client, request: &mut ClientRequest) {
    let mut ids: Vec<_> = request.shows.iter_mut().collect();
    match &mut request.operation {
        Operation::Create(creation) => ids.extend(creation.key.iter_mut().chain(&mut creation.inputs)),
        Operation::Read { id } => ids.push(id),
        Operation::Input | Operation::Other => {}
    }
    ids.into_iter().for_each(|id| client.secrets.mask_id(id));
}

fn read_status(request: &mut ClientRequest, resource: &Resource, answer: &Answer, has_id: bool) {
    let (statuses, status) = (&resource.status, answer.status);
    let can_be_new = statuses.is_created(status);
    let can_be_replay = statuses.is_replayed(status);
    // A status of both kinds is "in progress" only if it is a success that brings no record.
    request.in_progress = statuses.is_in_flight(status) && (!can_be_replay || (status < 300 && !has_id));
    request.new = can_be_new && !can_be_replay;
    request.replayed = can_be_replay && !can_be_new;
}
