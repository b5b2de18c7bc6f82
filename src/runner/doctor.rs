//! Finds out, by reads alone, whether a run could work: the connection, the credentials and the given records.

use std::sync::Arc;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::session::Session;
use super::{Options, Plan};
use crate::client::{Client, OutgoingRequest, Stop, Target, diagnose};
use crate::ledger::Cap;
use crate::model::{Purpose, Tenant};
use crate::suite::{Probe, Resource, Scope, Suite, Template, decimal};

/// One thing that was looked at: what was found, or what is wrong and how to fix it.
pub struct Checkup {
    pub subject: String,
    pub finding: Result<String, String>,
}

/// Stops at the first fault that would make the rest fail too.
pub async fn examine(suite: Arc<Suite>, target: &Target) -> anyhow::Result<Vec<Checkup>> {
    let options = Options::default();
    let plan = Plan::new(&suite, &options, target.pace(&suite))?;
    let nothing = Cap { amount: Decimal::ZERO, is_given: true };
    let session = Session::new(Client::new(suite.clone(), target, u64::MAX)?, options, nothing)?;
    let mut doctor = Doctor { session: &session, target, checkups: Vec::new() };

    // Any answer to this shows the connection to work, for a suite that names no reads of its own.
    let lists = suite
        .resources
        .values()
        .filter_map(|resource| resource.witness.list.as_ref())
        .flat_map(|list| list.path.iter());
    let root = Template::default();
    let fallback = lists.into_iter().find(|path| path.path(&suite.scope(Tenant::Own)).is_ok());
    for turn in 0..target.connection.base_urls.len() {
        let works = match suite.probes.is_empty() {
            true => doctor.probe(Tenant::Own, turn, fallback.unwrap_or(&root), &[], fallback.is_none()).await,
            false => doctor.probes(Tenant::Own, turn, &suite.probes).await,
        };
        if !works {
            return Ok(doctor.checkups);
        }
    }
    for tenant in suite.tenants() {
        if tenant == Tenant::Own || doctor.probes(tenant, 0, &suite.probes).await {
            doctor.given_records(tenant, plan.cost.money).await;
        }
    }
    let finding = match target.guard(&suite) {
        Ok(()) => "allowed".to_owned(),
        Err(why) => format!("not allowed yet: {why}"),
    };
    doctor.checkups.push(Checkup { subject: "writes".to_owned(), finding: Ok(finding) });
    Ok(doctor.checkups)
}

struct Doctor<'a> {
    session: &'a Session,
    target: &'a Target,
    checkups: Vec<Checkup>,
}

impl Doctor<'_> {
    fn report(&mut self, subject: impl Into<String>, finding: Result<String, String>) -> bool {
        let secrets = &self.session.client.secrets;
        let finding = finding.map(|text| secrets.masked(text)).map_err(|text| secrets.masked(text));
        let is_sound = finding.is_ok();
        self.checkups.push(Checkup { subject: subject.into(), finding });
        is_sound
    }

    async fn probes(&mut self, tenant: Tenant, turn: usize, probes: &[Probe]) -> bool {
        for probe in probes {
            if !self.probe(tenant, turn, &probe.path, &probe.checks, probe.may_be_absent).await {
                return false;
            }
        }
        true
    }

    async fn probe(
        &mut self,
        tenant: Tenant,
        turn: usize,
        path: &Template,
        checks: &[String],
        may_be_absent: bool,
    ) -> bool {
        let (session, connection) = (self.session, &self.target.connection);
        let suite = &session.client.suite;
        let checks: Vec<_> = checks.iter().map(|name| suite.var_name(tenant, name)).collect();
        let (scope, mut log) = (suite.scope(tenant).with_fake(session.faker.largest()), Vec::new());
        let sent = async {
            let outgoing =
                OutgoingRequest::new(tenant, session.client.request(tenant, "GET", path, &scope, turn)?);
            session.send(&mut log, Purpose::Witness, None, outgoing).await
        };
        let (sent, base) = (sent.await, connection.base(turn));
        let answered = log.last().filter(|last| last.outcome.answer().is_some());
        let Some(last) = answered else {
            return self.report("connection", Err(sent.err().map(reason).unwrap_or_default()));
        };
        if self.checkups.iter().filter(|checkup| checkup.subject == "connection").count() == turn {
            let security = match (base.starts_with("https:"), &connection.identity_pem) {
                (false, _) => "without TLS",
                (true, None) => "over TLS, with a trusted certificate",
                (true, Some(_)) => "over TLS, with a trusted certificate and ours",
            };
            self.report("connection", Ok(format!("{base} answers {security}")));
        }
        let is_sound = sent.is_ok_and(|reply| match may_be_absent {
            // A suite without probes gets only the connection checked.
            true => matches!(reply.status, 200..300 | 400 | 404 | 405 | 422) || checks.is_empty(),
            false => reply.succeeded() && !reply.json.is_null(),
        });
        let subject = if checks.is_empty() { "credentials".to_owned() } else { checks.join(", ") };
        let finding = match is_sound {
            true if checks.is_empty() && may_be_absent => {
                Ok("not tried: the suite has no `probes` and no list".to_owned())
            }
            true => Ok("accepted".to_owned()),
            false => Err(diagnose(connection, &last.request, &last.outcome, &checks)),
        };
        self.report(subject, finding)
    }

    async fn given_records(&mut self, tenant: Tenant, run_costs: Decimal) {
        let (session, suite) = (self.session, &self.session.client.suite);
        let mut scope = suite.scope(tenant);
        for resource in suite.resources.values() {
            let vars = [&resource.given, if tenant == Tenant::Own { &resource.disposable } else { &None }];
            for (var, id) in vars.into_iter().flatten().filter_map(|var| Some((var, suite.var(tenant, var)?)))
            {
                let adopted = session.adopt(&mut Vec::new(), resource, tenant, &scope, id).await;
                let finding = adopted.as_ref().map(|record| match resource.facts(&record.fields).active {
                    Some(false) => "already inactive, so runs check only that repeating is safe".to_owned(),
                    _ => "usable".to_owned(),
                });
                self.report(suite.var_name(tenant, var), finding.map_err(|stop| reason(stop.clone())));
                match adopted {
                    Ok(record) if Some(var) == resource.given.as_ref() => scope.set(&resource.name, record),
                    Ok(_) => {}
                    Err(_) => return,
                }
            }
        }
        for resource in suite.resources.values().filter(|_| tenant == Tenant::Own) {
            if resource.witness.owner.as_ref().is_some_and(|owner| scope.record(owner).is_some()) {
                let finding = self.runs_left(resource, &scope, run_costs).await;
                self.report("limits", finding.unwrap_or_else(|stop| Err(reason(stop))));
            }
        }
    }

    async fn runs_left(
        &self,
        resource: &Resource,
        scope: &Scope,
        run_costs: Decimal,
    ) -> Result<Result<String, String>, Stop> {
        let Some(total) = &resource.witness.total else {
            return Ok(Ok("the suite names no total".to_owned()));
        };
        let mut log = Vec::new();
        let reply = self.session.get(&mut log, Purpose::Witness, Tenant::Own, &total.path, scope).await?;
        if total.at.first(&reply.json, decimal).is_none() {
            let said = log.last().map(|last| last.outcome.summary()).unwrap_or_default();
            return Ok(Err(format!(
                "payouts cannot be counted: the total answered {said}, with no amount at {}",
                total.at.describe()
            )));
        }
        let Some(left) = total.available.all(&reply.json).filter_map(decimal).min() else {
            return Ok(Ok("the total can be read, but does not say what is left".to_owned()));
        };
        Ok(match left.checked_div(run_costs).and_then(|runs| runs.floor().to_u64()).unwrap_or(0) {
            0 => Err(format!(
                "{left} is left, and a run pays up to {run_costs}. Wait for the limit to reset, or give another sender."
            )),
            runs => Ok(format!(
                "{left} is left under the tightest limit: enough for {runs} runs of up to {run_costs}, fees aside"
            )),
        })
    }
}

fn reason(stop: Stop) -> String {
    let (Stop::Trouble(why) | Stop::Skip(why)) = stop;
    why
}
