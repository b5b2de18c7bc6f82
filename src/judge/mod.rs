//! The model of the contract: reads a finished history, and says what it shows.

mod creates;
mod deactivations;
mod effects;
mod expiry;
mod reads;
mod refusals;
mod state;
#[cfg(test)]
mod tests;

use crate::model::{Finding, History, Judgement, Kind, Report, Terms, Topic, Verdict};
pub use effects::{Balance, balance};
pub use state::is_whole_second;

/// Judges each case of a server's run afresh, in the report's order and without `--strict`.
pub fn judge_report(report: &Report) -> Vec<Judgement> {
    report.cases.iter().map(|case| judge(&case.terms, &case.history)).collect()
}

pub fn judge(terms: &Terms, history: &History) -> Judgement {
    let mut case = Case { terms, history, breaches: vec![], notes: vec![], doubts: vec![], unshown: vec![] };
    creates::judge(&mut case);
    deactivations::judge(&mut case);
    reads::judge(&mut case);
    expiry::judge(&mut case);
    if history.stopped.is_none() && history.skipped.is_none() {
        effects::judge(&mut case);
        case.weigh_evidence();
    }
    case.conclude()
}

/// A history under judgement, and what has been found in it so far.
struct Case<'a> {
    terms: &'a Terms,
    history: &'a History,
    breaches: Vec<Finding>,
    notes: Vec<Finding>,
    /// Why the case cannot pass, although nothing shows a breach.
    doubts: Vec<String>,
    /// Side topics for which this server or these inputs gave no evidence.
    unshown: Vec<Topic>,
}

/// A finding before it has a clause.
struct Difference {
    expected: String,
    actual: String,
    likely: Option<&'static str>,
    exchanges: Vec<usize>,
}

impl Difference {
    fn new(
        expected: impl Into<String>,
        actual: impl Into<String>,
        exchanges: impl IntoIterator<Item = usize>,
    ) -> Self {
        let mut exchanges: Vec<_> = exchanges.into_iter().collect();
        exchanges.sort_unstable();
        exchanges.dedup();
        Self { expected: expected.into(), actual: actual.into(), likely: None, exchanges }
    }

    fn likely(self, cause: impl Into<Option<&'static str>>) -> Self {
        Self { likely: cause.into(), ..self }
    }
}

impl Case<'_> {
    fn focus(&self) -> Option<Topic> {
        self.terms.checks.first().copied()
    }

    fn checks(&self, topic: Topic) -> bool {
        self.terms.checks.contains(&topic)
    }

    fn breach(&mut self, topic: Topic, difference: Difference) {
        self.record(topic, difference, self.terms.advisory.contains(&topic));
    }

    fn note(&mut self, topic: Topic, difference: Difference) {
        self.record(topic, difference, true);
    }

    fn record(&mut self, topic: Topic, difference: Difference, is_note: bool) {
        let clause = [Some(topic), self.focus()]
            .into_iter()
            .flatten()
            .find_map(|topic| self.terms.clauses.get(&topic));
        let finding = Finding {
            kind: Kind::Unstated,
            clause: clause.map_or("open", String::as_str).to_owned(),
            expected: difference.expected,
            actual: difference.actual,
            likely: difference.likely.map(str::to_owned),
            exchanges: difference.exchanges,
        };
        // One fault shows in every round and every replay, and once is enough to read.
        let findings = if is_note { &mut self.notes } else { &mut self.breaches };
        let is_same = |found: &Finding| {
            found.clause == finding.clause
                && found.likely == finding.likely
                && (found.likely.is_some() || found.expected == finding.expected)
        };
        if !findings.iter().any(is_same) {
            findings.push(finding);
        }
    }

    /// A case passes only on exchanges that could have shown its fault.
    fn weigh_evidence(&mut self) {
        use crate::model::Purpose::{Create, Deactivate, Read};
        let exchanges = self.history.exchanges.iter();
        let answered = exchanges.filter(|it| {
            matches!(it.purpose, Create(_) | Deactivate { .. } | Read { .. }) && it.status().is_some()
        });
        let needed = if self.focus() == Some(Topic::Keyless) { 1 } else { 2 };
        if answered.count() < needed {
            self.doubts.push("too few requests were answered to show anything".to_owned());
        }
        let bursts = &self.history.bursts;
        if (!bursts.is_empty() || self.checks(Topic::Concurrent)) && !bursts.iter().any(|burst| burst.counts)
        {
            self.doubts.push(
                "no burst reached the server as a race: each was throttled, refused or answered early"
                    .to_owned(),
            );
        }
    }

    fn conclude(self) -> Judgement {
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
        Judgement { verdict, reason, breaches: self.breaches, notes: self.notes, upheld, counted: vec![] }
    }
}
