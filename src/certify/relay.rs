//! One scenario's traffic: each request is passed on or disturbed, and recorded.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::Upstream;
use super::books::Payment;
use super::routes::Meaning;
use super::scenario::Scenario;
use crate::client::Stop;
use crate::model::{
    Act, Answer, Creation, Deed, Disturbance, Exchange, Fate, Outcome, Purpose, Request, Role, Seen, Tenant,
};
use crate::suite::Record;
use crate::transport::Sent;

/// Room for a client that polls without a pause. It ends one that loops, and bounds the evidence kept.
const MAX_REQUESTS: usize = 1000;

/// The server's own 429s are waited out this often, so that the client meets only the scenario's trouble.
const THROTTLED_TRIES: usize = 4;

type Reply = oneshot::Sender<Answer>;

pub struct Relay {
    pub upstream: Arc<Upstream>,
    /// The server's base URLs, which requests take in turn.
    pub bases: Vec<String>,
    pub scenario: Scenario,
    pub hold: Duration,
    pub log: Mutex<Log>,
    /// The scenario has ended, or must.
    pub over: CancellationToken,
}

#[derive(Default)]
pub struct Log {
    pub arrived: usize,
    pub entries: Vec<(Exchange, Deed)>,
    pub stopped: Option<String>,
    /// Each keyed create so far.
    creations: Vec<Creation>,
    /// The creates that were disturbed.
    struck: Vec<Creation>,
}

impl Log {
    pub fn is_busy(&self) -> bool {
        self.arrived > self.entries.len()
    }
}

fn own_answer(status: u16, message: &str) -> Answer {
    let mut headers = vec![("content-type".to_owned(), "application/json".to_owned())];
    headers.extend((status == 429).then(|| ("retry-after".to_owned(), "1".to_owned())));
    Answer { status, headers, body: json!({ "message": message }).to_string() }
}

fn not_sent(why: impl Into<String>) -> Outcome {
    Outcome::NotSent { why: why.into() }
}

impl Relay {
    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().expect("no panic holds this lock")
    }

    /// Ends the scenario without a verdict on the client. The first reason stands.
    pub fn stop(&self, why: String) {
        self.log().stopped.get_or_insert(self.upstream.client.secrets.masked(why));
        self.over.cancel();
    }

    pub async fn pass_on(self: Arc<Self>, path: String, mut request: Request, mut reply: Reply) {
        let (Upstream { client, routes, target, .. }, at) = (&*self.upstream, Instant::now());
        let meaning = routes.understand(&client.suite, &path, &request);
        let Some(turn) = self.arrive(&meaning.act) else { return };
        request.url.insert_str(0, &self.bases[turn % self.bases.len()]);
        for (name, value) in &target.headers {
            request.headers.retain(|(sent, _)| !sent.eq_ignore_ascii_case(name));
            request.headers.push((name.to_ascii_lowercase(), value.clone()));
        }

        let mut struck = self.strike(&meaning.act, false);
        let outcome = match struck {
            Some(Disturbance::Throttled) => Outcome::Answered(own_answer(429, "Too Many Requests")),
            Some(_) => not_sent("the proxy dropped it"),
            None if routes.harms_given(&request.method, &path) => {
                Outcome::Answered(own_answer(403, "retrysafe does not let a client change a given account"))
            }
            None => self.forward(&mut request, &meaning, &mut reply).await,
        };
        let sent = Sent { at, ended: Instant::now(), outcome };
        let (seen, mut deed) = self.read_answer(meaning, &sent.outcome);
        if !reply.is_closed() && sent.outcome.answer().is_some_and(|answer| answer.status < 300) {
            struck = self.strike(&deed.act, true);
        }
        deed.fate = self.deliver(struck, &sent.outcome, &deed.act, reply).await;

        let label = label(&deed, struck, &request.method);
        match &mut deed.act {
            Act::Create(made) => {
                made.key.iter_mut().chain(&mut made.inputs).for_each(|it| client.secrets.mask(it))
            }
            Act::Read { id } => client.secrets.mask(id),
            Act::Input | Act::Other => {}
        }
        let exchange = client.exchange(Purpose::Client { label }, request, sent, seen);
        self.log().entries.push((exchange, deed));
    }

    /// Counts a request in, unless the scenario has had enough.
    fn arrive(&self, act: &Act) -> Option<usize> {
        if self.log().arrived == MAX_REQUESTS {
            self.stop(format!("the client was still sending after {MAX_REQUESTS} requests"));
            return None;
        }
        let mut log = self.log();
        if let Act::Create(creation) = act {
            log.creations.push(creation.clone());
        }
        log.arrived += 1;
        Some(log.arrived - 1)
    }

    /// The disturbance, if it is due now: before the server has the request, or after it has `committed`.
    fn strike(&self, act: &Act, committed: bool) -> Option<Disturbance> {
        let (Act::Create(creation), Some(disturbance)) = (act, self.scenario.conduct.disturbance) else {
            return None;
        };
        let mut log = self.log();
        let is_due = committed != matches!(disturbance, Disturbance::RequestLost | Disturbance::Throttled)
            && match log.struck.as_slice() {
                [] => self.is_aimed_at(creation, &log.creations),
                [first] => disturbance == Disturbance::AnswerLostTwice && first.key == creation.key,
                _ => false,
            };
        log.struck.extend(is_due.then(|| creation.clone()));
        is_due.then_some(disturbance)
    }

    fn is_aimed_at(&self, creation: &Creation, so_far: &[Creation]) -> bool {
        // A deprecated route does not say which party it makes, so its place among the parties must.
        let wanted = match (creation.role, self.scenario.parties_before) {
            (Role::AnyParty, Some(parties)) => parties,
            _ if creation.resource == self.scenario.conduct.aim => self.scenario.spared,
            _ => return false,
        };
        let is_payment = |made: &Creation| made.role == Role::Payment;
        let earlier = so_far.iter().take_while(|made| *made != creation);
        let others =
            earlier.filter(|made| is_payment(made) == is_payment(creation) && made.key != creation.key);
        others.map(|made| &made.key).collect::<std::collections::HashSet<_>>().len() >= wanted
    }

    /// Sends the request within the caps, and keeps the books on what it may have paid.
    async fn forward(&self, request: &mut Request, meaning: &Meaning<'_>, reply: &mut Reply) -> Outcome {
        let Upstream { client, books, .. } = &*self.upstream;
        let mut payment = None;
        if let (Act::Create(made), Some(resource)) = (&meaning.act, meaning.resource)
            && made.role == Role::Payment
        {
            let price = books.price(&client.suite, resource, &made.inputs);
            let reservation = match books.ledger.reserve(&[price]).await {
                Ok(mut reserved) => reserved.remove(0),
                Err(why) => return self.give_up(why),
            };
            payment = Some(Payment { resource, key: made.key.as_deref(), price, reservation });
        }
        let sent = self.send(request, reply).await;
        let outcome = sent.unwrap_or_else(|(Stop::Trouble(why) | Stop::Skip(why))| self.give_up(why));
        if let Some(payment) = payment {
            books.settle(payment, &outcome);
        }
        outcome
    }

    fn give_up(&self, why: String) -> Outcome {
        self.stop(why.clone());
        not_sent(why)
    }

    async fn send(&self, request: &mut Request, reply: &mut Reply) -> Result<Outcome, Stop> {
        let client = &self.upstream.client;
        let mut tries = 0;
        loop {
            tokio::select! {
                biased;
                admitted = client.admit(1) => admitted?,
                () = reply.closed() => return Ok(not_sent("the client hung up while the request waited for its turn")),
            }
            client.authorize(Tenant::Own, request).await?;
            let Ok(Sent { outcome, .. }) = client.unless_halted(client.transport.send(request, false)).await
            else {
                return Ok(Outcome::Unknown { why: "the run ended first".to_owned() });
            };
            // The outcome is returned even so, since the server may have paid.
            if let Err(Stop::Trouble(why) | Stop::Skip(why)) = client.observe(&outcome) {
                self.stop(why);
                return Ok(outcome);
            }
            tries += 1;
            let is_shut_out = match &outcome {
                Outcome::Answered(answer) if answer.status == 429 && tries < THROTTLED_TRIES => continue,
                // A client may well try a read without credentials, to see whether the server is up.
                Outcome::Answered(answer) => answer.is_denied() && request.method != "GET",
                other => matches!(other, Outcome::NotSent { .. }),
            };
            if is_shut_out {
                self.stop(client.explain(Tenant::Own, request, &outcome));
            }
            return Ok(outcome);
        }
    }

    /// The facts in the server's answer. A new record goes into the ledger.
    fn read_answer(&self, Meaning { act, resource, body }: Meaning, outcome: &Outcome) -> (Seen, Deed) {
        let mut deed = Deed { act, fate: Fate::Heard, new: false, replayed: false, void: false };
        let Some((resource, answer)) = resource.zip(outcome.answer().filter(|answer| answer.status < 300))
        else {
            return (Seen::default(), deed);
        };
        let json: Value = serde_json::from_str(&answer.body).unwrap_or_default();
        // A history of statuses has the newest first.
        deed.void = resource.is_void(resource.unwrap(&json)) || resource.is_void(&json[0]);
        if matches!(deed.act, Act::Read { .. }) {
            return (Seen::default(), deed);
        }
        let [new, replayed] =
            [resource.status.is_created(answer.status), resource.status.is_replayed(answer.status)];
        (deed.new, deed.replayed) = (new && !replayed, replayed && !new);
        let id = resource.id_of(resource.unwrap(&json));
        if let Some(id) = id.clone().filter(|_| !deed.replayed) {
            let record = match resource.single_use {
                true => Record { id, fields: body, answer: json },
                false => Record { id, ..Record::default() },
            };
            self.upstream.books.add(&self.upstream.client, resource, record);
        }
        (Seen { id, ..Seen::default() }, deed)
    }

    /// Gives the client the outcome, or the disturbance in its place. Dropping `reply` closes the connection.
    async fn deliver(
        &self,
        struck: Option<Disturbance>,
        outcome: &Outcome,
        act: &Act,
        mut reply: Reply,
    ) -> Fate {
        let bad_gateway = || own_answer(502, "Bad Gateway");
        let answer = match struck {
            None | Some(Disturbance::Throttled) => outcome.answer().cloned().unwrap_or_else(bad_gateway),
            Some(Disturbance::BadGateway) => bad_gateway(),
            Some(Disturbance::Unavailable) => own_answer(503, "Service Unavailable"),
            Some(Disturbance::GatewayTimeout) => own_answer(504, "Gateway Timeout"),
            Some(Disturbance::RequestLost | Disturbance::AnswerLost | Disturbance::AnswerLostTwice) => {
                return Fate::Disturbed;
            }
            Some(Disturbance::AnswerHeld) => {
                let waited =
                    tokio::time::timeout(self.hold, self.over.run_until_cancelled(reply.closed())).await;
                let is_same = |made: &&Creation| matches!(act, Act::Create(held) if held.key == made.key);
                let has_retried = self.log().creations.iter().filter(is_same).count() > 1;
                return if waited.is_ok() || has_retried { Fate::Disturbed } else { Fate::Outwaited };
            }
        };
        match (reply.send(answer), struck) {
            (_, Some(_)) => Fate::Disturbed,
            (Ok(()), None) => Fate::Heard,
            (Err(_), None) => Fate::Missed,
        }
    }
}

fn label(deed: &Deed, struck: Option<Disturbance>, method: &str) -> String {
    let what = match &deed.act {
        Act::Create(creation) => format!("create a {}", creation.resource),
        Act::Input => "take a single-use input".to_owned(),
        Act::Read { .. } => "read the payment".to_owned(),
        Act::Other => if method == "GET" { "read" } else { "write" }.to_owned(),
    };
    let twist = match (struck, deed.fate) {
        (_, Fate::Missed) => "the client had hung up",
        (_, Fate::Outwaited) => "the answer was held, then lost",
        (Some(Disturbance::RequestLost), _) => "the request was lost",
        (Some(Disturbance::AnswerLost | Disturbance::AnswerLostTwice), _) => "the answer was lost",
        (Some(Disturbance::BadGateway), _) => "the client got 502 instead",
        (Some(Disturbance::Unavailable), _) => "the client got 503 instead",
        (Some(Disturbance::GatewayTimeout), _) => "the client got 504 instead",
        (Some(Disturbance::AnswerHeld), _) => "the answer was held until the client gave up",
        (Some(Disturbance::Throttled), _) => "throttled by the proxy",
        (None, _) => return what,
    };
    format!("{what}; {twist}")
}
