//! The rows of a list that we have not seen before, through its pages, in as few requests as its order allows.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::paging::{self, Page};
use super::{Reader, Unreadable};
use crate::model::{Fact, Request};
use crate::suite::{List, Resource, text};

/// More than a sender's limits allow rows for, at a hundred a page.
const MOST_PAGES: usize = 200;

/// By id, in the server's order.
pub type Rows = IndexMap<String, Value>;

pub struct Search<'a> {
    pub resource: &'a Resource,
    pub spec: &'a List,
    /// Rows that need not be returned.
    pub known: &'a HashSet<String>,
    /// The reading may end once these are found and older rows begin.
    pub wanted: &'a [String],
}

pub async fn read(reader: &mut Reader<'_>, search: &Search<'_>, first: &Request) -> Result<Rows, Unreadable> {
    let Search { spec, known, wanted, .. } = *search;
    let (mut found, mut all_ids, mut previous) = (Rows::new(), HashSet::new(), Vec::new());
    let (mut request, mut number, mut rows_so_far) = (paging::numbered(spec, first, 0), 0, 0);
    for _ in 0..MOST_PAGES {
        let (answer, json) = reader.fetch(request.clone()).await?;
        let rows = match (answer.status, spec.rows.first(&json, Value::as_array)) {
            (200..300, Some(rows)) => rows,
            // Some servers refuse a page past the last.
            (400 | 404 | 422, _) if number > 0 => return Ok(found),
            (200..300, None) => {
                return Err(Unreadable(format!(
                    "the list's answer has no array at {}",
                    spec.rows.describe()
                )));
            }
            (status, _) => return Err(Unreadable(format!("reading the list gave {status}"))),
        };
        if number == 0 {
            reader.note_place(Fact::Rows, spec.rows.all(&json).find(|value| value.is_array()), &json);
            if let Some(row) = rows.first() {
                reader.note_place(Fact::RowId, search.resource.id.all(row).next().or(row.get("id")), row);
            }
        }
        let ids: Vec<_> = rows.iter().map(|row| search.id_of(row, &mut all_ids)).collect();
        if ids.is_empty() || ids == previous {
            return Ok(found);
        }
        found.extend(ids.iter().cloned().zip(rows.iter().cloned()).filter(|(id, _)| !known.contains(id)));
        rows_so_far += ids.len();

        let has_wanted = !wanted.is_empty() && wanted.iter().all(|id| found.contains_key(id));
        let last_id = &ids[ids.len() - 1];
        let is_complete = match spec.count.first(&json, Value::as_u64) {
            Some(count) => {
                rows_so_far as u64 >= count || (has_wanted && (known.len() + found.len()) as u64 == count)
            }
            // Newest first, and we are past the new ones.
            None => has_wanted && known.contains(last_id),
        };
        if is_complete || (ids.len() < previous.len() && spec.cursor.is_none()) {
            return Ok(found);
        }
        // Oldest first: the new rows begin where the known ones end.
        if number == 0
            && found.is_empty()
            && !wanted.is_empty()
            && (spec.page.is_some() || spec.offset.is_some())
        {
            number = (known.len() / ids.len()).saturating_sub(1);
            rows_so_far = (number + 1) * ids.len();
        }
        let page = Page { number, rows_so_far, last_id, request: &request, answer: &answer, json: &json };
        let Some(next) = paging::next(spec, first, &page) else { return Ok(found) };
        (request, number, previous) = (next, number + 1, ids);
    }
    Err(Unreadable(format!("the list has more than {MOST_PAGES} pages")))
}

impl Search<'_> {
    /// A row without an id is known by its content, and by how many equal rows came before it.
    fn id_of(&self, row: &Value, taken: &mut HashSet<String>) -> String {
        self.resource.id_of(row).or_else(|| text(&row["id"])).unwrap_or_else(|| {
            let digest = crate::suite::seed_of(0, &row.to_string());
            let names = (1..).map(|nth| format!("row {digest:x}-{nth}"));
            names.into_iter().find(|name| taken.insert(name.clone())).unwrap_or_default()
        })
    }
}
