//! What one complaint asks for: a higher amount, another corridor, or a value for a field.

use serde_json::Value;

use super::complaints::Complaint;
use super::fields::{self, Field};
use super::{AMOUNT, CORRIDOR, PLACEHOLDER, values};
use crate::model::{Price, Tenant};
use crate::suite::patch::OMIT;
use crate::suite::{Faker, Resource, Suite, Template, numbers};

/// A body that the server refused.
pub struct Refused<'a> {
    pub suite: &'a Suite,
    pub resource: &'a Resource,
    /// As the suite has it, with its templates.
    pub body: Value,
    pub holds_secret: bool,
}

impl Refused<'_> {
    pub fn at(&self, field: &[String]) -> Option<&Value> {
        fields::value_at(&self.body, field)
    }

    pub fn corridor(&self) -> Option<&str> {
        self.suite.var(Tenant::Own, CORRIDOR)
    }

    /// A value for the `amount` variable, if the complaint is that the generated amount is too low.
    pub fn higher_amount(&self, complaint: &Complaint) -> Option<String> {
        let is_generated = |json: &Value| json.to_string().contains("fake.amount");
        let is_amount = match self.at(&complaint.field) {
            Some(value) if !complaint.field.is_empty() => is_generated(value),
            // A transaction has no amount of its own, but pays that of its quote.
            _ => {
                let mut sources = self.suite.inputs(self.resource).chain([self.resource]);
                values::is_about_money(&complaint.reason())
                    && !values::is_missing_field(&complaint.field, &complaint.text)
                    && sources.any(|source| is_generated(&source.body.as_written()))
            }
        };
        if !is_amount || !values::is_too_low(&complaint.text) || !self.suite.vars.contains_key(AMOUNT) {
            return None;
        }
        let most_sent = Faker::new(self.suite.smallest_amount().ok()?).largest_amount();
        let minimum = values::minimum(&complaint.text, most_sent);
        Some(minimum.map_or(PLACEHOLDER.to_owned(), |minimum| minimum.normalize().to_string()))
    }

    /// Whether the complaint is that the server does not pay this country.
    pub fn rejects_corridor(&self, Complaint { field, text }: &Complaint) -> bool {
        let mut sources = self.suite.needs(self.resource).chain([self.resource]);
        let has_corridor =
            sources.any(|source| self.suite.chosen_values(CORRIDOR, source, &[]).next().is_some());
        let Some(current) = self.corridor().filter(|_| has_corridor) else { return false };
        if field.is_empty() {
            return values::is_about_corridor(text) || values::names_country(text, current);
        }
        let is_country =
            self.at(field).and_then(Value::as_str).is_some_and(|it| values::names_country(it, current));
        is_country && !values::is_unwanted(text)
    }

    /// Another corridor whose data for this field is what the complaint asks for, as a CLABE is Mexico's.
    pub fn corridor_with_such_data(&self, Complaint { field, text }: &Complaint) -> Option<&str> {
        let is_named = |value: &Value| value.as_str().is_some_and(|value| values::names_value(text, value));
        if self.at(field).is_none_or(is_named) {
            return None;
        }
        let mut others = self.suite.chosen_values(CORRIDOR, self.resource, field);
        others.find(|(_, value)| is_named(value)).map(|(corridor, _)| corridor)
    }

    /// The field that the complaint is about, and a value for it. Nothing where a patch would do no good.
    pub fn new_value(&self, Complaint { field, text }: &Complaint) -> Option<(Field, Value)> {
        // A server may name `zipcode` and mean `address.zipcode`.
        let is_exact = self.at(field).is_some() || values::is_missing_field(field, text);
        let field =
            fields::ending_in(field, &self.body).filter(|_| !is_exact).unwrap_or_else(|| field.clone());
        let (name, current) = (field.last()?, self.at(&field));
        let is_key = self.resource.key.as_ref().is_some_and(|key| key.name == field.join("."));
        if is_key || self.needs_new_item(&field) || !self.body.is_object() {
            return None;
        }
        let value = match current {
            Some(_) if values::is_unwanted(text) => Some(OMIT.into()),
            Some(Value::Object(_) | Value::Array(_)) => return None,
            Some(current) if self.names_a_record(current) => return None,
            Some(current)
                if values::is_too_low(text) && values::is_about_money(&format!("{name} {text}")) =>
            {
                raised_to_minimum(current, text)
            }
            _ => values::wanted(name, current, text),
        };
        Some((field, value.unwrap_or(PLACEHOLDER.into())))
    }

    /// The cap counts a payment by the user's own values. So in a body that pays, none of those changes
    /// before the user has seen the change, and no number is added.
    pub fn keeps_price(&self, field: &[String], value: &Value, is_users: bool) -> bool {
        self.resource.largest_price == Price::Free
            || (!is_users && numbers::amount(value).is_none())
            || (value == OMIT && self.at(field).and_then(numbers::amount).is_none())
    }

    /// Whether the field is in an item of a list that the body does not have.
    fn needs_new_item(&self, field: &[String]) -> bool {
        (0..field.len()).any(|at| field[at].parse::<usize>().is_ok() && self.at(&field[..=at]).is_none())
    }

    fn names_a_record(&self, value: &Value) -> bool {
        let roots = Template::leaf(value.as_str().unwrap_or_default().to_owned()).roots();
        roots.iter().any(|root| self.suite.resources.contains_key(root.as_str()))
    }
}

fn raised_to_minimum(current: &Value, text: &str) -> Option<Value> {
    let minimum = values::minimum(text, numbers::amount(current)?)?;
    let is_text = current.is_string() && numbers::spelling(current).is_none();
    if is_text { Some(format!("{minimum:.2}").into()) } else { numbers::as_typed(&minimum.to_string()) }
}
