//! The side of the proxy that faces the server: credentials, pace, caps, and the record of what is paid.

use super::books::{Books, Payment};
use super::contract::Contract;
use super::price;
use super::routes::{RecognisedRequest, Routes};
use crate::client::{Client, Stop, Target};
use crate::model::{Operation, Outcome, Price, Request, Tenant};
use crate::suite::Resource;

/// The server's own 429s are waited out this often, so that the client meets only the scenario's trouble.
const THROTTLED_TRIES: usize = 4;

/// What the proxies of all scenarios share.
pub struct Upstream {
    pub client: Client,
    pub target: Target,
    pub contract: Contract,
    pub routes: Routes,
    pub books: Books,
}

/// What became of a request, and why the scenario cannot go on after it, if it cannot.
pub type Forwarded = (Outcome, Option<String>);

fn not_sent(why: String) -> Forwarded {
    (Outcome::NotSent { why: why.clone() }, Some(why))
}

impl Upstream {
    /// The server's base URLs without the suite's prefix, and whether the user gave them with it.
    pub fn bases(&self) -> (Vec<String>, bool) {
        let connection = &self.target.connection;
        let given = (0..connection.base_urls.len()).map(|turn| connection.base(turn));
        let bare = given.map(|base| {
            base.strip_suffix(&self.routes.prefix)
                .filter(|rest| !rest.ends_with('/'))
                .unwrap_or(base)
                .to_owned()
        });
        let bare: Vec<_> = bare.collect();
        let had_prefix = bare[0] != connection.base(0);
        (bare, had_prefix)
    }

    /// Sends the request within the caps, unless `hung_up` comes while it waits for its turn.
    pub async fn forward(
        &self,
        request: &Request,
        recognised: &RecognisedRequest<'_>,
        hung_up: impl Future<Output = ()>,
    ) -> Forwarded {
        let mut payment = None;
        if let Some(resource) =
            recognised.resource.filter(|resource| self.may_pay(resource, &recognised.operation))
        {
            let (key, inputs) = match &recognised.operation {
                Operation::Create(creation) => (creation.key.as_deref(), creation.inputs.as_slice()),
                _ => (None, [].as_slice()),
            };
            let price = self.price(resource, inputs, recognised);
            let reservation = match self.books.ledger.reserve(&[price]).await {
                Ok(mut reserved) => reserved.remove(0),
                Err(why) => return not_sent(why),
            };
            payment = Some(Payment { resource, key, price, reservation });
        }
        let sent = self.send(request, hung_up).await;
        let forwarded = sent.unwrap_or_else(|stop| not_sent(stop.reason()));
        if let Some(payment) = payment {
            self.books.settle(payment, &forwarded.0);
        }
        forwarded
    }

    /// Other resources than the one that the clauses are about may move money too.
    fn may_pay(&self, resource: &Resource, operation: &Operation) -> bool {
        let moves_money = resource.money.is_some() || resource.name == self.contract.payment;
        moves_money && !matches!(operation, Operation::Read { .. })
    }

    fn price(&self, payment: &Resource, inputs: &[String], recognised: &RecognisedRequest) -> Price {
        let suite = &self.client.suite;
        if let Some(amount) = price::stated_in_body(payment, &recognised.message) {
            return Price::Known(amount);
        }
        match price::sample_amount(suite, payment) {
            Some(amount) if amount.is_zero() => Price::Free,
            Some(amount) => price::from_body(self.routes.sample_create(payment), amount, &recognised.message),
            None => price::from_inputs(suite, payment, self.books.inputs(inputs)),
        }
    }

    /// An error means that the request did not leave, or was throttled.
    async fn send(&self, request: &Request, hung_up: impl Future<Output = ()>) -> Result<Forwarded, Stop> {
        let client = &self.client;
        let mut hung_up = std::pin::pin!(hung_up);
        let mut tries = 0;
        loop {
            tokio::select! {
                biased;
                admitted = client.admit(1) => admitted?,
                () = &mut hung_up => {
                    let why = "the client closed the connection while the request waited for its turn".to_owned();
                    return Ok((Outcome::NotSent { why }, None));
                }
            }
            // A signer may rewrite the body, and the history is about what the client sent.
            let mut outgoing = request.clone();
            client.authorize(Tenant::Own, &mut outgoing).await?;
            let Ok(sent) = client.unless_halted(client.transport.send(&outgoing, false)).await else {
                return Ok((Outcome::Unknown { why: "the run ended first".to_owned() }, None));
            };
            let outcome = sent.outcome;
            if let Err(Stop::Trouble(why) | Stop::Skip(why)) = client.observe(&outcome) {
                return Ok((outcome, Some(why)));
            }
            tries += 1;
            let is_shut_out = match &outcome {
                Outcome::Answered(answer) if answer.status == 429 && tries < THROTTLED_TRIES => continue,
                // A client may well try a read without credentials, to see whether the server is up.
                Outcome::Answered(answer) => answer.is_denied() && request.method != "GET",
                other => matches!(other, Outcome::NotSent { .. }),
            };
            let why = is_shut_out.then(|| client.explain(Tenant::Own, request, &outcome));
            return Ok((outcome, why));
        }
    }
}
