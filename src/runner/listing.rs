//! Finds the rows that a case added to a list, through its pages, in as few requests as its order allows.

use indexmap::IndexMap;
use serde_json::Value;

use super::play::Play;
use super::witness::Lease;
use crate::client::{Errand, Stop};
use crate::model::{Listing, Purpose, Reading, Request, Row, Tenant};
use crate::suite::{List, text};

/// More than a sender's limits allow rows for, at a hundred a page.
const MOST_PAGES: usize = 200;

/// Rows that are new to us, by id, in the server's order; or why there are none to be had.
type Scan = Result<IndexMap<String, Value>, String>;

impl Play<'_> {
    /// Returns what the judge needs, and the new rows' ids. With nothing `wanted`, it only learns what is there already.
    pub async fn list(
        &mut self,
        lease: &mut Lease,
        wanted: &[String],
        may_skip: bool,
    ) -> Result<(Option<Reading<Listing>>, Vec<String>), Stop> {
        let Some(spec) = &self.resource.witness.list else { return Ok((None, Vec::new())) };
        let known_route = lease.pool.list_route.get();
        let mut scan = Err("none of the list's paths can be filled in".to_owned());
        for (route, path) in
            spec.path.iter().enumerate().filter(|(route, _)| known_route.is_none_or(|known| known == *route))
        {
            let Ok(request) = self.session.client.request(Tenant::Own, "GET", path, &lease.scope, 0) else {
                continue;
            };
            scan = self.scan(spec, &request, lease, wanted, may_skip).await?;
            let shows_ours = scan.as_ref().is_ok_and(|rows| wanted.iter().any(|id| rows.contains_key(id)));
            if shows_ours {
                lease.pool.list_route.set(Some(route));
            }
            if shows_ours || (scan.is_ok() && wanted.is_empty()) {
                break;
            }
        }
        let rows = match scan {
            Ok(rows) => rows,
            Err(why) => return Ok((Some(Reading::Blind(why)), Vec::new())),
        };

        let owner = self
            .resource
            .witness
            .owner
            .as_ref()
            .and_then(|owner| lease.scope.record(owner))
            .map(|owner| &owner.id);
        let mut added = Vec::new();
        for (id, row) in &rows {
            let is_owners =
                spec.owner_at.first(row, text).zip(owner).map(|(its, ours)| its.eq_ignore_ascii_case(ours));
            let is_traced = self.ids.contains_key(id) || self.has_our_key(row);
            let ours = is_traced
                || is_owners.map_or_else(
                    || self.resembles_ours(row, owner),
                    |is_owners| is_owners && (!lease.is_shared || self.resembles_ours(row, owner)),
                );
            let ours = ours && (self.has_answer_with(id) || !self.is_another_cases(id));
            if ours && !self.ids.contains_key(id) && !wanted.is_empty() && !self.has_other_tenant {
                self.ids
                    .insert(id.clone(), self.session.created(self.resource, Tenant::Own, &lease.scope, id));
            }
            if ours || is_owners != Some(false) {
                let id = self.session.client.secrets.masked(id);
                added.push(Row {
                    id,
                    ours,
                    worth: self.resource.worth_of(row),
                    void: self.resource.is_void(row),
                });
            }
        }
        let listing = Listing { before: lease.books.rows.len(), added };
        lease.books.has_foreign_rows =
            lease.is_shared && listing.added.iter().any(|row| !row.ours || wanted.is_empty());
        if wanted.is_empty() {
            lease.books.rows.extend(rows.keys().cloned());
            lease.books.is_listed = true;
        }
        Ok((Some(Reading::Seen(listing)), rows.into_keys().collect()))
    }

    async fn scan(
        &mut self,
        spec: &List,
        first_page: &Request,
        lease: &Lease,
        wanted: &[String],
        may_skip: bool,
    ) -> Result<Scan, Stop> {
        let known = &lease.books.rows;
        let (mut found, mut page, mut page_size, mut previous) = (IndexMap::new(), 0, 0, Vec::new());
        for _ in 0..MOST_PAGES {
            let mut request = first_page.clone();
            spec.page.iter().for_each(|name| request.add_query(name, &(spec.first_page + page).to_string()));
            let reply = self
                .session
                .send(&mut self.history.exchanges, Purpose::Witness, None, Errand::new(Tenant::Own, request))
                .await?;
            let rows = match spec.rows.first(&reply.json, Value::as_array) {
                Some(rows) => rows,
                // Some servers refuse a page past the last.
                None if page > 0 && matches!(reply.status, 400 | 404) => return Ok(Ok(found)),
                None if reply.succeeded() => {
                    return Ok(Err(format!("the list's answer has no array at {}", spec.rows.describe())));
                }
                None => return Ok(Err(format!("reading the list gave {}", reply.status))),
            };
            let ids: Vec<_> =
                rows.iter().filter_map(|row| self.resource.id_of(row).or_else(|| text(&row["id"]))).collect();
            if ids.len() < rows.len() {
                return Ok(Err(format!("the list's rows have no id at {}", self.resource.id.describe())));
            }
            found.extend(ids.iter().cloned().zip(rows.iter().cloned()).filter(|(id, _)| !known.contains(id)));

            let has_wanted = wanted.iter().all(|id| found.contains_key(id));
            let is_complete = match spec.count.first(&reply.json, Value::as_u64) {
                Some(count) => {
                    has_wanted && (known.len() + found.len()) as u64 >= count
                        || (page * page_size + ids.len()) as u64 >= count
                }
                // Newest first, and we are past the new ones.
                None => {
                    has_wanted && !wanted.is_empty() && ids.last().is_some_and(|last| known.contains(last))
                }
            };
            if is_complete
                || spec.page.is_none()
                || ids.is_empty()
                || ids.len() < page_size
                || ids == previous
            {
                return Ok(Ok(found));
            }
            page_size = ids.len();
            // Oldest first: the new rows begin where the known ones end.
            page = if may_skip && page == 0 && found.is_empty() {
                (known.len() / page_size).max(1)
            } else {
                page + 1
            };
            previous = ids;
        }
        Ok(Err(format!("the list has more than {MOST_PAGES} pages")))
    }

    fn has_answer_with(&self, id: &str) -> bool {
        self.history.exchanges.iter().any(|exchange| exchange.seen.id.as_deref() == Some(id))
    }

    /// Cases that count nothing, and set-up for other resources, add rows like ours to the same list.
    fn is_another_cases(&self, id: &str) -> bool {
        let created = self.session.created.borrow();
        created.iter().enumerate().rev().any(|(index, made)| {
            *made.id == *id && made.resource == self.resource.name && self.ids.get(id) != Some(&index)
        })
    }

    fn has_our_key(&self, row: &Value) -> bool {
        let text = row.to_string();
        self.history
            .creates()
            .any(|(_, _, attempt)| attempt.key.as_ref().is_some_and(|key| text.contains(key.trim())))
    }

    /// Whether the row agrees with a body that we sent on every plain field that both have, but for the ids that other callers use too.
    fn resembles_ours(&self, row: &Value, owner: Option<&String>) -> bool {
        let suite = &self.session.client.suite;
        let given: Vec<_> =
            suite.needs(self.resource).filter_map(|needed| suite.given(Tenant::Own, needed)).collect();
        self.bodies.iter().filter_map(Value::as_object).any(|body| {
            let plain = body.iter().filter_map(|(name, sent)| Some((text(sent)?, text(row.get(name)?)?)));
            let shared: Vec<_> =
                plain.filter(|(sent, _)| Some(sent) != owner && !given.contains(&sent.as_str())).collect();
            // With no owner and nothing to go by, the user has given us this list as ours to count.
            shared.iter().all(|(sent, listed)| sent == listed) && (!shared.is_empty() || owner.is_none())
        })
    }
}
