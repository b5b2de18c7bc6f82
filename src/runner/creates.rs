//! The steps that create: plainly, cut short, and in bursts.

use std::time::{Duration, Instant};

use super::bodies::Draft;
use super::play::Play;
use super::session::Reply;
use crate::client::{Errand, Stop};
use crate::model::{Body, Call, CutPoint, Key, Outcome, Purpose};
use crate::rules::Race;

/// The first pause before asking again about a request that is still running. Each one after is three times as long.
const IN_FLIGHT_PAUSE: Duration = Duration::from_millis(100);

/// A real caller needs a moment to notice a lost connection. A retry that overtook the cut request would test nothing.
const RECONNECT_PAUSE: Duration = Duration::from_millis(25);

/// A mended request can meet another excuse, such as a second lost answer.
const MOST_MENDS: usize = 3;

impl Play<'_> {
    /// Sends the call until it has an answer that stands. If that leaves the record unmade, finds out whose fault it is.
    pub async fn create(&mut self, call: Call) -> Result<(), Stop> {
        let mut call = Call { late: self.has_waited, ..call };
        let mut reply = self.until_settled(call).await?;
        for _ in 0..MOST_MENDS {
            if !self.is_refused_for_good(&call, &reply) || !Box::pin(self.mend(&mut call, &reply)).await? {
                break;
            }
            reply = Box::pin(self.until_settled(call)).await?;
        }
        if self.is_refused_for_good(&call, &reply) {
            return Box::pin(self.give_up(call, &reply)).await;
        }
        Ok(())
    }

    /// Whether the record is unmade, although the call was meant to make it.
    fn is_refused_for_good(&self, call: &Call, reply: &Reply) -> bool {
        let is_probe = call.body.is_invalid()
            || matches!(call.body, Body::SpentBy(_) | Body::SiblingRoute)
            || matches!(call.key, Key::UpperCased(_) | Key::Padded(_) | Key::FreeForm)
            || (call.key == Key::Absent && !self.resource.status.missing_key.is_empty());
        !is_probe && reply.id.is_none() && self.records[&call.record].id.is_none()
    }

    async fn until_settled(&mut self, call: Call) -> Result<Reply, Stop> {
        let (began, mut pause) = (Instant::now(), IN_FLIGHT_PAUSE);
        loop {
            let reply = self.send(call).await?;
            let (status, slot) = (&self.resource.status, &self.records[&call.record]);
            let may_be_running =
                slot.is_contended || (slot.id.is_some() && status.in_flight.contains(&reply.status));
            let is_a_mismatch =
                !status.changed.is_empty() && (call.body.changes_values() || call.body == Body::Reformatted);
            let is_in_flight =
                status.is_in_flight(reply.status) && call.can_be_in_flight(self.resource.unique_data);
            if !is_in_flight || !may_be_running || is_a_mismatch {
                return Ok(reply);
            }
            // The first request may take as long as any that we have seen answered.
            let patience = self.session.patience().max(self.create_times().max().unwrap_or_default() * 3);
            if began.elapsed() > patience {
                self.is_over = true;
                return Ok(reply);
            }
            self.session.client.sleep(pause.min(patience / 2)).await?;
            pause *= 3;
        }
    }

    async fn send(&mut self, call: Call) -> Result<Reply, Stop> {
        let Draft { request, attempt, resource } = self.draft(call).await?;
        let must_exist = !self.resource.optional;
        let errand = Errand { request, tenant: call.tenant, new_connection: call.new_connection, must_exist };
        let (amount, logged) = (attempt.amount, self.history.exchanges.len());
        let sent = self
            .session
            .send(&mut self.history.exchanges, Purpose::Create(attempt), Some(resource), errand)
            .await;
        self.slot(call.record).is_contended |= self.history.exchanges.len() > logged + 1;
        self.take_in(&call, amount, sent.as_ref().ok().and_then(|reply| reply.id.as_deref()));
        sent
    }

    pub async fn save_for_the_end(&mut self, call: Call) -> Result<(), Stop> {
        let Draft { request, attempt, .. } = self.draft(Call { late: true, last: true, ..call }).await?;
        self.last_word = Some((Errand::new(call.tenant, request), attempt));
        Ok(())
    }

    /// Keeps the books on a create that has ended.
    fn take_in(&mut self, call: &Call, amount: Option<rust_decimal::Decimal>, id: Option<&str>) {
        self.wrote(call.record);
        let Some(id) = id.filter(|id| !self.ids.contains_key(*id) || self.records[&call.record].id.is_none())
        else {
            return;
        };
        let resource = self.route_of(call);
        let slot = self.records.get_mut(&call.record).expect("the record was drafted");
        if slot.id.is_some() {
            self.session.spending.correct(amount.unwrap_or_default());
            // More of the same would only cost more. Where the contract allows it, the case goes on.
            let is_open = call.body == Body::SiblingRoute
                || !self.resource.status.changed.is_empty() && call.body.changes_values();
            self.is_over |= !is_open;
        }
        slot.id.get_or_insert_with(|| id.to_owned());
        let list = || self.session.created(resource, call.tenant, &slot.scope, id);
        self.ids.entry(id.to_owned()).or_insert_with(list);
    }

    /// Removes any cause of a refusal that is ours, or that the contract allows. Says whether there was one.
    async fn mend(&mut self, call: &mut Call, reply: &Reply) -> Result<bool, Stop> {
        if !(400..500).contains(&reply.status) || self.is_over {
            return Ok(false);
        }
        let slot = self.records[&call.record].clone();
        let is_lookalike = matches!(call.body, Body::DataOf(_)) && self.resource.unique_data;
        let is_stale = self.may_expire_within(&slot.scope, Duration::ZERO);
        // A lost request without a key may have spent its inputs, or its unique data, on a record that we cannot ask for.
        let is_spent = call.key == Key::Absent && std::mem::take(&mut self.slot(call.record).is_contended);
        let is_first_403 =
            self.history.creates().filter(|(_, exchange, _)| exchange.status() == Some(403)).count() == 1;
        let is_unready = reply.status == 403
            && is_first_403
            && self
                .session
                .look_into_403(&mut self.history.exchanges, self.resource, call.tenant, &slot.scope)
                .await?;
        if is_lookalike {
            call.body = Body::Same;
        }
        if is_spent && self.resource.unique_data {
            self.forget_fake(call.record);
        }
        if is_lookalike || is_stale || is_spent {
            let scope = self.first_scope(call).await?;
            self.slot(call.record).scope = scope;
        }
        Ok(is_lookalike || is_stale || is_spent || is_unready)
    }

    /// Ends the case. A refusal is the server's fault only if a plain create still succeeds, so one is sent.
    async fn give_up(&mut self, call: Call, reply: &Reply) -> Result<(), Stop> {
        let why = match self.history.creates().last() {
            Some((_, last, _)) if reply.json.is_null() => {
                self.session.client.explain(call.tenant, &last.request, &last.outcome)
            }
            _ => format!("the answer to a create has no id at {}", self.resource.id.describe()),
        };
        if self.resource.optional && matches!(reply.status, 404 | 405 | 410) && self.ids.is_empty() {
            return Err(Stop::Skip("the server does not have this optional route".to_owned()));
        }
        self.is_over = true;
        let is_plain = self.history.creates().all(|(_, exchange, attempt)| {
            attempt.call == Call::to(0) && exchange.status().is_some() && exchange.burst.is_none()
        });
        if !is_plain && !reply.succeeded() {
            let control = Call { control: true, tenant: call.tenant, ..Call::to(self.unused_number()) };
            if self.send(control).await?.id.is_some() {
                return Ok(());
            }
        }
        Err(Stop::Trouble(why))
    }

    pub async fn cut(&mut self, call: Call, at: CutPoint, lingers: bool) -> Result<(), Stop> {
        let client = &self.session.client;
        let Draft { mut request, attempt, .. } = self.draft(call).await?;
        let linger = if lingers { self.create_times().min().unwrap_or_default() / 2 } else { Duration::ZERO };
        // A cut that cannot be made is no test, but a plain request tells best why not.
        for _ in 0..2 {
            drop(client.first_contact().await);
            client.admit(1).await?;
            client.authorize(call.tenant, &mut request).await?;
            let sent = client.transport.cut(&request, at, linger).await;
            client.observe(&sent.outcome)?;
            let was_cut = matches!(sent.outcome, Outcome::Cut { .. });
            self.session.log(
                &mut self.history.exchanges,
                Purpose::Create(attempt.clone()),
                None,
                request.clone(),
                sent,
            );
            self.slot(call.record).is_contended = true;
            self.wrote(call.record);
            if was_cut {
                return client.sleep(RECONNECT_PAUSE).await;
            }
        }
        self.create(call).await?;
        Err(Stop::Trouble("a connection of our own, to cut, could not be opened".to_owned()))
    }

    /// How long each successful create of the case took.
    pub fn create_times(&self) -> impl Iterator<Item = Duration> {
        let answered = self.history.creates().filter(|(_, exchange, _)| exchange.succeeded());
        answered.map(|(_, exchange, _)| Duration::from_micros(exchange.ended_us - exchange.sent_us))
    }

    pub async fn create_burst(&mut self, mut call: Call, race: Race, renewed: bool) -> Result<(), Stop> {
        loop {
            // Where nothing is deduplicated, each copy is a record of its own.
            let mut calls = vec![call; race.width];
            for copy in calls.iter_mut().skip(1).filter(|_| self.resource.key.is_none()) {
                *copy = Call::to(self.unused_number()).body(Body::DataOf(call.record));
            }
            if let Some(last) = calls.last_mut().filter(|_| renewed) {
                last.body = Body::Renewed;
            }
            let (mut requests, mut amount) = (Vec::new(), None);
            for call in &calls {
                let draft = self.draft(*call).await?;
                amount = draft.attempt.amount;
                requests.push((Purpose::Create(draft.attempt), draft.request));
            }
            let (replies, is_redone) = self.burst(call.tenant, requests, race).await?;
            // A wait for the pace or a throttle can outlast a quote, and a refusal then says nothing of the race.
            if self.may_expire_within(&self.records[&call.record].scope, Duration::ZERO) {
                for exchange in self.history.exchanges.iter_mut().rev().take(calls.len()) {
                    if let Purpose::Create(attempt) = &mut exchange.purpose {
                        attempt.lapsed = true;
                    }
                }
            }
            for (call, reply) in calls.iter().zip(&replies) {
                self.slot(call.record).is_contended = true;
                self.take_in(call, amount, reply.id.as_deref());
            }
            // Finds out how the record ended, if nobody was told, or somebody was told to ask again.
            let was_told_to_wait =
                replies.iter().any(|reply| self.resource.status.is_in_flight(reply.status));
            if !self.is_over && (was_told_to_wait || replies.iter().all(|reply| reply.id.is_none())) {
                self.create(call).await?;
            }
            if !is_redone || self.is_over {
                return Ok(());
            }
            call = Call { tenant: call.tenant, ..Call::to(self.unused_number()) };
        }
    }
}
