//! The readings of a run, in simulated time. It follows `runner::{books, turn, listing, closing}`.

use std::time::Duration;

use rand::RngExt;

use super::server::Server;
use super::traits::{Evidence, RUN_BEGINS, SECOND, WATCH};
use crate::judge::effects::watch::{self, Experiment};
use crate::judge::next;
use crate::model::{Book, Count, Occasion, Reading, Row, Source};

pub const SETTLE: u64 = SECOND;
const READ_US: u64 = 5_000;

pub struct Reader<'a> {
    pub server: &'a mut Server,
    pub count: Count,
    pub now_us: u64,
    /// The longest that an effect has taken to show.
    lag_us: u64,
    is_blind: bool,
}

fn pause(waited_us: u64, limit_us: u64) -> Option<u64> {
    let pause = next::pause(Duration::from_micros(waited_us), Duration::from_micros(limit_us))?;
    Some(pause.as_micros() as u64)
}

impl<'a> Reader<'a> {
    pub fn new(server: &'a mut Server) -> Self {
        let count = Count { watch_ms: WATCH / 1000, ..Count::default() };
        Self { server, count, now_us: RUN_BEGINS, lag_us: 0, is_blind: false }
    }

    pub fn open_book(&mut self) {
        let evidence = self.server.traits.evidence;
        let sources = match evidence {
            Evidence::OwnPayers | Evidence::SharedPayer => vec![Source::List, Source::Total],
            Evidence::OnlyTotal => vec![Source::Total],
            Evidence::OnlyList => vec![Source::List],
            Evidence::OnlyCounter => vec![Source::Command],
        };
        let (book, shared) = (self.count.books.len(), evidence != Evidence::OwnPayers);
        self.count.books.push(Book {
            resource: "pay".into(),
            shared,
            sources: sources.clone(),
            ..Book::default()
        });
        for source in sources.into_iter().rev().filter(|_| shared) {
            self.read(book, source, &Occasion::Opening);
        }
    }

    pub fn read(&mut self, book: usize, source: Source, occasion: &Occasion) {
        let at_us = self.now_us;
        let value = match source {
            Source::Total => self.server.total(at_us, book),
            Source::List => self.read_list(book, *occasion == Occasion::Opening).into(),
            Source::Command | Source::Provider => self.server.counter(at_us),
        };
        let reading =
            Reading { source, occasion: occasion.clone(), at_us, value: Some(value), trouble: None };
        self.count.books[book].readings.push(reading);
        self.now_us += READ_US;
    }

    fn read_list(&mut self, book: usize, is_opening: bool) -> usize {
        let (now_us, rows) = (self.now_us, &mut self.count.books[book].rows);
        for (id, is_void) in self.server.list(now_us, book) {
            let (entry, name) = (&self.server.entries[id], id.to_string());
            let earlier = rows.iter().position(|row| row.id == name).map(|place| rows.remove(place));
            let mut row = earlier.unwrap_or_else(|| Row {
                id: name,
                seen_us: now_us,
                old: is_opening,
                worth: self.server.worth(id),
                ..Row::default()
            });
            let mut writes = entry.key_of.iter().flat_map(|record| &self.count.records[*record].writes);
            row.answered = writes.any(|write| write.id.as_ref() == Some(&row.id));
            row.key_of = entry.key_of.filter(|_| !row.answered);
            row.names_payer = !row.answered && self.server.traits.evidence.has_total();
            row.resembles = !row.answered && !row.old && entry.resembles;
            row.void_us = row.void_us.or(is_void.then_some(now_us));
            rows.push(row);
        }
        rows.len()
    }

    pub fn await_effects(&mut self, book: usize, records: &[usize], occasion: &Occasion) {
        let made_us = records.iter().map(|it| self.count.records[*it].writes[0].ended_us).max().unwrap();
        let source = *self.count.books[book].sources.last().unwrap();
        let limit_us = if self.is_blind { 0 } else { WATCH };
        for look in 0.. {
            let waited_us = self.now_us - made_us;
            self.read(book, source, occasion);
            if watch::has_shown(&self.count, book, source, records) {
                self.lag_us = if look > 0 { self.lag_us.max(waited_us) } else { self.lag_us };
                self.is_blind = false;
                return;
            }
            if source == Source::Total && look % 2 == 1 && self.server.traits.evidence.has_list() {
                self.read(book, Source::List, occasion);
                if watch::has_shown(&self.count, book, source, records) {
                    return;
                }
            }
            let Some(pause_us) = pause(waited_us, limit_us) else { break };
            self.now_us += pause_us.max(self.lag_us.saturating_sub(waited_us));
        }
        self.is_blind = true;
    }

    pub fn await_cancellation(&mut self, book: usize, occasion: &Occasion) {
        let (cancelled_us, limit_us) = (self.now_us, SETTLE + self.lag_us);
        loop {
            self.read(book, Source::Total, occasion);
            let has_dropped = watch::has_dropped(&self.count, book, cancelled_us);
            let Some(pause_us) = pause(self.now_us - cancelled_us, limit_us).filter(|_| !has_dropped) else {
                return;
            };
            self.now_us += pause_us.max(limit_us / 2);
        }
    }

    pub fn close(&mut self) {
        let watched_us = self.now_us + WATCH.max(2 * self.lag_us) + self.lag_us;
        for book in 0..self.count.books.len() {
            self.now_us = watched_us;
            let sources = self.count.books[book].sources.clone();
            for look in 0..3 {
                if look > 0 {
                    self.now_us += SETTLE.max(self.lag_us) / 2;
                }
                sources.iter().for_each(|source| self.read(book, *source, &Occasion::Closing));
                if sources.contains(&Source::Total) && watch::has_other_callers(&self.count, book) {
                    self.now_us += self.lag_us;
                    self.read(book, Source::List, &Occasion::Closing);
                }
                if watch::is_settled(&self.count, book) {
                    break;
                }
            }
        }
    }

    /// Watches for a surplus from the play that has just ended, and then through a pause.
    pub fn observe(&mut self, book: usize, experiment: &Experiment, began_us: u64, limit_us: u64) {
        let (source, ended_us) = (experiment.source, self.now_us);
        let alone = Occasion::Alone(experiment.suspect.case.clone());
        loop {
            let waited_us = self.now_us - ended_us;
            self.read(book, source, &alone);
            if experiment.has_hit(&self.count, book) {
                let (step_us, mut last) = (ended_us - began_us + waited_us / 2 + self.lag_us, None);
                loop {
                    self.now_us += step_us;
                    self.read(book, source, &alone);
                    let now = self.count.books[book].readings.last().unwrap().value;
                    if !experiment.suspect.is_late
                        || now == last
                        || self.now_us - ended_us > limit_us + self.lag_us
                    {
                        break;
                    }
                    last = now;
                }
                let length_us = (self.now_us - began_us).max(SECOND / 5);
                self.now_us += self.server.random.random_range(length_us..2 * length_us);
                break;
            }
            let Some(pause_us) = pause(waited_us, limit_us + self.lag_us) else { break };
            self.now_us += pause_us;
        }
        self.read(book, source, &Occasion::Idle);
    }
}
