//! The clauses and shapes of a draft. Those of writes are the built-in suites', so that the two never differ.

use anyhow::Context;
use serde_json::{Map, Value};

use super::table::Table;
use crate::suite::BUILT_IN;
use crate::suite::document::Document;

/// Each shape, and the built-in suite whose terms it has.
const SHAPES: [(&str, &str); 4] = [
    ("header_key", "idempotency-key"),
    ("field_key", "body-key"),
    ("path_key", "path-key"),
    ("once", "once"),
];

const OWN_CLAUSES: [(&str, &str); 3] = [
    ("delete.once", "DELETE succeeds, and the record stays gone or inactive"),
    ("delete.repeat", "a further or overlapping DELETE is harmless: it succeeds, or finds the record gone"),
    ("read.safe", "a GET can be repeated, and does not change the record"),
];

/// Writes the shapes and clauses that `resources` use.
pub fn write(file: &mut Table, resources: &Table) -> anyhow::Result<()> {
    let (mut shapes, mut clauses) = (Table::default(), Map::new());
    for (shape, suite) in SHAPES {
        if resources.0.contains(&format!("\nlike = \"{shape}\"\n")) {
            let mut terms = Map::new();
            gather(suite, &mut terms, &mut clauses)?;
            shapes.members(&format!("shapes.{shape}"), &terms);
        }
    }
    clauses.extend(OWN_CLAUSES.map(|(id, text)| (id.to_owned(), text.into())));
    let is_used = |id: &str| [&shapes, resources].iter().any(|table| table.0.contains(&format!("\"{id}\"")));
    file.members("clauses", clauses.iter().filter(|(id, _)| is_used(id)));
    file.0 += &shapes.0;
    Ok(())
}

/// Adds a built-in suite's terms and clauses, after those of the suite that it extends.
fn gather(
    name: &str,
    terms: &mut Map<String, Value>,
    clauses: &mut Map<String, Value>,
) -> anyhow::Result<()> {
    let (_, text) =
        BUILT_IN.iter().find(|(known, _)| *known == name).context("a built-in suite is missing")?;
    let suite = Document { name: name.to_owned(), text: (*text).to_owned() }.parse()?;
    if let Some(base) = suite["extends"].as_str() {
        gather(base, terms, clauses)?;
    }
    clauses.extend(suite["clauses"].as_object().cloned().unwrap_or_default());
    let endpoint = &suite["resources"]["endpoint"];
    if let Some(advisory) = endpoint.get("advisory") {
        terms.insert("advisory".to_owned(), advisory.clone());
    }
    for table in ["status", "clauses"] {
        let mut merged = terms.get(table).and_then(Value::as_object).cloned().unwrap_or_default();
        merged.extend(endpoint[table].as_object().cloned().unwrap_or_default());
        // A status given as text comes from a variable of that suite. Only creates are sent without a key.
        merged.retain(|key, value| key != "keyless" && !(table == "status" && value.is_string()));
        terms.insert(table.to_owned(), merged.into());
    }
    Ok(())
}
