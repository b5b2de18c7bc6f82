//! Finds what the user must change to fix a mistake in a merged suite: a line of a file, or a variable.

use anyhow::anyhow;
use serde_json::Value;

use super::document::{Document, Mistake};
use super::paths::pointer;
use super::variables::names_in;
use super::{Source, Suite, Vars};

impl Source {
    /// Points at the variable that filled the faulty key, if the user cannot have gone wrong in the key itself.
    pub(super) fn blame_given(&self, mistake: Mistake, given: &Vars) -> anyhow::Error {
        let mut value = &self.merged;
        for step in &mistake.path {
            if !value.is_string() {
                value = &value[step];
            }
        }
        let is_whole_body = mistake.path.last().is_some_and(|key| key == "body")
            && value.as_str().is_some_and(|text| text.trim_start().starts_with("{{"));
        let mut names = names_in(value);
        names.retain(|name| given.contains_key(name));
        if names.is_empty() || !(is_whole_body || self.locate(&mistake).0.is_built_in()) {
            return self.blame(mistake);
        }
        let origins: Vec<_> = names.iter().map(|name| self.origin_of(name)).collect();
        anyhow!("{}: {}", origins.join(", "), mistake.message)
    }

    /// The flag, file or environment variable that set this variable.
    pub(super) fn origin_of(&self, var: &str) -> String {
        self.origins.get(var).cloned().unwrap_or_else(|| format!("the variable `{var}`"))
    }

    /// Points at the file and line that the merged value came from.
    pub(super) fn blame(&self, mistake: Mistake) -> anyhow::Error {
        let (document, path) = self.locate(&mistake);
        if mistake.message.starts_with("missing field") {
            let missing = self.missing_keys();
            if missing.len() > 1 {
                return anyhow!(
                    "{}: these keys are missing:\n  {}",
                    self.documents[0].name,
                    missing.join("\n  ")
                );
            }
        }
        if let Some(error) = self.blame_replaced_body(&mistake, document) {
            return error;
        }
        let error = document.blame(&Mistake { path, ..mistake });
        match &self.documents[0] {
            own if document.is_built_in() && !own.is_built_in() => {
                anyhow!("{} conflicts with the suite that it extends: {error}", own.name)
            }
            _ => error,
        }
    }

    fn locate(&self, mistake: &Mistake) -> (&Document, Vec<String>) {
        let mut paths = vec![mistake.path.clone()];
        if let [table, name, rest @ ..] = mistake.path.as_slice() {
            if let Some(shape) = self.merged[table][name]["like"].as_str() {
                paths.push([&["shapes".to_owned(), shape.to_owned()], rest].concat());
            }
            if let [key, field @ ..] = rest
                && key == "body"
            {
                let patches = patches_that_set(&self.merged[table][name], field).into_iter();
                let patches = patches.map(|patch| [&mistake.path[..2], &patch, field].concat());
                // Several `when` tables may set the field. The user's own is the likely one.
                let written_in = |path: &Vec<String>| self.documents.iter().position(|it| it.has(path));
                paths.splice(0..0, patches.min_by_key(|path| written_in(path).unwrap_or(usize::MAX)));
            }
        }
        let places =
            paths.iter().flat_map(|path| self.documents.iter().map(move |document| (document, path)));
        let best = places.min_by_key(|(document, path)| path.len() - document.find(path).0);
        let (document, path) = best.expect("a suite has a file");
        (document, path.clone())
    }

    /// An inherited line breaks when a later file gives part of a body, in the belief that the rest is kept.
    fn blame_replaced_body(&self, mistake: &Mistake, blamed: &Document) -> Option<anyhow::Error> {
        let resources = self.merged["resources"].as_object()?.keys();
        let mut suspects = resources.filter(|name| mistake.message.contains(&format!("`{name}.")));
        suspects.find_map(|name| {
            let path = ["resources", name, "body"].map(str::to_owned).to_vec();
            let mut later = self.documents.iter().take_while(|document| !std::ptr::eq(*document, blamed));
            let document = later.find(|document| document.has(&path))?;
            let message = format!(
                "this replaces the whole inherited body, which breaks {} ({}). \
                 To change only some fields, put them under [resources.{name}.patch]",
                mistake.path.join("."),
                mistake.message
            );
            Some(document.blame(&Mistake { path, message }))
        })
    }

    /// Deserializing stops at the first key that is missing. The schema knows them all.
    fn missing_keys(&self) -> Vec<String> {
        let root = schemars::schema_for!(Suite).to_value();
        let mut missing = Vec::new();
        find_missing(&root, &root, &self.merged, "", &mut missing);
        missing
    }
}

/// The keys of the resource's `patch` if it sets this field of the body, or else of each `when` table that does.
fn patches_that_set(resource: &Value, field: &[String]) -> Vec<Vec<String>> {
    let sets_field = |patch: &Value| !field.is_empty() && patch.pointer(&pointer(field)).is_some();
    if sets_field(&resource["patch"]) {
        return vec![vec!["patch".to_owned()]];
    }
    let mut found = Vec::new();
    for (var, tables) in resource["when"].as_object().into_iter().flatten() {
        let tables = tables.as_object().into_iter().flatten().filter(|(_, table)| sets_field(table));
        found.extend(tables.map(|(choice, _)| vec!["when".to_owned(), var.clone(), choice.clone()]));
    }
    found
}

fn find_missing(root: &Value, schema: &Value, value: &Value, path: &str, missing: &mut Vec<String>) {
    let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let chosen = list("oneOf")
        .filter(|choice| choice["required"][0].as_str().is_some_and(|key| value.get(key).is_some()));
    for part in referred.into_iter().chain(list("anyOf")).chain(chosen) {
        find_missing(root, part, value, path, missing);
    }
    match value {
        Value::Object(members) => {
            let absent = list("required").filter_map(Value::as_str).filter(|key| !members.contains_key(*key));
            missing.extend(absent.map(|key| format!("{path}{key}")));
            for (key, member) in members {
                if let Some(schema) = schema["properties"].get(key).or(schema.get("additionalProperties")) {
                    find_missing(root, schema, member, &format!("{path}{key}."), missing);
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                find_missing(root, &schema["items"], item, &format!("{path}{index}."), missing);
            }
        }
        _ => {}
    }
}
