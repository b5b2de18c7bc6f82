//! Certificates: a run's report with what it claims, signed; and the checks that a reader makes of one.

mod audit;
mod envelope;
pub mod keys;

use std::collections::HashSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Report, Tenant};
use crate::suite::Suite;
pub use audit::{Audit, audit};
pub use envelope::{Envelope, PAYLOAD_TYPE};

/// What is signed. The report holds the tool's version, the suite's digest, the profile, any filter or
/// baseline, and the masked evidence.
#[derive(Serialize, Deserialize)]
pub struct Statement {
    /// Who or what was checked.
    pub subject: String,
    pub issued: Timestamp,
    /// The names of the optional variables that had a value, which decide the cases of a complete run.
    pub given: Vec<String>,
    /// The clauses that the evidence shows to hold.
    pub covered: Vec<String>,
    /// The others, be they breached or unchecked.
    pub not_covered: Vec<String>,
    pub report: Report,
}

impl Statement {
    pub fn new(subject: Option<String>, suite: &Suite, report: Report) -> Self {
        let given = suite.tenants().flat_map(|tenant| {
            let optional = suite.vars.iter().filter(move |(_, var)| match tenant {
                Tenant::Own => var.optional,
                Tenant::Other => var.per_tenant,
            });
            let given = optional.filter(move |(name, _)| suite.var(tenant, name).is_some());
            given.map(move |(name, _)| suite.var_name(tenant, name))
        });
        let (covered, not_covered) = coverage(&report);
        let subject = subject.or(report.run.client.clone()).unwrap_or_else(|| report.run.targets.join(", "));
        Self { subject, issued: Timestamp::now(), given: given.collect(), covered, not_covered, report }
    }
}

fn coverage(report: &Report) -> (Vec<String>, Vec<String>) {
    let judgements = || report.cases.iter().map(|case| &case.judgement);
    let upheld: HashSet<_> = judgements().flat_map(|judgement| &judgement.upheld).collect();
    let breached: HashSet<_> =
        judgements().flat_map(|it| &it.breaches).map(|breach| &breach.clause).collect();
    report.clauses.keys().cloned().partition(|clause| upheld.contains(clause) && !breached.contains(clause))
}
