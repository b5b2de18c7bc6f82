//! Writes a list as a witness, switched on only if it can be read to its end and shows ids.

use serde_json::Value;

use super::document::Node;
use super::operation::Operation;
use crate::draft::names::{has_word, is_one_of};
use crate::draft::outline::with_query;
use crate::draft::table::{Table, json_path, json_step};

/// A page that holds all of a run's records, and that no server minds.
const PAGE_SIZE: u64 = 100;

/// `id` is the name of a row's id, and `owner` the resource that the list lies under.
pub fn write(keys: &mut Table, list: &Operation, mut path: String, id: &str, owner: Option<&str>) {
    let query: Vec<_> = list.parameters().filter(|parameter| parameter.text("in") == "query").collect();
    let answer = list.answer();
    let size = find(&query, "limit size pagesize perpage maxresults count take top");
    let paging = paging(&query, answer.as_ref());
    let rows = answer.as_ref().and_then(|answer| rows(answer, id));

    let members = answer.iter().flat_map(|answer| answer.properties().into_keys());
    let mut names = query.iter().map(|parameter| parameter.text("name")).chain(members);
    let paging_words = "page cursor offset after before next more skip marker links pagination paging";
    let is_paged = size.is_some() || names.any(|name| has_word(name, paging_words));
    let can_reach_end = !is_paged || !paging.is_empty() || list.answers_with_header("link");
    // A required filter may hide our records.
    let has_filter = query.iter().any(|parameter| {
        let name = parameter.text("name");
        parameter.is("required") && !has_word(name, "page limit size offset")
    });
    let is_on = rows.is_some() && can_reach_end && !has_filter;
    keys.confirm(if is_on {
        "this lists every record as soon as it is made. It catches a duplicate hidden behind one id."
    } else {
        "switch this on if one page of it shows the newest records; it catches a duplicate hidden behind one id."
    });
    if let Some(size) = size.filter(|size| !size.is("required")) {
        let most = size.get("schema").count("maximum").unwrap_or(PAGE_SIZE).min(PAGE_SIZE);
        path = with_query(&path, size.text("name"), &most.to_string());
    }
    keys.set_if(is_on, "witness.list.path", path);
    for (key, value) in rows.map(|rows| ("rows", rows.into())).into_iter().chain(paging) {
        keys.set_if(is_on, &format!("witness.list.{key}"), value);
    }
    if let Some(owner) = owner {
        keys.set_if(is_on, "witness.owner", owner);
    }
}

fn find<'q, 'a>(query: &'q [Node<'a>], names: &str) -> Option<&'q Node<'a>> {
    query.iter().find(|parameter| is_one_of(parameter.text("name"), names))
}

/// The JSONPath of the array of records.
fn rows(answer: &Node, id: &str) -> Option<String> {
    let members = answer.properties();
    let members = members.iter().filter(|(name, _)| !is_one_of(name, "errors warnings links"));
    let mut candidates =
        [("$".to_owned(), answer)].into_iter().chain(members.map(|(name, member)| (json_path(name), member)));
    let holds_records = |array: &Node| {
        let fields = array.get("items").properties();
        array.kind() == "array" && (fields.contains_key(id) || fields.is_empty())
    };
    candidates.find(|(_, array)| holds_records(array)).map(|(path, _)| path)
}

/// The keys under `witness.list` that lead from page to page. None if the way is not known.
fn paging(query: &[Node], answer: Option<&Node>) -> Vec<(&'static str, Value)> {
    let is_number = |parameter: &&Node| parameter.get("schema").kind() != "string";
    if let Some(page) = find(query, "page pagenumber pageno pageindex").filter(is_number) {
        let schema = page.get("schema");
        let first = ["default", "minimum"].iter().find_map(|key| schema.count(key)).unwrap_or(1).min(1);
        return vec![("page", page.text("name").into()), ("first_page", first.into())];
    }
    if let Some(offset) = find(query, "offset skip").filter(is_number) {
        return vec![("offset", offset.text("name").into())];
    }
    if let Some(last_id) = find(query, "startingafter afterid") {
        return vec![("cursor", last_id.text("name").into())];
    }
    let cursor = find(query, "cursor after aftercursor pagetoken nexttoken nextpagetoken continuationtoken");
    match cursor.zip(answer.and_then(next_cursor)) {
        Some((cursor, at)) => vec![("cursor", cursor.text("name").into()), ("cursor_at", at.into())],
        None => Vec::new(),
    }
}

/// The JSONPath of the next page's cursor, in the answer or in one of its objects.
fn next_cursor(answer: &Node) -> Option<String> {
    let cursor_in = |object: &Node| {
        let names = "cursor nextcursor endcursor after aftercursor nexttoken nextpagetoken continuationtoken";
        object.properties().into_keys().find(|name| is_one_of(name, names)).map(json_step)
    };
    let members = answer.properties();
    let nested = || members.iter().find_map(|(name, member)| Some(json_step(name) + &cursor_in(member)?));
    Some(format!("${}", cursor_in(answer).or_else(nested)?))
}
