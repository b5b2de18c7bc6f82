//! What the writes of a book should have led to: for each record, one effect, perhaps one, or none.

use std::cell::LazyCell;
use std::collections::HashMap;

use rust_decimal::Decimal;

use crate::model::{Book, Count, Intended, Occasion, Source, Standing, Told, Worth, Write};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    Due,
    /// We did not hear whether it was made, or it is void and may be left out.
    Optional,
    /// Only retries named this payer, or the count cannot hold it.
    Absent,
}

#[derive(Clone, Debug)]
pub struct Payment<'a> {
    /// An index into the count's records.
    pub index: usize,
    pub record: &'a Intended,
    pub need: Need,
    /// The server accepted it, for this payer.
    pub is_accepted: bool,
    pub id: Option<&'a str>,
    pub asked: Option<Decimal>,
    pub worth: Worth,
    pub sent_us: u64,
    /// Since when it is known to be rejected, held or cancelled.
    pub void_us: Option<u64>,
    /// The other writes for the record that named this payer.
    pub retries: Vec<&'a Write>,
}

impl Payment<'_> {
    pub fn accepted_us(&self) -> Option<u64> {
        let accepted =
            self.record.writes.iter().filter(|write| matches!(write.told, Told::New | Told::Accepted));
        accepted.map(|write| write.ended_us).min()
    }

    pub fn is_raced(&self) -> bool {
        self.record.writes.windows(2).any(|pair| pair[1].sent_us < pair[0].ended_us)
    }

    /// Whether it was sent again once, or while, it was accepted. Getting past a gateway's error is no such test.
    pub fn is_repeated(&self) -> bool {
        let accepted =
            self.record.writes.iter().find(|write| matches!(write.told, Told::New | Told::Accepted));
        accepted.is_some_and(|accepted| {
            self.record.writes.iter().filter(|write| write.ended_us >= accepted.sent_us).count() > 1
        })
    }
}

pub fn is_counter(book: &Book) -> bool {
    book.sources.iter().any(|source| source.is_counter())
}

pub fn of_book(count: &Count, book: usize) -> Vec<Payment<'_>> {
    of_records(count, book, &count.books[book].records)
}

/// The payments that some of a book's records make, in the order in which they were sent.
pub fn of_records<'a>(count: &'a Count, book: usize, records: &[usize]) -> Vec<Payment<'a>> {
    // A counter has no rows of its own, so it takes the word of every list.
    let lists = if is_counter(&count.books[book]) { &count.books[..] } else { &count.books[book..=book] };
    let voided =
        lists.iter().flat_map(|list| &list.rows).filter_map(|row| Some((row.id.as_str(), row.void_us?)));
    let voided: HashMap<_, _> = voided.collect();
    let mut payments: Vec<_> = records.iter().flat_map(|index| of_record(count, book, *index)).collect();
    // What a stored run paid is in a shared book's opening reading already.
    let opening = count.books[book].readings.first().filter(|first| first.occasion == Occasion::Opening);
    let opened_us = opening.map(|reading| reading.at_us);
    let mut uses = HashMap::<_, usize>::new();
    payments.iter().for_each(|payment| *uses.entry(payment.id).or_default() += 1);
    let drops_cancelled = LazyCell::new(|| count.books.iter().any(|book| has_dropped_cancelled(count, book)));
    for payment in &mut payments {
        if opened_us.is_some_and(|opened_us| payment.sent_us < opened_us) {
            (payment.need, payment.is_accepted) = (Need::Absent, false);
        }
        let listed = payment.id.and_then(|id| voided.get(id).copied());
        payment.void_us = [payment.void_us, listed].into_iter().flatten().min();
        // A probe under a nearly equal key may be answered with the other key's record.
        let may_be_merged =
            payment.record.standing == Standing::Probe && (payment.id.is_none() || uses[&payment.id] > 1);
        if payment.need == Need::Due && (may_be_merged || payment.void_us.is_some()) {
            payment.need = Need::Optional;
        }
        // Otherwise a late second payout would pass for a cancelled payment that the total still holds.
        if payment.record.cleaned && listed.is_some() && *drops_cancelled {
            payment.need = Need::Absent;
        }
    }
    payments.sort_by_key(|payment| payment.sent_us);
    payments
}

/// Whether a payer of a stored run shows that a cancelled payment leaves the total.
fn has_dropped_cancelled(count: &Count, book: &Book) -> bool {
    let total_at = |occasion| book.last_reading(Source::Total, &occasion).and_then(|reading| reading.value);
    let Some(stored) = total_at(Occasion::Stored).filter(|_| !book.shared) else { return false };
    let records = || book.records.iter().map(|index| &count.records[*index]);
    let mut in_run = book.readings_of(Source::Total).take_while(|it| it.occasion != Occasion::Stored);
    let fell_in_run =
        records().any(|it| it.cancelled_us.is_some()) && in_run.any(|it| it.value > Some(stored));
    let fell_since =
        records().all(|it| it.cleaned) && total_at(Occasion::Closing).is_some_and(|now| now < stored);
    fell_in_run || fell_since
}

fn of_record(count: &Count, book: usize, index: usize) -> Vec<Payment<'_>> {
    let record = &count.records[index];
    let counts_all = is_counter(&count.books[book]);
    let is_here = |write: &&Write| counts_all || write.book == Some(book);
    let Some(first_here) = record.writes.iter().find(is_here) else { return Vec::new() };
    let told = |told| record.writes.iter().find(|write| write.told == told);
    let accepted = told(Told::New).or(told(Told::Accepted));
    let worth =
        record.writes.iter().map(|write| write.worth).find(|worth| worth.gross.is_some()).unwrap_or_default();

    let mut makers = makers(record, accepted, worth);
    if counts_all {
        makers.truncate(1);
    }
    let is_certain = accepted.is_some() && makers.len() == 1;
    let payment = |maker: &Write, need| Payment {
        index,
        record,
        need,
        is_accepted: accepted.is_some() && need != Need::Absent,
        id: accepted.and_then(|write| write.id.as_deref()),
        asked: maker.amount,
        worth,
        sent_us: first_here.sent_us,
        void_us: record
            .writes
            .iter()
            .find(|write| write.void)
            .map(|write| write.ended_us)
            .into_iter()
            .chain(record.cancelled_us)
            .min(),
        retries: Vec::new(),
    };
    let need = if is_certain { Need::Due } else { Need::Optional };
    let mut payments: Vec<_> =
        makers.iter().copied().filter(is_here).map(|maker| payment(maker, need)).collect();
    let makes_here = !payments.is_empty();
    if !makes_here {
        payments.push(payment(first_here, Need::Absent));
    }
    if is_keyless(record) {
        // Each one whose answer was lost may have made a record that no retry can find.
        let unheard = record.writes.iter().filter(is_here).filter(|write| write.told == Told::Nothing);
        let others = unheard.skip(usize::from(accepted.is_none()));
        payments.extend(others.map(|write| Payment {
            id: None,
            is_accepted: false,
            void_us: None,
            ..payment(write, Need::Optional)
        }));
    } else {
        let before_it = |write: &&Write| {
            write.told == Told::Refused && accepted.is_none_or(|made| write.ended_us < made.sent_us)
        };
        let here = record.writes.iter().filter(is_here).skip_while(before_it);
        payments[0].retries = here.skip(usize::from(makes_here)).collect();
    }
    payments
}

fn is_keyless(record: &Intended) -> bool {
    record.standing != Standing::Once && record.writes.iter().all(|write| write.key.is_none())
}

/// The writes that may have made the record, one for each payer and amount.
fn makers<'a>(record: &'a Intended, accepted: Option<&'a Write>, worth: Worth) -> Vec<&'a Write> {
    let mut makers: Vec<&Write> = match accepted {
        Some(write) if write.told == Told::New || is_keyless(record) => vec![write],
        _ => {
            let in_time = |write: &&Write| accepted.is_none_or(|accepted| write.sent_us <= accepted.ended_us);
            record.writes.iter().filter(|write| write.told != Told::Refused).filter(in_time).collect()
        }
    };
    let has_its_amount =
        |write: &&Write| write.amount.is_some() && [worth.net, worth.gross].contains(&write.amount);
    if makers.iter().any(has_its_amount) {
        makers.retain(has_its_amount);
    }
    makers.sort_by_key(|write| (write.book, write.amount));
    makers.dedup_by_key(|write| (write.book, write.amount));
    makers
}

/// The last value that the source showed before a moment. A payer of our own making begins at zero.
pub fn value_before(book: &Book, source: Source, at_us: u64) -> Option<Decimal> {
    let earlier = book
        .readings_of(source)
        .rev()
        .filter(|reading| reading.at_us <= at_us)
        .find_map(|reading| reading.value);
    let was_opened = book.last_reading(source, &Occasion::Opening).is_some();
    earlier.or((!book.shared && !was_opened).then_some(Decimal::ZERO))
}

pub fn opening(book: &Book, source: Source) -> Result<Decimal, String> {
    match book.last_reading(source, &Occasion::Opening) {
        Some(reading) => reading.value.ok_or_else(|| reading.trouble.clone().unwrap_or_default()),
        None if !book.shared => Ok(Decimal::ZERO),
        None => Err("it was not read before the first write".to_owned()),
    }
}
