//! Turns a server's refusals of bodies into the lines of a suite file. No I/O.

mod complaints;
mod fields;
#[cfg(test)]
mod tests;
mod toml_text;
mod values;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::patch::OMIT;
use super::{Faker, Resource, Revision, Suite, Template, decimal, numbers};
use crate::model::{Body, Exchange, Key, Price, Purpose, Report, Tenant, Verdict};
use complaints::Complaint;
use fields::Field;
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

/// One refusal, with what was refused.
struct Refusal<'a> {
    suite: &'a Suite,
    resource: &'a Resource,
    /// The body as the suite has it, with its templates.
    body: Value,
    holds_secret: bool,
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
        let refusal = Refusal { suite, resource, body: resource.body.as_written(), holds_secret };
        let complaints = complaints::read(if answer.is_page() { "" } else { &answer.body }, &refusal.body);
        let names_a_field = complaints.iter().any(|complaint| !complaint.field.is_empty());
        let (mut unanswered, mut has_answered) = (Vec::new(), false);
        for complaint in &complaints {
            let sets_amount = self.learn_amount(&refusal, complaint).is_some();
            let is_answered = self.learn_corridor(&refusal, complaint, sets_amount).is_some()
                || sets_amount
                || self.learn_field(&refusal, complaint).is_some();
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

    fn learn_amount(&mut self, refusal: &Refusal, complaint: &Complaint) -> Option<()> {
        let is_generated = |json: &Value| json.to_string().contains("fake.amount");
        let is_amount = match fields::value_at(&refusal.body, &complaint.field) {
            Some(value) if !complaint.field.is_empty() => is_generated(value),
            // A transaction has no amount of its own, but pays that of its quote.
            _ => {
                let mut sources = refusal.suite.inputs(refusal.resource).chain([refusal.resource]);
                values::is_about_money(&complaint.reason())
                    && sources.any(|source| is_generated(&source.body.as_written()))
            }
        };
        if !is_amount || !values::is_too_low(&complaint.text) || !refusal.suite.vars.contains_key(AMOUNT) {
            return None;
        }
        let most_sent = Faker::new(refusal.suite.smallest_amount().ok()?).largest_amount();
        let minimum = values::minimum(&complaint.text, most_sent);
        let value = minimum.map_or(PLACEHOLDER.to_owned(), |minimum| minimum.normalize().to_string());
        let line = Line { may_try: minimum.is_some(), ..Line::for_variable(value, refusal, complaint) };
        self.vars.insert(AMOUNT, line);
        Some(())
    }

    /// Chooses the corridor that the server names, or else one that it has not refused yet.
    fn learn_corridor(
        &mut self,
        refusal: &Refusal,
        complaint: &Complaint,
        is_about_amount: bool,
    ) -> Option<()> {
        let (suite, text) = (refusal.suite, &complaint.text);
        let (corridors, current) = (suite.choices.get(CORRIDOR)?, suite.var(Tenant::Own, CORRIDOR)?);
        let is_about_corridor = if complaint.field.is_empty() {
            !is_about_amount && (values::is_about_corridor(text) || values::names_country(text, current))
        } else {
            let sent = fields::value_at(&refusal.body, &complaint.field)?.as_str()?;
            values::names_country(sent, current) && !values::is_unwanted(text)
        };
        if !is_about_corridor {
            return None;
        }
        self.refused_corridors.insert(current.to_owned());
        self.bodies.values_mut().for_each(|body| body.lines.retain(|_, line| !line.is_corridor_data));
        let left: Vec<_> =
            corridors.iter().filter(|it| !self.refused_corridors.contains(*it)).cloned().collect();
        let line = match left.iter().find(|corridor| values::names_country(text, corridor)) {
            Some(named) => Line::for_variable(named.clone(), refusal, complaint),
            // Another resource's refusal may have been more exact.
            None if self.corridor().is_some_and(|chosen| chosen != current) => return Some(()),
            None if left.is_empty() => return self.vars.shift_remove(CORRIDOR).and(None),
            None => {
                let mut line = Line::for_variable(left[0].clone(), refusal, complaint);
                line.reason +=
                    &format!(" (it does not say which it takes; left to try: {})", left.join(", "));
                line
            }
        };
        self.vars.insert(CORRIDOR, line);
        Some(())
    }

    fn corridor(&self) -> Option<&str> {
        self.vars.get(CORRIDOR)?.value.as_str()
    }

    fn learn_field(&mut self, refusal: &Refusal, complaint: &Complaint) -> Option<()> {
        let (field, value) = refusal.mend(complaint)?;
        let in_list =
            (1..field.len()).find(|steps| refusal.at(&field[..*steps]).is_some_and(Value::is_array));
        let (outer, inner) = field.split_at(in_list.unwrap_or(field.len()));
        let is_corridor_data = refusal.suite.is_chosen_by(CORRIDOR, refusal.resource, outer);
        if is_corridor_data
            && self.corridor().is_some_and(|it| Some(it) != refusal.suite.var(Tenant::Own, CORRIDOR))
        {
            return Some(());
        }
        let lines = &mut self.bodies.entry(refusal.resource.name.clone()).or_default().lines;
        let is_ours = refusal.at(&field).is_none() || lines.contains_key(outer);
        // A write that pays is priced by the user's own values, so none of them changes unasked and no number joins them.
        let keeps_price = refusal.resource.largest_price == Price::Free
            || (is_ours && number_in(&value).is_none())
            || (value == OMIT && refusal.at(&field).and_then(number_in).is_none());
        let may_try = keeps_price && (value != PLACEHOLDER || refusal.at(&field).is_none());
        if lines.keys().any(|known| known.len() > outer.len() && known.starts_with(outer)) {
            return Some(());
        }
        if inner.is_empty()
            && value == PLACEHOLDER
            && lines.get(outer).is_some_and(|line| line.value == value)
        {
            return refusal.at(outer).is_none().then_some(());
        }
        let mut line = Line { value, reason: complaint.reason(), may_try, is_corridor_data };
        if !inner.is_empty() {
            let earlier = lines.get(outer);
            let list = earlier.map(|line| &line.value).or(refusal.at(outer));
            let mut list = list.filter(|_| !refusal.holds_secret)?.clone();
            set_in_list(&mut list, inner, line.value)?;
            line.may_try &= earlier.is_none_or(|earlier| earlier.may_try);
            line.value = list;
        }
        lines.retain(|known, _| !outer.starts_with(known));
        lines.insert(outer.to_vec(), line);
        Some(())
    }
}

impl Refusal<'_> {
    fn at(&self, field: &[String]) -> Option<&Value> {
        fields::value_at(&self.body, field)
    }

    /// The field that the complaint is about, and a value for it. Nothing where a patch would do no good.
    fn mend(&self, Complaint { field, text }: &Complaint) -> Option<(Field, Value)> {
        // A server may name `zipcode` and mean `address.zipcode`.
        let is_known = self.at(field).is_some() || values::is_missing(text);
        let field =
            fields::ending_in(field, &self.body).filter(|_| !is_known).unwrap_or_else(|| field.clone());
        let (name, current) = (field.last()?, self.at(&field));
        let is_key = self.resource.key.as_ref().is_some_and(|key| key.name == field.join("."));
        let is_in_unknown_list = current.is_none()
            && (1..=field.len())
                .any(|end| field[end - 1].parse::<usize>().is_ok() && self.at(&field[..end]).is_none());
        if is_key || is_in_unknown_list || !self.body.is_object() {
            return None;
        }
        let value = match current {
            Some(_) if values::is_unwanted(text) => Some(OMIT.into()),
            Some(Value::Object(_) | Value::Array(_)) => return None,
            Some(current) if self.names_a_record(current) => return None,
            Some(current)
                if values::is_too_low(text) && values::is_about_money(&format!("{name} {text}")) =>
            {
                minimum_for(current, text)
            }
            _ => values::wanted(name, current, text),
        };
        Some((field, value.unwrap_or(PLACEHOLDER.into())))
    }

    fn names_a_record(&self, value: &Value) -> bool {
        let names = Template::leaf(value.as_str().unwrap_or_default().to_owned()).names();
        names.iter().any(|name| self.suite.resources.contains_key(name.split('.').next().unwrap_or_default()))
    }
}

impl Line {
    fn for_variable(value: String, refusal: &Refusal, complaint: &Complaint) -> Self {
        let reason = format!("{}, {}", refusal.resource.name, complaint.reason());
        Self { value: value.into(), reason, may_try: true, is_corridor_data: false }
    }
}

impl BodyFixes {
    fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.unanswered.is_empty()
    }
}

impl Complaint {
    fn reason(&self) -> String {
        let name = self.field.last().filter(|name| !self.text.contains(*name));
        name.map_or_else(|| self.text.clone(), |_| format!("{}: {}", self.field.join("."), self.text))
    }
}

fn number_in(value: &Value) -> Option<Decimal> {
    numbers::spelling(value).map_or_else(|| decimal(value), |text| decimal(&text.into()))
}

fn minimum_for(current: &Value, text: &str) -> Option<Value> {
    let minimum = values::minimum(text, number_in(current)?)?;
    let is_text = current.is_string() && numbers::spelling(current).is_none();
    if is_text { Some(format!("{minimum:.2}").into()) } else { numbers::as_typed(&minimum.to_string()) }
}

/// Within a list a patch removes nothing, so the field is left out of the copy.
fn set_in_list(list: &mut Value, field: &[String], value: Value) -> Option<()> {
    if value != OMIT {
        return fields::set(list, field, value);
    }
    let (name, parent) = field.split_last()?;
    super::patch::take(list.pointer_mut(&fields::pointer(parent))?, name).map(drop)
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
