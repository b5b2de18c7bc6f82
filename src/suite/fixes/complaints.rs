//! Reads what a server dislikes about a body out of its error, in the shapes that common frameworks give it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::fields::{self, Field};

/// Members that hold the name of the faulty field.
const FIELD_KEYS: &str = "field fieldname param parameter property propertypath pointer loc instancepath datapath \
                          attribute campo";

/// The same within a list of errors. Elsewhere these hold the request's URL or the error's class.
const LISTED_FIELD_KEYS: &str = "path name key target";

const MESSAGE_KEYS: &str = "message msg defaultmessage error errormessage detail description errordescription \
                            reason issue constraints messages mensaje mensagem title";

/// Read only where there is no message.
const CODE_KEYS: &str = "code errorcode keyword rule type";

const ALLOWED_KEYS: &str = "allowed allowedvalues options enum";

/// Members that list the names of missing fields.
const MISSING_KEYS: &str = "missing missingfields required requiredfields";

/// Members that hold further errors.
const WRAPPER_KEYS: &str = "errors error erros errores detail details message messages issues violations data fields \
                            fielderrors fieldviolations validationerrors invalidparams nonfielderrors formerrors base";

/// Members of an error that say nothing about the body.
const OTHER_KEYS: &str =
    "status statuscode timestamp type path instance traceid requestid correlationid name id @type";

/// More than anyone would fix at once, and a bound on what is printed.
const MOST_COMPLAINTS: usize = 40;
const LONGEST_TEXT: usize = 300;

/// Ways to say that a field is missing. The first group holds its name, or several with commas.
static MISSING_FIELD: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let name = r#"['"`]?[A-Za-z_$][\w.\[\]-]*['"`]?"#;
    let noun = "(?:fields?|parameters?|params?|property|properties|keys?|attributes?|campos?)";
    let required = "(?:required|missing|mandatory|obligatori[oa]s?|obrigat[oó]ri[oa]s?|requerid[oa]s?)";
    [
        format!(r"(?:{required} {noun}(?: missing)?:?|missing:|{noun} {required}:|falta (?:el|o) campo) ({name}(?:, {name})*)"),
        format!(r"(?:^|: |{noun} |the )({name})(?: {noun})? (?:is |es |é )?(?:a )?{required}\b"),
        format!(r"^({name}) (?:must |should |cannot |can't )"),
        format!(r"validation for ({name}) failed"),
    ]
    .map(|pattern| Regex::new(&format!("(?i){pattern}")).expect("a valid pattern"))
});

#[derive(Debug, PartialEq)]
pub struct Complaint {
    /// Empty if the server names none.
    pub field: Field,
    pub text: String,
}

impl Complaint {
    /// The server's words, with the field's name unless they hold it.
    pub fn reason(&self) -> String {
        match self.field.last() {
            Some(name) if !self.text.contains(name) => format!("{}: {}", self.field.join("."), self.text),
            _ => self.text.clone(),
        }
    }
}

/// `body` is what was sent: it settles the spelling of a field, and which words of a sentence name one.
pub fn read(answer: &str, body: &Value) -> Vec<Complaint> {
    let mut found = Vec::new();
    let answer = answer.trim_start_matches('\u{feff}');
    match serde_json::from_str(answer) {
        Ok(json) => collect(&json, &Field::new(), false, &mut found),
        Err(_) => add(&mut found, &Field::new(), answer),
    }
    let located = found.into_iter().flat_map(|complaint| match fields::locate(&complaint.field, body) {
        Some(field) if !field.is_empty() => vec![Complaint { field, ..complaint }],
        Some(_) => complaint.text.split("; ").flat_map(|sentence| from_sentence(sentence, body)).collect(),
        None => vec![Complaint { field: Field::new(), ..complaint }],
    });
    located.take(MOST_COMPLAINTS).collect()
}

fn add(found: &mut Vec<Complaint>, field: &Field, text: &str) {
    if found.len() < MOST_COMPLAINTS && !text.trim().is_empty() {
        found
            .push(Complaint { field: field.clone(), text: text.trim().chars().take(LONGEST_TEXT).collect() });
    }
}

/// `field` is the field that `json` is filed under, if it is in a map from fields to errors.
fn collect(json: &Value, field: &Field, is_listed: bool, found: &mut Vec<Complaint>) {
    match json {
        Value::String(text) => add(found, field, text),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                // Errors about the items of a list come as a list, too.
                let is_about_item = !field.is_empty() && item.as_object().is_some_and(|it| !has_message(it));
                let index = Vec::from_iter(is_about_item.then(|| index.to_string()));
                collect(item, &[field.clone(), index].concat(), true, found);
            }
        }
        Value::Object(members) => match named_field(members, is_listed) {
            Some(named) => add(found, &named, &message(members)),
            None => collect_members(members, field, found),
        },
        _ => {}
    }
}

fn collect_members(members: &Map<String, Value>, field: &Field, found: &mut Vec<Complaint>) {
    let is_error = has_message(members) || member(members, CODE_KEYS).is_some_and(Value::is_string);
    if is_error {
        add(found, field, &message(members));
    }
    for (key, value) in members {
        let inner = |key: &str| [field.clone(), fields::split(key)].concat();
        match value {
            Value::String(_) if is_error || (field.is_empty() && is_among(key, OTHER_KEYS)) => {}
            // Here even `description` and `type` are fields of the body.
            Value::Object(by_field) if key.ends_with("rrors") && !by_field.contains_key("message") => {
                by_field.iter().for_each(|(key, value)| collect(value, &inner(key), false, found));
            }
            Value::Array(names) if is_among(key, MISSING_KEYS) => {
                names
                    .iter()
                    .filter_map(Value::as_str)
                    .for_each(|name| add(found, &inner(name), "is required"));
            }
            _ if is_among(key, ALLOWED_KEYS) => {}
            _ if is_among(key, WRAPPER_KEYS) => collect(value, field, false, found),
            // Beside a message, anything else is context.
            _ if is_error => {}
            _ => collect(value, &inner(key), false, found),
        }
    }
}

/// The field that one error says it is about.
fn named_field(error: &Map<String, Value>, is_listed: bool) -> Option<Field> {
    let in_source = error.get("source").and_then(|source| source.get("pointer"));
    let listed = member(error, LISTED_FIELD_KEYS).filter(|_| is_listed && has_message(error));
    let mut field: Field = match member(error, FIELD_KEYS).or(in_source).or(listed)? {
        Value::String(name) => fields::split(name),
        Value::Array(steps) if has_message(error) => steps.iter().filter_map(crate::suite::text).collect(),
        _ => return None,
    };
    // JSON Schema validators point at the object, and name its member apart.
    let params = error.get("params").and_then(Value::as_object);
    let name = params.and_then(|params| member(params, "missingproperty additionalproperty"));
    field.extend(name.and_then(crate::suite::text));
    Some(field)
}

fn has_message(error: &Map<String, Value>) -> bool {
    error.iter().any(|(key, value)| is_among(key, MESSAGE_KEYS) && value.is_string())
}

/// The error in words, with the values that it lists apart from them.
fn message(error: &Map<String, Value>) -> String {
    let mut texts = MESSAGE_KEYS.split(' ').chain(CODE_KEYS.split(' ')).filter_map(|key| {
        let value = member(error, key).filter(|value| value.is_string() || !is_among(key, WRAPPER_KEYS))?;
        Some(words(value)).filter(|text| !text.is_empty())
    });
    let mut text = texts.next().unwrap_or_else(|| "refused".to_owned());
    let params = error.get("params").and_then(Value::as_object);
    for details in [error].into_iter().chain(params) {
        for (keys, lead) in [(ALLOWED_KEYS, "one of"), ("min minimum minamount minimumamount", "minimum")] {
            text.extend(member(details, keys).map(|value| format!(" ({lead} {})", words(value))));
        }
    }
    text
}

fn words(json: &Value) -> String {
    match json {
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(", "),
        Value::Object(members) => members.values().map(words).collect::<Vec<_>>().join(", "),
        plain => crate::suite::text(plain).unwrap_or_default(),
    }
}

fn member<'a>(members: &'a Map<String, Value>, keys: &str) -> Option<&'a Value> {
    members.iter().find(|(key, value)| is_among(key, keys) && !value.is_null()).map(|(_, value)| value)
}

fn is_among(key: &str, keys: &str) -> bool {
    let key = fields::loose(key);
    keys.split_whitespace().any(|known| known == key)
}

/// One complaint for each field that the sentence names, or one without a field.
fn from_sentence(text: &str, body: &Value) -> Vec<Complaint> {
    let names = MISSING_FIELD.iter().find_map(|pattern| pattern.captures(text)?.get(1));
    let names = names.filter(|_| !text.to_lowercase().contains("header")).map_or("", |names| names.as_str());
    let named = names.split_terminator(", ").map(|name| fields::split(name.trim_matches(['\'', '"', '`'])));
    let mut found: Vec<_> = named.filter_map(|field| fields::locate(&field, body)).collect();
    if found.is_empty() {
        found.push(fields::mentioned(text, body).unwrap_or_default());
    }
    found.into_iter().map(|field| Complaint { field, text: text.to_owned() }).collect()
}
