//! Whose each listed row is, and whether the rows come to one for each record.

use std::collections::{HashMap, HashSet};

use super::payments::{Need, Payment};
use crate::model::{Book, Row, Standing};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Ours,
    AnotherCaller,
    /// It looks like ours, which proves nothing.
    Unknown,
}

pub fn owner(book: &Book, row: &Row) -> Owner {
    if row.old {
        Owner::AnotherCaller
    } else if row.answered || row.key_of.is_some() || (row.names_payer && !book.shared) {
        Owner::Ours
    } else if row.resembles {
        Owner::Unknown
    } else {
        Owner::AnotherCaller
    }
}

/// A book's new rows, set against its payments.
#[derive(Default)]
pub struct Matched<'a> {
    /// Further rows that hold a record's key, with that record.
    pub second_rows: Vec<(usize, &'a Row)>,
    /// Rows that are or may be ours, and that nothing ties to one record.
    pub anonymous: Vec<&'a Row>,
    /// Rows that are not known to be this book's records, in the server's order.
    pub foreign: Vec<&'a Row>,
    /// Payments that no row is known to stand for.
    pub unlisted: Vec<Payment<'a>>,
}

pub fn match_rows<'a>(book: &'a Book, payments: &[Payment<'a>]) -> Matched<'a> {
    let writes = payments
        .iter()
        .flat_map(|payment| payment.record.writes.iter().map(move |write| (write, payment.index)));
    let by_id: HashMap<_, _> =
        writes.filter_map(|(write, index)| Some((write.id.as_deref()?, index))).collect();
    // A declined attempt at an action may be listed as failed, and is no second effect.
    let is_once = payments.iter().any(|payment| payment.record.standing == Standing::Once);
    let is_declined = |row: &Row| is_once && row.void_us.is_some() && !by_id.contains_key(row.id.as_str());
    let new_rows = book.rows.iter().filter(|row| !row.old && !is_declined(row));
    let mut listed: HashSet<_> =
        new_rows.clone().filter_map(|row| by_id.get(row.id.as_str()).copied()).collect();
    let mut matched = Matched::default();
    for row in new_rows.filter(|row| !by_id.contains_key(row.id.as_str())) {
        match (owner(book, row), row.key_of) {
            _ if row.answered => matched.foreign.push(row),
            // An answer may give no id, or another than the list has, so a key's first row is the record itself.
            (_, Some(record)) if listed.insert(record) => {}
            (_, Some(record)) => matched.second_rows.push((record, row)),
            (Owner::AnotherCaller, None) => matched.foreign.push(row),
            (Owner::Ours | Owner::Unknown, None) => matched.anonymous.push(row),
        }
    }
    // A record's further payments are those without a key whose answer was lost, and have no id.
    let is_listed = |payment: &Payment| {
        listed.contains(&payment.index)
            && (payment.is_accepted || payment.record.writes.iter().any(|it| it.key.is_some()))
    };
    matched.unlisted =
        payments.iter().filter(|it| it.need != Need::Absent && !is_listed(it)).cloned().collect();
    // More rows than our writes explain may be another caller's, and then so is the money for them.
    if book.shared && matched.anonymous.len() > matched.unlisted.len() {
        let others: HashSet<_> =
            matched.foreign.iter().chain(&matched.anonymous).map(|row| &row.id).collect();
        matched.foreign = book.rows.iter().filter(|row| others.contains(&row.id)).collect();
    }
    matched
}
