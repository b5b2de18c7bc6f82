//! Enters a list's rows in a book, each with the facts that tie it to us or to someone else.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use rust_decimal::Decimal;
use serde_json::{Map, Value};

use super::session::Session;
use crate::client::Client;
use crate::evidence::list::{self, Rows, Search};
use crate::evidence::{Reader, Unreadable};
use crate::judge::effects::EDGE_ROWS;
use crate::judge::same;
use crate::model::{Occasion, Request, Row, Tenant, Told, Worth};
use crate::suite::{List, Resource, Scope, text};

/// More kinds of body than a case sends. A repeated case sends the same kinds again.
const MOST_BODIES: usize = 256;

pub struct Listing {
    /// The first page, by each of the suite's paths that can be filled in.
    routes: Vec<(usize, Request)>,
    payer: Option<String>,
    /// What was listed at the opening.
    old: RefCell<HashSet<String>>,
    /// The plain fields of the bodies that we sent, and of the rows that they made.
    bodies: RefCell<Vec<Map<String, Value>>>,
    /// The field in which a row of ours was seen to hold its key.
    key_field: RefCell<Option<String>>,
}

/// The ids, keys and amounts of a book's records.
struct Ours {
    ids: Vec<String>,
    keys: Vec<(String, usize)>,
    amounts: HashSet<Decimal>,
}

impl Listing {
    pub fn new(client: &Client, spec: &List, tenant: Tenant, scope: &Scope, payer: Option<String>) -> Self {
        let request = |path| {
            let body = spec.body.as_ref().map(|body| body.json(scope)).transpose().ok()?;
            Some(client.request(tenant, "GET", path, scope, 0).ok()?.posting(body))
        };
        let routes = spec.path.iter().enumerate().filter_map(|(route, path)| Some((route, request(path)?)));
        Self::by(routes.collect(), payer)
    }

    pub fn by(routes: Vec<(usize, Request)>, payer: Option<String>) -> Self {
        Self {
            routes,
            payer,
            old: RefCell::default(),
            bodies: RefCell::default(),
            key_field: RefCell::default(),
        }
    }

    pub fn remember(&self, body: &Value) {
        let fields = body.as_object().into_iter().flatten().filter(|(_, value)| text(value).is_some());
        let plain: Map<_, _> = fields.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut bodies = self.bodies.borrow_mut();
        if (!plain.is_empty() || bodies.is_empty()) && !bodies.contains(&plain) {
            if bodies.len() == MOST_BODIES {
                bodies.remove(0);
            }
            bodies.push(plain);
        }
    }

    /// Returns how many rows the book's payer has.
    pub async fn read(
        &self,
        session: &Session,
        reader: &mut Reader<'_>,
        resource: &Resource,
        book: usize,
        occasion: &Occasion,
        at_us: u64,
    ) -> Result<Decimal, Unreadable> {
        let spec = resource.witness.list.as_ref().ok_or(Unreadable("the suite has no list".to_owned()))?;
        let is_opening = *occasion == Occasion::Opening;
        let ours = ours(session, book);
        let known = self.old.borrow().clone();
        let search =
            Search { resource, spec, known: &known, wanted: if is_opening { &[] } else { &ours.ids } };
        let known_route = session.learnt.list_routes.borrow().get(&resource.name).copied();
        let mut found = Err(Unreadable("none of the list's paths can be filled in".to_owned()));
        for (route, first) in
            self.routes.iter().filter(|(route, _)| known_route.is_none_or(|known| known == *route))
        {
            let rows = list::read(reader, &search, first).await;
            // A filter that the server does not understand finds nothing, so only rows show that a path works.
            let shows_ours =
                rows.as_ref().is_ok_and(|rows| search.wanted.iter().any(|id| rows.contains_key(id)));
            let is_enough =
                rows.as_ref().is_ok_and(|rows| search.wanted.is_empty() && (!is_opening || !rows.is_empty()));
            if shows_ours {
                session.learnt.list_routes.borrow_mut().insert(resource.name.clone(), *route);
            }
            if shows_ours || found.is_err() || (is_opening && is_enough) {
                session.books.count.borrow_mut().books[book].list_path = Some(session.client.path_of(first));
                found = rows;
            }
            if shows_ours || is_enough {
                break;
            }
        }
        let rows = self.describe(session, resource, book, &ours, found?, at_us, is_opening);
        let entered = &mut session.books.count.borrow_mut().books[book].rows;
        merge(entered, rows);
        Ok((self.old.borrow().len() + entered.iter().filter(|row| !row.old).count()).into())
    }

    #[expect(clippy::too_many_arguments, reason = "each is one fact of the reading")]
    fn describe(
        &self,
        session: &Session,
        resource: &Resource,
        book: usize,
        ours: &Ours,
        found: Rows,
        at_us: u64,
        is_opening: bool,
    ) -> Vec<Row> {
        let (tenant, shared) =
            session.books.ask(|count| (count.books[book].tenant, count.books[book].shared));
        let our_ids: HashSet<_> = ours.ids.iter().collect();
        if let Some((_, row)) = found.iter().find(|(id, _)| our_ids.contains(id)) {
            self.learn_from(row, ours);
        }
        // An action's list may hold the records that it acts on.
        let parents = || session.client.suite.inputs(resource).filter(|_| resource.is_action);
        let same_list = || parents().chain([resource]).map(|listed| &listed.name);
        let mut rows = Vec::new();
        for (mut id, json) in found {
            let owner = resource.witness.list.as_ref().and_then(|spec| spec.owner_at.first(&json, text));
            let is_other_payers =
                owner.zip(self.payer.as_ref()).is_some_and(|(its, ours)| !its.eq_ignore_ascii_case(ours));
            // Where the key is the id, the row may be all that ever names the record.
            let is_key = || resource.has_key_in_path() && ours.keys.iter().any(|(key, _)| *key == id);
            let answered =
                our_ids.contains(&id) || (session.ledger.was_answered(same_list(), &id) && !is_key());
            let written = if answered || is_other_payers { String::new() } else { json.to_string() };
            let key_of = ours.keys.iter().find(|(key, _)| written.contains(key.as_str()));
            if let Some((key, _)) = key_of {
                session.ledger.found(
                    &resource.name,
                    &id,
                    session.undo(resource, tenant, &session.books.access(book).scope, &id),
                );
                session
                    .unanswered
                    .borrow_mut()
                    .retain(|unanswered, _| resource.key_as_sent(unanswered.trim()) != *key);
            }
            let old = is_opening && !our_ids.contains(&id) && key_of.is_none();
            if old {
                self.old.borrow_mut().insert(id.clone());
            }
            let names_payer =
                self.payer.as_ref().is_some_and(|payer| written.contains(&format!("\"{payer}\"")));
            let worth = resource.worth_of(&json);
            let resembles =
                !old && !written.is_empty() && ours.may_have_asked(worth) && self.resembles(&json);
            if is_other_payers
                || !(shared || our_ids.contains(&id) || key_of.is_some() || names_payer || resembles)
            {
                continue;
            }
            session.client.secrets.mask_id(&mut id);
            let void_us = resource.is_void(&json).then_some(at_us);
            rows.push(Row {
                id,
                seen_us: at_us,
                old,
                answered,
                key_of: key_of.map(|it| it.1),
                names_payer,
                resembles,
                worth,
                void_us,
            });
        }
        if is_opening && rows.len() > 2 * EDGE_ROWS {
            let (last, mut place) = (rows.len() - EDGE_ROWS, 0);
            rows.retain(|row| {
                place += 1;
                !row.old || place <= EDGE_ROWS || place > last
            });
        }
        rows
    }

    /// A row may spell a value otherwise than its request did, and then so will a second row.
    fn learn_from(&self, our_row: &Value, ours: &Ours) {
        let fields = our_row.as_object().into_iter().flatten();
        let bodies = self.bodies.borrow().clone();
        let sent_names: HashSet<_> = bodies.iter().flat_map(Map::keys).collect();
        let as_listed = fields.clone().filter(|(name, _)| sent_names.contains(name));
        self.remember(&as_listed.map(|(name, value)| (name.clone(), value.clone())).collect());
        for (name, _) in fields.filter(|(_, value)| ours.keys.iter().any(|(key, _)| *value == key)) {
            self.key_field.replace(Some(name.clone()));
        }
    }

    /// For a row that holds none of our keys.
    fn resembles(&self, row: &Value) -> bool {
        let its_key = self.key_field.borrow().as_ref().and_then(|name| row[name].as_str());
        if its_key.is_some_and(|key| !key.is_empty()) {
            return false;
        }
        let agrees = |(name, sent): (&String, &Value)| text(&row[name]).is_none() || same(sent, &row[name]);
        self.bodies.borrow().iter().any(|body| body.iter().all(agrees))
    }
}

impl Ours {
    fn may_have_asked(&self, worth: Worth) -> bool {
        let stated: Vec<_> = worth.net.into_iter().chain(worth.gross).collect();
        stated.is_empty()
            || self.amounts.is_empty()
            || stated.iter().any(|amount| self.amounts.contains(amount))
    }
}

fn ours(session: &Session, book: usize) -> Ours {
    session.books.ask(|count| {
        let resource = &session.client.suite.resources[&count.books[book].resource];
        let (mut ids, mut keys, mut amounts) = (Vec::new(), Vec::new(), HashSet::new());
        for index in &count.books[book].records {
            let writes = count.records[*index].writes.iter();
            // A replay that named this payer is answered with another payer's record.
            let maker = writes.clone().find(|write| write.told == Told::New);
            let made_here = maker.is_none_or(|maker| maker.book == Some(book));
            ids.extend(writes.clone().filter(|_| made_here).filter_map(|write| write.id.clone()));
            amounts.extend(writes.clone().flat_map(|it| [it.amount, it.worth.net, it.worth.gross]).flatten());
            keys.extend(
                writes.filter_map(|write| Some((resource.key_as_sent(write.key.as_ref()?.trim()), *index))),
            );
        }
        ids.dedup();
        keys.dedup();
        Ours { ids, keys, amounts }
    })
}

/// A row that an earlier reading held stays, since a page may no longer reach it.
fn merge(entered: &mut Vec<Row>, mut found: Vec<Row>) {
    let earlier: HashMap<_, _> =
        entered.iter().map(|row| (row.id.clone(), (row.seen_us, row.void_us))).collect();
    for row in &mut found {
        if let Some((seen_us, void_us)) = earlier.get(&row.id) {
            (row.seen_us, row.void_us) = (*seen_us, void_us.or(row.void_us));
        }
    }
    let found_ids: HashSet<_> = found.iter().map(|row| row.id.clone()).collect();
    entered.retain(|row| !found_ids.contains(&row.id));
    entered.extend(found);
}
