//! One scenario's traffic: each request is passed on or disturbed, and recorded.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::disturber::{Disturber, InjectedFailure};
use super::message::Message;
use super::observer::{self, Observer};
use super::scenario::Scenario;
use super::upstream::Upstream;
use crate::model::{Answer, ClientRequest, Delivery, Exchange, Operation, Outcome, Purpose, Request};
use crate::transport::Sent;

/// Room for a client that polls without a pause. It ends one that loops, and bounds the evidence kept.
const MAX_REQUESTS: usize = 1000;

type Reply = oneshot::Sender<Answer>;

pub struct Relay {
    upstream: Arc<Upstream>,
    pub scenario: Scenario,
    /// The proxy's own base URL.
    pub url: String,
    /// The server's base URLs, which requests take in turn.
    bases: Vec<String>,
    /// The user's base URL ends in the suite's prefix, so a client may leave that out too.
    implies_prefix: bool,
    log: Mutex<Log>,
    /// The client is to be killed now.
    pub kill_due: CancellationToken,
    pub killed: CancellationToken,
    /// The scenario has ended, or must.
    pub over: CancellationToken,
}

pub struct Log {
    pub arrived: usize,
    pub entries: Vec<(Exchange, ClientRequest)>,
    pub stopped: Option<String>,
    pub disturber: Disturber,
    observer: Observer,
}

impl Log {
    pub fn is_busy(&self) -> bool {
        self.arrived > self.entries.len()
    }
}

impl Relay {
    /// With `own_server`, the scenario's requests go there, and not to the run's target.
    pub fn new(upstream: Arc<Upstream>, scenario: Scenario, url: String, own_server: Option<&str>) -> Self {
        let (bases, implies_prefix) =
            own_server.map_or_else(|| upstream.bases(), |url| (vec![url.to_owned()], false));
        let (disturber, observer) = (Disturber::new(scenario.clone()), Observer::default());
        Self {
            upstream,
            scenario,
            url,
            bases,
            implies_prefix,
            log: Mutex::new(Log { arrived: 0, entries: vec![], stopped: None, disturber, observer }),
            kill_due: CancellationToken::new(),
            killed: CancellationToken::new(),
            over: CancellationToken::new(),
        }
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().expect("no panic holds this lock")
    }

    /// Ends the scenario without a verdict on the client. The first reason stands.
    pub fn stop(&self, why: String) {
        self.log().stopped.get_or_insert(self.upstream.client.secrets.masked(why));
        self.over.cancel();
    }

    /// The request's URL is the path and the query that the client asked for.
    pub async fn pass_on(self: Arc<Self>, mut request: Request, mut reply: Reply) {
        let (upstream, at) = (&*self.upstream, Instant::now());
        let Some(turn) = self.next_request_number() else { return };
        request.url = self.path_on_server(&request.url);
        let payment_ids = self.log().observer.payment_ids();
        let recognised =
            upstream.routes.recognise(&upstream.client.suite, Message::of(&request), &payment_ids);
        request.url.insert_str(0, &self.bases[turn % self.bases.len()]);
        for (name, value) in &upstream.target.headers {
            request.headers.retain(|(sent, _)| !sent.eq_ignore_ascii_case(name));
            request.headers.push((name.to_ascii_lowercase(), value.clone()));
        }

        let mut failure = match &recognised.operation {
            Operation::Create(creation) => self.log().disturber.on_request(creation, at),
            _ => None,
        };
        let was_kept_back = failure.is_some();
        let outcome = if let Some(failure) = failure {
            let dropped = || Outcome::NotSent { why: "the proxy dropped it".to_owned() };
            self.answer_for(failure).map_or_else(dropped, Outcome::Answered)
        } else if upstream.routes.harms_given(&recognised.message) {
            Outcome::Answered(
                upstream.contract.error(403, "retrysafe does not let a client change a given account"),
            )
        } else {
            let (outcome, stopped) = upstream.forward(&request, &recognised, reply.closed()).await;
            if let Some(why) = stopped {
                self.stop(why);
            }
            outcome
        };
        let sent = Sent { at, ended: Instant::now(), outcome };

        let (mut observed, seen) = self.log().observer.observe(upstream, recognised, &sent.outcome);
        match &observed.operation {
            _ if was_kept_back || reply.is_closed() => {}
            Operation::Create(creation) if sent.outcome.succeeded() => {
                failure = self.log().disturber.on_success(creation, sent.ended);
            }
            // A route such as `/transactions/schema` has the form of a read too.
            Operation::Read { id } if payment_ids.iter().any(|known| known.eq_ignore_ascii_case(id)) => {
                failure = self.log().disturber.on_read(id, sent.ended);
            }
            _ => {}
        }
        observed.delivery = match failure {
            Some(failure) => self.fail(failure, reply).await,
            None => self.deliver(&sent.outcome, reply),
        };

        let label = label(&observed, failure, was_kept_back, &request.method);
        observer::mask(&upstream.client, &mut observed);
        let exchange = upstream.client.exchange(Purpose::Client { label }, request, sent, seen);
        self.log().entries.push((exchange, observed));
    }

    /// The request's place among the scenario's, unless there have been too many.
    fn next_request_number(&self) -> Option<usize> {
        let mut log = self.log();
        if log.arrived == MAX_REQUESTS {
            drop(log);
            self.stop(format!("the client was still sending after {MAX_REQUESTS} requests"));
            return None;
        }
        log.arrived += 1;
        Some(log.arrived - 1)
    }

    fn path_on_server(&self, asked: &str) -> String {
        let routes = &self.upstream.routes;
        let (path, query) = asked.split_at(asked.find('?').unwrap_or(asked.len()));
        let path = if routes.has_trailing_slash { path } else { path.trim_end_matches('/') };
        let has_prefix =
            path.strip_prefix(&routes.prefix).is_some_and(|it| it.is_empty() || it.starts_with('/'));
        let prefix = if self.implies_prefix && !has_prefix { routes.prefix.as_str() } else { "" };
        [prefix, path, query].concat()
    }

    fn answer_for(&self, failure: InjectedFailure) -> Option<Answer> {
        let (InjectedFailure::Status(status) | InjectedFailure::ComeBack(status)) = failure else {
            return None;
        };
        let message = match failure {
            InjectedFailure::ComeBack(status) if status != 429 => {
                "A request with this key is still in progress"
            }
            _ => http::StatusCode::from_u16(status).ok()?.canonical_reason()?,
        };
        let mut answer = self.upstream.contract.error(status, message);
        if matches!(failure, InjectedFailure::ComeBack(_)) && answer.header("retry-after").is_none() {
            answer.headers.push(("retry-after".to_owned(), "1".to_owned()));
        }
        Some(answer)
    }

    fn deliver(&self, outcome: &Outcome, reply: Reply) -> Delivery {
        let mut answer =
            outcome.answer().cloned().unwrap_or_else(|| self.upstream.contract.error(502, "Bad Gateway"));
        // A client that follows a link must stay behind the proxy.
        for (_, link) in answer.headers.iter_mut().filter(|(name, _)| name == "location") {
            let below_base = self.bases.iter().find_map(|base| link.strip_prefix(base));
            if let Some(path) = below_base.filter(|path| path.starts_with('/')) {
                *link = format!("{}{path}", self.url);
            }
        }
        if reply.send(answer).is_ok() { Delivery::Delivered } else { Delivery::Missed }
    }

    /// Dropping `reply` closes the connection.
    async fn fail(&self, failure: InjectedFailure, mut reply: Reply) -> Delivery {
        if let Some(answer) = self.answer_for(failure) {
            let _ = reply.send(answer);
        } else if failure == InjectedFailure::Hold {
            let given_up = self.over.run_until_cancelled(reply.closed());
            let has_given_up = tokio::time::timeout(self.scenario.limit(), given_up).await.is_ok();
            if !has_given_up && !self.log().disturber.was_retried() {
                return Delivery::HeldToTheEnd;
            }
        } else if failure == InjectedFailure::Kill {
            // The connection stays open meanwhile, or the client could react to its closing.
            self.kill_due.cancel();
            self.over.run_until_cancelled(self.killed.cancelled()).await;
        }
        Delivery::Disturbed
    }
}

fn label(
    request: &ClientRequest,
    failure: Option<InjectedFailure>,
    was_kept_back: bool,
    method: &str,
) -> String {
    let what = match &request.operation {
        Operation::Create(creation) => format!("create the {}", creation.resource),
        Operation::Input => "take a single-use input".to_owned(),
        Operation::Read { .. } => "read the payment".to_owned(),
        Operation::Other => if method == "GET" { "read" } else { "write" }.to_owned(),
    };
    let what_happened = match (request.delivery, failure) {
        (Delivery::Missed, _) => "the client had closed the connection".to_owned(),
        (Delivery::HeldToTheEnd, _) => "the answer was delayed, then lost".to_owned(),
        (_, None) => return what,
        (_, Some(InjectedFailure::Close)) if was_kept_back => "the request was lost".to_owned(),
        (_, Some(InjectedFailure::Close)) => "the answer was lost".to_owned(),
        (_, Some(InjectedFailure::Status(status))) if !was_kept_back => {
            format!("the client got {status} instead")
        }
        (_, Some(InjectedFailure::Status(_) | InjectedFailure::ComeBack(_))) => {
            "answered by the proxy".to_owned()
        }
        (_, Some(InjectedFailure::Hold)) => "the answer was delayed until the client gave up".to_owned(),
        (_, Some(InjectedFailure::Kill)) if was_kept_back => {
            "the client was killed before the server had it".to_owned()
        }
        (_, Some(InjectedFailure::Kill)) => "the client was killed before it had the answer".to_owned(),
    };
    format!("{what}; {what_happened}")
}
