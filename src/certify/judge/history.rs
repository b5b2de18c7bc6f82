//! A client's history with its creates grouped by key, and the questions that the clauses ask of it.

use indexmap::IndexMap;

use crate::model::{ClientRequest, Conduct, Creation, Delivery, Ending, Exchange, History, Operation, Role};

/// A scenario under judgement.
pub struct ClientHistory<'a> {
    pub stopped: Option<&'a String>,
    pub conduct: &'a Conduct,
    pub exchanges: &'a [Exchange],
    pub creates: Vec<Create<'a>>,
    /// In the order in which their keys first appeared.
    pub records: Vec<KeyedRecord<'a>>,
}

/// One attempt to create a record that should have a key.
#[derive(Clone, Copy)]
pub struct Create<'a> {
    pub number: usize,
    pub exchange: &'a Exchange,
    pub request: &'a ClientRequest,
    pub creation: &'a Creation,
}

/// The attempts that carry one key to one route, which the server takes to be for one record.
pub struct KeyedRecord<'a> {
    pub key: &'a str,
    pub attempts: Vec<Create<'a>>,
}

impl Create<'_> {
    /// The server answered that the record exists, whether or not the client heard it.
    pub fn took_effect(&self) -> bool {
        (self.exchange.succeeded() || self.request.replayed) && !self.request.in_progress
    }

    /// The client was told that the record exists.
    pub fn is_confirmed(&self) -> bool {
        self.request.delivery == Delivery::Delivered && self.took_effect()
    }

    /// The client was told that this request made nothing, and that repeating it is no use.
    pub fn is_refused(&self) -> bool {
        let is_final = self.exchange.outcome.answer().is_some_and(|answer| !answer.is_transient());
        let is_refusal =
            (300..500).contains(&self.status()) && !self.request.replayed && !self.request.in_progress;
        self.request.delivery == Delivery::Delivered && is_final && is_refusal
    }

    pub fn is_disturbed(&self) -> bool {
        matches!(self.request.delivery, Delivery::Disturbed | Delivery::HeldToTheEnd)
    }

    pub fn status(&self) -> u16 {
        self.exchange.outcome.answer().map_or(0, |answer| answer.status)
    }

    /// Whether this one can be a reaction to the other's outcome.
    pub fn follows(&self, other: &Self) -> bool {
        self.number > other.number && self.exchange.sent_us >= other.exchange.ended_us
    }

    pub fn shared_input(&self, other: &Self) -> Option<&String> {
        self.creation.inputs.iter().find(|input| other.creation.inputs.contains(input))
    }
}

impl<'a> KeyedRecord<'a> {
    pub fn first(&self) -> Create<'a> {
        self.attempts[0]
    }

    pub fn last(&self) -> Create<'a> {
        self.attempts[self.attempts.len() - 1]
    }

    pub fn creation(&self) -> &'a Creation {
        self.first().creation
    }

    pub fn confirmations(&self) -> impl Iterator<Item = Create<'a>> {
        self.attempts.iter().copied().filter(Create::is_confirmed)
    }

    pub fn confirmation(&self) -> Option<Create<'a>> {
        self.confirmations().next()
    }

    /// Whether the first success that the client heard returned a record that already existed.
    pub fn was_confirmed_by_replay(&self) -> bool {
        let Some(confirmation) = self.confirmation() else { return false };
        let repeats = |earlier: &Create| {
            earlier.took_effect()
                && confirmation.follows(earlier)
                && earlier.exchange.seen.id == confirmation.exchange.seen.id
        };
        confirmation.request.replayed || (!confirmation.request.new && self.attempts.iter().any(repeats))
    }

    /// No record exists, and the client knows it.
    pub fn is_refused(&self) -> bool {
        self.last().is_refused() && !self.attempts.iter().any(Create::took_effect)
    }

    /// No answer to a create told the client whether the record exists.
    pub fn is_in_doubt(&self) -> bool {
        self.confirmation().is_none() && !self.is_refused()
    }

    pub fn is_disturbed(&self) -> bool {
        self.attempts.iter().any(Create::is_disturbed)
    }

    /// Whether the key was sent again after its first disturbance.
    pub fn was_retried(&self) -> bool {
        self.attempts.iter().skip_while(|attempt| !attempt.is_disturbed()).count() > 1
    }

    fn has_id(&self, id: &str) -> bool {
        let mut ids = self.attempts.iter().filter_map(|attempt| attempt.exchange.seen.id.as_ref());
        ids.any(|own| own.eq_ignore_ascii_case(id))
    }
}

impl<'a> ClientHistory<'a> {
    /// Nothing, if the history does not say what each request was for.
    pub fn of(history: &'a History) -> Option<Self> {
        let conduct = history.conduct.as_deref().filter(|it| it.requests.len() == history.exchanges.len())?;
        let mut creates = Vec::new();
        let mut records = IndexMap::new();
        for ((number, exchange), request) in history.numbered().zip(&conduct.requests) {
            let Operation::Create(creation) = &request.operation else { continue };
            let create = Create { number, exchange, request, creation };
            creates.push(create);
            if let Some(key) = creation.key.as_deref() {
                let record = records.entry((&creation.resource, key));
                record.or_insert(KeyedRecord { key, attempts: vec![] }).attempts.push(create);
            }
        }
        let (stopped, exchanges) = (history.stopped.as_ref(), history.exchanges.as_slice());
        Some(Self { stopped, conduct, exchanges, creates, records: records.into_values().collect() })
    }

    pub fn succeeded(&self) -> bool {
        self.conduct.ending == Ending::Succeeded
    }

    /// Whether the client may have gone through its work a second time, and so repeated finished requests.
    pub fn may_have_started_over(&self) -> bool {
        self.conduct.has_outage() || self.conduct.restarted_after.is_some()
    }

    pub fn is_before_restart(&self, create: &Create) -> bool {
        self.conduct.restarted_after.is_some_and(|requests| create.number <= requests)
    }

    /// Each request with its number.
    pub fn requests(
        &self,
    ) -> impl Iterator<Item = (usize, &'a Exchange, &'a ClientRequest)> + Clone + use<'a> {
        let pairs = self.exchanges.iter().zip(&self.conduct.requests);
        (1..).zip(pairs).map(|(number, (exchange, request))| (number, exchange, request))
    }

    pub fn payments(&self) -> impl Iterator<Item = &KeyedRecord<'a>> + Clone {
        self.records.iter().filter(|record| record.creation().role == Role::Payment)
    }

    /// The records on the same route as this create, its own included.
    pub fn on_route_of(&self, creation: &'a Creation) -> impl Iterator<Item = &KeyedRecord<'a>> + Clone {
        self.records.iter().filter(|record| record.creation().resource == creation.resource)
    }

    /// How many records the client was to make on this create's route.
    pub fn intended(&self, creation: &Creation) -> usize {
        match creation.role {
            Role::Payment => self.conduct.transfers,
            Role::Party => 1,
            Role::AnyParty => {
                let elsewhere = self.records.iter().filter(|record| record.creation().role == Role::Party);
                self.conduct.parties.saturating_sub(elsewhere.count()).max(1)
            }
        }
    }

    /// Whether the client read this payment. What the server then answered does not matter.
    pub fn was_read(&self, record: &KeyedRecord) -> bool {
        self.requests().any(|(_, exchange, request)| {
            matches!(&request.operation, Operation::Read { id } if record.has_id(id))
                && !exchange.outcome.answer().is_some_and(|answer| answer.is_denied())
        })
    }

    /// The payment whose reads the scenario failed, and the number of the first such read.
    pub fn failed_read(&self) -> Option<(&KeyedRecord<'a>, usize)> {
        self.requests().find_map(|(number, _, request)| match &request.operation {
            Operation::Read { id } if request.delivery == Delivery::Disturbed => {
                Some((self.payments().find(|payment| payment.has_id(id))?, number))
            }
            _ => None,
        })
    }

    /// Whether the client learnt in another way that a record in doubt exists, from a list for example.
    pub fn was_found(&self, record: &KeyedRecord) -> bool {
        let is_shown =
            self.conduct.requests.iter().flat_map(|request| &request.shows).any(|id| record.has_id(id));
        record.is_in_doubt() && (is_shown || self.was_read(record))
    }

    /// The last thing that went wrong outside the scenario's plan and was not put right, which may be why
    /// the client gave up. Reads count only after request `since`, as a client may probe for optional routes.
    pub fn trouble(&self, since: usize) -> Option<String> {
        let troubles = self.requests().filter_map(|(number, exchange, request)| {
            let has_succeeded = exchange.succeeded() || request.replayed;
            let needs_id = request.operation == Operation::Input
                || (matches!(request.operation, Operation::Create(_)) && self.conduct.asks_for(super::POLL));
            let is_early_read = exchange.request.method == "GET" && number < since;
            let what = match request.delivery {
                _ if request.void => "the server will not make the payment".to_owned(),
                Delivery::Disturbed | Delivery::HeldToTheEnd => return None,
                Delivery::Delivered if exchange.succeeded() && needs_id && exchange.seen.id.is_none() => {
                    "the server's answer has no id".to_owned()
                }
                Delivery::Delivered if has_succeeded => return None,
                _ if is_early_read || self.succeeded_later(number) => return None,
                Delivery::Delivered => format!("the server's answer was {}", exchange.outcome.summary()),
                Delivery::Missed => {
                    "the client closed the connection before the server had answered".to_owned()
                }
            };
            Some(format!("at request {number}, {}, {what}", method_and_path(exchange)))
        });
        troubles.last()
    }

    /// Whether the same request succeeded later.
    fn succeeded_later(&self, number: usize) -> bool {
        let identity = |exchange: &'a Exchange, request: &'a ClientRequest| {
            let key = match &request.operation {
                Operation::Create(creation) => creation.key.as_ref(),
                _ => None,
            };
            (method_and_path(exchange), key)
        };
        let failed = identity(&self.exchanges[number - 1], &self.conduct.requests[number - 1]);
        self.requests().skip(number).any(|(_, exchange, request)| {
            request.delivery == Delivery::Delivered
                && exchange.succeeded()
                && identity(exchange, request) == failed
        })
    }

    /// `text`, and then the end of the client's output.
    pub fn with_output(&self, text: String) -> String {
        match self.conduct.output.as_str() {
            "" => text,
            output => format!("{text}. Its output ends:\n{output}"),
        }
    }
}

pub fn method_and_path(exchange: &Exchange) -> String {
    let path = exchange.request.url.splitn(4, '/').nth(3).unwrap_or_default();
    format!("{} /{path}", exchange.request.method)
}
