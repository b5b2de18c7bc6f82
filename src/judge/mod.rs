//! The model of the contract. It reads histories and counts, says what they show, and does no I/O.

mod causes;
mod changes;
mod creates;
mod deactivations;
pub mod effects;
mod errors;
pub mod expect;
mod expiry;
pub mod failures;
pub mod intents;
pub mod next;
pub mod proof;
mod reads;
mod refusals;
mod state;
#[cfg(test)]
mod tests;

use crate::model::{Excess, Finding, History, Judgement, Kind, Purpose, Report, Terms, Topic, Verdict};
pub use causes::Cause;
pub use changes::Untouched;
use effects::Effects;
pub use expiry::{Expiry, expiry_of};
use intents::Intents;
pub use refusals::EXPIRY_ROUNDING_US;
pub use state::same;

/// Judges each case of a server's run afresh, in the report's order and without `--strict`.
pub fn judge_report(report: &Report) -> Vec<Judgement> {
    let mut effects: std::collections::HashMap<_, _> =
        report.counts.iter().flat_map(effects::by_case).collect();
    let judged = report.cases.iter().map(|case| {
        judge_with_effects(&case.terms, &case.history, effects.remove(case.name.as_str()).as_ref())
    });
    judged.collect()
}

/// Judges the answers alone, as if nothing had been counted.
pub fn judge(terms: &Terms, history: &History) -> Judgement {
    judge_with_effects(terms, history, None)
}

pub fn judge_with_effects(terms: &Terms, history: &History, effects: Option<&Effects>) -> Judgement {
    if let Some(exploration) = &history.backend {
        return failures::judge(exploration, history, &terms.status);
    }
    let intents = intents::intents(terms, history);
    let mut case = Case::examine(terms, history, &intents);
    changes::judge(&mut case);
    // The closing case has no steps of its own.
    if !history.plan.is_empty() || effects.is_none() {
        proof::judge(&mut case, &intents);
    }
    case.add_effects(effects, &intents);
    case.conclude(effects)
}

/// A history under judgement, and what has been found in it so far.
struct Case<'a> {
    terms: &'a Terms,
    history: &'a History,
    breaches: Vec<Finding>,
    notes: Vec<Finding>,
    changes: Vec<changes::Change>,
    /// Why the case cannot pass, although nothing shows a breach.
    doubts: Vec<String>,
    /// Topics for which this server or these inputs gave no evidence.
    unshown: Vec<Topic>,
    /// The answers cannot tell a replay from a new record.
    needs_count: bool,
}

/// A finding before it has a clause.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub kind: Kind,
    expected: String,
    actual: String,
    likely: Option<Cause>,
    excess: Option<Excess>,
    exchanges: Vec<usize>,
}

impl Difference {
    fn new(
        kind: Kind,
        expected: impl Into<String>,
        actual: impl Into<String>,
        exchanges: impl IntoIterator<Item = usize>,
    ) -> Self {
        let mut exchanges: Vec<_> = exchanges.into_iter().collect();
        exchanges.sort_unstable();
        exchanges.dedup();
        Self { kind, expected: expected.into(), actual: actual.into(), likely: None, excess: None, exchanges }
    }

    fn likely(self, cause: impl Into<Option<Cause>>) -> Self {
        Self { likely: cause.into(), ..self }
    }

    fn excess(self, excess: Excess) -> Self {
        Self { excess: Some(excess), ..self }
    }
}

impl<'a> Case<'a> {
    /// Finds what each answer shows by itself.
    fn examine(terms: &'a Terms, history: &'a History, intents: &Intents<'a>) -> Self {
        let mut case = Self {
            terms,
            history,
            breaches: vec![],
            notes: vec![],
            changes: vec![],
            doubts: vec![],
            unshown: vec![],
            needs_count: false,
        };
        creates::judge(&mut case, intents);
        errors::judge(&mut case, intents);
        deactivations::judge(&mut case);
        reads::judge(&mut case, intents);
        expiry::judge(&mut case);
        case
    }

    fn doubt(&mut self, why: impl Into<String>) {
        self.doubts.push(why.into());
    }

    fn breach(&mut self, topic: Topic, difference: Difference) {
        self.record(topic, difference, self.terms.advisory.contains(&topic));
    }

    fn note(&mut self, topic: Topic, difference: Difference) {
        self.record(topic, difference, true);
    }

    fn record(&mut self, topic: Topic, difference: Difference, is_note: bool) {
        let mut topics = [topic].into_iter().chain(self.terms.focus());
        let clause = topics.find_map(|topic| self.terms.clauses.get(&topic));
        let finding = Finding {
            clause: clause.map_or("open", String::as_str).to_owned(),
            kind: difference.kind,
            expected: difference.expected,
            actual: difference.actual,
            likely: difference.likely.map(|cause| cause.likely.to_owned()),
            fix: difference.likely.map(|cause| cause.fix.to_owned()),
            excess: difference.excess,
            exchanges: difference.exchanges,
        };
        // One fault shows in every round and every replay, and once is enough to read.
        let findings = if is_note { &mut self.notes } else { &mut self.breaches };
        let is_same = |found: &Finding| {
            (&found.clause, found.kind, &found.likely) == (&finding.clause, finding.kind, &finding.likely)
        };
        if !findings.iter().any(is_same) {
            findings.push(finding);
        }
    }

    fn add_effects(&mut self, effects: Option<&Effects>, intents: &Intents) {
        let (terms, history) = (self.terms, self.history);
        if !terms.checks.contains(&Topic::Effect) {
            if self.needs_count {
                self.doubt(
                    "the answers cannot tell a replay from a new record. If they hold an id of the server's \
                     making, set id_path (`id` in a suite file); or count the effects with --count or list_path \
                     (`witness.list`)",
                );
            }
        } else {
            let uncounted = effects.is_none().then(|| "the effects were not counted".to_owned());
            self.doubts.extend(effects.iter().flat_map(|effects| effects.doubts.clone()).chain(uncounted));
        }
        let Some(effects) = effects else { return };
        let is_retried = |intent: &intents::Intent| {
            intent.tries.iter().filter(|one| !one.attempt.call.body.is_invalid()).count() > 1
        };
        let has_retries = intents.is_empty() || intents.values().any(is_retried);
        if !has_retries {
            self.unshown.push(Topic::Effect);
        }
        let evidence =
            history.numbered().filter(|(_, it)| matches!(it.purpose, Purpose::Create(_) | Purpose::Witness));
        let exchanges: Vec<_> = evidence.map(|(number, _)| number).collect();
        let focus = terms.focus().unwrap_or(Topic::Effect);
        // Two ids for one key explain a second payout better than a count can.
        let is_explained = self.breaches.iter().any(|breach| breach.kind == Kind::SecondRecord);
        for difference in &effects.differences {
            let (topic, cause) = match difference.kind {
                _ if terms.is_any_api() => (Topic::Effect, None),
                Kind::MissingEffect => (focus, None),
                _ if effects.is_without_retry => (Topic::New, Some(causes::FIRST_REQUEST_PAYS_TWICE)),
                _ if has_retries => (Topic::Effect, None),
                _ if focus == Topic::Read => (focus, Some(causes::READ_PAYS)),
                _ => (focus, Some(causes::EFFECT_WITHOUT_RECORD)),
            };
            let likely =
                cause.or(difference.likely.filter(|_| !(is_explained && difference.kind.is_duplicate())));
            self.breach(topic, Difference { exchanges: exchanges.clone(), likely, ..difference.clone() });
        }
    }

    fn conclude(self, effects: Option<&Effects>) -> Judgement {
        let stopped = self.history.stopped.iter().chain(&self.doubts).next();
        let (verdict, reason) = match (self.breaches.is_empty(), &self.history.skipped, stopped) {
            (false, _, _) => (Verdict::Fail, None),
            (true, Some(why), _) => (Verdict::Skipped, Some(why.clone())),
            (true, None, Some(why)) => (Verdict::Inconclusive, Some(why.clone())),
            (true, None, None) => (Verdict::Pass, None),
        };
        let shown = self
            .terms
            .checks
            .iter()
            .filter(|topic| verdict == Verdict::Pass && !self.unshown.contains(topic));
        let upheld = shown.filter_map(|topic| self.terms.clauses.get(topic)).cloned().collect();
        let counted = effects.map(|effects| effects.counted.clone()).unwrap_or_default();
        Judgement { verdict, reason, breaches: self.breaches, notes: self.notes, upheld, counted }
    }
}
