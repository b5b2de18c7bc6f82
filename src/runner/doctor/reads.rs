//! The checks that `doctor` makes by reads alone: the connection, the credentials and the given records.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::{Checkup, Finding};
use crate::client::{OutgoingRequest, Stop, diagnose};
use crate::model::{Purpose, Tenant};
use crate::runner::session::Session;
use crate::suite::{Resource, Scope, Template, TotalSpec, decimal};

pub struct Reader<'a> {
    pub session: &'a Session,
    pub checkups: Vec<Checkup>,
}

/// One read that tries the credentials.
struct Probe<'a> {
    path: &'a Template,
    /// The variables to blame for a refusal.
    checks: &'a [String],
    may_be_absent: bool,
}

impl Reader<'_> {
    /// Returns the first tenant's given records, or nothing after a fault that would make all the rest fail too.
    pub async fn check_all(&mut self, cost_of_a_run: Decimal) -> Option<Scope> {
        let client = &self.session.client;
        for replica in 0..client.connection.base_urls.len() {
            if !self.check_credentials(Tenant::Own, replica).await {
                return None;
            }
        }
        let given = self.check_given(Tenant::Own).await;
        for resource in client.suite.resources.values() {
            let has_given_owner =
                resource.witness.owner.as_ref().is_some_and(|it| given.record(it).is_some());
            if let Some(total) = resource.witness.total.as_ref().filter(|_| has_given_owner) {
                let finding = self.runs_left(total, &given, cost_of_a_run).await;
                self.report("limits", finding.unwrap_or_else(|stop| Finding::Problem(stop.reason())));
            }
        }
        if client.suite.has_second_tenant() && self.check_credentials(Tenant::Other, 0).await {
            self.check_given(Tenant::Other).await;
        }
        Some(given)
    }

    fn report(&mut self, subject: impl Into<String>, finding: Finding) {
        self.checkups.push(Checkup { subject: subject.into(), finding });
    }

    async fn check_credentials(&mut self, tenant: Tenant, replica: usize) -> bool {
        let suite = &self.session.client.suite;
        let stated = suite.probes.iter();
        let mut probes: Vec<_> = stated
            .map(|it| Probe { path: &it.path, checks: &it.checks, may_be_absent: it.may_be_absent })
            .collect();
        let root = Template::default();
        if probes.is_empty() {
            let lists = suite.resources.values().filter_map(|resource| resource.witness.list.as_ref());
            let list =
                lists.flat_map(|list| list.path.iter()).find(|it| it.path(&suite.scope(tenant)).is_ok());
            // Without a list, any answer at the root still shows that the connection works.
            probes.push(Probe { path: list.unwrap_or(&root), checks: &[], may_be_absent: list.is_none() });
        }
        for probe in probes {
            if !self.probe(tenant, replica, probe).await {
                return false;
            }
        }
        true
    }

    /// Says whether it is worth going on.
    async fn probe(&mut self, tenant: Tenant, replica: usize, probe: Probe<'_>) -> bool {
        let (session, client) = (self.session, &self.session.client);
        let (scope, mut log) = (client.suite.scope(tenant).with_fake(session.faker.largest()), Vec::new());
        let sent = async {
            let request = client.request(tenant, "GET", probe.path, &scope, replica)?;
            session.send(&mut log, Purpose::Witness, None, OutgoingRequest::new(tenant, request)).await
        };
        let sent = sent.await;
        let Some(last) = log.last().filter(|last| last.outcome.answer().is_some()) else {
            self.report("connection", Finding::Problem(sent.err().map(Stop::reason).unwrap_or_default()));
            return false;
        };
        self.report_connection(replica);

        let checks: Vec<_> = probe.checks.iter().map(|name| client.suite.var_name(tenant, name)).collect();
        let finding = match sent {
            Ok(_) if probe.may_be_absent && checks.is_empty() => {
                Finding::NotTried("the suite has no `probes` and no list to read".to_owned())
            }
            Ok(reply) if probe.may_be_absent && matches!(reply.status, 200..300 | 400 | 404 | 405 | 422) => {
                Finding::Fine("accepted".to_owned())
            }
            Ok(reply) if reply.succeeded() && !reply.json.is_null() => Finding::Fine("accepted".to_owned()),
            _ => Finding::Problem(diagnose(&client.connection, &last.request, &last.outcome, &checks)),
        };
        let may_go_on = !finding.is_problem();
        self.report(if checks.is_empty() { "credentials".to_owned() } else { checks.join(", ") }, finding);
        may_go_on
    }

    /// Once for each replica.
    fn report_connection(&mut self, replica: usize) {
        if self.checkups.iter().filter(|checkup| checkup.subject == "connection").count() > replica {
            return;
        }
        let connection = &self.session.client.connection;
        let base = connection.base(replica);
        let security = match (base.starts_with("https:"), &connection.identity_pem) {
            (false, _) => "without TLS",
            (true, None) => "over TLS, with a trusted certificate",
            (true, Some(_)) => "over TLS, with a trusted certificate and ours",
        };
        self.report("connection", Finding::Fine(format!("{base} answers {security}")));
    }

    /// Stops at the first record that cannot be used, since the later ones belong to it.
    async fn check_given(&mut self, tenant: Tenant) -> Scope {
        let (session, suite) = (self.session, &self.session.client.suite);
        let mut scope = suite.scope(tenant);
        for resource in suite.resources.values() {
            let disposable = resource.disposable.iter().filter(|_| tenant == Tenant::Own);
            for var in resource.given.iter().chain(disposable) {
                let Some(id) = suite.var(tenant, var) else { continue };
                let record = match session.adopt(&mut Vec::new(), resource, tenant, &scope, id).await {
                    Ok(record) => record,
                    Err(stop) => {
                        self.report(suite.var_name(tenant, var), Finding::Problem(stop.reason()));
                        return scope;
                    }
                };
                self.report(suite.var_name(tenant, var), standing(resource, &record.fields));
                if resource.given.as_ref() == Some(var) {
                    scope.set(&resource.name, record);
                }
            }
        }
        scope
    }

    async fn runs_left(&self, total: &TotalSpec, scope: &Scope, cost: Decimal) -> Result<Finding, Stop> {
        let mut log = Vec::new();
        let reply = self.session.get(&mut log, Purpose::Witness, Tenant::Own, &total.path, scope).await?;
        if total.at.first(&reply.json, decimal).is_none() {
            let said = log.last().map(|last| last.outcome.summary()).unwrap_or_default();
            return Ok(Finding::Problem(format!(
                "payouts cannot be counted: the total answered {said}, with no amount at {}",
                total.at.describe()
            )));
        }
        let Some(left) = total.available.all(&reply.json).filter_map(decimal).min() else {
            return Ok(Finding::Fine("the total can be read, but does not say what is left".to_owned()));
        };
        Ok(match left.checked_div(cost).and_then(|runs| runs.floor().to_u64()).unwrap_or(0) {
            0 => Finding::Problem(format!(
                "{left} is left, and a run pays up to {cost}. Wait for the limit to reset, or give another sender."
            )),
            runs => Finding::Fine(format!(
                "{left} is left under the tightest limit: enough for {runs} runs of up to {cost}, without fees"
            )),
        })
    }
}

fn standing(resource: &Resource, record: &serde_json::Value) -> Finding {
    Finding::Fine(match resource.facts(record).active {
        Some(false) => "already inactive, so runs check only that repeating is safe".to_owned(),
        _ => "usable".to_owned(),
    })
}
