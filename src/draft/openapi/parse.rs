//! Reads an OpenAPI file as JSON or YAML, in bounded memory.

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::Value;

/// As deep as the JSON parser goes.
const MAX_DEPTH: usize = 128;
/// Each takes up to a few hundred bytes of memory, however short its text.
const MAX_NODES: usize = 2_000_000;
/// What YAML aliases may add to the smallest file, in nodes and in bytes. A larger file may add more nodes.
const MAX_ALIASED: (usize, usize) = (100_000, 16 << 20);

pub fn description(text: &str) -> anyhow::Result<Value> {
    let is_json = text.trim_start().starts_with('{');
    // Counting the marks that begin a value is far quicker than parsing, which may also read far ahead.
    let marks: &[u8] = if is_json { b",[{" } else { b",[{\n" };
    ensure!(
        text.bytes().filter(|byte| marks.contains(byte)).count() <= MAX_NODES,
        "it is past the limit of {MAX_NODES} values and lines; cut it down to the paths that you want checked"
    );
    let root: Value =
        if is_json { serde_json::from_str(text).context("it is not valid JSON")? } else { yaml(text)? };
    if root.get("swagger").is_some() {
        bail!("it is Swagger 2; convert it to OpenAPI 3 first");
    }
    let version = root.get("openapi").and_then(crate::suite::text).unwrap_or_default();
    ensure!(version.trim().starts_with('3'), "it is not OpenAPI 3: it has no such `openapi` version");
    Ok(root)
}

fn yaml(text: &str) -> anyhow::Result<Value> {
    let aliased = (text.len() / 4 + MAX_ALIASED.0).min(MAX_NODES);
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_aliases: MAX_NODES,
            max_anchors: MAX_NODES,
            max_merge_keys: MAX_NODES,
            max_total_scalar_bytes: 2 * text.len() + MAX_ALIASED.1,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: aliased },
        // YAML 1.2, as OpenAPI asks: `NO` is Norway, and `011000015` a routing number.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| anyhow!("it cannot be read as YAML: {error}"))
}
