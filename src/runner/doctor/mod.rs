//! Finds out whether a run could work: by reads, and if asked, by making one record of each kind.

mod reads;
mod samples;

use std::sync::Arc;

use rust_decimal::Decimal;

use super::session::Session;
use super::{Options, Plan, closing, interrupted, open_session, oversee};
use crate::client::{Client, Stop, Target};
use crate::ledger::Cap;
use crate::suite::{Fixes, Scope, Suite};
use reads::Reader;
use samples::Sampler;

/// What `doctor` may send.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadOnly,
    /// It also makes records, within the caps that a run would have.
    Create,
}

pub struct Checkup {
    pub subject: String,
    pub finding: Finding,
}

pub enum Finding {
    Fine(String),
    /// What is wrong, and how to fix it.
    Problem(String),
    NotTried(String),
}

#[derive(Default)]
pub struct Examination {
    pub checkups: Vec<Checkup>,
    pub fixes: Fixes,
}

impl Finding {
    pub fn is_problem(&self) -> bool {
        matches!(self, Self::Problem(_))
    }
}

/// An error means that nothing was sent.
pub async fn examine(
    suite: Arc<Suite>,
    target: &Target,
    options: Options,
    access: Access,
) -> anyhow::Result<Examination> {
    let cost = Plan::new(&suite, &options, target.pace(&suite))?.cost;
    let session = match access {
        Access::Create => open_session(suite.clone(), target, options, cost)?,
        Access::ReadOnly => {
            let nothing = Cap { amount: Decimal::ZERO, is_given: true };
            Session::new(Client::new(suite.clone(), target, u64::MAX)?, options, nothing)?
        }
    };
    let work = async {
        let mut reader = Reader { session: &session, checkups: Vec::new() };
        let given = reader.check_all(cost.money).await;
        let mut found = Examination { checkups: reader.checkups, ..Examination::default() };
        match (given, access) {
            (Some(given), Access::Create) => found.make_samples(&session, given).await,
            (Some(_), Access::ReadOnly) => {
                found.add("writes", writes(target, &suite));
                found.bodies_not_tried(&suite, "`doctor --create` makes one record of each kind");
            }
            (None, _) => found.bodies_not_tried(&suite, "Fix the problem above first"),
        }
        found
    };
    let (mut found, _) = oversee(&session.client, work, interrupted(), &|_| {}).await;
    for checkup in &mut found.checkups {
        let (Finding::Fine(text) | Finding::Problem(text) | Finding::NotTried(text)) = &mut checkup.finding;
        session.client.secrets.mask(text);
    }
    Ok(found)
}

fn writes(target: &Target, suite: &Suite) -> Finding {
    Finding::Fine(match target.guard(suite) {
        Ok(()) => "allowed".to_owned(),
        Err(why) => format!("not allowed yet: {why}"),
    })
}

impl Examination {
    fn add(&mut self, subject: &str, finding: Finding) {
        self.checkups.push(Checkup { subject: subject.to_owned(), finding });
    }

    fn bodies_not_tried(&mut self, suite: &Suite, advice: &str) {
        let kinds = Vec::from_iter(suite.resources.keys().map(|name| &**name)).join(", ");
        self.add("bodies", Finding::NotTried(format!("no request was sent to create: {kinds}. {advice}.")));
    }

    async fn make_samples(&mut self, session: &Session, given: Scope) {
        let mut sampler = Sampler::new(session, given);
        let ended = session.client.unless_abandoned(async {
            sampler.make_all().await;
            Ok(())
        });
        let halt = ended.await.err().map(Stop::reason).or(session.client.halt_reason().cloned());
        closing::clean_up(session).await;
        for (resource, finding) in sampler.findings {
            self.add(&resource, finding);
        }
        if let Some(why) = halt {
            self.add("stopped", Finding::Problem(why));
        }
        self.fixes = sampler.fixes;
        self.account_for_records(session);
    }

    /// `doctor` writes no report, so the ids of what it leaves behind must be on the terminal.
    fn account_for_records(&mut self, session: &Session) {
        let (cleaned, left): (Vec<_>, Vec<_>) =
            session.client.created(&session.ledger).into_iter().partition(|record| record.cleaned);
        let paid = match session.ledger.unpriced() {
            0 => format!("paid at most {}, without fees", session.ledger.spent()),
            writes => format!("{writes} may have paid an unknown amount"),
        };
        let counts = format!(
            "{} made, {} of them cancelled or deactivated",
            cleaned.len() + left.len(),
            cleaned.len()
        );
        self.add("records", Finding::Fine(format!("{counts}; {paid}")));
        for record in left {
            self.add("left", Finding::Fine(format!("{} {}", record.resource, record.id)));
        }
    }
}
