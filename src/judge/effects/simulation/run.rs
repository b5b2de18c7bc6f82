//! The writes of a run, in simulated time. It follows `runner::player` and `runner::turn`.

use std::sync::Arc;

use rand::RngExt;

use super::reader::{Reader, SETTLE};
use super::server::{Server, money};
use super::traits::{Evidence, RUN_BEGINS, WATCH};
use crate::judge::effects::watch;
use crate::model::{Count, Intended, Occasion, Source, Told, Write};

const ANSWER_US: u64 = 20_000;

/// Numbers name the records of one case.
#[derive(Clone, Copy)]
enum Act {
    Send(usize),
    SendChanged(usize),
    /// The answer is lost, and half the time the request too.
    Lose(usize),
    /// A new record for the amount of record 0.
    Lookalike(usize),
    Cancel(usize),
    Settle,
}

use Act::*;

/// The shape of each rule that counts, and whether it begins with a plain create, which can be the control.
const CASES: [(&str, bool, &[Act]); 5] = [
    ("pay::replay", true, &[Send(0), Send(0)]),
    ("pay::new", false, &[Send(0), Lookalike(1)]),
    ("pay::varied", true, &[Send(0), SendChanged(0), Send(1), Cancel(1), Settle, Send(0), Send(1), Send(1)]),
    ("pay::race", false, &[Send(0), Send(0), Send(0), Send(1), Send(1), SendChanged(1)]),
    ("pay::lost", false, &[Lose(0), Send(0), Settle, Send(0)]),
];

struct Run<'a> {
    reader: Reader<'a>,
    has_control: bool,
}

/// Plays some of the cases, as a filter or a shard would, and makes the closing count.
pub fn against(server: &mut Server) -> Count {
    let evidence = server.traits.evidence;
    let mut cases: Vec<_> = (0..CASES.len()).filter(|_| server.random.random_bool(0.5)).collect();
    // A counter always gets a control.
    if cases.is_empty() || (evidence == Evidence::OnlyCounter && cases[0] != 0) {
        cases.insert(0, 0);
    }
    let mut run = Run { reader: Reader::new(server), has_control: false };
    let mut ended_us = RUN_BEGINS;
    for case in cases {
        if evidence == Evidence::OwnPayers {
            // Cases with a payer each run side by side.
            run.reader.now_us = RUN_BEGINS;
        }
        if evidence == Evidence::OwnPayers || run.reader.count.books.is_empty() {
            run.reader.open_book();
        }
        run.play(case, &Occasion::Turn(CASES[case].0.into()));
        ended_us = ended_us.max(run.reader.now_us);
    }
    run.reader.now_us = ended_us;
    run.reader.close();
    run.experiment();
    run.reader.count
}

impl Run<'_> {
    fn book(&self) -> usize {
        self.reader.count.books.len() - 1
    }

    /// Plays the case, and again while its payments are rejected.
    fn play(&mut self, case: usize, occasion: &Occasion) {
        let (book, first) = (self.book(), self.reader.count.records.len());
        for repeats in 0.. {
            let round = self.reader.count.records.len();
            self.play_round(case, occasion);
            let records: Vec<_> = (first..self.reader.count.records.len()).collect();
            self.reader.await_effects(book, &records, occasion);
            let rejected = watch::rejected_and_live(&self.reader.count, book, &records[round - first..]).0;
            if rejected == 0 {
                break;
            }
            let live = watch::rejected_and_live(&self.reader.count, book, &records).1;
            if repeats >= if live == 0 { 7 } else { 2 } {
                break;
            }
        }
    }

    fn play_round(&mut self, case: usize, occasion: &Occasion) {
        let ((name, can_be_control, acts), book) = (CASES[case], self.book());
        let first = self.reader.count.records.len();
        // Like the suites' amounts, they are never round, differ within a case, and may meet those of another.
        let odd: Vec<i64> = (101..149).filter(|cents| ![0, 5, 9].contains(&(cents % 10))).collect();
        let cents = |number: usize| odd[(case * 5 + first + number) * 11 % odd.len()];
        let is_counter = self.reader.server.traits.evidence == Evidence::OnlyCounter;
        for act in acts {
            let is_control = can_be_control && !std::mem::replace(&mut self.has_control, true);
            if is_control && is_counter {
                self.reader.read(book, Source::Command, &Occasion::BeforeControl);
            }
            match *act {
                Send(number) => self.send(name, first + number, cents(number), true),
                SendChanged(number) => self.send(name, first + number, cents(number + 17), true),
                Lookalike(number) => self.send(name, first + number, cents(0), true),
                Lose(number) => self.send(name, first + number, cents(number), false),
                Cancel(number) if self.reader.server.traits.evidence.has_total() => {
                    self.cancel(first + number, occasion)
                }
                Cancel(_) => {}
                Settle => self.reader.now_us += SETTLE,
            }
            if is_control {
                self.reader.await_effects(book, &[first], &Occasion::Control);
            }
            if is_control && is_counter {
                self.reader.now_us += SETTLE;
                self.reader.read(book, Source::Command, &Occasion::Control);
            }
        }
    }

    fn send(&mut self, case: &str, record: usize, cents: i64, is_answered: bool) {
        let book = self.book();
        let Reader { server, count, now_us, .. } = &mut self.reader;
        if record == count.records.len() {
            count.records.push(Intended { case: case.into(), resource: "pay".into(), ..Intended::default() });
            count.books[book].records.push(record);
        }
        let mut write = Write {
            book: Some(book),
            key: Some(format!("key-{record}")),
            amount: Some(money(cents)),
            sent_us: *now_us,
            ended_us: *now_us + ANSWER_US,
            ..Write::default()
        };
        if is_answered || server.random.random_bool(0.5) {
            let (id, is_new) = server.create(*now_us + ANSWER_US / 2, book, record, cents);
            if is_answered {
                write.told = if is_new { Told::New } else { Told::Accepted };
                write.id = Some(id.to_string());
                write.worth = server.worth(id);
                write.void = server.is_void(write.ended_us, id);
            }
        }
        *now_us = write.ended_us;
        count.records[record].writes.push(write);
    }

    fn cancel(&mut self, record: usize, occasion: &Occasion) {
        let (book, reader) = (self.book(), &mut self.reader);
        reader.server.cancel(reader.now_us, reader.server.find(record).unwrap());
        reader.now_us += ANSWER_US;
        reader.count.records[record].cancelled_us = Some(reader.now_us);
        reader.await_cancellation(book, occasion);
    }

    /// Plays the suspects of a nameless surplus alone, as `runner::closing` does.
    fn experiment(&mut self) {
        let book = self.book();
        for _ in 0..10 {
            let Some(experiment) = watch::experiment(&self.reader.count, book) else { return };
            let name: Arc<str> = experiment.suspect.case.clone();
            let began_us = self.reader.now_us;
            self.play(CASES.iter().position(|case| *case.0 == *name).unwrap(), &Occasion::Alone(name));
            let limit_us = if experiment.suspect.is_late { WATCH } else { SETTLE };
            self.reader.observe(book, &experiment, began_us, limit_us);
        }
    }
}
