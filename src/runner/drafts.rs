//! Turns a rule's call into a request: the right key, data, parties and single-use inputs.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;

use super::fixtures::{Party, set_up};
use super::keys::Keys;
use super::session::Session;
use crate::client::Stop;
use crate::judge::{EXPIRY_ROUNDING_US, Expiry, expiry_of};
use crate::model::{Attempt, Body, Call, Exchange, Generated, Origin, Price, Purpose, Request, Step, Tenant};
use crate::suite::{Fake, Record, Resource, Scope, new_uuid, variation};

/// Inputs that were made ahead are replaced if they have less time left than this.
const TIME_TO_USE_US: u64 = 1_000_000;

/// A create that is ready to be sent, any number of times.
#[derive(Clone)]
pub struct Draft<'a> {
    pub request: Request,
    pub attempt: Attempt,
    /// The resource whose route the request goes to.
    pub resource: &'a Resource,
    pub price: Price,
    /// What it was filled from.
    pub scope: Scope,
    pub body: Value,
    /// The made-up values that the request may hold.
    pub generated: Vec<Generated>,
    /// It makes something that a case needs, and is not itself under test.
    pub is_set_up: bool,
}

impl Draft<'_> {
    pub fn call(&self) -> &Call {
        &self.attempt.call
    }

    pub fn purpose(&self) -> Purpose {
        if self.is_set_up { set_up(self.resource) } else { Purpose::Create(self.attempt.clone()) }
    }
}

/// The records of one run of one case, as we mean them.
pub struct Drafts<'a> {
    session: &'a Session,
    resource: &'a Resource,
    pub party: Party,
    pub keys: Keys,
    pub records: HashMap<usize, Slot>,
    /// Scopes whose single-use inputs were made ahead of the step that takes them, by that step's record.
    prepared: HashMap<usize, Scope>,
    fakes: HashMap<usize, Fake>,
    seed: u64,
    /// Tells the accounts that this run makes for itself from those of any other.
    id: u64,
    next_number: usize,
    /// A second tenant takes part, so each body's values are kept to tell whose they are.
    has_other_tenant: bool,
}

/// One intended record.
pub struct Slot {
    /// What its first body was filled from.
    pub scope: Scope,
    pub tenant: Tenant,
    pub id: Option<String>,
    /// Counts its requests, each of which goes to the next replica.
    pub turns: usize,
}

/// Whether a call takes single-use inputs of its own.
pub fn takes_inputs(resource: &Resource, call: &Call, is_first: bool) -> bool {
    if is_first {
        !matches!(call.body, Body::SpentBy(_))
    } else {
        call.body.changes_values() && !resource.is_action
    }
}

/// When the first of the scope's single-use inputs expires, on the run's clock.
pub fn expiry_of_inputs(
    session: &Session,
    resource: &Resource,
    scope: &Scope,
    log: &[Exchange],
) -> Option<Expiry> {
    let expiries = session.client.suite.inputs(resource).filter_map(|input| {
        let id = &scope.record(&input.name)?.id;
        expiry_of(
            log.iter()
                .rfind(|exchange| exchange.seen.id.as_ref() == Some(id) && exchange.seen.expires.is_some())?,
        )
    });
    expiries.min_by_key(|expiry| expiry.earliest_us)
}

impl<'a> Drafts<'a> {
    pub fn new(session: &'a Session, resource: &'a Resource, steps: &[Step], seed: u64) -> Self {
        Self {
            session,
            resource,
            party: Party::Shared,
            keys: Keys::default(),
            records: HashMap::new(),
            prepared: HashMap::new(),
            fakes: HashMap::new(),
            seed,
            id: rand::random(),
            next_number: steps.iter().flat_map(Step::named_records).max().map_or(0, |last| last + 1),
            has_other_tenant: steps.iter().filter_map(Step::call).any(|call| call.tenant == Tenant::Other),
        }
    }

    /// A number that no record or data of the case has yet.
    pub fn unused_number(&mut self) -> usize {
        self.next_number += 1;
        self.next_number - 1
    }

    pub fn id_of(&self, record: usize) -> Option<&str> {
        self.records.get(&record)?.id.as_deref()
    }

    pub fn note_id(&mut self, record: usize, id: Option<String>) {
        if let Some(slot) = self.records.get_mut(&record).filter(|slot| slot.id.is_none()) {
            slot.id = id;
        }
    }

    /// The generated data with this number. A record's own has its number.
    fn fake(&mut self, number: usize) -> Fake {
        self.fakes.entry(number).or_insert_with(|| self.session.faker.fake(self.seed, number as u64)).clone()
    }

    fn first_fake(&mut self, call: &Call) -> Fake {
        self.fake(if let Body::DataOf(other) = call.body { other } else { call.record })
    }

    /// The resource whose route the call goes to.
    fn route_of(&self, call: &Call) -> &'a Resource {
        let suite = &self.session.client.suite;
        let other = match call.body {
            Body::SiblingRoute => self.resource.shares_keys_with.as_ref().map(|name| &suite.resources[name]),
            Body::OtherOperation => suite.other_operation(self.resource),
            _ => None,
        };
        other.unwrap_or(self.resource)
    }

    /// A scope with what the call's resource needs, but for its single-use inputs.
    pub async fn fixtures(&self, log: &mut Vec<Exchange>, call: &Call) -> Result<Scope, Stop> {
        let resource = self.route_of(call);
        if resource.needs.is_empty() {
            return Ok(self.session.client.suite.scope(call.tenant));
        }
        let party = match call.body {
            _ if call.tenant == Tenant::Other => Party::Shared,
            Body::OtherParties => Party::Others,
            Body::OwnAccounts => self.party.with_own_accounts(self.id.wrapping_add(call.record as u64)),
            _ => self.party,
        };
        Box::pin(self.session.scope_for(log, resource, call.tenant, party)).await
    }

    async fn new_scope(&self, log: &mut Vec<Exchange>, call: &Call, fake: Fake) -> Result<Scope, Stop> {
        let (scope, resource) = (self.fixtures(log, call).await?, self.route_of(call));
        if resource.needs.is_empty() {
            return Ok(scope.with_fake(fake));
        }
        Box::pin(self.session.with_inputs(log, resource, call.tenant, scope, fake)).await
    }

    /// Makes the single-use inputs of every record that these steps begin, all at once.
    pub async fn prepare_inputs(&mut self, log: &mut Vec<Exchange>, steps: &[Step]) -> Result<(), Stop> {
        let mut wanted: Vec<(Call, Fake)> = Vec::new();
        for call in steps.iter().filter_map(Step::call) {
            let is_first = !self.records.contains_key(&call.record)
                && wanted.iter().all(|it| it.0.record != call.record);
            if is_first && takes_inputs(self.resource, call, true) {
                wanted.push((*call, self.first_fake(call)));
            }
        }
        let mut scopes = Vec::new();
        for (call, _) in &wanted {
            scopes.push(self.fixtures(log, call).await?);
        }
        let this = &*self;
        let made = wanted.into_iter().zip(scopes).map(async |((call, fake), scope)| {
            let mut log = Vec::new();
            (
                call.record,
                this.session.with_inputs(&mut log, this.route_of(&call), call.tenant, scope, fake).await,
                log,
            )
        });
        for (record, scope, its_log) in join_all(made).await {
            log.extend(its_log);
            self.prepared.insert(record, scope?);
        }
        Ok(())
    }

    pub fn may_expire_within(&self, log: &[Exchange], scope: &Scope, time_us: u64) -> bool {
        let expiry = expiry_of_inputs(self.session, self.resource, scope, log);
        expiry.is_some_and(|at| self.session.now_us() + time_us + EXPIRY_ROUNDING_US > at.earliest_us)
    }

    /// What a record's first body is filled from.
    pub async fn first_scope(&mut self, log: &mut Vec<Exchange>, call: &Call) -> Result<Scope, Stop> {
        if let Body::SpentBy(other) = call.body
            && let Some(spent) = self.records.get(&other)
        {
            return Ok(spent.scope.clone());
        }
        let prepared = self.prepared.remove(&call.record);
        if let Some(prepared) = prepared.filter(|scope| !self.may_expire_within(log, scope, TIME_TO_USE_US)) {
            return Ok(prepared);
        }
        let fake = self.first_fake(call);
        self.new_scope(log, call, fake).await
    }

    pub fn begin(&mut self, call: &Call, scope: Scope, id: Option<String>) {
        self.records.insert(call.record, Slot { scope, tenant: call.tenant, id, turns: 0 });
    }

    /// Gives a record that is not made yet new inputs, and with `new_data` new data too.
    pub async fn start_over(
        &mut self,
        log: &mut Vec<Exchange>,
        call: &Call,
        new_data: bool,
    ) -> Result<(), Stop> {
        if new_data {
            self.fakes.remove(&call.record);
        }
        let scope = self.first_scope(log, call).await?;
        self.begin(call, scope, None);
        Ok(())
    }

    pub async fn draft(&mut self, log: &mut Vec<Exchange>, call: Call) -> Result<Draft<'a>, Stop> {
        if !self.records.contains_key(&call.record) {
            self.start_over(log, &call, false).await?;
        }
        let (session, resource) = (self.session, self.route_of(&call));
        let first = self.records[&call.record].scope.clone();
        let is_varied = call.body.changes_values() || matches!(call.body, Body::Dangling | Body::InputsRead);
        let scope =
            if is_varied { Box::pin(self.varied_scope(log, &call, &first)).await? } else { first.clone() };
        let (body, price, first_body) = variation::body_of(resource, call.body, &scope, &first)?;

        let slot = self.records.get_mut(&call.record).expect("the record was begun above");
        slot.turns += 1;
        let turn = slot.turns - 1;
        // Another payload under a known key goes to the same address.
        let address = if matches!(call.body, Body::Changed | Body::Renewed) { &first } else { &scope };
        let mut request =
            session.client.request(call.tenant, &resource.method, &resource.path, address, turn)?;
        let mut generated = scope.unique_values();
        if let Some((name, number)) = session.client.suite.ignored_header.as_ref().zip(call.header) {
            let value = self.keys.header_value(number);
            generated.push(Generated::new(Origin::Uuid, &value));
            request.headers.push((name.clone(), value));
        }
        let key = resource.key.as_ref().and_then(|_| self.keys.key(call.record, call.key));
        generated.extend(self.keys.origin(call.record, call.key, |key| resource.key_as_sent(key)));
        let payload = if first_body.as_ref().is_some_and(|first| *first != body) { turn + 1 } else { 0 };
        let body = resource.write(&mut request, body, key.as_deref(), call.body == Body::Reformatted);
        let attempt = Attempt {
            call,
            key,
            amount: price.amount(),
            sent: resource.telling_values(&body, first_body.as_ref(), self.has_other_tenant),
            payload,
            inputs_expire_us: expiry_of_inputs(session, resource, &scope, log).map(|it| it.earliest_us),
            ..Attempt::default()
        };
        Ok(Draft { request, attempt, resource, price, scope, body, generated, is_set_up: false })
    }

    async fn varied_scope(
        &mut self,
        log: &mut Vec<Exchange>,
        call: &Call,
        first: &Scope,
    ) -> Result<Scope, Stop> {
        let (session, mut scope) = (self.session, first.clone());
        let needs = session.client.suite.needs(self.resource);
        match call.body {
            Body::Dangling => {
                if let Some(needed) = needs.max_by_key(|needed| needed.single_use) {
                    let fields =
                        first.record(&needed.name).map(|real| real.fields.clone()).unwrap_or_default();
                    let id = self.keys.unknown_id(call.record);
                    scope.set(&needed.name, Arc::new(Record { id, fields, answer: Value::Null }));
                }
            }
            Body::InputsRead => {
                for input in needs.filter(|needed| needed.single_use) {
                    let Some(record) = first.record(&input.name) else { continue };
                    session.read(log, set_up(input), input, call.tenant, &first.with_id(&record.id)).await?;
                }
            }
            _ => {
                let number = if call.body == Body::Renewed { None } else { Some(self.unused_number()) };
                let fake = number.map(|number| self.fake(number)).unwrap_or_else(|| self.first_fake(call));
                scope = if self.resource.is_action {
                    scope.with_fake(fake)
                } else {
                    self.new_scope(log, call, fake).await?
                };
            }
        }
        Ok(scope)
    }
}

/// A plain create under a fresh key, as a means to an end.
pub fn set_up_draft<'a>(
    session: &Session,
    resource: &'a Resource,
    tenant: Tenant,
    scope: &Scope,
) -> Result<Draft<'a>, Stop> {
    let mut request = session.client.request(tenant, &resource.method, &resource.path, scope, 0)?;
    let key = resource.key.as_ref().map(|_| new_uuid().to_string());
    let body = resource.write(&mut request, resource.body.json(scope)?, key.as_deref(), false);
    let mut generated = scope.unique_values();
    generated.extend(key.iter().map(|key| Generated::new(Origin::Key, resource.key_as_sent(key))));
    let attempt = Attempt { call: Call { tenant, ..Call::default() }, key, ..Attempt::default() };
    Ok(Draft {
        request,
        attempt,
        resource,
        price: resource.price(scope),
        scope: scope.clone(),
        body,
        generated,
        is_set_up: true,
    })
}
