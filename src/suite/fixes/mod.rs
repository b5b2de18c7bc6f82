//! Turns a server's refusals of bodies into the lines of a suite file. No I/O.

mod complaints;
mod fields;
mod file;
mod refusal;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::patch::{self, OMIT};
use super::{Resource, Revision, Suite};
use crate::model::{Body, Exchange, Key, Purpose, Report, Verdict};
use complaints::Complaint;
use fields::Field;
use refusal::Refused;
pub use values::PLACEHOLDER;

const AMOUNT: &str = "amount";
const CORRIDOR: &str = "corridor";

/// What to change in a suite, as far as the refusals so far tell.
#[derive(Default)]
pub struct Fixes {
    vars: IndexMap<&'static str, Line>,
    bodies: IndexMap<Arc<str>, BodyFixes>,
    refused_corridors: IndexSet<String>,
}

#[derive(Default)]
struct BodyFixes {
    /// A patch replaces a list whole, so no field here leads into one.
    lines: IndexMap<Field, Line>,
    /// What the last refusal said that no line answers.
    unanswered: Vec<String>,
}

struct Line {
    value: Value,
    /// The server's words.
    reason: String,
    /// Whether `doctor` may send it without the user's having seen it.
    may_try: bool,
    /// It changes data that the corridor chose, and so is wrong for another corridor.
    is_corridor_data: bool,
}

impl Fixes {
    /// For each resource whose plain create the run saw refused, and never accepted.
    pub fn after_run(suite: &Suite, report: &Report) -> Self {
        let (mut refused, mut accepted) = (IndexMap::new(), IndexSet::new());
        for case in &report.cases {
            for exchange in &case.history.exchanges {
                let Some(resource) = plainly_created(&case.resource, exchange) else { continue };
                if exchange.succeeded() {
                    accepted.insert(resource);
                } else if case.judgement.verdict == Verdict::Inconclusive && is_refusal(exchange) {
                    refused.entry(resource).or_insert(exchange);
                }
            }
        }
        let mut fixes = Self::default();
        for resource in suite.resources.values().filter(|resource| !accepted.contains(&*resource.name)) {
            if let Some(exchange) = refused.get(&*resource.name) {
                fixes.learn(suite, resource, exchange);
            }
        }
        fixes
    }

    pub fn is_empty(&self) -> bool {
        self.vars.is_empty() && self.bodies.values().all(BodyFixes::is_empty)
    }

    /// Takes in the answer to a create of `resource`, if it refuses the body.
    pub fn learn(&mut self, suite: &Suite, resource: &Resource, exchange: &Exchange) {
        let Some(answer) = exchange.outcome.answer().filter(|_| is_refusal(exchange)) else { return };
        let holds_secret = ["[secret", "%5Bsecret"].iter().any(|mark| exchange.request.body.contains(mark));
        let refused = Refused { suite, resource, body: resource.body.as_written(), holds_secret };
        let complaints = complaints::read(if answer.is_page() { "" } else { &answer.body }, &refused.body);
        let names_a_field = complaints.iter().any(|complaint| !complaint.field.is_empty());
        let (mut unanswered, mut has_answered) = (Vec::new(), false);
        for complaint in &complaints {
            let is_answered = self.learn_from(&refused, complaint);
            has_answered |= is_answered;
            // Beside errors about fields, the others are headings such as "Validation failed".
            if !is_answered && (!complaint.field.is_empty() || !names_a_field) {
                unanswered.push(complaint.reason());
            }
        }
        if complaints.is_empty() {
            unanswered.push(format!("{}, with no reason", answer.status));
        }
        // A 403 may have many causes. And where a record can be given, that is the advice which the user has had.
        let is_about_body = answer.status != 403 && (names_a_field || !resource.may_need_a_browser());
        if !is_about_body || (has_answered && !names_a_field) {
            unanswered.clear();
        }
        self.bodies.entry(resource.name.clone()).or_default().unanswered = unanswered;
    }

    /// The server has now accepted the body.
    pub fn accepted(&mut self, resource: &Resource) {
        if let Some(body) = self.bodies.get_mut(&resource.name) {
            body.unanswered.clear();
        }
    }

    /// The part that is safe to send before the user has seen it.
    pub fn to_try(&self) -> Revision {
        let vars = self.vars.iter().filter(|(_, line)| line.may_try);
        let vars = vars.filter_map(|(name, line)| Some(((*name).to_owned(), super::text(&line.value)?)));
        let mut resources = json!({});
        for (name, body) in self.bodies.iter() {
            for (field, line) in body.lines.iter().filter(|(_, line)| line.may_try) {
                fields::set(&mut resources[&**name]["patch"], field, line.value.clone());
            }
        }
        Revision { vars: vars.collect(), layer: json!({ "resources": resources }) }
    }

    /// Says whether a line now answers the complaint.
    fn learn_from(&mut self, refused: &Refused, complaint: &Complaint) -> bool {
        if let Some(amount) = refused.higher_amount(complaint) {
            self.set_variable(AMOUNT, amount, refused, complaint);
            return true;
        }
        let asked_for = refused.corridor_with_such_data(complaint);
        if asked_for.is_some() || refused.rejects_corridor(complaint) {
            return self.change_corridor(asked_for, refused, complaint);
        }
        self.change_field(refused, complaint).is_some()
    }

    fn set_variable(&mut self, name: &'static str, value: String, refused: &Refused, complaint: &Complaint) {
        let reason = format!("{}, {}", refused.resource.name, complaint.reason());
        let may_try = value != PLACEHOLDER;
        self.vars.insert(name, Line { value: value.into(), reason, may_try, is_corridor_data: false });
    }

    /// Chooses the corridor that the server asks for, or else one that it has not refused yet.
    fn change_corridor(&mut self, asked_for: Option<&str>, refused: &Refused, complaint: &Complaint) -> bool {
        self.refused_corridors.extend(refused.corridor().map(str::to_owned));
        self.bodies.values_mut().for_each(|body| body.lines.retain(|_, line| !line.is_corridor_data));
        let all = refused.suite.choices.get(CORRIDOR).into_iter().flatten();
        let left: Vec<_> = all.filter(|it| !self.refused_corridors.contains(*it)).cloned().collect();
        let is_named = |it: &&String| asked_for == Some(it) || values::names_country(&complaint.text, it);
        if let Some(named) = left.iter().find(is_named) {
            self.set_variable(CORRIDOR, named.clone(), refused, complaint);
        } else if left.is_empty() {
            self.vars.shift_remove(CORRIDOR);
        } else if !self.has_left_corridor(refused) {
            self.set_variable(CORRIDOR, left[0].clone(), refused, complaint);
            self.vars[CORRIDOR].reason += &format!(" (it names no other; the suite has {})", left.join(", "));
        }
        !left.is_empty()
    }

    /// Whether another refusal has already led away from the corridor that this body was for.
    fn has_left_corridor(&self, refused: &Refused) -> bool {
        self.vars.get(CORRIDOR).is_some_and(|line| line.value.as_str() != refused.corridor())
    }

    fn change_field(&mut self, refused: &Refused, complaint: &Complaint) -> Option<()> {
        let (field, value) = refused.new_value(complaint)?;
        let to_list =
            (1..field.len()).find(|steps| refused.at(&field[..*steps]).is_some_and(Value::is_array));
        let (outer, in_list) = field.split_at(to_list.unwrap_or(field.len()));
        let is_corridor_data =
            refused.suite.chosen_values(CORRIDOR, refused.resource, outer).next().is_some();
        if is_corridor_data && self.has_left_corridor(refused) {
            return Some(());
        }
        let lines = &mut self.bodies.entry(refused.resource.name.clone()).or_default().lines;
        let has_closer_line = lines.keys().any(|known| known.len() > outer.len() && known.starts_with(outer));
        if has_closer_line {
            return Some(());
        }
        let (earlier, is_new) = (lines.get(outer), refused.at(&field).is_none());
        if value == PLACEHOLDER && earlier.is_some_and(|line| line.value == value) {
            // If the placeholder was sent, the user should see what the server said of it.
            return is_new.then_some(());
        }
        let is_users = !is_new && (earlier.is_none_or(|line| !line.may_try) || !in_list.is_empty());
        let may_try = refused.keeps_price(&field, &value, is_users) && (is_new || value != PLACEHOLDER);
        let mut line = Line { value, reason: complaint.reason(), may_try, is_corridor_data };
        if !in_list.is_empty() {
            let list = earlier.map(|line| &line.value).or(refused.at(outer));
            line.value = with_item_changed(list.filter(|_| !refused.holds_secret)?, in_list, line.value)?;
            line.may_try &= earlier.is_none_or(|earlier| earlier.may_try);
        }
        lines.retain(|known, _| !outer.starts_with(known));
        lines.insert(outer.to_vec(), line);
        Some(())
    }
}

impl BodyFixes {
    fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.unanswered.is_empty()
    }
}

/// Within a list a patch removes nothing, so the field is left out of the copy.
fn with_item_changed(list: &Value, field: &[String], value: Value) -> Option<Value> {
    let mut list = list.clone();
    if value == OMIT {
        let (name, parent) = field.split_last()?;
        patch::take(list.pointer_mut(&super::paths::pointer(parent))?, name)?;
    } else {
        fields::set(&mut list, field, value)?;
    }
    Some(list)
}

fn is_refusal(exchange: &Exchange) -> bool {
    matches!(exchange.status(), Some(400 | 403 | 422))
}

/// The resource that this request creates, if its body is the suite's own and its key an ordinary one.
fn plainly_created<'a>(under_test: &'a str, exchange: &'a Exchange) -> Option<&'a str> {
    match &exchange.purpose {
        Purpose::SetUp { resource } if !exchange.request.body.is_empty() => Some(resource),
        Purpose::Create(attempt) if attempt.call.body == Body::Same && attempt.call.key == Key::Fresh => {
            Some(under_test)
        }
        _ => None,
    }
}
