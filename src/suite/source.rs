//! A suite's files, merged through `extends` and `like`, before any variable has a value.

use std::path::Path;

use anyhow::{bail, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::document::{Document, Mistake, deserialize, suggestion};
use super::{Suite, Var, patch};

pub const BUILT_IN: [(&str, &str); 6] = [
    ("remittances", include_str!("../../suites/remittances.toml")),
    ("wallet", include_str!("../../suites/wallet.toml")),
    ("idempotency-key", include_str!("../../suites/idempotency-key.toml")),
    ("body-key", include_str!("../../suites/body-key.toml")),
    ("path-key", include_str!("../../suites/path-key.toml")),
    ("once", include_str!("../../suites/once.toml")),
];

const FORMAT: u64 = 1;
const MAX_EXTENDS: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Source {
    /// As the user gave it: a built-in suite, or a file.
    pub(super) name: String,
    /// The user's own file first, then each that it extends.
    pub(super) documents: Vec<Document>,
    pub(super) merged: Value,
    pub vars: IndexMap<String, Var>,
    /// Where each variable's value came from, for messages: a flag, a file or the environment.
    pub origins: IndexMap<String, String>,
}

impl Source {
    /// `name` is a built-in suite or a file.
    pub fn load(name: &str) -> anyhow::Result<Self> {
        let mut source = Self { name: name.trim().to_owned(), ..Self::default() };
        let mut layers = Vec::new();
        let (mut next, mut folder) = (Some(source.name.clone()), Path::new("").to_owned());
        while let Some(name) = next {
            ensure!(
                layers.len() < MAX_EXTENDS,
                "{name}: suites extend each other in a circle, or over {MAX_EXTENDS} deep"
            );
            let document = open(&name, &folder).map_err(|error| match source.documents.last() {
                Some(extending) => extending.blame(&Mistake::at("extends", error)),
                None => error,
            })?;
            let mut layer = document.parse()?;
            read_patches(&mut layer).map_err(|mistake| document.blame(&mistake))?;
            if layer.get("format").is_some_and(|format| *format != FORMAT) {
                return Err(document.blame(&Mistake::at(
                    "format",
                    format!("this version of retrysafe reads format {FORMAT} only"),
                )));
            }
            folder = folder.join(&name).parent().unwrap_or(&folder).to_owned();
            next = layer["extends"].as_str().map(|name| name.trim().to_owned());
            source.documents.push(document);
            layers.push(layer);
        }
        layers.into_iter().rev().for_each(|layer| overlay(&mut source.merged, layer, &[]));
        source.apply_shapes().map_err(|mistake| source.blame(mistake))?;

        #[derive(Deserialize)]
        struct Declared {
            #[serde(default)]
            vars: IndexMap<String, Var>,
        }
        source.vars = deserialize::<Declared>(&source.merged).map_err(|mistake| source.blame(mistake))?.vars;
        Ok(source)
    }

    /// Every variable that a user can set, the second tenant's included.
    pub fn settable(&self) -> IndexMap<String, Var> {
        let others = self.vars.iter().filter(|(_, var)| var.per_tenant).map(|(name, var)| {
            let about = format!("for a second tenant: {}", var.about);
            (format!("other_{name}"), Var { about, optional: true, default: None, ..var.clone() })
        });
        self.vars.clone().into_iter().chain(others).collect()
    }

    /// The JSON Schema of a suite file. No key is required, since a file may get any from the one it extends.
    pub fn schema() -> Value {
        let optional = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
            schema.remove("required");
        });
        let settings = schemars::generate::SchemaSettings::draft07().with_transform(optional);
        let mut schema = settings.into_generator().into_root_schema_for::<Suite>().to_value();
        // A patch is merged into the body before the resource is read.
        schema["definitions"]["Resource"]["properties"]["patch"] = serde_json::json!({
            "description": "Fields to merge into the inherited body: a table, or JSON as text. The value {{ omit }} removes one.",
            "type": ["object", "string"],
        });
        schema["definitions"]["Resource"]["properties"]["when"] = serde_json::json!({
            "description": "Patches that a variable chooses: when.VARIABLE.VALUE is merged into the body before `patch`.",
            "type": "object",
        });
        schema["properties"]["shapes"] = schema["properties"]["resources"].clone();
        schema
    }

    pub(super) fn digest(&self) -> String {
        let lines = self.documents.iter().flat_map(|document| document.text.lines());
        let digest =
            lines.fold(Sha256::new(), |digest, line| digest.chain_update(line).chain_update("\n")).finalize();
        digest.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    fn apply_shapes(&mut self) -> Result<(), Mistake> {
        let shapes = patch::take(&mut self.merged, "shapes").unwrap_or_default();
        let resources = self.merged.get_mut("resources").and_then(Value::as_object_mut);
        for (name, resource) in resources.into_iter().flatten() {
            let Some(like) = resource["like"].as_str() else { continue };
            let mut shaped = shapes.get(like).cloned().ok_or_else(|| {
                let known =
                    shapes.as_object().into_iter().flat_map(|shapes| shapes.keys().map(String::as_str));
                Mistake::at(
                    &format!("resources.{name}.like"),
                    format!("no shape is named `{like}`{}", suggestion(like, known)),
                )
            })?;
            overlay(&mut shaped, resource.take(), &["resources", name]);
            *resource = shaped;
        }
        Ok(())
    }
}

fn open(name: &str, folder: &Path) -> anyhow::Result<Document> {
    if let Some((_, text)) = BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
        return Ok(Document::built_in(name, text));
    }
    let path = folder.join(name);
    if !path.exists() && path.extension().is_none() {
        bail!(
            "`{name}` is neither a file nor a built-in suite ({})",
            BUILT_IN.map(|(name, _)| name).join(", ")
        );
    }
    Document::read(&path)
}

fn read_patches(layer: &mut Value) -> Result<(), Mistake> {
    for table in ["resources", "shapes"] {
        for (name, resource) in layer.get_mut(table).and_then(Value::as_object_mut).into_iter().flatten() {
            if let Some(fields) = resource.get_mut("patch") {
                patch::read(fields).map_err(|error| Mistake::at(&format!("{table}.{name}.patch"), error))?;
            }
        }
    }
    Ok(())
}

/// Tables merge key by key. A body or a way to authenticate makes sense only whole, so it is replaced.
/// `path` leads to `base`, since a variable or a resource may have any of these names too.
pub(super) fn overlay(base: &mut Value, over: Value, path: &[&str]) {
    let (table, over) = match (base, over) {
        (Value::Object(table), Value::Object(over)) => (table, over),
        (base, over) => return *base = over,
    };
    let is_resource = matches!(path, ["resources" | "shapes", _]);
    if is_resource && over.contains_key("body") {
        table.retain(|key, _| key != "patch" && key != "when");
    }
    for (name, value) in over {
        let slot = table.entry(&name).or_insert(Value::Null);
        match (path, name.as_str()) {
            ([], "auth") | (["resources" | "shapes", _, ..], "body" | "read_body") => *slot = value,
            (_, "patch") if is_resource => patch::combine(slot, value),
            _ => overlay(slot, value, &[path, &[&name]].concat()),
        }
    }
}
