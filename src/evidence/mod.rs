//! The sources of evidence on effects, one file each. They only read; `judge::effects` says what a reading means.

pub mod command;
pub mod list;
mod paging;
pub mod provider;
pub mod total;

use serde_json::Value;

use crate::client::{Client, OutgoingRequest, Stop};
use crate::model::{Answer, Exchange, Fact, Purpose, Request, Seen, Tenant};

/// Why a source could not be read this time.
#[derive(Debug)]
pub struct Unreadable(pub String);

impl From<Stop> for Unreadable {
    fn from(stop: Stop) -> Self {
        Self(stop.reason())
    }
}

/// Reads for one tenant, and keeps each request for the report.
pub struct Reader<'a> {
    pub client: &'a Client,
    pub tenant: Tenant,
    pub log: &'a mut Vec<Exchange>,
}

impl Reader<'_> {
    /// Notes where the last answer held a fact.
    fn note_place(&mut self, fact: Fact, part: Option<&Value>, whole: &Value) {
        if let Some(last) = self.log.last_mut() {
            self.client.note_place(last, fact, part, whole);
        }
    }

    /// The application's answer, unmasked, with its body as JSON.
    async fn fetch(&mut self, request: Request) -> Result<(Answer, Value), Unreadable> {
        let (client, log) = (self.client, &mut *self.log);
        let answer = client.send(OutgoingRequest::new(self.tenant, request), |request, sent, _| {
            let answer = sent.outcome.answer().cloned();
            log.push(client.exchange(Purpose::Witness, request, sent, Seen::default()));
            answer
        });
        let answer = answer.await?.unwrap_or_default();
        let json = answer.json();
        Ok((answer, json))
    }
}
