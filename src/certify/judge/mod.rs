//! The client clauses: reads a finished scenario, and says what it shows.
//!
//! A request does not say which transfer it is for, and transfers may be equal. So the judge counts keys
//! against the records intended, and looks at what the client had heard when each new key appeared.

mod evidence;
mod keys;
mod outcomes;
mod records;

use indexmap::IndexMap;

use crate::model::{Conduct, Disturbance, Ending, Finding, History, Judgement, Verdict};
use crate::suite::Certify;
use records::{Intent, Try};

const KEY: &str = "client.key";
const UNIQUE: &str = "client.unique";
const STABLE: &str = "client.stable";
const SUCCESS: &str = "client.success";
const POLL: &str = "client.poll";
const QUOTE: &str = "client.quote";

/// Each clause's requirement, by its id.
pub fn clauses(certify: &Certify) -> IndexMap<String, String> {
    let texts = &certify.clauses;
    let texts = [&texts.key, &texts.unique, &texts.stable, &texts.success, &texts.poll, &texts.quote];
    [KEY, UNIQUE, STABLE, SUCCESS, POLL, QUOTE]
        .map(str::to_owned)
        .into_iter()
        .zip(texts.map(String::clone))
        .collect()
}

/// The clauses that a scenario sets out to check.
pub fn checked(conduct: &Conduct) -> Vec<String> {
    let clauses: &[&str] = match conduct.disturbance {
        None => &[KEY, UNIQUE, POLL, QUOTE],
        // The retry is the first that the server sees, so it is not answered as a replay.
        Some(Disturbance::RequestLost | Disturbance::Throttled) => &[STABLE, KEY, UNIQUE, POLL, QUOTE],
        Some(_) => &[STABLE, SUCCESS, KEY, UNIQUE, POLL, QUOTE],
    };
    clauses.iter().copied().map(str::to_owned).collect()
}

pub fn judge(history: &History) -> Judgement {
    let conduct = history.conduct.as_deref().filter(|conduct| conduct.deeds.len() == history.exchanges.len());
    let Some(conduct) = conduct else {
        return Judgement::because(Verdict::Inconclusive, "the history does not say what the client did");
    };
    let tries = records::tries(history, conduct);
    let intents = records::intents(&tries);
    let scene = Scene { history, conduct, tries: &tries, intents: &intents };

    let mut breaches = Vec::from_iter(keys::missing(&scene));
    // Without keys, nothing tells a retry from the next transfer.
    if breaches.is_empty() {
        let rekeyed = keys::changed_on_retry(&scene);
        let shared = keys::shared(&scene);
        let misread = outcomes::made_again(&scene).filter(|_| rekeyed.is_none());
        let is_explained = rekeyed.is_some() || shared.is_some() || misread.is_some();
        let misread = misread.or_else(|| outcomes::called_failure(&scene).filter(|_| !is_explained));
        let reused = outcomes::input_reused(&scene).filter(|_| rekeyed.is_none());
        breaches.extend([rekeyed, shared, misread, reused, outcomes::unread(&scene)].into_iter().flatten());
    }
    let notes = evidence::notes(&scene);
    if !breaches.is_empty() {
        return Judgement {
            verdict: Verdict::Fail,
            reason: None,
            breaches,
            notes,
            upheld: vec![],
            counted: vec![],
        };
    }
    match evidence::weigh(&scene) {
        Ok(upheld) => {
            Judgement { verdict: Verdict::Pass, reason: None, breaches, notes, upheld, counted: vec![] }
        }
        Err((verdict, reason)) => Judgement { notes, ..Judgement::because(verdict, reason) },
    }
}

/// A scenario under judgement.
struct Scene<'a> {
    history: &'a History,
    conduct: &'a Conduct,
    tries: &'a [Try<'a>],
    intents: &'a [Intent<'a>],
}

impl Scene<'_> {
    fn succeeded(&self) -> bool {
        self.conduct.ending == Ending::Succeeded
    }

    /// `text`, and then the end of the client's output.
    fn with_output(&self, text: String) -> String {
        match self.conduct.output.as_str() {
            "" => text,
            output => format!("{text}. Its output ends:\n{output}"),
        }
    }
}

/// `advice` says what the client does wrong and what to change.
fn finding(
    clause: &str,
    expected: impl Into<String>,
    actual: String,
    advice: &str,
    shown_by: &[usize],
) -> Finding {
    let mut exchanges = shown_by.to_vec();
    exchanges.sort_unstable();
    let likely = Some(advice.to_owned()).filter(|advice| !advice.is_empty());
    Finding {
        kind: Default::default(),
        clause: clause.to_owned(),
        expected: expected.into(),
        actual,
        likely,
        exchanges,
    }
}
