//! Turns a rule's call into a request: the right key, data, parties and single-use inputs.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;

use super::fixtures::{Party, set_up};
use super::plan::takes_inputs;
use super::play::Play;
use crate::client::Stop;
use crate::model::{Attempt, Body, Call, Request, State};
use crate::rules::Step;
use crate::suite::{Fake, Record, Resource, Scope, new_uuid};

/// Inputs that were made ahead are replaced if they have less time left than this.
const TIME_TO_USE: Duration = Duration::from_secs(1);

pub struct Draft<'a> {
    pub request: Request,
    pub attempt: Attempt,
    /// The resource whose route the request goes to.
    pub resource: &'a Resource,
}

impl<'a> Play<'a> {
    /// Makes the single-use inputs of every record that these steps begin, all at once.
    pub async fn prepare_inputs(&mut self, steps: &[Step]) -> Result<(), Stop> {
        let (session, resource) = (self.session, self.resource);
        let mut wanted: Vec<(Call, Scope, Fake)> = Vec::new();
        for call in steps.iter().filter_map(Step::call) {
            let is_first = !self.records.contains_key(&call.record)
                && wanted.iter().all(|(other, ..)| other.record != call.record);
            if is_first && takes_inputs(call, true) {
                wanted.push((*call, self.fixtures(call.tenant, self.party).await?, self.first_fake(call)));
            }
        }
        let made = wanted.into_iter().map(|(call, scope, fake)| async move {
            let mut log = Vec::new();
            (call.record, session.with_inputs(&mut log, resource, call.tenant, scope, fake).await, log)
        });
        for (record, scope, log) in join_all(made).await {
            self.history.exchanges.extend(log);
            self.prepared.insert(record, scope?);
        }
        Ok(())
    }

    fn first_fake(&mut self, call: &Call) -> Fake {
        self.fake(if let Body::DataOf(other) = call.body { other } else { call.record })
    }

    /// What a record's first body is filled from.
    pub async fn first_scope(&mut self, call: &Call) -> Result<Scope, Stop> {
        if let Body::SpentBy(other) = call.body
            && let Some(spent) = self.records.get(&other)
        {
            return Ok(spent.scope.clone());
        }
        match self.prepared.remove(&call.record).filter(|scope| !self.may_expire_within(scope, TIME_TO_USE)) {
            Some(prepared) => Ok(prepared),
            None => {
                let fake = self.first_fake(call);
                self.new_scope(call, self.party, fake).await
            }
        }
    }

    async fn new_scope(&mut self, call: &Call, party: Party, fake: Fake) -> Result<Scope, Stop> {
        let scope = self.fixtures(call.tenant, party).await?;
        if self.resource.needs.is_empty() {
            return Ok(scope.with_fake(fake));
        }
        Box::pin(self.session.with_inputs(
            &mut self.history.exchanges,
            self.resource,
            call.tenant,
            scope,
            fake,
        ))
        .await
    }

    /// The resource whose route the call goes to.
    pub fn route_of(&self, call: &Call) -> &'a Resource {
        let sibling = self.resource.shares_keys_with.as_ref().filter(|_| call.body == Body::SiblingRoute);
        sibling.map_or(self.resource, |sibling| &self.session.client.suite.resources[sibling])
    }

    pub async fn draft(&mut self, call: Call) -> Result<Draft<'a>, Stop> {
        let (session, suite) = (self.session, &self.session.client.suite);
        if !self.records.contains_key(&call.record) {
            let scope = self.first_scope(&call).await?;
            session.spend_on(self.resource, &scope)?;
            self.begin(&call, scope);
        }
        let first = self.slot(call.record).scope.clone();
        let scope = match call.body {
            Body::Same
            | Body::DataOf(_)
            | Body::SpentBy(_)
            | Body::Reformatted
            | Body::Malformed
            | Body::SiblingRoute => first.clone(),
            _ => Box::pin(self.varied_scope(&call, first.clone())).await?,
        };
        let resource = self.route_of(&call);

        let mut body = if call.body == Body::Malformed {
            Value::Object(Default::default())
        } else {
            resource.body.json(&scope)?
        };
        let mut first_state = State::default();
        if call.body.changes_values() {
            let first_body = resource.body.json(&first)?;
            if call.body != Body::Renewed {
                let changes = resource.changes.json(&scope)?;
                body.as_object_mut()
                    .zip(changes.as_object())
                    .into_iter()
                    .for_each(|(body, changes)| body.extend(changes.clone()));
            }
            if call.body == Body::Changed && body == first_body {
                change_one_value(&mut body);
            }
            first_state = resource.state_of(&first_body);
        }
        let slot = self.slot(call.record);
        slot.turns += 1;
        let mut request =
            session.client.request(call.tenant, &resource.method, &resource.path, &scope, slot.turns - 1)?;
        if let Some((name, number)) = suite.ignored_header.as_ref().zip(call.header) {
            request.headers.push((name.clone(), self.keys.header_value(number)));
        }
        let key = resource.key.as_ref().and_then(|_| self.keys.key(call.record, call.key));
        let body = resource.write(&mut request, body, key.as_deref(), call.body == Body::Reformatted);
        // Only a body that differs from another of the case can be told apart by its fields.
        let is_telling = call.body.changes_values() || self.has_other_tenant;
        let mut sent = if is_telling { resource.state_of(&body) } else { State::default() };
        sent.retain(|field, value| first_state.get(field) != Some(value));
        if self.counts_effects {
            self.bodies.push(body);
        }
        Ok(Draft {
            request,
            attempt: Attempt { call, key, amount: resource.amount(&scope), sent, lapsed: false },
            resource,
        })
    }

    async fn varied_scope(&mut self, call: &Call, mut first: Scope) -> Result<Scope, Stop> {
        let session = self.session;
        let needs = session.client.suite.needs(self.resource);
        match call.body {
            Body::Renewed => {
                let fake = self.first_fake(call);
                self.new_scope(call, self.party, fake).await
            }
            Body::Dangling => {
                if let Some(needed) = needs.max_by_key(|needed| needed.single_use) {
                    let fields =
                        first.record(&needed.name).map(|real| real.fields.clone()).unwrap_or_default();
                    first.set(
                        &needed.name,
                        Arc::new(Record { id: new_uuid().to_string(), fields, answer: Value::Null }),
                    );
                }
                Ok(first)
            }
            Body::InputsRead => {
                for input in needs.filter(|needed| needed.single_use) {
                    let Some(record) = first.record(&input.name) else { continue };
                    session
                        .read(
                            &mut self.history.exchanges,
                            set_up(input),
                            input,
                            call.tenant,
                            &first.with_id(&record.id),
                        )
                        .await?;
                }
                Ok(first)
            }
            _ => {
                let number = self.unused_number();
                let fake = self.fake(number);
                self.new_scope(
                    call,
                    if call.body == Body::OtherParties { Party::Strangers } else { self.party },
                    fake,
                )
                .await
            }
        }
    }
}

/// For a body with no generated data in it: adds one to its first whole number, or else a letter to its first string.
fn change_one_value(body: &mut Value) {
    fn leaves(json: &mut Value) -> Vec<&mut Value> {
        match json {
            Value::Object(members) => members.values_mut().flat_map(leaves).collect(),
            Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
            leaf => vec![leaf],
        }
    }
    let leaves = leaves(body).into_iter().filter(|leaf| leaf.is_number() || leaf.is_string());
    if let Some(leaf) = leaves.min_by_key(|leaf| !leaf.is_number()) {
        *leaf = match (leaf.as_i64(), leaf.as_f64()) {
            (Some(whole), _) => whole.wrapping_add(1).into(),
            (None, Some(number)) => (number.floor() + 1.0).into(),
            (None, None) => format!("{}x", leaf.as_str().unwrap_or_default()).into(),
        };
    }
}
