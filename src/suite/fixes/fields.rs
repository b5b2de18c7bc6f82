//! The fields of a body, as servers name them in errors.

use serde_json::{Map, Value};

use crate::suite::paths::pointer;

/// The keys and list positions that lead to a field.
pub type Field = Vec<String>;

/// What frameworks put before the name of a body's field.
const PREFIXES: [&str; 6] = ["$", "body", "data", "attributes", "request", "payload"];

/// What they put before the name of something else.
const OUTSIDE_THE_BODY: [&str; 5] = ["header", "headers", "query", "path", "cookie"];

const LONGEST_NAME: usize = 80;
const MOST_STEPS: usize = 12;

/// Takes `a.b[0].c`, `a[b][0][c]`, `$.a.b` and the JSON pointers `/a/b/0/c` and `#/a`.
pub fn split(name: &str) -> Field {
    name.split(['.', '/', '[', ']', '#']).filter(|step| !step.is_empty()).map(str::to_owned).collect()
}

/// The same for `birthDate`, `BirthDate` and `birth_date`.
pub fn loose(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

pub fn value_at<'a>(body: &'a Value, field: &[String]) -> Option<&'a Value> {
    body.pointer(&pointer(field))
}

/// The named field in the body's own spelling, whether or not the body has it. Nothing if it can be no field of a body.
pub fn locate(named: &[String], body: &Value) -> Option<Field> {
    let is_prefix = |step: &&String| PREFIXES.contains(&step.as_str()) && body.get(step).is_none();
    let named = &named[named.iter().take_while(is_prefix).count()..];
    let is_outside =
        named.len() > 1 && OUTSIDE_THE_BODY.contains(&&*named[0]) && body.get(&named[0]).is_none();
    if is_outside || named.len() > MOST_STEPS || !named.iter().all(|step| is_name(step)) {
        return None;
    }
    let mut field = Field::new();
    for step in named {
        let parent = value_at(body, &field).and_then(Value::as_object);
        let known = parent.and_then(|members| members.keys().find(|key| loose(key) == loose(step)));
        field.push(known.cloned().unwrap_or_else(|| new_name(step, body)));
    }
    Some(field)
}

fn is_name(step: &str) -> bool {
    let is_allowed = |letter: char| letter.is_alphanumeric() || "_-$@".contains(letter);
    (1..=LONGEST_NAME).contains(&step.len()) && step.chars().all(is_allowed)
}

/// Servers in C# and Go name the member of their own class, `Purpose`, and read it from `purpose`.
fn new_name(name: &str, body: &Value) -> String {
    let mut keys = body.as_object().into_iter().flat_map(Map::keys);
    let is_capitalized =
        name.contains(char::is_lowercase) && name.starts_with(|it: char| it.is_ascii_uppercase());
    if is_capitalized && !keys.any(|key| key.starts_with(char::is_uppercase)) {
        return name[..1].to_lowercase() + &name[1..];
    }
    name.to_owned()
}

/// The only field of the body whose path ends in these steps.
pub fn ending_in(steps: &[String], body: &Value) -> Option<Field> {
    let loosely = |field: &[String]| field.iter().map(|step| loose(step)).collect::<Vec<_>>();
    let mut found =
        all(body, &Field::new()).into_iter().filter(|field| loosely(field).ends_with(&loosely(steps)));
    found.next().filter(|_| found.next().is_none())
}

/// The first field of the body that a sentence mentions.
pub fn mentioned(sentence: &str, body: &Value) -> Option<Field> {
    let words = sentence.split(|letter: char| !letter.is_alphanumeric() && !"_.[]".contains(letter));
    let names = words.map(split).filter(|steps| steps.iter().any(|step| step.contains(char::is_alphabetic)));
    names.into_iter().find_map(|steps| ending_in(&steps, body))
}

fn all(json: &Value, field: &Field) -> Vec<Field> {
    let children: Vec<(String, &Value)> = match json {
        Value::Object(members) => members.iter().map(|(key, member)| (key.clone(), member)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        _ => Vec::new(),
    };
    let mut fields = Vec::new();
    for (step, child) in children {
        let inner = [field.clone(), vec![step]].concat();
        fields.extend(all(child, &inner));
        fields.push(inner);
    }
    fields
}

/// Sets a field, and makes the objects that lead to it. A list gets no new items.
pub fn set(json: &mut Value, field: &[String], value: Value) -> Option<()> {
    let Some((step, rest)) = field.split_first() else {
        *json = value;
        return Some(());
    };
    let child = match json {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?)?,
        Value::Object(_) | Value::Null => &mut json[step],
        _ => return None,
    };
    set(child, rest, value)
}
