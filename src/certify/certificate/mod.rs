//! Certificates: a run's report with what it claims, signed; and the checks that a reader makes of one.

mod audit;
mod coverage;
mod envelope;
pub mod keys;
mod reference;
mod strictness;
mod summary;
mod terms;

use anyhow::{Context, ensure};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{FORMAT, Report, Tenant};
use crate::report::stored;
use crate::suite::Suite;
pub use audit::{Audit, Requirements, audit};
use coverage::Coverage;
pub use envelope::{Envelope, PAYLOAD_TYPE};
use strictness::Strictness;
pub use summary::Summary;

/// What is signed. The report holds the tool's version, the suite's digest, the profile, any filter or
/// baseline, and the masked evidence.
#[derive(Serialize, Deserialize)]
pub struct Statement<R = Report> {
    #[serde(flatten)]
    pub claims: Claims,
    pub report: R,
}

#[derive(Serialize, Deserialize)]
pub struct Claims {
    /// Who or what was checked.
    pub subject: String,
    pub issued: Timestamp,
    /// The commit or the digest of what was checked, as the signer gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact: Option<String>,
    /// Text that the verifier chose, which shows that the certificate was made after that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub challenge: Option<String>,
    /// The names of the optional variables that had a value, which decide the cases of a complete run.
    pub given: Vec<String>,
    #[serde(default, rename = "outline")]
    strictness: Strictness,
    #[serde(flatten)]
    coverage: Coverage,
}

/// What the signer says of the run.
pub struct Labels {
    pub subject: Option<String>,
    pub artifact: Option<String>,
    pub challenge: Option<String>,
}

impl Statement {
    pub fn new(Labels { subject, artifact, challenge }: Labels, suite: &Suite, report: Report) -> Self {
        let given = suite.tenants().flat_map(|tenant| {
            let optional = suite.vars.iter().filter(move |(_, var)| match tenant {
                Tenant::Own => var.optional,
                Tenant::Other => var.per_tenant,
            });
            let given = optional.filter(move |(name, _)| suite.var(tenant, name).is_some());
            given.map(move |(name, _)| suite.var_name(tenant, name))
        });
        let claims = Claims {
            subject: subject.or(report.run.client.clone()).unwrap_or_else(|| report.run.targets.join(", ")),
            issued: Timestamp::now(),
            artifact,
            challenge,
            given: given.collect(),
            strictness: Strictness::of(suite),
            coverage: Coverage::of(&report),
        };
        Self { claims, report }
    }

    /// A signed payload, with a report of this format or an earlier one.
    pub fn parse(payload_type: &str, payload: &[u8]) -> anyhow::Result<Self> {
        ensure!(payload_type == PAYLOAD_TYPE, "its payload is of type {payload_type}, not {PAYLOAD_TYPE}");
        if let Ok(statement) = serde_json::from_slice::<Self>(payload)
            && statement.report.format == FORMAT
        {
            return Ok(statement);
        }
        let Statement { claims, report } = serde_json::from_slice::<Statement<serde_json::Value>>(payload)
            .context("its payload is not a retrysafe statement")?;
        let format = &report["format"];
        ensure!(
            format.as_u64().is_some_and(|format| (1..=FORMAT.into()).contains(&format)),
            "its report has format {format}, and this retrysafe reads up to format {FORMAT}"
        );
        Ok(Self { claims, report: stored::from_json(report).context("its report cannot be read")? })
    }
}

fn has_crash_scenarios(report: &Report) -> bool {
    report.cases.iter().flat_map(|case| &case.history.conduct).any(|conduct| conduct.has_crash())
}

/// The names, by what is to be said of them.
type Grouped = IndexMap<String, Vec<String>>;

/// Enough names to see what kind of case is meant.
const NAMED: usize = 5;

fn listed(what: &str, names: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let names = crate::report::some_of(names, NAMED);
    (!names.is_empty()).then(|| format!("{what}: {}", names.join(", ")))
}
